"""NumPy's spellings of a view: basic indexing, `reshape` and `view(dtype)`."""

from math import prod
from operator import index

from restride.plan.element cimport BOXED, Element, read_element
from restride.plan.view cimport (
    insert_axis, narrow, remove_axis, reshape, set_dtype, set_shape, shape_of, size_of, strides_of,
)


cdef int take_slice(View* view, int axis, slice cut) except -1:
    chosen = range(view.shape[axis])[cut]
    narrow(view, axis, chosen.start if chosen else 0, len(chosen))
    if len(chosen) > 1:
        view.strides[axis] *= chosen.step
    return 0


cdef int take_position(View* view, int axis, object key) except -1:
    if isinstance(key, bool) or getattr(key, "ndim", 0) or not hasattr(key, "__index__"):
        raise IndexError(f"only integers, slices, None and ... make a view, not {key!r}")
    position, extent = index(key), view.shape[axis]
    if not -extent <= position < extent:
        raise IndexError(f"index {position} is out of bounds for an axis of size {extent}")
    narrow(view, axis, position % extent, 1)
    remove_axis(view, axis)
    return 0


cdef int apply_index(View* view, object key) except -1:
    cdef tuple keys = key if isinstance(key, tuple) else (key,)
    cdef int axis = 0, unnamed = view.rank - sum([k is not None and k is not ... for k in keys])
    if unnamed < 0 or sum([k is ... for k in keys]) > 1:
        raise IndexError(f"too many indices for shape {shape_of(view)}: {key!r}")
    for part in keys:
        if part is ...:
            axis += unnamed
        elif part is None:
            insert_axis(view, axis, 1, 0)
            axis += 1
        elif isinstance(part, slice):
            take_slice(view, axis, part)
            axis += 1
        else:
            take_position(view, axis, part)
    return 0


cdef int apply_reshape(View* view, tuple shape) except -1:
    cdef View wanted
    cdef list extents = [index(extent) for extent in shape]
    size = size_of(view)
    if extents.count(-1) == 1 and prod(extents) < 0:
        extents[extents.index(-1)] = size // -prod(extents)
    set_shape(&wanted, extents)
    if prod(extents) != size:
        raise ValueError(f"cannot reshape {shape_of(view)} into {shape}")
    if not reshape(view, wanted.shape, wanted.rank):
        raise ValueError(
            f"shape {shape_of(view)} with strides {strides_of(view)} has no view of shape {shape}: "
            "copy it first"
        )
    return 0


cdef int reinterpret(View* view, object dtype) except -1:
    cdef Element element
    cdef int last = view.rank - 1
    read_element(dtype, &element)
    if BOXED in (element.scalar, view.element.scalar) or dtype.subdtype or not element.size:
        raise TypeError(f"cannot view {<object>view.dtype} as {dtype}")
    if view.negated:
        raise ValueError("the tensor's conj or neg bit is set: resolve it before viewing its bytes")
    if element.size != view.element.size:
        if last < 0 or (
            view.shape[last] > 1 and view.strides[last] != view.element.size and size_of(view)
        ):
            raise ValueError(f"to be viewed as {dtype}, the last axis must be contiguous")
        if view.shape[last] * view.element.size % element.size:
            raise ValueError(f"the last axis of {shape_of(view)} is not a whole number of {dtype}")
        view.shape[last] = view.shape[last] * view.element.size // element.size
        view.strides[last] = element.size
    return set_dtype(view, dtype)
