"""The targets that this process knows, each loaded the first time that it is named.

"cuda" and "pinned" come from `restride_cuda.create_target(name)`, which raises DeviceUnavailable
if they cannot work. Both have integer addresses for handles. Plug-ins come from `register_target`
or from the entry point group `restride.targets`.
"""

import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from typing import Any

from restride.runtime.enums import TargetType
from restride.runtime.errors import DeviceUnavailable
from restride.runtime.target import API_VERSION, GROUPS, REQUIRED, TargetWrapper, provides


@dataclass
class _Entry:
    name: str
    create: Callable[[], TargetWrapper]
    target: TargetWrapper | None = None  # once it has been used
    devices: int = 0
    listed: bool = True


def _create_host() -> TargetWrapper:
    target: TargetWrapper = import_module("restride.runtime.host_target").HostTarget()
    return target


def _create_cuda(name: str) -> TargetWrapper:
    try:
        module = import_module("restride_cuda")
        target: TargetWrapper = module.create_target(name)
    except ImportError as error:
        raise DeviceUnavailable(f"{name!r} needs restride's CUDA target: {error}") from error
    return target


def _create_plug_in(point: Any) -> TargetWrapper:
    try:
        target: TargetWrapper = point.load()()
    except ImportError as error:
        raise DeviceUnavailable(f"the plug-in {point.name!r} cannot load: {error}") from error
    check_interface(target)
    if target.name != point.name:
        raise ValueError(f"the entry point {point.name!r} gives a target named {target.name!r}")
    return target


# A target's position here is its number in every View.
_entries = [
    _Entry("cpu", _create_host),
    _Entry("pinned", partial(_create_cuda, "pinned")),
    _Entry("cuda", partial(_create_cuda, "cuda")),
]
_numbers = {entry.name: number for number, entry in enumerate(_entries)}
_lock = threading.RLock()


def _add(entry: _Entry) -> None:
    _entries.append(entry)
    _numbers[entry.name] = len(_entries) - 1


@cache
def _discover() -> None:
    from importlib.metadata import entry_points  # slower to import than all of restride

    with _lock:
        for point in entry_points(group="restride.targets"):
            if point.name not in _numbers:
                _add(_Entry(point.name, partial(_create_plug_in, point)))


def check_interface(target: object) -> None:
    """Raise unless the target has a usable name, this API version, and whole sets of methods."""
    if not isinstance(target, TargetWrapper):
        raise TypeError(f"a target is an instance of a TargetWrapper subclass, not {target!r}")
    missing = [name for name in ("name", "api_version") if not hasattr(target, name)]
    missing += [method for method in REQUIRED if not provides(target, method)]
    for group in GROUPS:
        if any(provides(target, method) for method in group):
            missing += [method for method in group if not provides(target, method)]
    if missing:
        raise TypeError(f"the target {type(target).__name__} lacks {', '.join(missing)}")
    if not isinstance(target.name, str) or not re.fullmatch(r"[a-z][a-z0-9_]*", target.name):
        raise ValueError(f"a target's name is lower-case letters, digits and _: {target.name!r}")
    if target.api_version != API_VERSION:
        raise ValueError(
            f"the target {target.name!r} has api_version {target.api_version!r}, "
            f"but this restride speaks version {API_VERSION}"
        )


def register_target(target: TargetWrapper) -> TargetWrapper:
    """Make a target's devices usable by name, as "<name>:0". Returns the target."""
    check_interface(target)
    _discover()
    with _lock:
        if target.name in _numbers or target.name in ("host", "x86"):
            raise ValueError(f"the target name {target.name!r} is taken")
        _add(_Entry(target.name, lambda: target))
    return target


@contextmanager
def on_trial(target: TargetWrapper) -> Iterator[str]:
    """A name for a target's devices, which lasts for the block if it is not registered."""
    if target.name in _numbers and _entries[_numbers[target.name]].target is target:
        yield target.name
        return
    with _lock:
        name = f"{target.name}-trial-{len(_entries)}"
        _add(_Entry(name, lambda: target, listed=False))
    try:
        yield name
    finally:
        del _numbers[name]


def _load(entry: _Entry) -> TargetWrapper:
    with _lock:
        if entry.target is None:
            target = entry.create()
            entry.devices = target.num_devices()
            if not entry.devices:
                raise DeviceUnavailable(f"there is no {entry.name} device")
            entry.target = target
        return entry.target


def target_at(number: int) -> TargetWrapper:
    target = _entries[number].target or _load(_entries[number])
    if target.lost_in_fork:
        raise DeviceUnavailable(
            f"{target.name} was in use before this process forked, and does not work in the "
            "child: start workers with 'spawn' or 'forkserver'"
        )
    return target


def name_of(number: int) -> str:
    return _entries[number].name


def _number_of(name: str) -> int:
    if name not in _numbers:
        _discover()
    if name not in _numbers:
        raise ValueError(f"unknown device {name!r}; the kinds are {', '.join(_numbers)}")
    return _numbers[name]


def resolve(name: str, index: int | None) -> tuple[int, int]:
    """A target's number and a checked index: the current one for None."""
    number = _number_of(name)
    target, count = target_at(number), _entries[number].devices
    if index is not None and not 0 <= index < count:
        raise ValueError(f"there is no device {name}:{index}; {name} has {count}")
    return number, target.get_device() if index is None else index


def get_target(target: object) -> TargetWrapper:
    """The TargetWrapper for a name, a Device or a TargetType."""
    if target is TargetType.CUSTOM:
        raise ValueError("TargetType.CUSTOM stands for every plug-in: ask for one by name")
    name = str(target).partition(":")[0]
    return target_at(_number_of("cpu" if name in ("host", "x86") else name))


def number_for_dlpack(kind: int, index: int) -> int:
    for number, target in _usable(_numbers["cuda"] + 1):
        if target.dlpack_device_type == kind:
            return resolve(name_of(number), index)[0]
    raise TypeError(f"no target serves DLPack device type {kind}")


def _usable(first: int) -> Iterator[tuple[int, TargetWrapper]]:
    _discover()
    for number in range(first, len(_entries)):
        with suppress(DeviceUnavailable):
            if _entries[number].listed:
                yield number, target_at(number)


def usable_devices() -> list[tuple[int, int]]:
    return [
        (number, index) for number, _ in _usable(0) for index in range(_entries[number].devices)
    ]


def targets_in_use() -> list[tuple[int, TargetWrapper]]:
    """Those that have been loaded and still work, by number."""
    return [
        (number, entry.target)
        for number, entry in enumerate(_entries)
        if entry.target and entry.listed and not entry.target.lost_in_fork
    ]


def _after_fork() -> None:
    global _lock
    _lock = threading.RLock()
    for entry in _entries:
        if entry.target:
            entry.target._after_fork()


os.register_at_fork(after_in_child=_after_fork)
