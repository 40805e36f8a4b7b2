"""Any array as a View. The readers return an object that must outlive the View."""

import sys
from importlib import import_module

import numpy as np

cimport numpy as cnp
from cpython.buffer cimport PyObject_CheckBuffer
from cpython.object cimport PyObject

from restride.interop.array cimport ARRAYS, new_array
from restride.interop.cuda_interface cimport Described, read_cuda_interface
from restride.interop.dlpack cimport exchange_api, producer_of, read_dlpack, work_stream
from restride.interop.dlpack_abi cimport DLExchangeApi
from restride.interop.library cimport NUMPY
from restride.interop.ndarrays cimport check_inside, read_ndarray
from restride.plan.overlap cimport may_overlap_itself
from restride.plan.view cimport DeviceId, shape_of, size_of, strides_of
from restride.runtime.devices cimport CUDA
from restride.runtime.dispatch cimport UNKNOWN_STREAM, use_of

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    int PyArray_FailUnlessWriteable(cnp.ndarray array, const char* name) except -1

# A framework's module, the classes of its arrays there, and our module for them.
cdef tuple FRAMEWORKS = (
    ("torch", "Tensor", "restride.interop.pytorch"),
    ("cupy", "ndarray", "restride.interop.cupy_arrays"),
    ("jax", "Array", "restride.interop.jax_arrays"),
)
cdef frozenset PYTHONS_OWN = frozenset([bool, int, float, complex, list, tuple, range])


cdef class Others(Library):
    """Producers that restride does not know by name. Their results are ndarrays."""

    cdef object read(self, object array, View* view):
        if isinstance(array, cnp.ndarray):
            masked = sys.modules.get("numpy.ma")
            if masked and isinstance(array, masked.MaskedArray):
                raise TypeError("a copy would drop this array's mask: pass a.filled() or a.data")
        elif type(array) not in PYTHONS_OWN:
            if hasattr(type(array), "__dlpack__"):
                return read_dlpack(array, view)
            interface = getattr(array, "__cuda_array_interface__", None)
            if interface is not None:
                return read_cuda_interface(array, interface, view)
        # NumPy would take `bytes` for one string.
        values = np.asarray(memoryview(array) if type(array) is bytes else array)
        read_ndarray(values, view)
        base = cnp.PyArray_BASE(values)
        if base and isinstance(<object>base, (bytes, bytearray)):  # NumPy trusts any interface
            check_inside(view, <object>base)
        return values

    cdef object current_stream(self, object owner, DeviceId device):
        cdef const DLExchangeApi* api
        if type(owner) is Described:
            handle = (<Described>owner).stream
            return UNKNOWN_STREAM if handle is None else self.stream_with(device, handle, None)
        if producer_of(owner) is owner:  # restride's own, or the user's
            return None
        api = exchange_api(type(producer_of(owner)))
        if device.target != CUDA or not api or not api.current_stream:
            return UNKNOWN_STREAM
        return self.stream_with(device, work_stream(api, device), None)


cdef Library OTHERS = Others(keeps_byte_order=True)
libraries = {Array: ARRAYS} | dict.fromkeys(PYTHONS_OWN, OTHERS)


cdef Library library_of(object array):
    if type(array) is cnp.ndarray:
        return NUMPY
    library = libraries.get(type(array))
    if library is not None:
        return <Library>library
    if isinstance(array, Array):
        return ARRAYS
    for framework, class_name, adapter in FRAMEWORKS:
        module = sys.modules.get(framework)
        if module is not None and isinstance(array, getattr(module, class_name, ())):
            return libraries.setdefault(type(array), import_module(adapter).LIBRARY)
    return OTHERS


cdef object read_source(object array, View* view):
    if type(array) is cnp.ndarray:
        read_ndarray(<cnp.ndarray>array, view)
        return array
    return library_of(array).read(array, view)


cdef int check_in_place(object array, const View* view) except -1:
    """What NumPy made of `array` must be its own memory: a second look finds the same address."""
    cdef View again
    if isinstance(array, cnp.ndarray) or hasattr(type(array), "__dlpack__"):
        return 0
    if type(<object>view.at.owner) is Described:
        return 0
    if PyObject_CheckBuffer(array) and not isinstance(array, np.generic):
        return 0
    if hasattr(array, "__array_interface__") or hasattr(array, "__array__"):
        _owner = OTHERS.read(array, &again)
        if again.at.offset == view.at.offset or not size_of(view):
            return 0
    raise TypeError(f"a {type(array).__name__} cannot be written in place: pass an array")


cdef object read_destination(object array, View* view):
    owner = read_source(array, view)
    if owner is not array and library_of(array) is OTHERS:
        check_in_place(array, view)
    if not view.writable:
        raise ValueError(
            f"the destination is read-only: a {type(array).__name__} of shape {shape_of(view)}"
        )
    if may_overlap_itself(view):
        raise ValueError(
            f"the destination overlaps itself: shape {shape_of(view)}, strides {strides_of(view)}"
        )
    if isinstance(array, cnp.ndarray):  # NumPy may have a warning for the first write
        PyArray_FailUnlessWriteable(<cnp.ndarray>array, "the destination")
    return owner


cdef int mark_written(object array) except -1:
    return 0 if type(array) is cnp.ndarray else library_of(array).mark_written(array)


cdef tuple device_use(const Location* at):
    """What the runtime needs to order a copy with the other work on an array on a device."""
    if at.handle:  # only restride has such memory
        return use_of(at, None)
    producer = producer_of(<object>at.owner)
    cdef Library library = libraries.get(type(producer))
    if library is None:
        library = libraries[type(producer)] = library_of(producer)
    return use_of(at, library.current_stream(<object>at.owner, at.device), library.lent)


cdef bint is_array(object value) except -1:
    """Whether it is some library's array, and so may be on a device, rather than plain Python."""
    return hasattr(value, "__dlpack__") or hasattr(value, "__cuda_array_interface__")


cdef bint overrides_numpy(object array) except -1:
    """Whether this is an ndarray whose class, to track units say, redefines NumPy's functions."""
    return (
        type(array) is not cnp.ndarray
        and isinstance(array, cnp.ndarray)
        and type(array).__array_function__ is not np.ndarray.__array_function__
    )


cdef object hold(object array):
    """A form of `array` that is cheap to read again and again."""
    return array if type(array) is cnp.ndarray or isinstance(array, Array) else wrap(array, False)


cdef Array wrap(object a, bint lasts):
    cdef View view
    cdef Library library = library_of(a)
    owner = library.read(a, &view)
    if lasts:
        owner = library.lasting_owner(<object>view.at.owner)
        view.at.owner = <PyObject*>owner
    cdef Array array = new_array(&view)
    array.library, array.origin = library, a
    return array


cpdef Array asarray(object a):
    """View any array as an `Array`. Its memory is shared, never copied."""
    return a if isinstance(a, Array) else wrap(a, True)
