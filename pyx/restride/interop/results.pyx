"""Where a result goes: into `out=`, or into a new array of the right library."""

import numpy as np

cimport cython

from restride.interop.array cimport ARRAYS
from restride.interop.library cimport NUMPY
from restride.interop.reading cimport is_array, library_of, mark_written, read_destination
from restride.interop.recording cimport Recorder, current_recorder
from restride.plan.view cimport HOST, on_host, set_dense_strides, set_dtype, shape_of


@cython.final
@cython.freelist(8)
cdef class Result:
    cdef object finish(self):
        """What the user gets, once it is filled."""
        if self.library is not None:
            return self.library.finish(self.array)
        mark_written(self.array)
        return self.array


cdef DeviceId result_device(const View* source) noexcept:
    """Results stay where the source is, but pinned memory is too scarce to hand out unasked."""
    return DeviceId(HOST, 0) if on_host(source.at.device) else source.at.device


cdef Library library_like(object like, object source):
    cdef Recorder recorder = current_recorder()
    if like is None:
        like = source
    elif not is_array(like) and not isinstance(like, np.generic):
        raise TypeError(f"like= takes an array of the library that is wanted, not {like!r}")
    return library_of(like) if recorder is None else recorder.library_like(like)


cdef bint can_stand_for(object array, Library library) except -1:
    """Whether an array that has the right layout will do as a result of this library."""
    cdef Recorder recorder = current_recorder()
    if recorder is None:
        return library is library_of(array)
    return library is recorder.library_like(array) and recorder.has_fixed_strides(array)


cdef Library library_for(const View* view, Library wanted):
    if wanted.holds(view):
        return wanted
    cdef Library library = NUMPY if NUMPY.holds(view) else ARRAYS
    if not library.holds(view):
        raise NotImplementedError(
            f"only NumPy, on the host, can hold the dtype {<object>view.dtype}"
        )
    return library


cdef Result new_result(
    View* view, object dtype, const int* order, DeviceId device, Library library, object stream
):
    """Allocate for the shape in `view` and fill in the rest. `order` is as in set_dense_strides."""
    cdef Result result = Result.__new__(Result)
    cdef Recorder recorder = current_recorder()
    view.at.device = device
    set_dtype(view, dtype)
    if not view.element.size and on_host(device):  # NumPy gives a new string one character
        dtype = np.empty(0, dtype).dtype
        set_dtype(view, dtype)
    set_dense_strides(view, order)
    library = library_for(view, library)
    if view.element.swapped and not (on_host(device) and library.keeps_byte_order):
        dtype = dtype.newbyteorder("=")
        set_dtype(view, dtype)
    if recorder is None:
        result.library, result.array = library, library.allocate(view, stream)
    else:
        result.library, result.array = ARRAYS, recorder.allocate(view, order, library)
    return result


cdef Result given_result(object out, View* view, const View* expected):
    """Read `out` into `view`. It must have the shape of `expected`, unless that is NULL."""
    cdef Result result = Result.__new__(Result)
    result.array, result.owner = out, read_destination(out, view)
    if expected != NULL and shape_of(view) != shape_of(expected):
        raise ValueError(f"out has shape {shape_of(view)}, but the result has {shape_of(expected)}")
    return result
