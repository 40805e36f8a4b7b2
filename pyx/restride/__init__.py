"""Move N-dimensional arrays between layouts, dtypes and devices at the speed of the memory."""

from importlib import import_module
from typing import TYPE_CHECKING

from restride.host.pool import get_num_threads, set_num_threads
from restride.interop.array import Array
from restride.interop.reading import asarray
from restride.ops.copying import copyto, copyto_many, explain
from restride.ops.creating import ascontiguousarray, asfortranarray, copy, empty
from restride.runtime.devices import Device, devices
from restride.runtime.dispatch import empty_cache, memory_stats

if TYPE_CHECKING:
    from restride.ops.converting import to
    from restride.ops.gathering import copy_blocks, take
    from restride.ops.joining import concatenate, split_copy, stack
    from restride.ops.padding import pad
    from restride.runtime.contexts import DeviceContext, DeviceGuard
    from restride.runtime.errors import DeviceError, DeviceUnavailable
    from restride.runtime.places import Place
    from restride.runtime.streams import Event, Stream

# These modules load on first use, which keeps `import restride` quick.
_LAZY = {
    "DeviceContext": "restride.runtime.contexts",
    "DeviceError": "restride.runtime.errors",
    "DeviceGuard": "restride.runtime.contexts",
    "DeviceUnavailable": "restride.runtime.errors",
    "Event": "restride.runtime.streams",
    "Place": "restride.runtime.places",
    "Stream": "restride.runtime.streams",
    "concatenate": "restride.ops.joining",
    "copy_blocks": "restride.ops.gathering",
    "pad": "restride.ops.padding",
    "split_copy": "restride.ops.joining",
    "stack": "restride.ops.joining",
    "take": "restride.ops.gathering",
    "to": "restride.ops.converting",
}

__all__ = [
    "Array",
    "Device",
    "DeviceContext",
    "DeviceError",
    "DeviceGuard",
    "DeviceUnavailable",
    "Event",
    "Place",
    "Stream",
    "asarray",
    "ascontiguousarray",
    "asfortranarray",
    "concatenate",
    "copy",
    "copy_blocks",
    "copyto",
    "copyto_many",
    "devices",
    "empty",
    "empty_cache",
    "explain",
    "get_num_threads",
    "memory_stats",
    "pad",
    "set_num_threads",
    "split_copy",
    "stack",
    "take",
    "to",
]


def __getattr__(name: str) -> object:
    if name == "testing":
        return import_module("restride.testing")
    if name not in _LAZY:
        raise AttributeError(f"module 'restride' has no attribute {name!r}")
    return globals().setdefault(name, getattr(import_module(_LAZY[name]), name))


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})
