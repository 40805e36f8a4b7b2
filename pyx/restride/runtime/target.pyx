"""`TargetWrapper`: one kind of device.

The `def` and `cpdef` methods are the public interface, for plug-ins. The `cdef` methods and flags
are private hooks for targets written in Cython. The routes call only the hooks to allocate and
copy, and the hooks' defaults call the public methods.

Before any call that names a stream, the runtime makes that stream's device current.
"""

import threading
from time import sleep

from restride.runtime.enums import IoDirection

from cpython.buffer cimport PyBUF_READ, PyBUF_WRITE
from cpython.memoryview cimport PyMemoryView_FromMemory

from restride.plan.view cimport on_host

API_VERSION = 1
REQUIRED = ("num_devices", "malloc", "free", "memcpy_sync")
STREAM_GROUP = (
    "maximum_stream", "create_stream", "destroy_stream", "stream_sync", "create_event",
    "destroy_event", "record_event", "query_event", "sync_event", "stream_wait_event",
    "memcpy_async",
)
# A target has all of a group or none of it.
GROUPS = (STREAM_GROUP, ("get_device", "set_device"), ("malloc_pinned", "free_pinned"))

cdef int LOOKS = 200
cdef double SECONDS_BETWEEN_LOOKS = 1e-4
cdef tuple DIRECTIONS = tuple(IoDirection)


cdef class Queue:
    """What a target's hooks see of a Stream, which is its only subclass.

    A hook that has queued work which needs some object appends it to `kept` afterwards. The
    runtime drops it once that work is seen to be done.
    """


cdef class Memory:
    """What `Location.handle` points to. `handle` is what the target's `malloc` returned."""


cpdef bint provides(TargetWrapper target, str method) except -1:
    """Whether a target has its own version of a method."""
    own = getattr(type(target), method, None)
    return callable(own) and own is not getattr(TargetWrapper, method)


cdef tuple argument(const Location* at, extent_t size, int access):
    """A Location as the public methods take it: memory, and an offset into it."""
    if on_host(at.device):
        return PyMemoryView_FromMemory(<char*>at.offset, size, access), 0
    return ((<Memory>at.handle).handle, at.offset) if at.handle else (at.offset, 0)


cdef object direction_of(const Location* dst, const Location* src):
    return DIRECTIONS[2 * (not on_host(src.device)) + (not on_host(dst.device))]


