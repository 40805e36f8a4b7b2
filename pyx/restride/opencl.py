"""OpenCL devices, through pyopencl. This plug-in uses only restride's public interface."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, wraps
from operator import index
from typing import Any, ParamSpec, TypeVar

from restride import DeviceError, DeviceUnavailable
from restride.runtime import IoDirection, TargetWrapper

try:
    import pyopencl
except ImportError as error:
    raise DeviceUnavailable("OpenCL needs pyopencl: pip install 'restride[opencl]'") from error

cl: Any = pyopencl
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def _translated(method: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Drivers may put off an allocation until its first use, so any call can run out of memory."""

    @wraps(method)
    def call(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        try:
            return method(*arguments, **keywords)
        except cl.MemoryError as error:
            raise MemoryError(f"OpenCL is out of memory: {error}") from error
        except cl.Error as error:
            raise DeviceError(f"OpenCL failed: {error}") from error

    return call


class Buffer(pyopencl.Buffer):
    """A pyopencl buffer that knows when it has been freed."""

    device: int
    length: int
    freed = False


@dataclass
class _Event:
    queue: Any = None
    marker: Any = None


@dataclass
class _Backlog:
    """A queue's unfinished copies. pyopencl blocks if a host copy's event is dropped early."""

    copies: deque[Any] = field(default_factory=deque)
    failure: int = 0


def _check_side(
    name: str, memory: Any, offset: int, size: int, on_device: bool, direction: IoDirection
) -> Any:
    """The buffer on the device, or exactly the bytes on the host."""
    if isinstance(memory, Buffer) != on_device:
        place = "on the host" if on_device else "on a device"
        raise ValueError(f"the direction is {direction}, but {name} is {place}")
    if on_device and memory.freed:
        raise ValueError(f"{name}, of {memory.length} bytes, is used after it was freed")
    length = memory.length if on_device else memoryview(memory).nbytes
    if not 0 <= index(offset) <= offset + index(size) <= length:
        raise ValueError(f"{size} bytes at offset {offset} leave {name}, of {length} bytes")
    return memory if on_device or not size else memoryview(memory).cast("B")[offset : offset + size]


def _check_sides(dst: tuple[Any, int, int], src: tuple[Any, int, int], direction: int) -> Any:
    direction = IoDirection(direction)
    if direction == IoDirection.HtoH:
        raise ValueError("OpenCL does not copy HtoH: that is the host target's work")
    return (
        _check_side("dst", *dst, direction != IoDirection.DtoH, direction),
        _check_side("src", *src, direction != IoDirection.HtoD, direction),
    )


@cache
def _find_devices() -> list[Any]:
    try:
        return [device for platform in cl.get_platforms() for device in platform.get_devices()]
    except cl.Error as error:
        raise DeviceUnavailable(f"OpenCL finds no driver, such as PoCL: {error}") from error


class OpenCLTarget(TargetWrapper):
    """Every device of every platform. Handles are pyopencl's buffers and command queues."""

    name = "opencl"
    api_version = 1

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._contexts: dict[int, Any] = {}
        self._backlogs: dict[Any, _Backlog] = {}

    @_translated
    def architecture(self, device: int) -> str:
        return str(_find_devices()[device].name).strip()

    @_translated
    def context(self, device: int = 0) -> Any:
        """The pyopencl context of a device's buffers, for kernels and queues of your own."""
        if not 0 <= device < self.num_devices():
            raise ValueError(f"there is no device opencl:{device}")
        with self._lock:
            if device not in self._contexts:
                self._contexts[device] = cl.Context([_find_devices()[device]])
            return self._contexts[device]

    def num_devices(self) -> int:
        return len(_find_devices())

    @_translated
    def malloc(self, size: int, device: int = 0) -> Buffer:
        context = self.context(device)
        most = context.devices[0].max_mem_alloc_size
        if index(size) < 0:
            raise ValueError(f"cannot allocate {size} bytes")
        if size > most:
            raise MemoryError(f"cannot allocate {size} bytes: opencl:{device} allows {most}")
        buffer = Buffer(context, cl.mem_flags.READ_WRITE, max(size, 1))
        buffer.device, buffer.length = device, size
        return buffer

    @_translated
    def free(self, handle: Buffer) -> None:
        if handle.freed:
            raise ValueError(f"this buffer of {handle.length} bytes was freed already")
        handle.freed = True
        handle.release()

    def memcpy_sync(
        self, dst: Any, dst_offset: int, src: Any, src_offset: int, size: int, direction: int
    ) -> None:
        queue = self.create_stream(next((m.device for m in (dst, src) if type(m) is Buffer), 0))
        self.memcpy_async(dst, dst_offset, src, src_offset, size, direction, queue)
        self.stream_sync(queue)

    @_translated
    def memcpy_async(
        self,
        dst: Any,
        dst_offset: int,
        src: Any,
        src_offset: int,
        size: int,
        direction: int,
        stream: Any,
    ) -> None:
        dst, src = _check_sides((dst, dst_offset, size), (src, src_offset, size), direction)
        if not size:
            return
        if direction == IoDirection.DtoD:
            self._copy(
                stream, dst, src, dst_offset=dst_offset, src_offset=src_offset, byte_count=size
            )
        elif direction == IoDirection.HtoD:
            self._copy(stream, dst, src, dst_offset=dst_offset, is_blocking=False)
        else:
            self._copy(stream, dst, src, src_offset=src_offset, is_blocking=False)

    @_translated
    def memcpy_2d(
        self,
        dst: Any,
        dst_offset: int,
        dst_pitch: int,
        src: Any,
        src_offset: int,
        src_pitch: int,
        width: int,
        height: int,
        direction: int,
        stream: Any,
    ) -> None:
        if dst is src or not width or not height:  # OpenCL refuses most boxes within one buffer
            to, source = (dst, dst_offset, dst_pitch), (src, src_offset, src_pitch)
            return super().memcpy_2d(*to, *source, width, height, direction, stream)
        dst, src = _check_sides(
            (dst, dst_offset, (height - 1) * dst_pitch + width),
            (src, src_offset, (height - 1) * src_pitch + width),
            direction,
        )
        box: dict[str, object] = {"region": (width, height)}
        if direction == IoDirection.DtoD:
            box |= {"dst_origin": (dst_offset,), "dst_pitches": (dst_pitch,)}
            box |= {"src_origin": (src_offset,), "src_pitches": (src_pitch,)}
        else:
            up = direction == IoDirection.HtoD
            box |= {"buffer_origin": (dst_offset if up else src_offset,), "host_origin": (0,)}
            box |= {"buffer_pitches": (dst_pitch if up else src_pitch,), "is_blocking": False}
            box |= {"host_pitches": (src_pitch if up else dst_pitch,)}
        return self._copy(stream, dst, src, **box)

    def _copy(self, queue: Any, dst: Any, src: Any, **options: object) -> None:
        copy = cl.enqueue_copy(queue, dst, src, **options)
        with self._lock:
            self._backlogs.setdefault(queue, _Backlog()).copies.append(copy)
            self._review(queue)
        queue.flush()

    def _review(self, queue: Any) -> None:
        """Forget the copies that are over, and remember a failure. Needs the lock."""
        backlog = self._backlogs.get(queue)
        while backlog and backlog.copies:
            status = backlog.copies[0].command_execution_status
            if status > cl.command_execution_status.COMPLETE:
                return
            backlog.failure = backlog.failure or status
            backlog.copies.popleft()
        if backlog and not backlog.failure:
            del self._backlogs[queue]

    def _raise_failure(self, queue: Any, status: int = 0) -> None:
        with self._lock:
            self._review(queue)
            backlog = self._backlogs.get(queue, _Backlog())
            status, backlog.failure = backlog.failure or status, 0
            self._review(queue)
        if status:
            raise DeviceError(f"queued OpenCL work failed with status {status}")

    def maximum_stream(self) -> int:
        return max(int(device.max_compute_units) for device in _find_devices())

    @_translated
    def create_stream(self, device: int = 0) -> Any:
        timed = cl.command_queue_properties.PROFILING_ENABLE
        return cl.CommandQueue(self.context(device), properties=timed)

    @_translated
    def destroy_stream(self, stream: Any) -> None:
        """pyopencl releases the queue with its last reference."""
        stream.flush()
        with self._lock:
            backlog = self._backlogs.pop(stream, None)
        del backlog  # which waits for its host copies, so not under the lock

    def wrap_stream(self, foreign: object) -> tuple[int, Any] | None:
        if not isinstance(foreign, pyopencl.CommandQueue):
            return None
        if foreign.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE:
            raise ValueError("a stream runs its work in order, and this OpenCL queue does not")
        for device, context in list(self._contexts.items()):
            if context == foreign.context:
                return device, foreign
        raise ValueError("the queue is of another context than get_target('opencl').context(index)")

    @_translated
    def stream_sync(self, stream: Any) -> None:
        stream.finish()
        self._raise_failure(stream)

    def create_event(self, device: int = 0) -> _Event:
        return _Event()

    def destroy_event(self, event: _Event) -> None:
        event.queue = event.marker = None

    @_translated
    def record_event(self, event: _Event, stream: Any) -> None:
        event.queue, event.marker = stream, cl.enqueue_marker(stream)
        stream.flush()

    @_translated
    def query_event(self, event: _Event) -> bool:
        status = event.marker.command_execution_status
        if status > cl.command_execution_status.COMPLETE:
            return False
        self._raise_failure(event.queue, status)
        return True

    @_translated
    def sync_event(self, event: _Event) -> None:
        event.marker.wait()
        self._raise_failure(event.queue)

    @_translated
    def stream_wait_event(self, stream: Any, event: _Event) -> None:
        if stream.context == event.queue.context:
            cl.enqueue_barrier(stream, wait_for=[event.marker])
        else:  # OpenCL's events do not cross contexts
            self.sync_event(event)

    @_translated
    def elapsed_time(self, start: _Event, end: _Event) -> float:
        return float(end.marker.profile.end - start.marker.profile.end) / 1e6
