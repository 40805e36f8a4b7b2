from restride.plan.batch cimport Batch
from restride.plan.move cimport Move
from restride.plan.sizes cimport extent_t


cdef int run_move(const Move* move) except -1
cdef int run_batch(Batch batch) except -1
cdef int run_passes(list batches) except -1
cdef str describe_move(const Move* move)
cdef int threads_for(extent_t traffic) noexcept nogil
cdef bint slide(const Move* move) noexcept
