"""Pinned host memory: the target "pinned", and telling whether an array is in such memory."""

from operator import index

from restride.host.allocator import memory_stats
from restride.runtime.target import API_VERSION

from libc.string cimport memmove

from restride.plan.move cimport Axis, copy_move, footprint, narrow_move
from restride.plan.sizes cimport magnitude, stride_t
from restride.plan.view cimport Span, View, span_of
from restride.runtime.devices cimport DLPACK_PINNED
from restride.runtime.target cimport TargetWrapper
from restride_cuda.arguments cimport address_in, check_size
from restride_cuda.cudart cimport (
    api, check, check_allocation, check_release, cudaHostAllocMapped, cudaHostAllocPortable,
    cudaMemoryTypeHost, cudaPointerAttributes, relax_capture, restore_capture,
)

cdef stride_t OTHER_ALLOCATIONS = <stride_t>1 << 56  # no array spans steps that lie this far apart


cdef size_t pin(extent_t size) except 0:
    cdef void* address = NULL
    cdef int status, mode
    with nogil:
        mode = relax_capture()
        status = api.cudaHostAlloc(&address, size, cudaHostAllocPortable | cudaHostAllocMapped)
        restore_capture(mode)
    check_allocation(status, "cudaHostAlloc", size)
    return <size_t>address


cdef int unpin(size_t address) except -1:
    cdef int status, mode
    with nogil:
        mode = relax_capture()
        status = api.cudaFreeHost(<void*>address)
        restore_capture(mode)
    return check_release(status, "cudaFreeHost")


cdef bint kernels_can_reach(size_t address) except -1:
    cdef cudaPointerAttributes found
    check(api.cudaPointerGetAttributes(&found, <void*>address), "cudaPointerGetAttributes")
    return found.type == cudaMemoryTypeHost and found.devicePointer == <void*>address


cdef bint is_pinned(const Move* move, bint written) except -1:
    """Asks CUDA, whatever the array says: a kernel that touched pageable memory would be fatal."""
    cdef Move part
    cdef View view
    cdef const Axis* axis
    cdef int position
    cdef extent_t step
    for position in range(move.rank):
        axis = &move.axes[position]
        if axis.extent > 1 and magnitude(axis.dst if written else axis.src) >= OTHER_ALLOCATIONS:
            for step in range(axis.extent):
                copy_move(&part, move)
                narrow_move(&part, position, step, 1)
                if not is_pinned(&part, written):
                    return False
            return True
    footprint(move, written, &view)
    cdef Span span = span_of(&view)
    return kernels_can_reach(span.start) and kernels_can_reach(span.stop - 1)


cdef class PinnedTarget(TargetWrapper):
    """Pinning is slow, so freed blocks are kept, up to a limit, for requests of the same size."""

    cdef dict sizes  # of the blocks in use, by address
    cdef dict spare  # the addresses of freed blocks by size, with the stalest size first
    cdef extent_t spare_bytes

    name = "pinned"
    api_version = API_VERSION
    dlpack_device_type = DLPACK_PINNED

    def __cinit__(self):
        self.sizes, self.spare = {}, {}

    def num_devices(self):
        return 1

    def malloc(self, size, device=0):
        size = check_size(size)
        address = self.take_spare(size) if size in self.spare else pin(size)
        self.sizes[address] = size
        return address

    def free(self, handle):
        if handle not in self.sizes:
            raise ValueError(f"{index(handle):#x} is not pinned memory that is in use")
        size, limit = self.sizes.pop(handle), memory_stats()["cache_limit"]
        if size > limit:
            unpin(handle)
        else:
            self.spare[size] = self.spare.pop(size, [])
            self.spare[size].append(handle)
            self.spare_bytes += size
            self.shrink(limit)

    cdef object take_spare(self, object size):
        self.spare_bytes -= size
        return self.spare[size].pop() if len(self.spare[size]) > 1 else self.spare.pop(size)[0]

    cdef int shrink(self, extent_t limit) except -1:
        while self.spare_bytes > limit:
            unpin(self.take_spare(next(iter(self.spare))))
        return 0

    def empty_cache(self):
        self.shrink(0)

    def memory_stats(self):
        return {"cached_bytes": self.spare_bytes}

    def memcpy_sync(self, dst, dst_offset, src, src_offset, size, direction):
        cdef size_t count = size
        cdef void* to = address_in(dst, dst_offset, size, True)
        cdef void* source = address_in(src, src_offset, size, False)
        with nogil:
            memmove(to, source, count)
