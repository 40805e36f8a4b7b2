"""The memory of the arenas, kept from run to run."""

cimport cython

from restride.plan.view cimport HOST, on_host, same_device
from restride.runtime.dispatch cimport allocate_at
from restride.runtime.lanes cimport new_lane
from restride.runtime.streams cimport Stream, as_stream, same_stream


cdef enum:
    MOST_KEPT = 8


@cython.final
cdef class Arena:
    """Queued work may still be using it, so it serves one stream alone."""


cdef Stream stream_of_run(DeviceId device, object stream, list uses):
    """None stands for the device's default stream, which each call then follows."""
    if device.target == HOST:
        return None
    if stream is not None:
        return as_stream(stream)
    for _, _, current, _ in uses or ():
        if type(current) is Stream and same_device((<Stream>current).where, device):
            return current
    return None


cdef bint serves(Arena arena, DeviceId device, Stream stream) except -1:
    if not same_device(arena.at.device, device):
        return False
    if stream is None or arena.stream is None:
        return stream is arena.stream
    return same_stream(arena.stream, stream)


cdef Arena arena_for(list kept, DeviceId device, extent_t size, object stream, list uses):
    """One of `kept`, or a new one. A graph gets its own, since it may be launched at any time."""
    cdef Arena arena
    cdef Stream order = stream_of_run(device, stream, uses)
    cdef bint captured = (
        order is not None and not on_host(device) and new_lane(order, True).capturing
    )
    for arena in kept:
        if not captured and serves(arena, device, order):
            if arena.size >= size:
                return arena
            kept.remove(arena)
            break
    arena = Arena()
    arena.at.device, arena.size, arena.stream = device, size, order
    arena.owner = allocate_at(&arena.at, size, order)
    if not captured:
        kept.append(arena)
        del kept[:max(len(kept) - MOST_KEPT, 0)]
    return arena
