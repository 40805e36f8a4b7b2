"""Device names, and the numbers that stand for them in Views and in DLPack."""

from restride.plan.view cimport HOST


cdef enum:
    DLPACK_CPU = 1
    DLPACK_PINNED = 3


cdef DeviceId parse_device(object device) except *:
    if str(device) not in ("cpu", "cpu:0"):
        raise ValueError(f"unknown device {device!r}; there is {', '.join(devices())}")
    return DeviceId(HOST, 0)


cdef object public_device(DeviceId device):
    return "cpu"


cdef DeviceId device_from_dlpack(int kind, int index) except *:
    if kind not in (DLPACK_CPU, DLPACK_PINNED):
        raise TypeError(f"no target serves DLPack device type {kind}")
    return DeviceId(HOST, 0)


cdef tuple dlpack_device(DeviceId device):
    return DLPACK_CPU, 0


def devices():
    """The devices that arrays can be on."""
    return ["cpu"]
