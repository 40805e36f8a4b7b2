from restride.plan.move cimport Move
from restride.plan.sizes cimport extent_t
from restride.plan.view cimport DeviceId, Location, View


cdef object UNKNOWN_STREAM

cdef object allocate_at(Location* at, extent_t size, object stream)
cdef object library_stream(DeviceId device, size_t handle, object foreign)
cdef tuple use_of(const Location* at, object current, object lent=*)
cdef size_t hand_to_consumer(tuple use, object consumer) except? 0
cdef int run_batches(list batches, object stream, list uses) except -1
cdef int await_stream(object stream) except -1
cdef int await_writes(const View* view) except -1
cdef str describe_route(const Move* move)
