"""Streams and events, and the objects that must outlive the work queued on them."""

import os
from collections import deque
from time import perf_counter

from restride.runtime import registry

cimport cython

from restride.plan.view cimport PINNED, same_device
from restride.runtime.devices cimport CUDA, parse_device, public_device, target_at

cdef dict default_streams = {}
cdef set busy = set()  # streams with objects to keep; being here keeps the stream too


cdef int enter_device(TargetWrapper target, int index) except -1:
    """Make a device current. Returns what `leave_device` needs to undo that."""
    cdef int previous = target.get_device()
    if previous != index:
        target.set_device(index)
    return previous


cdef int leave_device(TargetWrapper target, int index, int previous) except -1:
    if previous != index:
        target.set_device(previous)
    return 0


cdef int start_stream(Stream stream, DeviceId device, object handle) except -1:
    stream.target, stream.where, stream.handle = target_at(device.target), device, handle
    stream.raw = handle if type(handle) is int and 0 <= handle < 1 << 64 else 0
    stream.kept, stream.pending = [], deque()
    return 0


cdef TargetWrapper usable(TargetWrapper target, DeviceId device):
    if target is None:
        raise TypeError("use Stream(device), Stream.wrap or Stream.record to make one")
    return target_at(device.target) if target.lost_in_fork else target


@cython.final
@cython.no_gc_clear
cdef class Stream(Queue):
    """A queue of work on one device, run in order. On the host it is always empty."""

    def __init__(self, device):
        cdef DeviceId where = parse_device(device)
        cdef TargetWrapper target = target_at(where.target)
        cdef int previous = enter_device(target, where.index)
        try:
            start_stream(self, where, target.create_stream(where.index))
            self.owned = True
        finally:
            leave_device(target, where.index, previous)

    def __dealloc__(self):
        if self.owned and not self.target.lost_in_fork:
            previous = enter_device(self.target, self.where.index)
            try:
                self.target.destroy_stream(self.handle)
            finally:
                leave_device(self.target, self.where.index, previous)

    @staticmethod
    def wrap(foreign):
        """Use another library's stream. It is kept alive, and its handle is never destroyed."""
        return as_stream(foreign)

    @property
    def device(self):
        return public_device(self.where)

    @property
    def __cuda_stream__(self):
        if self.where.target != CUDA:
            raise AttributeError(f"a stream on {self.device} has no __cuda_stream__")
        return lambda: (0, self.handle)

    def __repr__(self):
        return f"<Stream on {self.device}>"

    def record(self):
        """An Event that stands for all the work queued so far."""
        cdef Event event = self.mark(True)
        event.stream = self
        return event

    def wait(self, other):
        """Hold later work on this stream until an Event, or all of another stream, is done."""
        cdef TargetWrapper target = usable(self.target, self.where)
        cdef Event event = other if type(other) is Event else as_stream(other).mark(False)
        if event.target is not target:
            return event.synchronize()  # two targets have no way to signal each other
        cdef int previous = enter_device(target, self.where.index)
        try:
            target.stream_wait_event(self.handle, event.handle)
        finally:
            leave_device(target, self.where.index, previous)

    def query(self):
        """Whether all the work queued so far is done."""
        cdef TargetWrapper target = usable(self.target, self.where)
        release_finished()
        if self.pending:
            return False
        cdef int previous = enter_device(target, self.where.index)
        try:
            if not target.query_stream(self.handle):
                return False
        finally:
            leave_device(target, self.where.index, previous)
        self.raise_failure()
        return True

    def synchronize(self):
        """Wait for all the work queued so far, and raise if any of it failed."""
        self.drain()

    cdef Event mark(self, bint timed):
        cdef TargetWrapper target = usable(self.target, self.where)
        cdef Event event = Event.__new__(Event)
        cdef int index = self.where.index, previous = enter_device(target, index)
        try:
            event.target, event.where = target, self.where
            event.handle = target.create_event(index) if timed else target.create_marker(index)
            event.created = True
            target.record_event(event.handle, self.handle)
        finally:
            leave_device(target, index, previous)
        if timed and event.handle is None:  # a target with no events has finished already
            event.handle, event.created = perf_counter(), False
        return event

    cdef int keep_until_done(self, Span written) except -1:
        """Hold on to all that is in `kept` until the work queued so far is done."""
        kept, self.kept = self.kept, []  # first: other threads may add to it while this records
        cdef Event event
        try:
            event = self.mark(False)
        except BaseException:
            self.kept += kept
            raise
        event.kept, event.written = kept, written
        self.pending.append(event)
        busy.add(self)
        return 0

    cdef int release_finished(self) except -1:
        cdef Event event
        while self.pending:
            event = self.pending[0]
            try:
                if not self.target.query_event(event.handle):
                    return 0
            except Exception as error:
                self.failure = self.failure or error
            if self.pending and self.pending[0] is event:  # unless another thread was quicker
                self.pending.popleft()
        busy.discard(self)
        return 0

    cdef int raise_failure(self) except -1:
        failure, self.failure = self.failure, None
        if failure is not None:
            raise failure
        return 0

    cdef int drain(self) except -1:
        cdef TargetWrapper target = usable(self.target, self.where)
        cdef int previous = enter_device(target, self.where.index)
        try:
            target.stream_sync(self.handle)
        except Exception as error:
            self.failure = self.failure or error
        finally:
            leave_device(target, self.where.index, previous)
        release_finished()
        return self.raise_failure()


