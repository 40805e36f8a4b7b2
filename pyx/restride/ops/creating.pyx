"""New arrays in a chosen memory order: `empty`, `copy`, `ascontiguousarray`, `asfortranarray`."""

import numpy as np

cimport numpy as cnp

from restride.host.allocator cimport new_aligned_ndarray
from restride.interop.array cimport Array, new_array
from restride.interop.library cimport NUMPY, Library
from restride.interop.ndarrays cimport wrap_in_ndarray
from restride.interop.reading cimport library_of, overrides_numpy, read_source
from restride.interop.recording cimport current_recorder
from restride.interop.results cimport (
    Result, can_stand_for, library_like, new_result, result_device,
)
from restride.ops.by_numpy cimport is_concrete, values_of
from restride.ops.job cimport transfer
from restride.plan.element cimport BOXED, as_dtype
from restride.plan.sizes cimport MAX_RANK
from restride.plan.view cimport (
    HOST, DeviceId, View, copy_view, fortran_order, insert_axis, is_dense, set_dense_strides,
    set_dtype, set_shape, size_of, sort_axes,
)
from restride.runtime.devices cimport parse_device

cnp.import_array()


cdef Py_UCS4 order_letter(object order, str allowed) except 0:
    if order is None:
        return allowed[0]
    if not isinstance(order, str):
        raise TypeError(f"order must be a string, not {order!r}")
    cdef Py_UCS4 letter = (<str>order)[0] if len(order) == 1 else u"?"
    letter = letter.upper()
    if letter not in allowed:
        raise ValueError(f"order must be one of {', '.join(allowed)}, not {order!r}")
    return letter


def empty(shape, dtype=float, order="C", *, device="cpu", like=None):
    """A new array with arbitrary contents, on any device, of the library of `like`."""
    cdef View view
    cdef int axes[MAX_RANK]
    cdef bint fortran = order_letter(order, "CF") == "F"
    cdef DeviceId where = parse_device("cpu" if device is None else device)
    cdef Library library = NUMPY if like is None else library_like(like, None)
    dtype = as_dtype(dtype)
    set_shape(&view, shape)
    set_dtype(&view, dtype)
    if where.target == HOST and (view.element.scalar == BOXED or not is_concrete(dtype)):
        return np.empty(shape, dtype, order)
    cdef const int* chosen = fortran_order(axes, view.rank) if fortran else NULL
    if where.target == HOST and library is NUMPY and current_recorder() is None:
        if set_dense_strides(&view, chosen):
            return new_aligned_ndarray(dtype, view.rank, view.shape, view.strides)
    return new_result(&view, dtype, chosen, where, library, None).finish()


cdef object copy_in_order(
    const View* source, object dtype, const int* order, Library library, object stream
):
    cdef View view
    copy_view(&view, source)
    cdef Result result = new_result(&view, dtype, order, result_device(source), library, stream)
    transfer(&view, source, NULL, None, True, stream)
    return result.finish()


def copy(a, order="K", subok=False, *, like=None, stream=None):
    """A copy of `a`, in the memory order that `np.copy` would give it."""
    cdef View source
    cdef int axes[MAX_RANK]
    cdef const int* chosen = NULL
    cdef Py_UCS4 letter = order_letter(order, "KACF")
    _owner = read_source(a, &source)
    if overrides_numpy(a) or subok and isinstance(a, cnp.ndarray) and type(a) is not cnp.ndarray:
        return np.copy(a, order, subok)
    if letter == "F" or letter in "KA" and not is_dense(&source, False) and is_dense(&source, True):
        chosen = fortran_order(axes, source.rank)
    elif letter == "K" and not is_dense(&source, False):
        sort_axes(&source, axes)
        chosen = &axes[0]
    return copy_in_order(&source, <object>source.dtype, chosen, library_like(like, a), stream)


cdef object as_it_is(object a, View* view, const int* order):
    """`a` is dense already. Returns it, or a view of it with canonical strides."""
    cdef View given
    cdef int axis
    cdef bint canonical = view.rank > 0
    copy_view(&given, view)
    if not view.rank:
        insert_axis(view, 0, 1, 0)
    set_dense_strides(view, order if given.rank else NULL)
    for axis in range(given.rank):
        canonical &= given.strides[axis] == view.strides[axis] or not size_of(view)
    if isinstance(a, Array):
        result = (<Array>a).derive()
        copy_view(&(<Array>result).layout, view)
        return a if canonical else result
    if library_of(a).keeps_byte_order:  # its results are ndarrays
        if view.at.device.target != HOST:
            return new_array(view)
        return a if canonical and type(a) is cnp.ndarray else wrap_in_ndarray(view)
    return a if given.rank else a.reshape(1)


cdef object as_dense(object a, object dtype, bint fortran, object like, object stream):
    cdef View source
    cdef int axes[MAX_RANK]
    if dtype is not None:
        dtype = as_dtype(dtype)
        if isinstance(a, (list, tuple, int, float, complex, str)) and dtype.names is None:
            a = np.asarray(a, dtype)
    _owner = read_source(a, &source)
    if dtype is not None and not is_concrete(dtype):
        return (np.asfortranarray if fortran else np.ascontiguousarray)(values_of(&source), dtype)
    cdef const int* order = fortran_order(axes, max(source.rank, 1)) if fortran else NULL
    cdef Library library = library_like(like, a)
    if dtype is None or dtype == <object>source.dtype:
        dtype = <object>source.dtype
        if is_dense(&source, fortran) and not source.negated and can_stand_for(a, library):
            return as_it_is(a, &source, order)
    if not source.rank:
        insert_axis(&source, 0, 1, 0)
    return copy_in_order(&source, dtype, order, library, stream)


def ascontiguousarray(a, dtype=None, *, like=None, stream=None):
    """`a` in C order, with at least one dimension. It is copied only if it has to be."""
    return as_dense(a, dtype, False, like, stream)


def asfortranarray(a, dtype=None, *, like=None, stream=None):
    """`a` in Fortran order, with at least one dimension. It is copied only if it has to be."""
    return as_dense(a, dtype, True, like, stream)
