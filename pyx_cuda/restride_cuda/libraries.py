"""Finds and opens NVIDIA's libraries."""

import ctypes
import os
from functools import cache

from restride.runtime.errors import DeviceUnavailable

INSTALL = "pip install 'restride[cu13]', or 'restride[cu12]' with a driver older than 580"


def _find(name: str) -> str | None:
    try:
        from cuda.pathfinder import load_nvidia_dynamic_lib  # type: ignore[import-untyped]

        path: str | None = load_nvidia_dynamic_lib(name).abs_path
    except (ImportError, RuntimeError, OSError) as error:
        raise DeviceUnavailable(f"CUDA needs the library {name}: {INSTALL}") from error
    return path


@cache
def open_library(name: str) -> ctypes.CDLL:
    """`name` is "cudart" or "nvrtc". RESTRIDE_CUDART and RESTRIDE_NVRTC override the search."""
    setting = f"RESTRIDE_{name.upper()}"
    try:
        return ctypes.CDLL(os.environ.get(setting) or _find(name))
    except OSError as error:
        raise DeviceUnavailable(f"cannot load {name} ({error}): check {setting}") from error


def address_of(library: ctypes.CDLL, function: str) -> int:
    try:
        return ctypes.cast(library[function], ctypes.c_void_p).value or 0
    except AttributeError:
        raise DeviceUnavailable(
            f"{library._name} has no {function}, so it is not CUDA 12.8 or later: {INSTALL}"
        ) from None


def check_against_driver(name: str, major: int, driver_major: int) -> None:
    """A library runs on any driver of its own major version or a later one."""
    if major > driver_major:
        raise DeviceUnavailable(
            f"the library {name} is from CUDA {major}, but the driver supports only CUDA "
            f"{driver_major}: update the driver, or install 'restride[cu{driver_major}]' and "
            f"point RESTRIDE_{name.upper()} at its library"
        )
