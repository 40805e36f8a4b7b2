"""Loads the CUDA runtime, and turns its failures into exceptions.

A failed call also leaves its error in a slot that PyTorch reads, so each failure clears that.
"""

from restride.runtime.errors import DeviceError, DeviceUnavailable
from restride_cuda.libraries import INSTALL, address_of, check_against_driver, open_library


cdef enum:
    OLDEST_RUNTIME = 12080  # the first with cudaLibraryLoadData


cdef int bind(void* slot, str function) except -1:
    (<size_t*>slot)[0] = address_of(open_library("cudart"), function)
    return 0


cdef int bind_all(int major) except -1:
    bind(&api.cudaGetErrorName, "cudaGetErrorName")
    bind(&api.cudaGetErrorString, "cudaGetErrorString")
    bind(&api.cudaGetLastError, "cudaGetLastError")
    bind(&api.cudaDriverGetVersion, "cudaDriverGetVersion")
    bind(&api.cudaGetDeviceCount, "cudaGetDeviceCount")
    bind(&api.cudaGetDevice, "cudaGetDevice")
    bind(&api.cudaSetDevice, "cudaSetDevice")
    bind(&api.cudaDeviceGetAttribute, "cudaDeviceGetAttribute")
    bind(&api.cudaDeviceSynchronize, "cudaDeviceSynchronize")
    bind(&api.cudaPointerGetAttributes, "cudaPointerGetAttributes")
    bind(&api.cudaMalloc, "cudaMalloc")
    bind(&api.cudaFree, "cudaFree")
    bind(&api.cudaHostAlloc, "cudaHostAlloc")
    bind(&api.cudaFreeHost, "cudaFreeHost")
    bind(&api.cudaMemPoolCreate, "cudaMemPoolCreate")
    bind(&api.cudaMemPoolSetAttribute, "cudaMemPoolSetAttribute")
    bind(&api.cudaMemPoolGetAttribute, "cudaMemPoolGetAttribute")
    bind(&api.cudaMemPoolTrimTo, "cudaMemPoolTrimTo")
    bind(&api.cudaMallocFromPoolAsync, "cudaMallocFromPoolAsync")
    bind(&api.cudaFreeAsync, "cudaFreeAsync")
    bind(&api.cudaMemcpyAsync, "cudaMemcpyAsync")
    bind(&api.cudaMemcpy2DAsync, "cudaMemcpy2DAsync")
    bind(&api.cudaMemcpyPeerAsync, "cudaMemcpyPeerAsync")
    bind(&api.cudaStreamCreateWithFlags, "cudaStreamCreateWithFlags")
    bind(&api.cudaStreamDestroy, "cudaStreamDestroy")
    bind(&api.cudaStreamQuery, "cudaStreamQuery")
    bind(&api.cudaStreamSynchronize, "cudaStreamSynchronize")
    bind(&api.cudaStreamWaitEvent, "cudaStreamWaitEvent")
    bind(&api.cudaStreamGetDevice, "cudaStreamGetDevice")
    bind(&api.cudaEventCreateWithFlags, "cudaEventCreateWithFlags")
    bind(&api.cudaEventDestroy, "cudaEventDestroy")
    bind(&api.cudaEventRecord, "cudaEventRecord")
    bind(&api.cudaEventQuery, "cudaEventQuery")
    bind(&api.cudaEventSynchronize, "cudaEventSynchronize")
    bind(&api.cudaEventElapsedTime, "cudaEventElapsedTime")
    bind(&api.cudaStreamIsCapturing, "cudaStreamIsCapturing")
    bind(&api.cudaThreadExchangeStreamCaptureMode, "cudaThreadExchangeStreamCaptureMode")
    bind(&api.cudaUserObjectCreate, "cudaUserObjectCreate")
    bind(&api.cudaGraphRetainUserObject, "cudaGraphRetainUserObject")
    bind(&api.cudaLibraryLoadData, "cudaLibraryLoadData")
    bind(&api.cudaLibraryGetKernel, "cudaLibraryGetKernel")
    bind(&api.cudaLaunchKernel, "cudaLaunchKernel")
    bind(&api.cudaStreamGetCaptureInfo, "cudaStreamGetCaptureInfo" + ("_v3" if major < 13 else ""))
    return 0


def load():
    """Fill the table. Returns the number of devices, and the CUDA major version of the driver."""
    cdef int runtime = 0, driver = 0, count = 0, status
    bind(&api.cudaRuntimeGetVersion, "cudaRuntimeGetVersion")
    api.cudaRuntimeGetVersion(&runtime)
    if runtime < OLDEST_RUNTIME:
        raise DeviceUnavailable(
            f"the CUDA runtime is {runtime // 1000}.{runtime % 1000 // 10}, and restride needs "
            f"12.8 or later: {INSTALL}"
        )
    bind_all(runtime // 1000)
    with nogil:
        status = api.cudaGetDeviceCount(&count)
        api.cudaDriverGetVersion(&driver)
        if status != cudaSuccess:
            api.cudaGetLastError()
    if not driver:
        raise DeviceUnavailable("there is no NVIDIA driver: install one, or keep to the host")
    check_against_driver("cudart", runtime // 1000, driver // 1000)
    if status != cudaSuccess:
        raise DeviceUnavailable(
            f"{explain(status, 'cudaGetDeviceCount')}: check nvidia-smi and CUDA_VISIBLE_DEVICES, "
            "and start workers with 'spawn' if their parent has used CUDA"
        )
    return count, driver // 1000


cdef str explain(int status, const char* call):
    name, text = api.cudaGetErrorName(status), api.cudaGetErrorString(status)
    return f"{call.decode()} failed with {name.decode()} ({text.decode()})"


cdef int fail(int status, const char* call) except -1 nogil:
    api.cudaGetLastError()
    with gil:
        kind = MemoryError if status == cudaErrorMemoryAllocation else DeviceError
        raise kind(explain(status, call))


cdef int check_allocation(int status, const char* call, size_t size) except -1:
    """CUDA may call a size invalid if it is far too large."""
    if status in (cudaErrorMemoryAllocation, cudaErrorInvalidValue):
        api.cudaGetLastError()
        raise MemoryError(f"cannot allocate {size} bytes: {explain(status, call)}")
    return check(status, call)


cdef int check_release(int status, const char* call) except -1 nogil:
    """At exit the runtime may have gone first, taking everything with it."""
    return 0 if status == cudaErrorCudartUnloading else check(status, call)


cdef int device_attribute(int attribute, int device) except? -1:
    cdef int value = 0
    check(api.cudaDeviceGetAttribute(&value, attribute, device), "cudaDeviceGetAttribute")
    return value


cdef int current_device() except -1:
    cdef int device = 0
    check_release(api.cudaGetDevice(&device), "cudaGetDevice")
    return device


cdef int switch_device(int device) except -1:
    """Returns the one that was current."""
    cdef int previous = current_device()
    if device != previous:  # naming even the current device would create its context
        with nogil:
            check_release(api.cudaSetDevice(device), "cudaSetDevice")
    return previous


cdef int relax_capture() noexcept nogil:
    """Lets this thread allocate, load and query without spoiling a graph capture on any thread.

    Returns what `restore_capture` takes.
    """
    cdef int mode = cudaStreamCaptureModeRelaxed
    api.cudaThreadExchangeStreamCaptureMode(&mode)
    return mode


cdef void restore_capture(int mode) noexcept nogil:
    api.cudaThreadExchangeStreamCaptureMode(&mode)
