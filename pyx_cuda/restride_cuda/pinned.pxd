from restride.plan.move cimport Move
from restride.plan.sizes cimport extent_t


cdef size_t pin(extent_t size) except 0
cdef int unpin(size_t address) except -1
cdef bint is_pinned(const Move* move, bint written) except -1
