cimport numpy as cnp

from restride.plan.view cimport View


cdef class Pinned:
    cdef object memory


cdef int check_inside(const View* view, object root) except -1
cdef int read_ndarray(cnp.ndarray array, View* view) except -1
cdef cnp.ndarray wrap_in_ndarray(const View* view)
