"""DLPack producers, among them one whose every field can be set, rightly or wrongly."""

from ctypes import (
    CFUNCTYPE,
    PYFUNCTYPE,
    Structure,
    addressof,
    c_char_p,
    c_int,
    c_int32,
    c_int64,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
    py_object,
    pythonapi,
)

_DELETER = CFUNCTYPE(None, c_void_p)
EXPORT = PYFUNCTYPE(c_int, py_object, c_void_p)
STREAM = PYFUNCTYPE(c_int, c_int32, c_int32, c_void_p)
_lasting = []


def python_function(name, result, *arguments):
    return PYFUNCTYPE(result, *arguments)((name, pythonapi))


_new_capsule = python_function("PyCapsule_New", py_object, c_void_p, c_char_p, c_void_p)


class Tensor(Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", c_void_p),
        ("strides", c_void_p),
        ("byte_offset", c_uint64),
    )


class Versioned(Structure):
    _fields_ = (
        ("version", c_uint32 * 2),
        ("context", c_void_p),
        ("deleter", _DELETER),
        ("flags", c_uint64),
        ("tensor", Tensor),
    )


class _Legacy(Structure):
    _fields_ = (("tensor", Tensor), ("context", c_void_p), ("deleter", _DELETER))


class _ExchangeApi(Structure):
    _fields_ = (
        ("version", c_uint32 * 2),
        ("previous", c_void_p),
        ("allocator", c_void_p),
        ("export_managed", EXPORT),
        ("import_managed", c_void_p),
        ("export_borrowed", EXPORT),
        ("current_stream", STREAM),
    )


def exchange_capsule(version=(1, 2), **functions):
    """What a type offers as `__dlpack_c_exchange_api__`. Functions that are left out are NULL."""
    _lasting.append(_ExchangeApi(version, **functions))
    return _new_capsule(addressof(_lasting[-1]), b"dlpack_exchange_api", None)


class Handmade:
    """Describes an ndarray or an Array, but for the fields given. `version=None` is legacy."""

    def __init__(self, array, pointer, *, version=(1, 1), flags=0, **changes):
        fields = {
            "data": pointer,
            "device_type": 1,
            "ndim": array.ndim,
            "code": {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}[array.dtype.kind],
            "bits": 8 * array.itemsize,
            "lanes": 1,
            "shape": array.shape,
            "strides": [stride // array.itemsize for stride in array.strides],
        } | changes
        self.kept, self.exports, self.deletions = [array], 0, []
        for name in ("shape", "strides"):
            if fields[name] is not None:
                self.kept.append((c_int64 * len(fields[name]))(*fields[name]))
                fields[name] = addressof(self.kept[-1])
        common = {"tensor": Tensor(**fields), "deleter": _DELETER(self.deletions.append)}
        self.managed = Versioned(version, flags=flags, **common) if version else _Legacy(**common)

    def __dlpack__(self, **_):
        self.exports += 1
        name = b"dltensor_versioned" if type(self.managed) is Versioned else b"dltensor"
        return _new_capsule(addressof(self.managed), name, None)


class Asking:
    """Passes on the export of an array, with these options."""

    def __init__(self, array, **options):
        self.array, self.options = array, options

    def __dlpack__(self, **keywords):
        return self.array.__dlpack__(**keywords | self.options)

    def __dlpack_device__(self):
        return self.options.get("dl_device") or self.array.__dlpack_device__()
