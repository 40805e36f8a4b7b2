cimport numpy as cnp

from restride.plan.sizes cimport extent_t, stride_t
from restride.plan.view cimport View


cdef enum Mode:  # for an index outside its axis
    RAISE
    WRAP
    CLIP

cdef cnp.ndarray read_indices(object indices, bint allows_bool, object stream)
cdef cnp.ndarray offsets_of(
    cnp.ndarray indices, extent_t extent, stride_t stride, int axis, Mode mode
)
cdef cnp.ndarray unravel(cnp.ndarray positions, const View* view, int first, int stop)
cdef object first_shared(cnp.ndarray positions, cnp.ndarray others, extent_t extent)


cdef inline const stride_t* table_of(cnp.ndarray offsets) noexcept:
    return <const stride_t*>cnp.PyArray_DATA(offsets)
