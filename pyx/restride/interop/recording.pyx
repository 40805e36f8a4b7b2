"""The seam where a workload is built: operations hand their Moves over instead of running them."""

from _thread import _local as local  # threading.local, without the time that `threading` takes

cdef object thread = local()


cdef class Recorder:
    """What the operations ask of a build. `restride.workload` has the only subclass."""

    cdef int admit(self, object tensor) except -1:
        """Refuse a traced tensor that is not this build's."""
        raise NotImplementedError("admit")

    cdef Library library_like(self, object array):
        """The library for a result that is like this array, which may be traced."""
        raise NotImplementedError("library_like")

    cdef bint has_fixed_strides(self, object array) except -1:
        """False for a view of an argument, whose strides may differ in each run."""
        raise NotImplementedError("has_fixed_strides")

    cdef object allocate(self, View* view, const int* order, Library library):
        """Give a dense view a traced tensor in place of memory. Returns the view's owner."""
        raise NotImplementedError("allocate")

    cdef int check_readable(self, const View* view) except -1:
        """Refuse a traced view, which has no values yet."""
        raise NotImplementedError("check_readable")

    cdef int add_move(self, const Move* move) except -1:
        raise NotImplementedError("add_move")

    cdef int end_operation(self, bint disjoint) except -1:
        """The Moves since the last end read their sources first, then write in order."""
        raise NotImplementedError("end_operation")

    cdef int add_call(self, object function, const View* dst, const View* src) except -1:
        """Have each run call `function(src, out=dst, stream=stream)`, for what has no kernel."""
        raise NotImplementedError("add_call")

    cdef int add_numpy_copy(self, const View* dst, const View* src, object where) except -1:
        raise NotImplementedError("add_numpy_copy")


cdef Recorder own_recorder():
    return getattr(thread, "recorder", None)


cdef Recorder swap_recorder(Recorder recorder):
    """Have this thread's operations go to a Recorder, or run for None. Returns the previous one."""
    global builds
    cdef Recorder previous = own_recorder()
    thread.recorder = recorder
    builds += (recorder is not None) - (previous is not None)
    return previous
