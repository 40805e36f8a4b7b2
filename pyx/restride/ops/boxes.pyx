"""`strided_memcpy`: a box of elements from one flat buffer to another."""

from operator import index

from restride.runtime.contexts import DeviceContext

from restride.interop.reading cimport mark_written, read_destination, read_source
from restride.ops.job cimport transfer
from restride.plan.element cimport dtype_name
from restride.plan.overlap cimport may_overlap_itself
from restride.plan.view cimport (
    View, check_sizes, is_dense, on_host, set_shape, shape_of, size_of, strides_of,
)
from restride.runtime.devices cimport Device, public_device


cdef int check_devices(Device device, const View* dst, const View* src) except -1:
    """One buffer may be on the host, which makes the copy an upload or a download."""
    on_device = [public_device(dst.at.device)] * (not on_host(dst.at.device))
    on_device += [public_device(src.at.device)] * (not on_host(src.at.device))
    if set(on_device) != (set() if on_host(device.id) else {device}):
        raise ValueError(
            f"the context is on {device}, but the buffers are on "
            f"{public_device(src.at.device)} and {public_device(dst.at.device)}"
        )
    return 0


cdef int cut_box(View* view, str name, object shape, object strides, object offset) except -1:
    """Turn the view of a flat buffer into the view of a box inside it."""
    cdef int axis
    if not is_dense(view, False):
        raise ValueError(
            f"{name} must be a flat buffer, but has shape {shape_of(view)} "
            f"and strides {strides_of(view)}"
        )
    length, offset = size_of(view), index(offset)
    steps = [index(stride) for stride in strides]
    set_shape(view, shape)
    if len(steps) != view.rank:
        raise ValueError(f"{name}_stride is {tuple(steps)}, but the box is {shape_of(view)}")
    reaches = [step * (extent - 1) for step, extent in zip(steps, shape_of(view))]
    lowest = offset + sum([min(reach, 0) for reach in reaches])
    highest = offset + sum([max(reach, 0) for reach in reaches])
    empty = 0 in shape_of(view)
    if not empty and (lowest < 0 or highest >= length):
        raise ValueError(
            f"a box of {shape_of(view)} with strides {tuple(steps)} at offset {offset} "
            f"leaves {name}, which has {length} elements"
        )
    for axis in range(view.rank):
        view.strides[axis] = 0 if empty or not reaches[axis] else steps[axis] * view.element.size
    view.at.offset += 0 if empty else offset * view.element.size
    return check_sizes(view)


def strided_memcpy(
    context, src, src_stride, dst_dim, dst_stride, dst, *, src_offset=0, dst_offset=0
):
    """Copy a box of extent `dst_dim` between flat buffers, on the context's device and stream.

    Strides and offsets count elements. Either buffer may be on the host instead.
    """
    cdef View to, source
    if not isinstance(context, DeviceContext):
        raise TypeError(f"context must be a DeviceContext, not {context!r}")
    _dst_owner = read_destination(dst, &to)
    _src_owner = read_source(src, &source)
    check_devices(context.device, &to, &source)
    if <object>to.dtype != <object>source.dtype:
        raise TypeError(
            f"src holds {dtype_name(<object>source.dtype)}, but dst {dtype_name(<object>to.dtype)}"
        )
    cut_box(&source, "src", dst_dim, src_stride, src_offset)
    cut_box(&to, "dst", dst_dim, dst_stride, dst_offset)
    if may_overlap_itself(&to):
        raise ValueError(
            f"the destination overlaps itself: box {shape_of(&to)}, strides {tuple(dst_stride)}"
        )
    transfer(&to, &source, NULL, None, False, context.stream)
    mark_written(dst)
