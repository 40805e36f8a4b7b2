cimport cython

from restride.plan.batch cimport Batch
from restride.plan.sizes cimport stride_t
from restride.plan.view cimport Location


cdef struct Link:  # where one Move's sides are
    const Location* dst
    const Location* src
    stride_t dst_offset
    stride_t src_offset


@cython.final
cdef class Pass:
    cdef list steps  # which the Moves point into
    cdef Batch moves
    cdef Link* links
    cdef bint merges

    cdef void relocate(self) noexcept
    cdef Batch for_the_host(self)
    cdef Batch merged(self, object kept)
