cimport cython

from restride.plan.view cimport DeviceId, Span
from restride.runtime.target cimport Queue, TargetWrapper


@cython.final
cdef class Stream(Queue):
    cdef TargetWrapper target
    cdef bint owned
    cdef object foreign  # the object whose handle this borrows
    cdef object pending  # Events with objects to keep, oldest first
    cdef object failure  # of queued work, for the next wait to raise
    cdef object __weakref__

    cdef Event mark(self, bint timed)
    cdef int keep_until_done(self, Span written) except -1
    cdef int release_finished(self) except -1
    cdef int raise_failure(self) except -1
    cdef int drain(self) except -1


@cython.final
cdef class Event:
    cdef TargetWrapper target
    cdef DeviceId where
    cdef Stream stream  # None for the runtime's own events
    cdef bint created
    cdef readonly object handle
    cdef list kept
    cdef Span written  # the host addresses that its work may write


cdef int enter_device(TargetWrapper target, int index) except -1
cdef int leave_device(TargetWrapper target, int index, int previous) except -1
cdef Stream borrow_stream(DeviceId device, object handle, object foreign)
cdef Stream default_stream(DeviceId device)
cdef Stream as_stream(object stream)
cdef bint same_stream(Stream a, Stream b) except -1
cdef int await_kept(DeviceId device) except -1
cdef int await_host_writes(Span span) except -1
cpdef release_finished()
