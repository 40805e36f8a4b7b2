cimport numpy as cnp

from restride.plan.view cimport View


cdef object read_argument(object argument, View* view, object stream)
cdef cnp.ndarray host_copy(const View* source, object dtype)
cdef cnp.ndarray fetch(object array, object stream)
cdef object on_the_host(object argument, object stream)
