// Takes the place of the kernels' primitives.cuh, and of CUDA's own names, under g++.

#define DEVICE inline
#define KERNEL void
#define __grid_constant__
#define __shared__ static
#define memcpy __builtin_memcpy
#define rint __builtin_rint
#define rintf __builtin_rintf

struct {
    unsigned x;
} threadIdx, blockIdx;

const Thread* thread;

void become(const Thread* next) {
    thread = next;
    threadIdx.x = next->index;
    blockIdx.x = next->block;
}

void __syncthreads() {
    const Thread* self = thread;
    self->barrier();
    become(self);
}

unsigned __umulhi(unsigned a, unsigned b) { return 1ULL * a * b >> 32; }

unsigned __funnelshift_r(unsigned low, unsigned high, unsigned bits) {
    return (1ULL * high << 32 | low) >> bits % 32;
}

char* global(char* address) { return thread->touch(address, true), address; }
const char* global(const char* address) { return thread->touch(address, false), address; }

float widen_half(unsigned short code) { return __builtin_bit_cast(_Float16, code); }

unsigned short narrow_half(float value) {
    return __builtin_bit_cast(unsigned short, _Float16(value));
}
