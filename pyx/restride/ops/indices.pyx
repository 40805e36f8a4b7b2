"""Index lists: copied and checked during the call, then turned into tables of byte offsets."""

import numpy as np

from libc.stdint cimport int64_t

from restride.host.allocator cimport new_ndarray
from restride.host.indexing cimport place_indices
from restride.host.kernels.table cimport Placing
from restride.interop.ndarrays cimport wrap_in_ndarray
from restride.interop.recording cimport current_recorder
from restride.ops.fetching cimport host_copy, read_argument
from restride.plan.element cimport BOOL, INT64, UINT64, dtype_of, is_integer
from restride.plan.view cimport HOST, is_dense, size_of

cnp.import_array()

cdef enum:  # beyond these, sorting the indices is quicker than a mark for each position
    FEW_MARKS = 256 << 10
    MARKS_PER_INDEX = 64


cdef cnp.ndarray read_indices(object indices, bint allows_bool, object stream):
    """As C-ordered int64 on the host. This may be the caller's own memory."""
    cdef View view
    _owner = read_argument(indices, &view, stream)
    scalar = view.element.scalar
    if not size_of(&view) and isinstance(indices, (list, tuple, range)):
        return np.empty(np.shape(indices), np.int64)
    if not is_integer(scalar) and not (allows_bool and scalar == BOOL):
        raise TypeError(f"indices must be 64-bit integers or narrower, not {<object>view.dtype}")
    if (
        scalar == INT64 and view.at.device.target == HOST and is_dense(&view, False)
        and not (view.element.swapped or view.at.offset % 8) and current_recorder() is None
    ):
        return indices if type(indices) is cnp.ndarray else wrap_in_ndarray(&view)
    copy = host_copy(&view, dtype_of(INT64))
    if scalar == UINT64 and size_of(&view) and copy.min() < 0:
        raise IndexError(f"index {copy.view(np.uint64).max()} is out of bounds")
    return copy


cdef cnp.ndarray offsets_of(
    cnp.ndarray indices, extent_t extent, stride_t stride, int axis, Mode mode
):
    """A private, flat list: each index as a position from 0 to `extent` - 1, times `stride`."""
    cdef extent_t count = cnp.PyArray_SIZE(indices)
    cdef cnp.ndarray offsets = new_ndarray(dtype_of(INT64), 1, &count, NULL, True)
    cdef Placing placing = Placing(extent, 0 if mode == CLIP else extent, stride)
    if place_indices(<stride_t*>table_of(offsets), table_of(indices), count, placing):
        return offsets
    positions = indices.flatten()
    if mode == RAISE or not extent:
        outside = positions[(positions < -extent) | (positions >= extent)]
        if len(outside):
            raise IndexError(
                f"index {outside[0]} is out of bounds for axis {axis} with size {extent}"
            )
    positions = positions.clip(0, extent - 1) if mode == CLIP else positions % extent
    return np.multiply(positions, stride, out=offsets)


cdef cnp.ndarray unravel(cnp.ndarray positions, const View* view, int first, int stop):
    """Turn positions in the flattened axes `first` to `stop` into byte offsets, in place."""
    cdef stride_t* values = <stride_t*>table_of(positions)
    cdef int64_t position, offset
    cdef extent_t i
    cdef int axis
    for i in range(cnp.PyArray_SIZE(positions)):
        position, offset = values[i], 0
        for axis in range(stop - 1, first, -1):
            offset += position % view.shape[axis] * view.strides[axis]
            position //= view.shape[axis]
        values[i] = offset + position * view.strides[first]
    return positions


cdef object first_shared(cnp.ndarray positions, cnp.ndarray others, extent_t extent):
    """A position that is listed twice in `positions`, or else is among `others`. Or None."""
    cdef const stride_t* listed = table_of(positions)
    cdef extent_t i, count = positions.shape[0]
    if extent > MARKS_PER_INDEX * count + FEW_MARKS:
        ordered = np.sort(positions if others is None else np.append(positions, np.unique(others)))
        return next(iter(ordered[1:][np.diff(ordered) == 0]), None)
    cdef bytearray marks = bytearray(extent)
    cdef char* marked = marks
    for i in range(count):
        if marked[listed[i]]:
            return listed[i]
        marked[listed[i]] = True
    for i in range(0 if others is None else others.shape[0]):
        if marked[table_of(others)[i]]:
            return table_of(others)[i]
    return None
