cimport cython
from libc.stdint cimport uint64_t

from restride.plan.sizes cimport MAX_RANK, extent_t
from restride.plan.view cimport DeviceId, View


cdef enum Joint:
    END_TO_END
    FLATTENED
    STACKED


@cython.final
cdef class Inputs:
    cdef Joint joint
    cdef int axis
    cdef bint ragged
    cdef list given
    cdef list held
    cdef list dtypes
    cdef View result  # only its shape
    cdef DeviceId device
    cdef object other_device  # of some input, if there are several
    # For each axis, a bit for every other: some input compares them; some input has it no slower.
    cdef uint64_t compared[MAX_RANK]
    cdef uint64_t no_slower[MAX_RANK]

    cdef int read(self, Py_ssize_t position, View* view) except -1
    cdef bint repeats(self, Py_ssize_t position) noexcept
    cdef extent_t length(self, const View* view) noexcept
    cdef int survey(self, object axis) except -1
    cdef int admit(self, Py_ssize_t position, View* view) except -1
    cdef void compare_strides(self, const View* view, int axis) noexcept
    cdef void memory_order(self, int* order) noexcept
    cdef object result_dtype(self)
