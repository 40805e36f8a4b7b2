"""`Place`, and the conversions between the ways to name a kind of device."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from restride.plan.element import as_dtype
from restride.runtime.devices import Device
from restride.runtime.enums import Backend, PlaceType, PrecisionType, TargetType

# Each built-in kind of device under all its names. Every other kind is CUSTOM, with no PlaceType.
_KINDS = {
    "cpu": (TargetType.HOST, PlaceType.CPU, Backend.CPU),
    "pinned": (TargetType.HOST, PlaceType.CPU, Backend.CPU),
    "cuda": (TargetType.CUDA, PlaceType.GPU, Backend.GPU),
}


def _kind_with(value: object) -> str | None:
    return next((kind for kind, names in _KINDS.items() if any(n is value for n in names)), None)


def _no_counterpart(conversion: str, value: object) -> NotImplementedError:
    return NotImplementedError(f"{conversion} has no counterpart for {value!r}")


def _kind_of_place_type(place_type: int, conversion: str) -> str:
    known = place_type in list(PlaceType)
    kind = _kind_with(PlaceType(place_type)) if known else None
    if kind is None:
        raise _no_counterpart(conversion, place_type)
    return kind


def place_type_to_device(place_type: int) -> Device:
    """The device for a PlaceType. GPU means the current CUDA device."""
    return Device(_kind_of_place_type(place_type, "place_type_to_device"))


def device_to_place_type(device: object) -> PlaceType:
    """The PlaceType of a device. A plug-in's has none, and raises NotImplementedError."""
    kind = Device(device).type
    if kind not in _KINDS:
        raise _no_counterpart("device_to_place_type", device)
    return _KINDS[kind][1]


def place_type_to_backend(place_type: int) -> Backend:
    """The Backend for a PlaceType: UNDEFINED for UNK."""
    if place_type == PlaceType.UNK:
        return Backend.UNDEFINED
    return _KINDS[_kind_of_place_type(place_type, "place_type_to_backend")][2]


def _as_device(device: object) -> Device:
    if not isinstance(device, TargetType):
        return Device(device)
    if device is TargetType.CUSTOM:
        raise ValueError("TargetType.CUSTOM stands for every plug-in: name the device")
    return Device(_kind_with(device) or "cpu")


def _as_precision(precision: object) -> np.dtype[Any]:
    if isinstance(precision, PrecisionType):
        precision = "float32" if precision is PrecisionType.FLOAT else str(precision)
    return as_dtype(precision)


@dataclass(frozen=True, init=False, repr=False)
class Place:
    """Where and how an array is held: on which device, as which dtype, in which order of axes."""

    device: Device
    precision: np.dtype[Any]
    layout: str

    def __init__(
        self, device: object = "cpu", precision: object = "float32", layout: object = "NCHW"
    ) -> None:
        letters = str(layout)
        if not re.fullmatch(r"(\.\.\.)?[A-Za-z]*", letters) or re.search(r"(\w).*\1", letters):
            raise ValueError(f"a layout is distinct letters, like 'NCHW', not {layout!r}")
        object.__setattr__(self, "device", _as_device(device))
        object.__setattr__(self, "precision", _as_precision(precision))
        object.__setattr__(self, "layout", letters)

    @property
    def target(self) -> TargetType:
        kind = self.device.type
        return _KINDS[kind][0] if kind in _KINDS else TargetType.CUSTOM

    def __repr__(self) -> str:
        return f"Place('{self.device}', '{self.precision}', '{self.layout}')"

    def _arguments_of_to(
        self, dtype: object, layout: object, rank: int
    ) -> tuple[Device, np.dtype[Any], str | None]:
        if dtype is not None and as_dtype(dtype) != self.precision:
            raise TypeError(f"dtype is {dtype}, but the place holds {self.precision}")
        if layout is None:  # nothing to permute, so any rank will do
            fits = self.layout.startswith("...") or len(self.layout) == rank
            return self.device, self.precision, f"{self.layout}->{self.layout}" if fits else None
        if not str(layout).removeprefix("...").isalpha():
            raise ValueError(f"with a Place, layout names the source's axes alone, not {layout!r}")
        return self.device, self.precision, f"{layout}->{self.layout}"
