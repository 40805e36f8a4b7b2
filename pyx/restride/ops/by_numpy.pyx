"""What has no kernel goes to NumPy, on the host."""

from functools import partial

import numpy as np

cimport numpy as cnp

from restride.interop.array cimport Array, new_array
from restride.interop.ndarrays cimport wrap_in_ndarray
from restride.interop.reading cimport read_source
from restride.interop.recording cimport current_recorder
from restride.plan.view cimport NEGATED_IMAG, NEGATED_REAL, on_host
from restride.runtime.devices cimport public_device
from restride.runtime.dispatch cimport await_writes

cnp.import_array()


cdef object stored_values(const View* view):
    if current_recorder() is not None:
        current_recorder().check_readable(view)
    if not on_host(view.at.device):
        raise NotImplementedError(
            f"restride has no kernel for this operation on {<object>view.dtype}, and NumPy cannot "
            f"reach an array on {public_device(view.at.device)}"
        )
    await_writes(view)
    return wrap_in_ndarray(view)


cdef object flip_signs(object values, int negated):
    if negated & NEGATED_REAL:
        values, negated = np.negative(values), negated ^ NEGATED_IMAG
    return np.conj(values) if negated & NEGATED_IMAG and values.dtype.kind == "c" else values


cdef object values_of(const View* view):
    """An ndarray of the values that a host view shows."""
    return flip_signs(stored_values(view), view.negated)


cdef object host_values(object array):
    cdef View view
    _owner = read_source(array, &view)
    return values_of(&view)


cdef object ready_for(const View* dst, object values):
    """Convert beforehand whatever could fail halfway, or needs more than NumPy's cast."""
    dtype = <object>dst.dtype
    if values.dtype.kind == "f" and dtype.kind in "iu":
        bounds = np.iinfo(dtype)
        values = np.nan_to_num(values.astype(np.longdouble)).clip(bounds.min, bounds.max)
    if dst.negated or values.dtype != dtype and values.dtype.kind in "OSTUV":
        return flip_signs(values.astype(dtype), dst.negated)
    if values.dtype.kind == "M" and dtype.kind in "SU":
        return values.astype(dtype)
    return values


cdef object numpy_copy(const View* dst, const View* src, bint overlaps, object where):
    """A step for a Job. NumPy's own handling of overlap is not always right."""
    values = values_of(src)
    if where is not True:
        where = np.broadcast_to(np.array(host_values(where)), values.shape)
        if where.dtype != bool:
            raise TypeError(f"where= must hold booleans, not {where.dtype}")
        return numpy_assignment(dst, where, values[where])
    values = ready_for(dst, values.copy() if overlaps else values)
    return partial(np.copyto, stored_values(dst), values, "unsafe")


def copy_now(Array dst, Array src, bint overlaps):
    numpy_copy(&dst.layout, &src.layout, overlaps, True)()


cdef object later_numpy_copy(const View* dst, const View* src, bint overlaps):
    """The same step for a source that earlier steps may change. It is tried now, and read then."""
    numpy_copy(dst, src, False, True)
    return partial(copy_now, new_array(dst), new_array(src), overlaps)


cdef object numpy_assignment(const View* dst, object key, object values):
    """A step that does `dst[key] = values`."""
    return partial(stored_values(dst).__setitem__, key, ready_for(dst, values))


cdef bint is_concrete(object dtype) except -1:
    """False for a dtype like "U" or "M8", which NumPy completes from the data, or "2f4"."""
    cdef cnp.dtype descr = <cnp.dtype>dtype
    if descr.kind in b"mM":
        return np.datetime_data(dtype)[0] != "generic"
    return descr.itemsize and not cnp.PyDataType_HASSUBARRAY(descr)
