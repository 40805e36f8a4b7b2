from restride.plan.move cimport Move
from restride.plan.sizes cimport extent_t
from restride.plan.view cimport Location


cdef struct Cut:  # how a Move is cut in two, at a dense buffer on its way
    bint by_source  # the buffer follows the source's memory order, else the destination's
    bint converts_first
    bint broadcasts_last  # what the source repeats is in the buffer once
    bint spans_gaps  # the buffer mirrors the source's short gaps, so that its rows are long


cdef class Relay:
    cdef Cut cut
    cdef extent_t limit

    cdef int relay(self, const Move* move) except -1
    cdef int carry(self, Move* first, Move* second, extent_t size) except -1


cdef extent_t cut_move(const Move* move, Cut cut, Move* first, Move* second) noexcept
cdef void place_buffer(Move* first, Move* second, const Location* buffer) noexcept
cdef void take_half(Move* half, const Move* move, int axis, bint second) noexcept
cdef bint is_constant(const Move* move) except -1
cdef bint keeps_order(const Move* move) noexcept
