from restride.plan.view cimport View


cdef int apply_index(View* view, object key) except -1
cdef int apply_reshape(View* view, tuple shape) except -1
cdef int reinterpret(View* view, object dtype) except -1
