cimport numpy as cnp

from restride.plan.sizes cimport extent_t, stride_t
from restride.plan.view cimport View


cdef enum Mode:  # for an index outside its axis
    RAISE
    WRAP
    CLIP

cdef cnp.ndarray read_indices(object indices, bint allows_bool, object stream)
cdef int resolve_indices(cnp.ndarray indices, extent_t extent, int axis, Mode mode) except -1
cdef cnp.ndarray to_offsets(cnp.ndarray positions, const View* view, int first, int stop)


cdef inline const stride_t* table_of(cnp.ndarray offsets) noexcept:
    return <const stride_t*>cnp.PyArray_DATA(offsets)
