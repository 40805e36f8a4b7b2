from restride.plan.batch cimport Batch
from restride.plan.move cimport Move


cdef int run_move(const Move* move) except -1
cdef int run_batch(Batch batch) except -1
cdef int run_passes(list batches) except -1
cdef str describe_move(const Move* move)
cdef bint run_in_place(const Move* move) except -1
