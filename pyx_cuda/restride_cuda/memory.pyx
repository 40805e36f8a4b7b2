"""Device memory, from a private pool on each device. The device concerned must be current.

What is allocated or freed during a graph capture is ordinary memory that lasts as long as the
graph. A graph with allocation nodes would be slower to launch, and could not be copied or nested.
"""

from restride.host.allocator import memory_stats

from libc.stdint cimport uint64_t
from libc.string cimport memset

from restride_cuda.cudart cimport (
    PER_THREAD_STREAM, api, check, check_allocation, check_release, cudaDevAttrMemoryPoolsSupported,
    cudaErrorStreamCaptureImplicit, cudaMemAllocationTypePinned, cudaMemLocation,
    cudaMemLocationTypeDevice, cudaMemPoolAttrReleaseThreshold, cudaMemPoolAttrReservedMemCurrent,
    cudaMemPoolProps, cudaStreamCaptureStatusNone, cudaStreamNonBlocking, device_attribute,
    relax_capture, restore_capture, switch_device,
)
from restride_cuda.graphs cimport is_capturing, keep_for_graph, take_unused

cdef dict pools = {}  # by device; 0 where it has none
cdef set shared_with_graph = set()  # addresses that both an owner and a graph have yet to release
cdef list postponed = []  # (address, stream) that could not be freed during a capture


cdef void* pool_of(int device) except? NULL:
    cdef cudaMemPoolProps properties
    cdef void* pool = NULL
    cdef uint64_t kept
    if device not in pools:
        if device_attribute(cudaDevAttrMemoryPoolsSupported, device):
            memset(&properties, 0, sizeof(properties))
            properties.allocType = cudaMemAllocationTypePinned
            properties.location = cudaMemLocation(cudaMemLocationTypeDevice, device)
            check(api.cudaMemPoolCreate(&pool, &properties), "cudaMemPoolCreate")
            kept = memory_stats()["cache_limit"]
            check(
                api.cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept),
                "cudaMemPoolSetAttribute",
            )
        pools.setdefault(device, <size_t>pool)
    return <void*><size_t>pools[device]


cdef size_t allocate_now(extent_t size) except 0:
    """Memory that any stream may use at once."""
    cdef void* address = NULL
    cdef int status, mode
    with nogil:
        mode = relax_capture()
        status = api.cudaMalloc(&address, size)
        restore_capture(mode)
    check_allocation(status, "cudaMalloc", size)
    return <size_t>address


cdef int release_now(size_t address) except -1:
    """Waits for the device."""
    cdef int status, mode
    with nogil:
        mode = relax_capture()
        status = api.cudaFree(<void*>address)
        restore_capture(mode)
    return check_release(status, "cudaFree")


cdef size_t allocate_in_order(extent_t size, void* stream, int device) except 0:
    cdef void* address = NULL
    cdef void* pool = pool_of(device)
    cdef int status
    if not pool:
        return allocate_now(size)
    with nogil:
        status = api.cudaMallocFromPoolAsync(&address, size, pool, stream)
    check_allocation(status, "cudaMallocFromPoolAsync", size)
    return <size_t>address


cdef size_t allocate_outside_capture(extent_t size, int device) except 0:
    cdef void* stream
    cdef size_t address
    check(
        api.cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags"
    )
    try:
        address = allocate_in_order(size, stream, device)
        with nogil:
            check(api.cudaStreamSynchronize(stream), "cudaStreamSynchronize")
    finally:
        api.cudaStreamDestroy(stream)
    return address


cdef size_t allocate_on(extent_t size, Queue stream) except 0:
    """Memory that is usable in the stream's order."""
    cdef size_t address
    reclaim()
    cdef int mode = relax_capture()
    try:
        if not is_capturing(stream):
            return allocate_in_order(size, <void*>stream.raw, stream.where.index)
        address = allocate_outside_capture(size, stream.where.index)
    finally:
        restore_capture(mode)
    shared_with_graph.add(address)
    keep_for_graph((address, stream), stream)
    return address


cdef int release_on(size_t address, Queue stream) except -1:
    """Free what `allocate_on` returned, after the work that is queued on the same stream."""
    cdef int capture = cudaStreamCaptureStatusNone, status, mode
    if shared_with_graph and address in shared_with_graph:
        shared_with_graph.remove(address)
        return 0
    # This may be another thread by now. The legacy stream follows the own streams of them all.
    cdef void* handle = NULL if stream.raw == PER_THREAD_STREAM else <void*>stream.raw
    status = api.cudaStreamIsCapturing(handle, &capture)
    if status == cudaErrorStreamCaptureImplicit:  # the legacy stream is out of bounds for now
        api.cudaGetLastError()
        postponed.append((address, stream))
        return 0
    check_release(status, "cudaStreamIsCapturing")
    if capture != cudaStreamCaptureStatusNone:
        return keep_for_graph((address, stream), stream)
    if not pools[stream.where.index]:
        return release_now(address)
    with nogil:
        mode = relax_capture()
        status = api.cudaFreeAsync(<void*>address, handle)
        restore_capture(mode)
    return check_release(status, "cudaFreeAsync")


cdef int reclaim() except -1:
    """Free what captures have held back, if they no longer need it."""
    global postponed
    cdef Queue stream
    cdef list due
    due, postponed = postponed, []
    for address, stream in due + take_unused():
        previous = switch_device(stream.where.index)
        try:
            release_on(address, stream)
        finally:
            switch_device(previous)
    return 0


cdef int trim_pools() except -1:
    cdef void* pool
    reclaim()
    for handle in list(pools.values()):
        pool = <void*><size_t>handle
        if pool:
            with nogil:
                check(api.cudaMemPoolTrimTo(pool, 0), "cudaMemPoolTrimTo")
    return 0


cdef extent_t reserved_bytes() except -1:
    cdef uint64_t reserved, total = 0
    cdef size_t pool
    for pool in list(pools.values()):
        if pool:
            check(
                api.cudaMemPoolGetAttribute(
                    <void*>pool, cudaMemPoolAttrReservedMemCurrent, &reserved
                ),
                "cudaMemPoolGetAttribute",
            )
            total += reserved
    return total
