from restride.interop.dlpack_abi cimport DLExchangeApi, DLTensor
from restride.plan.view cimport DeviceId, View


cdef const DLExchangeApi* exchange_api(object kind) except? NULL
cdef int read_dl_tensor(const DLTensor* tensor, View* view) except -1
cdef object read_dlpack(object array, View* view, bint orders=*)
cdef object producer_of(object owner)
cdef size_t work_stream(const DLExchangeApi* api, DeviceId device) except? 0
cdef object export_dlpack(const View* view, bint versioned, bint copied)
