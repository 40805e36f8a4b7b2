from restride.plan.view cimport View


cdef class Described:
    cdef object producer
    cdef object dtype
    cdef object stream  # a handle, or None if the producer names none


cdef object read_cuda_interface(object array, object interface, View* view)
cdef dict describe_for_cuda(const View* view, size_t stream)
