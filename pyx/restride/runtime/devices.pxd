cimport cython

from restride.plan.view cimport DeviceId


cdef enum:
    CUDA = 2  # after HOST and PINNED; plug-ins are numbered from here on as they load

cdef enum:  # device types in DLPack
    DLPACK_CPU = 1
    DLPACK_CUDA = 2
    DLPACK_PINNED = 3
    DLPACK_MANAGED = 13

cdef enum:  # streams, as DLPack spells them
    UNORDERED = -1
    LEGACY_STREAM = 1  # which CUDA also calls 0


@cython.final
cdef class Device:
    cdef DeviceId id


cdef object target_at(int number)
cdef DeviceId cuda_device(int index) except *
cdef DeviceId parse_device(object device) except *
cdef Device public_device(DeviceId device)
cdef bint has_addresses(DeviceId device) except -1
cdef DeviceId device_from_dlpack(int kind, int index) except *
cdef tuple dlpack_device(DeviceId device)
