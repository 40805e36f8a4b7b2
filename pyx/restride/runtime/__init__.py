"""Devices, their memory, and the routes between them.

The names here are for people who build a runtime on restride, or bring up a device.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, SupportsIndex

from restride.lazy import offer

if TYPE_CHECKING:
    from restride.runtime.contexts import DeviceContext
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

    # The top layer supplies it.
    def strided_memcpy(
        context: DeviceContext,
        src: object,
        src_stride: Sequence[SupportsIndex],
        dst_dim: Sequence[SupportsIndex],
        dst_stride: Sequence[SupportsIndex],
        dst: object,
        *,
        src_offset: SupportsIndex = 0,
        dst_offset: SupportsIndex = 0,
    ) -> None: ...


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

offer(
    __name__,
    "restride.runtime.enums",
    *("Backend", "DataLayoutType", "IoDirection", "PlaceType", "PrecisionType", "TargetType"),
)
offer(
    __name__,
    "restride.runtime.places",
    *("device_to_place_type", "place_type_to_backend", "place_type_to_device"),
)
offer(__name__, "restride.runtime.registry", "get_target", "register_target")
offer(__name__, "restride.runtime.target", "TargetWrapper")
