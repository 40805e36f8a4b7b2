from restride.plan.view cimport DeviceId, View


cdef class Library:
    cdef bint keeps_byte_order  # on the host; other libraries get native order
    cdef object lent  # as for `use_of`
    cdef object last_stream
    cdef DeviceId last_device
    cdef size_t last_handle
    cdef object last_foreign

    cdef object read(self, object array, View* view)
    cdef object lasting_owner(self, object owner)
    cdef int mark_written(self, object array) except -1
    cdef object current_stream(self, object owner, DeviceId device)
    cdef object stream_with(self, DeviceId device, size_t handle, object foreign)
    cdef bint holds(self, const View* view) except -1
    cdef object allocate(self, View* view, object stream)
    cdef object finish(self, object allocated)


cdef Library NUMPY
