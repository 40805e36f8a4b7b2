cimport cython

from restride.interop.array cimport Array
from restride.plan.view cimport View


@cython.final
cdef class TensorInfo(Array):
    cdef readonly object _tensor
    cdef readonly tuple _path  # the view methods that lead here from the whole tensor


cdef object new_tensor(const View* view)
cpdef TensorInfo info_of(object tensor)
cdef object read_named(object array, View* view, bint written, str name)
cdef int refuse_reading(object tensor) except -1
