"""Device names, and the numbers that stand for them in Views and in DLPack."""

from importlib import import_module
from operator import index as as_index

cimport cython

from restride.plan.view cimport HOST, PINNED, same_device

cdef object loaded_registry = None
cdef int cuda_indices = 0  # that are known to exist


cdef object registry():
    """Work on the host alone never loads it."""
    global loaded_registry
    if loaded_registry is None:
        loaded_registry = import_module("restride.runtime.registry")
    return loaded_registry


cdef object target_at(int number):
    """The TargetWrapper with this number, loaded if need be and fit for use in this process."""
    return registry().target_at(number)


cdef DeviceId resolve(str kind, object index) except *:
    if kind == "cpu" and not index:
        return DeviceId(HOST, 0)
    number, index = registry().resolve(kind, index)
    return DeviceId(number, index)


cdef DeviceId cuda_device(int index) except *:
    """As `resolve`, but quick enough for every array of every call."""
    global cuda_indices
    if not 0 <= index < cuda_indices:
        cuda_indices = resolve("cuda", index).index + 1
    return DeviceId(CUDA, index)


cdef DeviceId parse_device(object device) except *:
    """Takes a Device, a name, or PyTorch's or JAX's own device object."""
    if type(device) is Device:
        return (<Device>device).id
    if device == "cpu":
        return DeviceId(HOST, 0)
    kind, colon, index = str(device).partition(":")
    if colon and not (index.isdecimal() and len(index) < 10):
        raise ValueError(f"a device is spelled like 'cpu' or 'cuda:0', not {device!r}")
    return resolve(kind, int(index) if colon else None)


cdef Device public_device(DeviceId device):
    cdef Device named = Device.__new__(Device)
    named.id = device
    return named


@cython.final
cdef class Device:
    """One device, such as "cpu" or "cuda:1". Without an index it is the kind's current one.

    It equals its full name, so `a.device == "cuda:0"` works.
    """

    def __init__(self, device, index=None):
        self.id = parse_device(device if index is None else f"{device}:{as_index(index)}")

    @property
    def type(self):
        return "cpu" if self.id.target == HOST else registry().name_of(self.id.target)

    @property
    def index(self):
        return self.id.index

    def __str__(self):
        return self.type if self.id.target <= PINNED else f"{self.type}:{self.id.index}"

    def __repr__(self):
        return f"Device('{self}')"

    def __eq__(self, other):
        if type(other) is Device:
            return same_device(self.id, (<Device>other).id)
        return str(self) == other if isinstance(other, str) else NotImplemented

    def __hash__(self):
        return hash(str(self))

    def __reduce__(self):
        return Device, (str(self),)


cdef bint has_addresses(DeviceId device) except -1:
    return device.target <= CUDA or target_at(device.target).dlpack_device_type is not None


cdef DeviceId device_from_dlpack(int kind, int index) except *:
    if kind == DLPACK_CPU:
        return DeviceId(HOST, 0)
    if kind == DLPACK_PINNED:
        return DeviceId(PINNED, 0)
    if kind in (DLPACK_CUDA, DLPACK_MANAGED):
        return cuda_device(index)
    return DeviceId(registry().number_for_dlpack(kind, index), index)


cdef tuple dlpack_device(DeviceId device):
    """Pinned memory goes out as the CPU's, which every consumer takes."""
    if device.target <= PINNED:
        return DLPACK_CPU, 0
    kind = target_at(device.target).dlpack_device_type
    if kind is None:
        raise BufferError(
            f"DLPack cannot carry memory on {public_device(device)}: "
            "bring it over with restride.to(a, 'cpu')"
        )
    return kind, device.index


def devices():
    """Every device that arrays can be on. This loads CUDA and each installed plug-in."""
    return [public_device(DeviceId(number, index)) for number, index in registry().usable_devices()]
