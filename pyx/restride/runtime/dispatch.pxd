from restride.plan.move cimport Move
from restride.plan.sizes cimport extent_t
from restride.plan.view cimport DeviceId, Location, View


cdef object allocate_at(Location* at, extent_t size, object stream)
cdef tuple use_of(const Location* at, object current)
cdef int run_batches(list batches, object stream, list uses) except -1
cdef int await_stream(object stream) except -1
cdef int await_device(DeviceId device) except -1
cdef int await_writes(const View* view) except -1
cdef str describe_route(const Move* move)
