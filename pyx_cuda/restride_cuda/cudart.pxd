"""The part of the CUDA runtime API that restride uses. A test holds it against NVIDIA's headers."""

from libc.stdint cimport uint64_t


cdef enum:
    cudaSuccess = 0
    cudaErrorInvalidValue = 1
    cudaErrorMemoryAllocation = 2
    cudaErrorCudartUnloading = 4
    cudaErrorNotReady = 600
    cudaErrorStreamCaptureImplicit = 906
    cudaDevAttrMaxPitch = 11
    cudaDevAttrComputeCapabilityMajor = 75
    cudaDevAttrComputeCapabilityMinor = 76
    cudaDevAttrMemoryPoolsSupported = 115
    cudaMemcpyDefault = 4
    cudaMemoryTypeUnregistered = 0
    cudaMemoryTypeHost = 1
    cudaHostAllocPortable = 1
    cudaHostAllocMapped = 2
    cudaStreamNonBlocking = 1
    cudaEventDefault = 0
    cudaEventDisableTiming = 2
    cudaMemAllocationTypePinned = 1
    cudaMemLocationTypeDevice = 1
    cudaMemPoolAttrReleaseThreshold = 4
    cudaMemPoolAttrReservedMemCurrent = 5
    cudaStreamCaptureStatusNone = 0
    cudaStreamCaptureModeRelaxed = 2
    cudaUserObjectNoDestructorSync = 1
    cudaGraphUserObjectMove = 1
    PER_THREAD_STREAM = 2  # the handle cudaStreamPerThread

cdef struct dim3:
    unsigned x
    unsigned y
    unsigned z

cdef struct cudaPointerAttributes:
    int type
    int device
    void* devicePointer
    void* hostPointer
    char padding[128]  # it grew in CUDA 13

cdef struct cudaMemLocation:
    int type
    int id

cdef struct cudaMemPoolProps:
    int allocType
    int handleTypes
    cudaMemLocation location
    char padding[128]

ctypedef void (*cudaHostFn_t)(void*) noexcept nogil

cdef struct Api:
    const char* (*cudaGetErrorName)(int error) noexcept nogil
    const char* (*cudaGetErrorString)(int error) noexcept nogil
    int (*cudaGetLastError)() noexcept nogil
    int (*cudaDriverGetVersion)(int* version) noexcept nogil
    int (*cudaRuntimeGetVersion)(int* version) noexcept nogil
    int (*cudaGetDeviceCount)(int* count) noexcept nogil
    int (*cudaGetDevice)(int* device) noexcept nogil
    int (*cudaSetDevice)(int device) noexcept nogil
    int (*cudaDeviceGetAttribute)(int* value, int attribute, int device) noexcept nogil
    int (*cudaDeviceSynchronize)() noexcept nogil
    int (*cudaPointerGetAttributes)(cudaPointerAttributes* found, const void* at) noexcept nogil
    int (*cudaMalloc)(void** address, size_t size) noexcept nogil
    int (*cudaFree)(void* address) noexcept nogil
    int (*cudaHostAlloc)(void** address, size_t size, unsigned flags) noexcept nogil
    int (*cudaFreeHost)(void* address) noexcept nogil
    int (*cudaMemPoolCreate)(void** pool, const cudaMemPoolProps* properties) noexcept nogil
    int (*cudaMemPoolSetAttribute)(void* pool, int attribute, uint64_t* value) noexcept nogil
    int (*cudaMemPoolGetAttribute)(void* pool, int attribute, uint64_t* value) noexcept nogil
    int (*cudaMemPoolTrimTo)(void* pool, size_t kept) noexcept nogil
    int (*cudaMallocFromPoolAsync)(void** at, size_t size, void* pool, void* stream) noexcept nogil
    int (*cudaFreeAsync)(void* address, void* stream) noexcept nogil
    int (*cudaMemcpyAsync)(
        void* dst, const void* src, size_t size, int kind, void* stream
    ) noexcept nogil
    int (*cudaMemcpy2DAsync)(
        void* dst, size_t dst_pitch, const void* src, size_t src_pitch, size_t width,
        size_t height, int kind, void* stream
    ) noexcept nogil
    int (*cudaMemcpyPeerAsync)(
        void* dst, int dst_device, const void* src, int src_device, size_t size, void* stream
    ) noexcept nogil
    int (*cudaStreamCreateWithFlags)(void** stream, unsigned flags) noexcept nogil
    int (*cudaStreamDestroy)(void* stream) noexcept nogil
    int (*cudaStreamQuery)(void* stream) noexcept nogil
    int (*cudaStreamSynchronize)(void* stream) noexcept nogil
    int (*cudaStreamWaitEvent)(void* stream, void* event, unsigned flags) noexcept nogil
    int (*cudaStreamGetDevice)(void* stream, int* device) noexcept nogil
    int (*cudaEventCreateWithFlags)(void** event, unsigned flags) noexcept nogil
    int (*cudaEventDestroy)(void* event) noexcept nogil
    int (*cudaEventRecord)(void* event, void* stream) noexcept nogil
    int (*cudaEventQuery)(void* event) noexcept nogil
    int (*cudaEventSynchronize)(void* event) noexcept nogil
    int (*cudaEventElapsedTime)(float* milliseconds, void* start, void* end) noexcept nogil
    int (*cudaStreamIsCapturing)(void* stream, int* status) noexcept nogil
    int (*cudaStreamGetCaptureInfo)(
        void* stream, int* status, uint64_t* id, void** graph, void** dependencies, void** edges,
        size_t* count
    ) noexcept nogil
    int (*cudaThreadExchangeStreamCaptureMode)(int* mode) noexcept nogil
    int (*cudaUserObjectCreate)(
        void** created, void* data, cudaHostFn_t destroy, unsigned references, unsigned flags
    ) noexcept nogil
    int (*cudaGraphRetainUserObject)(
        void* graph, void* retained, unsigned references, unsigned flags
    ) noexcept nogil
    int (*cudaLibraryLoadData)(
        void** library, const void* code, int* jit_options, void** jit_values, unsigned jit_count,
        int* options, void** values, unsigned count
    ) noexcept nogil
    int (*cudaLibraryGetKernel)(void** kernel, void* library, const char* name) noexcept nogil
    int (*cudaLaunchKernel)(
        const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared, void* stream
    ) noexcept nogil

cdef Api api

cdef int fail(int status, const char* call) except -1 nogil
cdef int check_allocation(int status, const char* call, size_t size) except -1
cdef int check_release(int status, const char* call) except -1 nogil
cdef int device_attribute(int attribute, int device) except? -1
cdef int current_device() except -1
cdef int switch_device(int device) except -1
cdef int relax_capture() noexcept nogil
cdef void restore_capture(int mode) noexcept nogil


cdef inline int check(int status, const char* call) except -1 nogil:
    return 0 if status == cudaSuccess else fail(status, call)
