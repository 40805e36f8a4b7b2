"""The arithmetic of `to`: its operands, its bounds, and the type that it works in."""

import math

import numpy as np

cimport numpy as cnp

from restride.interop.ndarrays cimport read_ndarray
from restride.ops.by_numpy cimport values_of
from restride.ops.fetching cimport fetch, host_copy
from restride.plan.element cimport (
    FLOAT32, FLOAT64, INT64, UINT64, Element, Scalar, dtype_of, is_integer, is_real,
    needs_ml_dtypes, read_element,
)
from restride.plan.move cimport Conversion
from restride.plan.overlap cimport may_overlap
from restride.plan.sizes cimport stride_t
from restride.plan.view cimport broadcast, shape_of

cnp.import_array()


cdef object read_operand(
    object operand, str name, const View* result, object channel_axis, object stream
):
    """A scale or a shift as a host array that broadcasts against the result, or None."""
    cdef Element element
    cdef int axis
    if operand is None:
        return None
    cdef cnp.ndarray values = fetch(float(operand) if type(operand) is int else operand, stream)
    read_element(values.descr, &element)
    if values.descr.kind not in b"biufc" and not is_real(element.scalar):
        raise TypeError(f"{name} must hold numbers, not {values.descr}")
    if values.ndim == 1 and channel_axis is not None:
        values = values.reshape((-1,) + (1,) * (result.rank - 1 - channel_axis))
    cdef int leading = result.rank - values.ndim
    for axis in range(values.ndim):
        if leading < 0 or values.shape[axis] not in (1, result.shape[leading + axis]):
            raise ValueError(
                f"{name} of shape {np.shape(values)} does not broadcast against the result's "
                f"{shape_of(result)}"
            )
    return values


cdef object read_bound(object bound, double missing, object stream):
    if bound is None:
        return missing
    if type(bound) not in (int, float):
        value = fetch(bound, stream)
        if value.ndim or value.dtype.kind not in "biufV":
            raise TypeError(f"a bound of clip must be a real number or None, not {bound!r}")
        bound = value.item()
    return bound


cdef tuple read_clip(object clip, object stream):
    if clip is None:
        return None
    if not hasattr(clip, "__len__") or len(clip) != 2:
        raise ValueError(f"clip takes a pair (low, high), not {clip!r}")
    low, high = read_bound(clip[0], -math.inf, stream), read_bound(clip[1], math.inf, stream)
    if not low <= high:
        raise ValueError(f"clip needs low <= high, not {clip!r}")
    return low, high


cdef inline bint is_complex_array(cnp.ndarray operand) noexcept:
    return operand is not None and operand.descr.kind == b"c"


cdef bint has_kernel(const View* dst, const View* src, object scale, object shift) except -1:
    if not is_real(dst.element.scalar) or not is_real(src.element.scalar):
        return False
    if is_complex_array(scale) or is_complex_array(shift):
        name = "scale" if is_complex_array(scale) else "shift"
        raise TypeError(f"{name} is complex, but the source and the result are real")
    return True


cdef inline bint needs_float64(const Element* element) noexcept:
    return element.scalar == FLOAT64 or is_integer(element.scalar) and element.size >= 4


cdef const char* place_operand(
    list kept, object operand, Scalar work, const View* dst, stride_t* strides
) except? NULL:
    cdef View view
    cdef int axis
    if operand is None:
        return NULL
    read_ndarray(operand, &view)
    if (
        view.element.scalar != work or view.element.swapped or not cnp.PyArray_ISALIGNED(operand)
        or may_overlap(&view, dst)
    ):
        for axis in range(view.rank):  # what it repeats is converted once
            view.shape[axis] = view.shape[axis] if view.strides[axis] else min(view.shape[axis], 1)
        operand = host_copy(&view, dtype_of(work))
        read_ndarray(operand, &view)
    kept.append(operand)
    broadcast(&view, dst)
    for axis in range(view.rank):
        strides[axis] = view.strides[axis]
    return <const char*>view.at.offset


cdef int clip_exactly(
    Conversion* conversion, const View* dst, const View* src, tuple clip
) except -1:
    """64-bit integers would lose digits in float64, so they are clipped as they are."""
    source, result = np.iinfo(<object>src.dtype), np.iinfo(<object>dst.dtype)
    least, most = max(source.min, result.min), min(source.max, result.max)
    low, high = [round(min(max(bound, least), most)) for bound in clip]
    conversion.work = src.element.scalar
    if conversion.work == INT64:
        conversion.low.signed_integer, conversion.high.signed_integer = low, high
    else:
        conversion.low.unsigned_integer, conversion.high.unsigned_integer = low, high
    return 0


cdef list prepare_arithmetic(
    Extras* extras, const View* dst, const View* src, object scale, object shift, tuple clip
):
    """Fill in the conversion. Returns the arrays that it points into."""
    cdef Conversion* conversion = &extras.conversion
    cdef list kept = []
    conversion.clips = clip is not None
    if scale is None and shift is None:
        if src.element.scalar in (INT64, UINT64) and is_integer(dst.element.scalar):
            clip_exactly(conversion, dst, src, clip)
            return kept
    cdef bint wide = needs_float64(&dst.element) or needs_float64(&src.element)
    conversion.work = FLOAT64 if wide else FLOAT32
    conversion.scale = place_operand(kept, scale, conversion.work, dst, extras.scale_strides)
    conversion.shift = place_operand(kept, shift, conversion.work, dst, extras.shift_strides)
    if clip is not None:
        conversion.low.real, conversion.high.real = clip
        if conversion.work == FLOAT32:
            conversion.low.real = <float>conversion.low.real
            conversion.high.real = <float>conversion.high.real
    return kept


cdef object compute_by_numpy(
    const View* dst, const View* src, object scale, object shift, tuple clip
):
    """The same steps for complex numbers and long double, on a copy in the work type."""
    kinds = [
        np.float32 if needs_ml_dtypes(src.element.scalar) else <object>src.dtype,
        np.float32 if needs_ml_dtypes(dst.element.scalar) else <object>dst.dtype,
    ]
    if any([np.dtype(kind).kind not in "biufc" for kind in kinds]):
        raise TypeError(f"cannot scale, shift or clip {<object>src.dtype} to {<object>dst.dtype}")
    values = values_of(src).astype(np.result_type(np.float32, *kinds))
    if scale is not None:
        values *= scale.astype(values.dtype)
    if shift is not None:
        values += shift.astype(values.dtype)
    if clip is not None:
        if values.dtype.kind == "c":
            raise TypeError(f"cannot clip {values.dtype}, which has no order")
        values.clip(*clip, out=values)
    return np.rint(values, out=values) if is_integer(dst.element.scalar) else values
