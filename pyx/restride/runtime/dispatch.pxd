from restride.plan.batch cimport Batch
from restride.plan.move cimport Move
from restride.plan.sizes cimport extent_t
from restride.plan.view cimport Location


cdef object allocate_at(Location* at, extent_t size, object stream)
cdef int run_batches(list batches, object stream) except -1
cdef str describe_route(const Move* move)
