from restride.plan.view cimport DeviceId


cdef DeviceId parse_device(object device) except *
cdef object public_device(DeviceId device)
cdef DeviceId device_from_dlpack(int kind, int index) except *
cdef tuple dlpack_device(DeviceId device)
