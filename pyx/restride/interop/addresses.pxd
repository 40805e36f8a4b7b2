from libc.stdint cimport uint64_t

from restride.plan.view cimport View


cdef int set_layout(View* view, object shape, object dtype, object strides) except -1
cdef int set_address(View* view, object pointer) except -1
cdef int point_at(View* view, uint64_t base, uint64_t offset) except -1