@cython.final
@cython.no_gc_clear
cdef class Event:
    """A point in a stream's work. Get one from `Stream.record`."""

    def __init__(self):
        raise TypeError("use Stream.record to make an Event")

    def __dealloc__(self):
        if self.created and not self.target.lost_in_fork:
            self.target.destroy_event(self.handle)

    def query(self):
        """Whether the work before it is done. Raises if that failed."""
        if not usable(self.target, self.where).query_event(self.handle):
            return False
        self.synchronize()
        return True

    def synchronize(self):
        """Wait for the work before it, and raise if that failed."""
        usable(self.target, self.where).sync_event(self.handle)
        release_finished()
        if self.stream is not None:
            self.stream.raise_failure()

    def elapsed_time(self, Event other not None):
        """Milliseconds from this event to a later one on the same device. Waits for both."""
        if not same_device(self.where, other.where):
            raise ValueError(
                f"the events are on {public_device(self.where)} and {public_device(other.where)}"
            )
        self.synchronize()
        other.synchronize()
        if not self.created:
            return (other.handle - self.handle) * 1e3
        return self.target.elapsed_time(self.handle, other.handle)


cdef Stream borrow_stream(DeviceId device, object handle, object foreign):
    """A Stream for a handle that is someone else's. `foreign` is kept alive with it."""
    cdef Stream stream
    if foreign is not None and device.target == CUDA:
        for stream in busy.copy():  # one list of pending events, however often it is passed
            if same_device(stream.where, device) and stream.handle == handle:
                if type(stream.foreign) is type(foreign):
                    return stream
    stream = Stream.__new__(Stream)
    start_stream(stream, device, handle)
    stream.foreign = foreign
    return stream


cdef Stream default_stream(DeviceId device):
    """The current stream of Arrays, and of any library that has none of its own."""
    key = <long long>device.target << 32 | device.index
    cdef Stream stream = default_streams.get(key)
    if stream is not None:
        usable(stream.target, device)
        return stream
    handle = (<TargetWrapper>target_at(device.target)).default_stream(device.index)
    if handle is None:
        return default_streams.setdefault(key, Stream(public_device(device)))
    return default_streams.setdefault(key, borrow_stream(device, handle, None))


cdef Stream as_stream(object stream):
    """What `stream=` accepts, as a Stream."""
    if type(stream) is not Stream and hasattr(type(stream), "_as_stream"):
        stream = stream._as_stream()
    if type(stream) is Stream:
        usable((<Stream>stream).target, (<Stream>stream).where)
        return stream
    is_cuda = hasattr(stream, "__cuda_stream__")
    for number, target in [(CUDA, target_at(CUDA))] if is_cuda else registry.targets_in_use():
        found = target.wrap_stream(stream)
        if found is not None:
            return borrow_stream(DeviceId(number, found[0]), found[1], stream)
    raise TypeError(
        f"{stream!r} is not a stream: pass a Stream, a DeviceContext, or a library's own stream"
    )


cdef bint same_stream(Stream a, Stream b) except -1:
    return a is b or same_device(a.where, b.where) and a.handle == b.handle


cpdef release_finished():
    """Let go of every object whose queued work is done."""
    if busy:
        for stream in list(busy):
            (<Stream>stream).release_finished()


cdef int await_kept(DeviceId device) except -1:
    """Wait for the work that keeps arrays alive on a device. Any may keep pinned memory."""
    for stream in list(busy):
        if device.target == PINNED or same_device((<Stream>stream).where, device):
            stream.synchronize()
    return 0


cdef int await_host_writes(Span span) except -1:
    """Wait for the queued copies that may write to these host addresses."""
    cdef Event event
    for stream in list(busy):
        for event in list((<Stream>stream).pending):
            if max(span.start, event.written.start) < min(span.stop, event.written.stop):
                event.synchronize()
    return 0


os.register_at_fork(after_in_child=busy.clear)
