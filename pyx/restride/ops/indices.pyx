"""Index lists: copied and checked during the call, then turned into tables of byte offsets."""

import numpy as np

from libc.stdint cimport int64_t, uint64_t

from restride.ops.fetching cimport host_copy, read_argument
from restride.plan.element cimport BOOL, INT64, UINT64, dtype_of, is_integer
from restride.plan.view cimport size_of

cnp.import_array()


cdef cnp.ndarray read_indices(object indices, bint allows_bool, object stream):
    """A private copy, as C-ordered int64."""
    cdef View view
    _owner = read_argument(indices, &view, stream)
    scalar = view.element.scalar
    if not size_of(&view) and isinstance(indices, (list, tuple, range)):
        return np.empty(np.shape(indices), np.int64)
    if not is_integer(scalar) and not (allows_bool and scalar == BOOL):
        raise TypeError(f"indices must be 64-bit integers or narrower, not {<object>view.dtype}")
    copy = host_copy(&view, dtype_of(INT64))
    if scalar == UINT64 and size_of(&view) and copy.min() < 0:
        raise IndexError(f"index {copy.view(np.uint64).max()} is out of bounds")
    return copy


cdef int resolve_indices(cnp.ndarray indices, extent_t extent, int axis, Mode mode) except -1:
    """Turn each index, in place, into a position from 0 to `extent` - 1."""
    cdef int64_t* values = <int64_t*>cnp.PyArray_DATA(indices)
    cdef int64_t value
    cdef extent_t i
    for i in range(cnp.PyArray_SIZE(indices)):
        value = values[i]
        if <uint64_t>value < <uint64_t>extent:
            continue
        if extent == 0 or mode == RAISE and not -extent <= value < 0:
            raise IndexError(f"index {value} is out of bounds for axis {axis} with size {extent}")
        if mode == CLIP:
            values[i] = 0 if value < 0 else extent - 1
        else:
            values[i] = (value % extent + extent) % extent
    return 0


cdef cnp.ndarray to_offsets(cnp.ndarray positions, const View* view, int first, int stop):
    """Turn positions in the flattened axes `first` to `stop` into byte offsets, in place."""
    cdef int64_t* values = <int64_t*>cnp.PyArray_DATA(positions)
    cdef int64_t position, offset
    cdef extent_t i
    cdef int axis
    cdef stride_t stride = view.strides[first]
    if stop == first + 1:
        for i in range(cnp.PyArray_SIZE(positions)):
            values[i] *= stride
        return positions
    for i in range(cnp.PyArray_SIZE(positions)):
        position, offset = values[i], 0
        for axis in range(stop - 1, first, -1):
            offset += position % view.shape[axis] * view.strides[axis]
            position //= view.shape[axis]
        values[i] = offset + position * stride
    return positions
