"""Between ndarrays and Views."""

import numpy as np

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF

from restride.plan.view cimport (
    HOST, PINNED, DeviceId, Location, Span, check_sizes, set_dtype, shape_of, span_of, strides_of,
)

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(
        type, cnp.dtype, int, const cnp.npy_intp*, const cnp.npy_intp*, void*, int, void*
    )

# What `as_strided` puts between its result and the array that it was given.
cdef type UncheckedBase = type(np.lib.stride_tricks.as_strided(np.empty(1)).base)


cdef class Pinned:
    """The base of an ndarray that restride has allocated in pinned memory."""

    def __init__(self, memory):
        self.memory = memory


cdef int describe(cnp.ndarray array, View* view) except -1:
    cdef int axis
    view.at = Location(DeviceId(HOST, 0), NULL, <size_t>array.data, <PyObject*>array)
    view.writable, view.negated, view.rank = cnp.PyArray_ISWRITEABLE(array), 0, array.ndim
    for axis in range(view.rank):
        view.shape[axis], view.strides[axis] = array.shape[axis], array.strides[axis]
    return set_dtype(view, array.descr)


cdef int check_inside(const View* view, object root) except -1:
    """Refuse a view that leaves the memory it was cut from, where that memory's size is known."""
    cdef View whole
    cdef Py_buffer buffer
    check_sizes(view)
    cdef Span allowed, used = span_of(view)
    while isinstance(root, (cnp.ndarray, UncheckedBase)) and root.base is not None:
        root = root.base
    if isinstance(root, cnp.ndarray) and root.flags.owndata:
        describe(root, &whole)
        allowed = span_of(&whole)
    else:
        root = root.obj if isinstance(root, memoryview) else root
        try:
            PyObject_GetBuffer(root, &buffer, PyBUF_SIMPLE)
        except (TypeError, ValueError, BufferError):
            return 0
        allowed = Span(<size_t>buffer.buf, <size_t>buffer.buf + buffer.len)
        PyBuffer_Release(&buffer)
    if used.start < used.stop and (used.start < allowed.start or used.stop > allowed.stop):
        raise ValueError(
            f"shape {shape_of(view)} with strides {strides_of(view)} leaves its buffer "
            f"of {allowed.stop - allowed.start} bytes"
        )
    return 0


cdef int read_ndarray(cnp.ndarray array, View* view) except -1:
    cdef PyObject* base = cnp.PyArray_BASE(array)
    describe(array, view)
    if not cnp.PyArray_ISONESEGMENT(array):
        check_sizes(view)
    while base and isinstance(<object>base, cnp.ndarray):
        base = cnp.PyArray_BASE(<cnp.ndarray>base)
    if base and type(<object>base) is UncheckedBase:
        check_inside(view, <object>base)
    elif base and type(<object>base) is Pinned:
        view.at.device.target = PINNED
    return 0


cdef cnp.ndarray wrap_in_ndarray(const View* view):
    """The stored values of a host view. The result keeps the view's owner alive."""
    Py_INCREF(<object>view.dtype)  # NumPy takes this reference over
    cdef cnp.ndarray array = PyArray_NewFromDescr(
        cnp.ndarray,
        <cnp.dtype>view.dtype,
        view.rank,
        <cnp.npy_intp*>view.shape,
        <cnp.npy_intp*>view.strides,
        <void*>view.at.offset,
        cnp.NPY_ARRAY_WRITEABLE if view.writable and view.at.offset else 0,
        NULL,
    )
    cnp.set_array_base(array, <object>view.at.owner)
    return array
