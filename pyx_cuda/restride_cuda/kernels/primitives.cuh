// What the kernels need from the GPU beyond C++.

#define DEVICE __device__ __forceinline__
#define KERNEL __global__ __launch_bounds__(THREADS) void

// Lets the compiler use the global-memory instructions for an address that it cannot trace.
template <class T>
DEVICE T* global(T* address) {
    __builtin_assume(__isGlobal(address));
    return address;
}

DEVICE float widen_half(unsigned short code) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(code));
    return value;
}

DEVICE unsigned short narrow_half(float value) {
    unsigned short code;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(code) : "f"(value));
    return code;
}
