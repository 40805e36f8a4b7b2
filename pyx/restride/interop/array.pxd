from restride.interop.library cimport Library
from restride.plan.view cimport View


cdef class Array:
    cdef View layout
    cdef readonly object dtype
    cdef readonly object owner
    cdef Library library  # of the array that this was made from, which is told of writes
    cdef object origin
    cdef dict named_streams  # that its CUDA Array Interface has given out, by handle; or None

    cdef Array derive(self)


cdef Library ARRAYS
cdef Array new_array(const View* view)
