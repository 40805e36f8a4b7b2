"""The sizes at which the engine changes its ways, and how Moves measure against them."""

from restride.host.machine import cache_bytes

from restride.host.strided cimport reads_in_order
from restride.plan.move cimport Axis, element_count, src_offset
from restride.plan.sizes cimport CACHE_LINE, magnitude


cdef inline extent_t written_spacing(const Move* move) noexcept nogil:
    """The bytes of cache lines that each element takes up, gaps included."""
    cdef extent_t stride = magnitude(move.axes.dst) if move.rank else 0
    return max(min(stride, CACHE_LINE), move.dst.element.size)


cdef extent_t read_spacing(const Move* move) noexcept nogil:
    cdef extent_t spacing = CACHE_LINE, nearest = 0
    cdef const Axis* axis
    cdef int position
    for position in range(move.rank):
        axis = &move.axes[position]
        if axis.src:
            nearest = spacing = min(spacing, magnitude(src_offset(axis, 1) - src_offset(axis, 0)))
    return max(nearest, move.src.element.size)


cdef extent_t effort_of(const Move* move) noexcept nogil:
    """Unlike the traffic, this counts the gaps in the lines that are touched."""
    return element_count(move) * (read_spacing(move) + written_spacing(move))


cdef extent_t shares_for(Move** moves, Py_ssize_t count) noexcept nogil:
    """How many threads these Moves have enough work for."""
    cdef extent_t effort = 0
    cdef Py_ssize_t position
    for position in range(count):
        effort += effort_of(moves[position])
    return effort // thresholds.per_thread


cdef extent_t cache_needed(const Move* move) noexcept nogil:
    """A repeated source counts once."""
    cdef extent_t read = 1, total
    cdef int position
    for position in range(move.rank):
        read *= move.axes[position].extent if move.axes[position].src else 1
    total = read * read_spacing(move) + element_count(move) * move.dst.element.size
    # Only reading in order fills the cache evenly, and quickly enough to keep it from other cores.
    return total if reads_in_order(move, 4) else total * 3 // 2


cdef bint outgrows_cache(Move** moves, Py_ssize_t count) noexcept nogil:
    cdef extent_t total = 0
    cdef Py_ssize_t position
    for position in range(count):
        total += cache_needed(moves[position])
    return total >= thresholds.streaming


def swap_thresholds(streaming, per_thread):
    """Set the sizes at which streaming and each further thread start. Returns the old ones."""
    previous = thresholds.streaming, thresholds.per_thread
    thresholds.streaming, thresholds.per_thread = streaming, per_thread
    return previous


thresholds.paging = 128 << 20
thresholds.own_cache = min(cache_bytes(2) or 1 << 20, 2 << 20)  # a larger L2 is a shared one
# A larger last-level cache serves so many cores that a copy cannot count on all of it.
swap_thresholds(min(cache_bytes(3) or cache_bytes(2) or 16 << 20, 64 << 20) * 7 // 8, 256 << 10)
