from restride.plan.view cimport View


cdef class Described:
    cdef object producer
    cdef object dtype
    cdef object stream  # a handle, or None if the producer names none


cdef int set_layout(View* view, object shape, object dtype, object strides) except -1
cdef int set_address(View* view, object pointer) except -1
cdef object read_cuda_interface(object array, object interface, View* view)
cdef dict describe_for_cuda(const View* view, size_t stream)
