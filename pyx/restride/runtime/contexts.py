"""The current device, and a device paired with a stream."""

import threading

from restride.runtime.devices import Device
from restride.runtime.registry import get_target
from restride.runtime.streams import Stream


class _Entered(threading.local):
    def __init__(self) -> None:
        self.previous: list[int] = []


class DeviceGuard:
    """Makes a device its kind's current one, for the calling thread, inside a `with` block."""

    def __init__(self, device: object) -> None:
        self.device = Device(device)
        self._entered = _Entered()

    def __enter__(self) -> Device:
        target = get_target(self.device)
        previous = target.get_device()
        target.set_device(self.device.index)
        self._entered.previous.append(previous)
        return self.device

    def __exit__(self, *_: object) -> None:
        get_target(self.device).set_device(self._entered.previous.pop())


class DeviceContext:
    """A device and the stream that work on it goes to. Pass it as `stream=`."""

    def __init__(self, device: object, stream: object = None) -> None:
        self._device = Device(device)
        self._lock = threading.Lock()
        self._stream: Stream | None = None
        if stream is not None:
            self.stream = stream

    @property
    def device(self) -> Device:
        return self._device

    @property
    def stream(self) -> Stream:
        """Made on first use. Work that was queued before a replacement stays on the old one."""
        with self._lock:
            if self._stream is None:
                self._stream = Stream(self._device)
            return self._stream

    @stream.setter
    def stream(self, stream: object) -> None:
        wrapped = Stream.wrap(stream)
        if wrapped.device != self._device:
            raise ValueError(f"the stream is on {wrapped.device}, not on {self._device}")
        with self._lock:
            self._stream = wrapped

    def wait(self) -> None:
        """Wait for the work on the context's stream, and raise if any of it failed."""
        if self._stream is not None:
            self._stream.synchronize()

    def _as_stream(self) -> Stream:
        return self.stream

    def __repr__(self) -> str:
        return f"DeviceContext('{self._device}')"
