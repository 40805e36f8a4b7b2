"""Arrays that are described by a bare address, and the CUDA Array Interface, in and out."""

from operator import index

import numpy as np

from cpython.object cimport PyObject

from restride.plan.element cimport BOXED
from restride.plan.view cimport (
    DeviceId, check_sizes, is_dense, set_dense_strides, set_dtype, set_shape, shape_of, size_of,
    span_of, strides_of,
)
from restride.runtime.devices cimport CUDA, target_at


cdef class Described:
    """The owner of a View that came through the interface."""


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


cdef int set_address(View* view, object pointer) except -1:
    """For a view that has its layout and its device."""
    if not 0 <= pointer < 1 << 62:
        raise ValueError(f"{pointer:#x} is not an address")
    view.at.handle, view.at.offset, view.negated = NULL, pointer, 0
    if span_of(view).start <= 0 and size_of(view):
        raise ValueError(f"shape {shape_of(view)} at {pointer:#x} reaches a null pointer")
    return 0


cdef object dtype_in(object interface):
    dtype, fields = np.dtype(interface["typestr"]), interface.get("descr") or ()
    if dtype.kind == "V" and any([field[0] for field in fields]):
        return np.lib.format.descr_to_dtype(fields)
    return dtype


cdef object read_cuda_interface(object array, object interface, View* view):
    """Returns the view's owner."""
    cdef Described owner = Described()
    if interface.get("mask") is not None:
        raise TypeError(f"a copy would drop the mask of this {type(array).__name__}")
    try:
        (pointer, read_only), shape = interface["data"], interface["shape"]
        owner.dtype = dtype_in(interface)
    except KeyError as error:
        raise TypeError(f"{type(array).__name__}.__cuda_array_interface__ lacks {error}") from None
    owner.producer, owner.stream = array, interface.get("stream")
    if owner.stream is not None and not 0 < index(owner.stream) < 1 << 64:
        raise ValueError(f"{owner.stream} is not a stream in the CUDA Array Interface")
    set_layout(view, shape, owner.dtype, interface.get("strides"))
    set_address(view, index(pointer))
    target = target_at(CUDA)
    view.at.device = DeviceId(
        CUDA, target.device_of(pointer) if size_of(view) else target.get_device()
    )
    view.at.owner, view.writable = <PyObject*>owner, not read_only
    return owner


cdef dict describe_for_cuda(const View* view, size_t stream):
    dtype = <object>view.dtype
    return {
        "version": 3,
        "shape": shape_of(view),
        "typestr": dtype.str,
        "descr": dtype.descr,
        "data": (view.at.offset if size_of(view) else 0, not view.writable),
        "strides": None if is_dense(view, False) else strides_of(view),
        "stream": stream,
    }
