"""Memory that restride allocates on a target, and the counters of it."""

cimport cython
from cpython.object cimport PyObject

from restride.runtime.devices cimport has_addresses, public_device
from restride.runtime.streams cimport await_kept, enter_device, leave_device

cdef dict usages = {}  # by target number


@cython.final
cdef class Usage:
    pass


@cython.final
@cython.no_gc_clear
cdef class Allocation(Memory):
    """The owner of a block on a device. Queued work keeps it alive, so it is never freed early."""

    def __dealloc__(self):
        if self.usage is None or self.stream.target.lost_in_fork:
            return
        self.usage.live_bytes -= self.size
        previous = enter_device(self.stream.target, self.stream.where.index)
        try:
            if self.shared:
                self.stream.target.await_device(self.stream.where.index)
            self.stream.target.release(self.handle, self.stream)
        finally:
            leave_device(self.stream.target, self.stream.where.index, previous)

    def __repr__(self):
        return f"<{self.size} bytes on {public_device(self.stream.where)}>"

    cdef Location location(self) except *:
        if self.usage.has_addresses:
            return Location(self.stream.where, NULL, self.handle, <PyObject*>self)
        return Location(self.stream.where, <PyObject*>self, 0, <PyObject*>self)


cdef object allocate_or_reclaim(extent_t size, Stream stream):
    try:
        return stream.target.allocate(size, stream)
    except MemoryError:
        if stream.target.is_capturing(stream):
            raise
    await_kept(stream.where)  # arrays that the user has dropped may be waiting for their copies
    stream.target.empty_cache()
    return stream.target.allocate(size, stream)


cdef Allocation new_allocation(extent_t size, Stream stream):
    """Memory on the stream's device, usable in that stream's order."""
    cdef Allocation block = Allocation.__new__(Allocation)
    cdef Usage usage = usages.get(stream.where.target)
    if usage is None:
        usage = Usage()
        usage.has_addresses = has_addresses(stream.where)
        usage = usages.setdefault(stream.where.target, usage)
    cdef int previous = enter_device(stream.target, stream.where.index)
    try:
        block.handle = allocate_or_reclaim(max(size, 1), stream)
        block.stream, block.usage, block.size = stream, usage, size
        usage.allocations += 1
        usage.live_bytes += size
        usage.peak_bytes = max(usage.peak_bytes, usage.live_bytes)
    finally:
        leave_device(stream.target, stream.where.index, previous)
    return block


cdef dict usage_of(int target):
    cdef Usage usage = usages.get(target) or Usage()
    return {
        "live_bytes": usage.live_bytes,
        "peak_bytes": usage.peak_bytes,
        "allocations": usage.allocations,
    }
