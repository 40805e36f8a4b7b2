"""`to`: move, permute, scale, shift, clip and cast in one pass."""

from functools import partial

from restride.ops.layouts import parse_layout

from restride.interop.reading cimport read_source
from restride.interop.recording cimport current_recorder
from restride.interop.results cimport (
    Result, given_result, library_like, new_result, result_device,
)
from restride.ops.arithmetic cimport (
    compute_by_numpy, has_kernel, prepare_arithmetic, read_clip, read_operand,
)
from restride.ops.by_numpy cimport is_concrete
from restride.ops.job cimport transfer
from restride.ops.lowering cimport Extras, clear_extras
from restride.plan.element cimport OPAQUE, as_dtype, is_integer
from restride.plan.view cimport DeviceId, View, copy_view, on_host, permute, same_device
from restride.runtime.devices cimport Device, parse_device, public_device
from restride.runtime.dispatch cimport await_stream


cdef object apply_layout(View* view, object layout):
    """Permute the view. Returns the position of the `C` axis, if the layout names one."""
    channel_axis = None
    if isinstance(layout, str):
        layout, channel_axis = parse_layout(layout, view.rank)
    elif not hasattr(layout, "__len__"):
        raise TypeError(
            f"layout takes a string like 'NHWC->NCHW' or a tuple of axes, not {layout!r}"
        )
    permute(view, layout)
    return channel_axis


cdef bint is_long_double(const View* view) except -1:
    return view.element.scalar == OPAQUE and (<object>view.dtype).kind in "fc"


cdef object in_native_order(object dtype):
    return dtype if dtype.isnative else dtype.newbyteorder("=")


cdef Result check_out(object out, View* view, const View* source, object device, object dtype):
    cdef Result result = given_result(out, view, source)
    cdef DeviceId asked
    if dtype is not None and in_native_order(dtype) != in_native_order(<object>view.dtype):
        raise TypeError(f"dtype is {dtype}, but out holds {<object>view.dtype}")
    if device is not None:
        asked = parse_device(device)
        # Memory that another library pinned is not labelled so.
        if not same_device(asked, view.at.device) and not (
            on_host(asked) and on_host(view.at.device)
        ):
            raise ValueError(f"device is {device!r}, but out is on {public_device(view.at.device)}")
    return result


def to(
    a, device=None, *, dtype=None, layout=None, scale=None, shift=None, clip=None, out=None,
    like=None, stream=None,
):
    """Copy `a` in one pass, to C order and native byte order.

    In order: move to `device`, permute by `layout`, compute `x * scale + shift`, clip to the pair
    `clip`, and cast to `dtype`. Floats become integers by rounding half to even, and saturate.

    `device` may be a `Place`, which also gives the dtype and the layout. `layout` then names the
    source's alone, and is the Place's if left out.
    """
    cdef View source, view
    cdef Extras extras
    cdef Result result
    cdef list operands = None
    _owner = read_source(a, &source)
    if device is not None and type(device) not in (str, Device) and hasattr(device, "precision"):
        device, dtype, layout = device._arguments_of_to(dtype, layout, source.rank)
    channel_axis = None if layout is None else apply_layout(&source, layout)
    scale = read_operand(scale, "scale", &source, channel_axis, stream)
    shift = read_operand(shift, "shift", &source, channel_axis, stream)
    cdef tuple bounds = read_clip(clip, stream)
    cdef bint computes = scale is not None or shift is not None or bounds is not None
    if dtype is not None:
        dtype = as_dtype(dtype)
        if not is_concrete(dtype):
            raise TypeError(f"to needs a dtype with a size and a unit, not {dtype}")
    if out is not None:
        result = check_out(out, &view, &source, device, dtype)
    else:
        dtype = <object>source.dtype if dtype is None else dtype
        copy_view(&view, &source)
        result = new_result(
            &view, in_native_order(dtype), NULL,
            result_device(&source) if device is None else parse_device(device),
            library_like(like, a), stream,
        )
    clear_extras(&extras)
    extras.conversion.rounds = True
    if computes and has_kernel(&view, &source, scale, shift):
        operands = prepare_arithmetic(&extras, &view, &source, scale, shift, bounds)
    elif computes or is_integer(view.element.scalar) and is_long_double(&source):
        if current_recorder() is not None:
            again = partial(to, scale=scale, shift=shift, clip=bounds)
            current_recorder().add_call(again, &view, &source)
            return result.finish()
        await_stream(stream)
        _owner = read_source(compute_by_numpy(&view, &source, scale, shift, bounds), &source)
    transfer(&view, &source, &extras, operands, out is None, stream)
    return result.finish()
