from restride.plan.move cimport Move
from restride.plan.sizes cimport extent_t
from restride.runtime.streams cimport Stream


cdef extent_t count_calls(const Move* move, Stream stream) except -1
cdef bint has_long_rows(const Move* move, Stream stream) except -1
cdef int copy_by_rows(const Move* move, Stream stream) except -1
