"""The CUDA Array Interface, in and out."""

from collections.abc import Mapping
from operator import index

import numpy as np

from cpython.object cimport PyObject

from restride.interop.addresses cimport set_address, set_layout
from restride.plan.view cimport DeviceId, is_dense, shape_of, size_of, strides_of
from restride.runtime.devices cimport CUDA, target_at


cdef class Described:
    """The owner of a View that came through the interface."""


cdef object dtype_in(object interface):
    typestr, fields = interface["typestr"], interface.get("descr") or ()
    if not isinstance(typestr, str):
        raise TypeError(f"typestr must be a string like '<f4', not {typestr!r}")
    dtype = np.dtype(typestr)
    if dtype.kind != "V" or not any([name for name, *_ in fields]):
        return dtype
    record = np.lib.format.descr_to_dtype(fields)
    if record.itemsize != dtype.itemsize:
        raise ValueError(f"descr takes {record.itemsize} bytes, but typestr is {typestr!r}")
    return record


cdef list descr_of(object dtype):
    try:
        return dtype.descr
    except ValueError:  # its fields overlap or are out of order; NumPy too gives only their bytes
        return [("", dtype.str)]


cdef object read_cuda_interface(object array, object interface, View* view):
    """Returns the view's owner."""
    cdef Described owner = Described()
    if not isinstance(interface, Mapping):
        raise TypeError(f"{type(array).__name__}.__cuda_array_interface__ is not a dict")
    if interface.get("mask") is not None:
        raise TypeError(f"a copy would drop the mask of this {type(array).__name__}")
    try:
        data, shape = interface["data"], interface["shape"]
        owner.dtype = dtype_in(interface)
    except KeyError as error:
        raise TypeError(f"{type(array).__name__}.__cuda_array_interface__ lacks {error}") from None
    if not isinstance(data, (tuple, list)) or len(data) != 2:
        raise TypeError(f"data must be a pair of an address and a read-only flag, not {data!r}")
    pointer, read_only = data
    owner.producer, owner.stream = array, interface.get("stream")
    if owner.stream is not None and not 0 < index(owner.stream) < 1 << 64:
        raise ValueError(f"{owner.stream} is not a stream in the CUDA Array Interface")
    set_layout(view, shape, owner.dtype, interface.get("strides"))
    set_address(view, pointer)
    target = target_at(CUDA)
    view.at.device = DeviceId(
        CUDA, target.device_of(view.at.offset) if size_of(view) else target.get_device()
    )
    view.at.owner, view.writable = <PyObject*>owner, not read_only
    return owner


cdef dict describe_for_cuda(const View* view, size_t stream):
    dtype = <object>view.dtype
    return {
        "version": 3,
        "shape": shape_of(view),
        "typestr": dtype.str,
        "descr": descr_of(dtype),
        "data": (view.at.offset if size_of(view) else 0, not view.writable),
        "strides": None if is_dense(view, False) else strides_of(view),
        "stream": stream,
    }
