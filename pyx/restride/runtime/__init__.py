"""Devices, their memory, and the routes between them.

The names here are for people who build a runtime on restride, or bring up a device.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from restride.ops.boxes import strided_memcpy
    from restride.runtime.enums import (
        Backend,
        DataLayoutType,
        IoDirection,
        PlaceType,
        PrecisionType,
        TargetType,
    )
    from restride.runtime.places import (
        device_to_place_type,
        place_type_to_backend,
        place_type_to_device,
    )
    from restride.runtime.registry import get_target, register_target
    from restride.runtime.target import TargetWrapper

__all__ = [
    "Backend",
    "DataLayoutType",
    "IoDirection",
    "PlaceType",
    "PrecisionType",
    "TargetType",
    "TargetWrapper",
    "device_to_place_type",
    "get_target",
    "place_type_to_backend",
    "place_type_to_device",
    "register_target",
    "strided_memcpy",
]
# Work on the host needs none of them, so they load on first use. `strided_memcpy` takes any
# library's arrays, which makes it an operation.
_HOMES = ("runtime.enums", "runtime.registry", "runtime.places", "ops.boxes")


def __getattr__(name: str) -> object:
    for home in _HOMES if name in __all__ else ():
        module = import_module(f"restride.{home}")
        if hasattr(module, name):
            return globals().setdefault(name, getattr(module, name))
    raise AttributeError(f"module 'restride.runtime' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
