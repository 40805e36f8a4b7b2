"""Views of memory that is known only by an address and by what its owner says of it."""

from operator import index

from restride.plan.element cimport BOXED
from restride.plan.view cimport (
    check_sizes, set_dense_strides, set_dtype, set_shape, shape_of, size_of, span_of, strides_of,
)


cdef enum:
    ADDRESS_BITS = 61  # more than any machine has, and few enough that sums cannot overflow


cdef int set_layout(View* view, object shape, object dtype, object strides) except -1:
    set_dtype(view, dtype)
    set_shape(view, shape)
    if view.element.scalar == BOXED or dtype.subdtype:
        raise TypeError(f"raw memory cannot be viewed as {dtype}")
    set_dense_strides(view, NULL)
    if strides is not None:
        strides = [index(stride) for stride in strides]
        if len(strides) != view.rank or any([abs(stride) >> 63 for stride in strides]):
            raise ValueError(f"strides {tuple(strides)} do not suit shape {shape_of(view)}")
        for axis, stride in enumerate(strides):
            view.strides[axis] = stride
    return check_sizes(view)


cdef int point_at(View* view, uint64_t base, uint64_t offset) except -1:
    """For a view whose sizes are checked."""
    if (base | offset) >> ADDRESS_BITS:
        raise ValueError(f"{base:#x} plus {offset} bytes is not an address")
    view.at.handle, view.at.offset, view.negated = NULL, base + offset, 0
    if size_of(view) and span_of(view).start <= 0:
        raise ValueError(
            f"shape {shape_of(view)} with strides {strides_of(view)} at {base + offset:#x} "
            "reaches a null pointer"
        )
    return 0


cdef int set_address(View* view, object pointer) except -1:
    pointer = index(pointer)
    if pointer >> <int>ADDRESS_BITS:
        raise ValueError(f"{pointer:#x} is not an address")
    return point_at(view, pointer, 0)