cdef class TargetWrapper:
    """One kind of device. Subclass it, and pass an instance to `register_target`.

    Required: `name`, `api_version`, `num_devices`, `malloc`, `free` and `memcpy_sync`.
    Optional as a group: the stream and event methods, with `memcpy_async`. Optional one by one:
    `get_device` with `set_device`, `malloc_pinned` with `free_pinned`, `memcpy_2d`,
    `query_stream`, `elapsed_time`, `wrap_stream`, `architecture`, `empty_cache`, `memory_stats`
    and `dlpack_device_type`.

    Device memory is a handle from `malloc` and a byte offset. Host memory is a buffer of bytes and
    a byte offset. A target that sets `dlpack_device_type` has integer addresses for handles, and
    may be given any address inside an allocation.

    Private flags, for a Cython subclass to set in `__cinit__`:

    has_kernels      `run_batch` works. The routes then send the dense, narrower form of a transfer
                     and do the permute or cast on the device, and pack a strided device source
                     on the device before a download.
    frees_in_order   `release` is ordered on the stream that it is given, so work on that stream
                     need not keep the memory alive.
    stages_pageable  Dense pageable transfers go through the pinned staging ring too.

    `lost_in_fork` is set in a forked child, unless the target sets `survives_fork`. The runtime
    then calls nothing of the target's, destructors included, and raises `DeviceUnavailable`.
    """

    dlpack_device_type = None
    survives_fork = False
    language = "cython"  # of the kernels that permute and cast for it: by default the host's

    def __cinit__(self):
        self.current = threading.local()
        self.has_streams = provides(self, "memcpy_async")
        self.has_pitched = provides(self, "memcpy_2d")

    def _after_fork(self):
        self.lost_in_fork = not self.survives_fork

    def num_devices(self):
        """How many devices there are. May raise DeviceUnavailable to say why there is none."""
        raise NotImplementedError("num_devices")

    def malloc(self, size, device):
        """A handle to `size` bytes. Raises MemoryError if the device has no room."""
        raise NotImplementedError("malloc")

    def free(self, handle):
        """The runtime calls this once for each handle, when no queued work uses it."""
        raise NotImplementedError("free")

    def memcpy_sync(self, dst, dst_offset, src, src_offset, size, direction):
        """Copy `size` bytes, and return when they have arrived. The two ranges never overlap."""
        raise NotImplementedError("memcpy_sync")

    def maximum_stream(self):
        """How many streams can do work at the same time. More than this may be created."""
        return 1

    def create_stream(self, device):
        """A handle to a new queue that runs its work in order."""
        return None

    def destroy_stream(self, stream):
        """Work that is still queued must run all the same."""

    cpdef stream_sync(self, stream):
        """Wait for everything queued. Raises if any of it failed."""

    cpdef create_event(self, int device):
        return None

    cpdef destroy_event(self, event):
        """It may still be pending, and streams may still be waiting for it."""

    cpdef record_event(self, event, stream):
        """Have the event stand for all that is queued on the stream so far."""

    cpdef bint query_event(self, event) except -1:
        """Whether the event's work is done. Raises if it failed."""
        return True

    cpdef sync_event(self, event):
        """Wait for the event's work. Raises if it failed."""

    cpdef stream_wait_event(self, stream, event):
        """Hold later work on the stream until the event's is done, without blocking the caller."""

    def memcpy_async(self, dst, dst_offset, src, src_offset, size, direction, stream):
        """Queue a copy. The runtime keeps both sides alive until it is done."""
        self.memcpy_sync(dst, dst_offset, src, src_offset, size, direction)

    def memcpy_2d(
        self, dst, dst_offset, dst_pitch, src, src_offset, src_pitch, width, height, direction,
        stream,
    ):
        """Queue a copy of `height` rows of `width` bytes. Each pitch is at least `width`."""
        for row in range(height):
            self.memcpy_async(
                dst, dst_offset + row * dst_pitch, src, src_offset + row * src_pitch, width,
                direction, stream,
            )

    cpdef int get_device(self) except -1:
        """The calling thread's current device."""
        return getattr(self.current, "device", 0)

    cpdef set_device(self, int device):
        self.current.device = device

    def malloc_pinned(self, size):
        """A writable host buffer that the device copies from and to at its fastest."""
        raise NotImplementedError("malloc_pinned")

    def free_pinned(self, buffer):
        raise NotImplementedError("free_pinned")

    def query_stream(self, stream):
        """Whether all that is queued is done. Raises if any of it failed.

        This version gives a new event a moment to pass, which takes time even on an idle stream.
        """
        event = self.create_marker(self.get_device())
        try:
            self.record_event(event, stream)
            for _ in range(LOOKS):
                if self.query_event(event):
                    return True
                sleep(SECONDS_BETWEEN_LOOKS)
            return False
        finally:
            self.destroy_event(event)

    def elapsed_time(self, start, end):
        """Milliseconds between two events that are done."""
        raise NotImplementedError(f"{self.name} does not time its events")

    def wrap_stream(self, foreign):
        """(device, handle) if `foreign` is another library's stream on this target, else None.

        An object with `__cuda_stream__` is offered to the target named "cuda" alone.
        """
        return None

    def architecture(self, device):
        """The name of a device's hardware."""
        return self.name

    def empty_cache(self):
        """Give back memory that the target keeps for reuse."""

    def memory_stats(self):
        """Counters of the target's own, which `restride.memory_stats` adds to the runtime's."""
        return {}

    cdef object default_stream(self, int device):
        """The handle of the stream that orders Arrays, or None to have the runtime create one."""
        return None

    cdef object create_marker(self, int device):
        """An event that is never timed, for lifetimes, staging and waits between streams."""
        return self.create_event(device)

    cdef bint is_capturing(self, Queue stream) except -1:
        """Whether the stream is recording a graph. It is asked once in each call.

        The runtime then refuses whatever needs the host (staging, pageable memory, NumPy), neither
        queries nor waits for anything, and does not follow streams that are outside the capture.
        """
        return False

    cdef bint is_pinned(self, const Move* move, bint written) except -1:
        """Whether all of a Move's host side (its destination if `written`) is pinned for us.

        Copies of such memory only queue. A table axis may span separate allocations.
        """
        return False

    cdef object allocate(self, extent_t size, Queue stream):
        """A handle to at least one byte on the stream's device, usable in the stream's order."""
        return self.malloc(size, stream.where.index)

    cdef int await_device(self, int device) except -1:
        """Wait for every library's work on the current device, before memory that it may use goes.

        Only a target that `frees_in_order` needs this.
        """
        return 0

    cdef int release(self, object handle, Queue stream) except -1:
        """Free what `allocate` returned for the same stream."""
        self.free(handle)
        return 0

    cdef int copy_bytes(
        self, const Location* dst, const Location* src, extent_t size, Queue stream
    ) except -1:
        """Queue one dense copy: to, from or within the stream's device."""
        to, to_offset = argument(dst, size, PyBUF_WRITE)
        source, source_offset = argument(src, size, PyBUF_READ)
        self.memcpy_async(
            to, to_offset, source, source_offset, size, direction_of(dst, src), stream.handle
        )
        return 0

    cdef bint can_pitch(self, const Rows* rows, int device) except -1:
        """Whether `copy_rows` is the way to copy these. Each pitch is at least the width."""
        return self.has_pitched

    cdef int copy_rows(
        self, const Location* dst, const Location* src, const Rows* rows, Queue stream
    ) except -1:
        cdef extent_t steps = rows.height - 1
        to, to_offset = argument(dst, steps * rows.dst_pitch + rows.width, PyBUF_WRITE)
        source, source_offset = argument(src, steps * rows.src_pitch + rows.width, PyBUF_READ)
        self.memcpy_2d(
            to, to_offset, rows.dst_pitch, source, source_offset, rows.src_pitch, rows.width,
            rows.height, direction_of(dst, src), stream.handle,
        )
        return 0

    cdef int run_batch(self, Batch batch, Queue stream) except -1:
        """Queue a sealed Batch, which may be ordered, for a target that `has_kernels`.

        Each Move's destination is on the stream's device. So is its source, or else that is a
        constant (`restride.runtime.legs.is_constant`): host memory that may be read at once, with
        strides of 0 on every axis that has no table. Tables, operands and constants must be
        finished with on return.
        """
        raise NotImplementedError(f"{self.name} has no kernels")

    cdef bint wants_move(self, const Move* move) except -1:
        """Whether `take_move` is the way to run a simplified Move. If not, the routes run it.

        It is asked about each Move with a pinned side (pinned to pinned too, given `stream=`) that
        is not a few long rows, and about each between two of this target's devices. Of those, a
        target that `has_kernels` must want the ones that are a single run of bytes.
        """
        return False

    cdef int take_move(self, const Move* move, Queue stream) except -1:
        """Queue a Move whole. Its tables and operands must be finished with on return.

        The runtime orders another device's stream around it, and keeps both arrays alive.
        """
        raise NotImplementedError(f"{self.name} has no kernels")

    cdef str describe_move(self, const Move* move):
        """For `explain`: the kernel that `run_batch` would use."""
        return ""
