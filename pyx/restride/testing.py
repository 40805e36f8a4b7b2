"""`check_target`: whether a TargetWrapper keeps the promises that restride relies on."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

import restride as rs
from restride.runtime import registry
from restride.runtime.enums import IoDirection
from restride.runtime.target import TargetWrapper, provides

__all__ = ["check_target"]

_SIZE = 4099  # bytes; odd, so that rounding a size or an offset shows
_Bytes = NDArray[np.uint8]


def _require(holds: object, promise: str) -> None:
    if not holds:
        raise AssertionError(promise)


class _Trial:
    """One device under test. What it makes is released when `cleanup` closes."""

    def __init__(self, target: TargetWrapper, device: rs.Device, cleanup: ExitStack) -> None:
        self.target, self.device, self.cleanup = target, device, cleanup
        self.random = np.random.default_rng(0)
        self.lent: list[_Bytes] = []  # queued copies may outlast a check that fails
        directions = (IoDirection.HtoD, IoDirection.DtoH, IoDirection.DtoD)
        self.up, self.down, self.within = (IoDirection.HtoH,) * 3 if device == "cpu" else directions

    def noise(self) -> _Bytes:
        self.lent.append(self.random.integers(0, 256, _SIZE, np.uint8))
        return self.lent[-1]

    def block(self) -> tuple[Any, _Bytes]:
        """New device memory, and the random bytes that it holds."""
        handle, contents = self.target.malloc(_SIZE, self.device.index), self.noise()
        self.cleanup.callback(self.target.free, handle)
        self.target.memcpy_sync(handle, 0, contents.data, 0, _SIZE, self.up)
        return handle, contents

    def holds(self, handle: Any, expected: _Bytes) -> bool:
        found = ~expected
        self.target.memcpy_sync(found.data, 0, handle, 0, _SIZE, self.down)
        return np.array_equal(found, expected)

    def stream(self) -> Any:
        stream = self.target.create_stream(self.device.index)
        self.cleanup.callback(self.target.destroy_stream, stream)
        self.cleanup.callback(self.target.stream_sync, stream)
        return stream

    def event_on(self, stream: Any) -> Any:
        event = self.target.create_event(self.device.index)
        self.cleanup.callback(self.target.destroy_event, event)
        self.target.record_event(event, stream)
        return event

    def each_direction(self) -> Iterator[tuple[IoDirection, Any, _Bytes, Any, _Bytes]]:
        """A destination and a source, with their contents. Checks the first after each turn."""
        for name, direction in (("to", self.up), ("from", self.down), ("within", self.within)):
            (dst, expected), (src, source) = self.block(), self.block()
            on_host = self.noise()
            on_host[:] = expected
            yield (
                direction,
                on_host.data if name == "from" else dst,
                expected,
                source.data.toreadonly() if name == "to" else src,
                source,
            )
            _require(
                np.array_equal(on_host, expected) if name == "from" else self.holds(dst, expected),
                f"a copy {name} the device must write the bytes that it is given, and no others",
            )
            _require(self.holds(src, source), f"a copy {name} the device must keep its source")


def _check_malloc(trial: _Trial) -> None:
    target, index = trial.target, trial.device.index
    target.free(target.malloc(0, index))
    try:
        target.free(target.malloc(1 << 60, index))
    except MemoryError:
        pass
    else:
        raise AssertionError("asking for more than the device has must raise MemoryError")
    blocks = [trial.block() for _ in range(3)]
    _require(all(trial.holds(*block) for block in blocks), "each block must keep its own bytes")


def _check_memcpy_sync(trial: _Trial) -> None:
    for to, start, size in ((0, 0, _SIZE), (5, 1027, 3001), (_SIZE - 1, 0, 1), (7, 9, 0)):
        for direction, dst, expected, src, source in trial.each_direction():
            trial.target.memcpy_sync(dst, to, src, start, size, direction)
            expected[to : to + size] = source[start : start + size]
    handle, expected = trial.block()
    trial.target.memcpy_sync(handle, 2000, handle, 1, 1999, trial.within)
    expected[2000:3999] = expected[1:2000]
    _require(trial.holds(handle, expected), "a copy between two parts of one block must work")


def _check_memcpy_async(trial: _Trial) -> None:
    _require(trial.target.maximum_stream() >= 1, "maximum_stream must be at least 1")
    stream = trial.stream()
    for direction, dst, expected, src, source in trial.each_direction():
        for to, start, size in ((5, 1027, 3001), (100, 3, 50)):  # the later one must show
            trial.target.memcpy_async(dst, to, src, start, size, direction, stream)
            expected[to : to + size] = source[start : start + size]
        trial.target.stream_sync(stream)


def _check_memcpy_2d(trial: _Trial) -> None:
    stream = trial.stream()
    for direction, dst, expected, src, source in trial.each_direction():
        trial.target.memcpy_2d(dst, 301, 50, src, 7, 64, 33, 20, direction, stream)
        trial.target.stream_sync(stream)
        expected[301:1301].reshape(20, 50)[:, :33] = source[7:1287].reshape(20, 64)[:, :33]


def _check_events(trial: _Trial) -> None:
    target, first, second = trial.target, trial.stream(), trial.stream()
    (handle, _), sent, received = trial.block(), trial.noise(), trial.noise()
    target.memcpy_async(handle, 0, sent.data, 0, _SIZE, trial.up, first)
    target.stream_wait_event(second, trial.event_on(first))
    target.memcpy_async(received.data, 0, handle, 0, _SIZE, trial.down, second)
    event = trial.event_on(second)
    if target.query_event(event):
        _require(np.array_equal(received, sent), "query_event must be false until work is done")
    target.sync_event(event)
    _require(np.array_equal(received, sent), "sync_event and stream_wait_event must wait")
    _require(target.query_event(event), "query_event must be true after sync_event")
    _require(target.query_stream(second), "an idle stream must be seen to be idle")


def _check_current_device(trial: _Trial) -> None:
    target, index = trial.target, trial.device.index
    _require(target.get_device() == index, "get_device must give what set_device was given")
    other = threading.Thread(target=target.set_device, args=((index + 1) % target.num_devices(),))
    other.start()
    other.join()
    _require(target.get_device() == index, "each thread must have its own current device")


def _check_pinned_memory(trial: _Trial) -> None:
    if provides(trial.target, "malloc_pinned"):
        buffer = trial.target.malloc_pinned(_SIZE)
        trial.cleanup.callback(trial.target.free_pinned, buffer)
        with memoryview(buffer) as view:
            _require(view.nbytes >= _SIZE and not view.readonly, "it must be a writable buffer")


def _check_operations(trial: _Trial) -> None:
    """A few operations, which between them take every route."""
    values = trial.random.integers(0, 99, (6, 20, 30), np.int16)
    for stream in (None, rs.Stream(trial.device)):
        array = rs.to(values, trial.device, stream=stream)
        cases = {
            "to": (
                rs.to(array, dtype="f4", layout="HWC->CHW", scale=0.5, stream=stream),
                values.transpose(2, 0, 1) * 0.5,
            ),
            "copy": (rs.copy(array[::-1, 2:, 1:], "C", stream=stream), values[::-1, 2:, 1:]),
            "pad": (rs.pad(array, 1, stream=stream), np.pad(values, 1)),
            "take": (rs.take(array, [4, 0, 4], 0, stream=stream), values[[4, 0, 4]]),
            "stack": (rs.stack([array, array], 1, stream=stream), np.stack([values, values], 1)),
        }
        for name, (result, expected) in cases.items():
            found = np.empty(expected.shape)
            rs.copyto(found, result, stream=stream)
            _require(np.array_equal(found, expected), f"restride.{name} gave a wrong result")


_CHECKS: dict[str, Callable[[_Trial], None]] = {
    "the current device": _check_current_device,
    "malloc": _check_malloc,
    "memcpy_sync": _check_memcpy_sync,
    "memcpy_async": _check_memcpy_async,
    "events": _check_events,
    "memcpy_2d": _check_memcpy_2d,
    "pinned memory": _check_pinned_memory,
    "whole operations": _check_operations,
}


@contextmanager
def _blamed_on(part: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise AssertionError(f"{part}: {type(error).__name__}: {error}") from error


def check_target(target: object) -> None:
    """Exercise each device of a target, and raise AssertionError for the first broken promise.

    `target` is a TargetWrapper, which need not be registered, or the name of one that is.
    """
    wrapper: Any = registry.get_target(target) if isinstance(target, str) else target
    with _blamed_on("the interface"):
        registry.check_interface(wrapper)
        _require(wrapper.num_devices() > 0, "there must be a device to check")
    with registry.on_trial(wrapper) as name:
        for index in range(wrapper.num_devices()):
            for part, check in _CHECKS.items():
                with (
                    _blamed_on(f"{wrapper.name}:{index} fails the check of {part}"),
                    rs.DeviceGuard(f"{name}:{index}") as device,
                    ExitStack() as cleanup,
                ):
                    trial = _Trial(wrapper, device, cleanup)
                    check(trial)
