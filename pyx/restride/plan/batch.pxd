cimport cython

from restride.plan.move cimport Move
from restride.plan.sizes cimport extent_t, stride_t


@cython.final
cdef class Batch:
    cdef Move** moves  # simplified; complete only after seal()
    cdef Py_ssize_t count
    cdef Py_ssize_t capacity
    cdef extent_t traffic  # bytes read plus bytes written
    cdef bint ordered  # a Move may depend on earlier ones, so none are merged
    cdef list kept  # everything that the Moves point to
    # The Moves that repeat the last one at other offsets, and will become one more axis of it.
    cdef stride_t* dst_repeats
    cdef stride_t* src_repeats
    cdef Py_ssize_t repeats
    cdef Py_ssize_t repeat_capacity
    cdef bint one_destination
    cdef bint one_source

    cdef int add(self, const Move* move) except -1
    cdef int repeat(self, stride_t dst_step, stride_t src_step) except -1
    cdef int add_repeat(self, const Move* move) except -1
    cdef int add_offsets(self, stride_t dst, stride_t src) except -1
    cdef const stride_t* table_of_repeats(self, const stride_t* offsets) except NULL
    cdef int seal(self) except -1
    cdef Batch unordered(self)


cdef Batch new_batch(bint ordered)
