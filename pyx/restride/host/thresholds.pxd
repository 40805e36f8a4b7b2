from restride.plan.move cimport Move
from restride.plan.sizes cimport extent_t


cdef struct Thresholds:  # all count bytes read plus bytes written
    extent_t streaming
    extent_t paging  # a smaller Move is not asked whether it is on disk
    extent_t per_thread
    extent_t own_cache  # of one core

cdef Thresholds thresholds

cdef extent_t effort_of(const Move* move) noexcept nogil
cdef extent_t shares_for(Move** moves, Py_ssize_t count) noexcept nogil
cdef bint outgrows_cache(Move** moves, Py_ssize_t count) noexcept nogil
