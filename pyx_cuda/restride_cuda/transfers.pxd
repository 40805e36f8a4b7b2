from restride.plan.move cimport Move
from restride.plan.sizes cimport extent_t
from restride.runtime.target cimport Queue, Rows


cdef int copy_dense(void* dst, const void* src, extent_t size, void* stream) except -1
cdef int copy_pitched(void* dst, const void* src, Rows rows, void* stream) except -1
cdef bint is_one_run(const Move* move) noexcept
cdef bint suits_a_kernel(const Move* move) noexcept
cdef int copy_from_peer(const Move* move, Queue stream) except -1
