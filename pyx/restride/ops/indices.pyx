"""Index lists: copied and checked during the call, then turned into tables of byte offsets."""

import numpy as np

from libc.stdint cimport int64_t, uint64_t

from restride.interop.library cimport NUMPY
from restride.interop.reading cimport is_array, read_source
from restride.interop.recording cimport Recorder, current_recorder, swap_recorder
from restride.interop.results cimport new_result
from restride.ops.by_numpy cimport values_of
from restride.ops.job cimport await_argument, transfer
from restride.plan.element cimport (
    BOOL, FLOAT32, INT64, UINT64, dtype_of, is_integer, needs_ml_dtypes,
)
from restride.plan.view cimport HOST, DeviceId, copy_view, size_of

cnp.import_array()


cdef cnp.ndarray host_copy(const View* source, object dtype):
    cdef View view
    cdef Recorder recorder = current_recorder()
    if recorder is not None:  # a build needs these values now
        recorder.check_readable(source)
        swap_recorder(None)
        try:
            return host_copy(source, dtype)
        finally:
            swap_recorder(recorder)
    copy_view(&view, source)
    copy = new_result(&view, dtype, NULL, DeviceId(HOST, 0), NUMPY, None).finish()
    transfer(&view, source, NULL, None, True, None)
    return copy


cdef cnp.ndarray fetch(object array, object stream):
    """The values of a small argument on the host, waiting for its device if need be."""
    cdef View view
    await_argument(array, stream)
    _owner = read_source(array, &view)
    if needs_ml_dtypes(view.element.scalar):
        return host_copy(&view, dtype_of(FLOAT32))
    if view.at.device.target == HOST and not view.negated:
        return values_of(&view)
    return host_copy(&view, <object>view.dtype)


cdef object on_the_host(object argument, object stream):
    """Fetch an array of any library; leave Python's own values for NumPy to interpret."""
    return fetch(argument, stream) if is_array(argument) else argument


cdef cnp.ndarray read_indices(object indices, bint allows_bool, object stream):
    """A private copy, as C-ordered int64."""
    cdef View view
    await_argument(indices, stream)
    _owner = read_source(indices, &view)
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
