"""Names for kinds of device, precisions, layouts and directions."""

from enum import IntEnum


class _Named(IntEnum):
    def __str__(self) -> str:
        return self.name


class _NamedInLowerCase(IntEnum):
    def __str__(self) -> str:
        return self.name.lower()


class TargetType(_NamedInLowerCase):
    """A kind of device, as `Place.target` gives it. CUSTOM stands for every plug-in."""

    HOST = 0
    X86 = 1  # served by the host
    CUDA = 2
    CUSTOM = 3


class PrecisionType(_NamedInLowerCase):
    """A dtype for a `Place`. FLOAT is float32."""

    FLOAT = 0
    INT8 = 1
    FLOAT16 = 2
    BFLOAT16 = 3
    FLOAT64 = 4
    INT16 = 5
    INT32 = 6
    INT64 = 7
    UINT8 = 8
    UINT16 = 9
    UINT32 = 10
    UINT64 = 11
    BOOL = 12
    COMPLEX64 = 13
    COMPLEX128 = 14
    FLOAT8_E4M3FN = 15
    FLOAT8_E5M2 = 16


class DataLayoutType(_Named):
    """An order of axes for a `Place`."""

    NCHW = 0
    NHWC = 1


class IoDirection(_Named):
    """Which sides of a target's copy are on the host (H) and on the device (D)."""

    HtoH = 0
    HtoD = 1
    DtoH = 2
    DtoD = 3


class PlaceType(_NamedInLowerCase):
    """A device without its index. GPU means the current CUDA device."""

    UNK = -1
    CPU = 0
    GPU = 1


class Backend(_NamedInLowerCase):
    """A kind of device, as `place_type_to_backend` gives it."""

    UNDEFINED = 0
    CPU = 1
    GPU = 2
    CUSTOM = 3
