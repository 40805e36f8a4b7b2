"""What restride needs from each array library. The base class is NumPy's part."""

from cpython.object cimport PyObject

from restride.host.allocator cimport new_ndarray
from restride.interop.ndarrays cimport Pinned, read_ndarray, wrap_in_ndarray
from restride.plan.element cimport BOXED
from restride.plan.sizes cimport stride_t
from restride.plan.view cimport HOST, PINNED, same_device, size_of
from restride.runtime.dispatch cimport allocate_at, library_stream


cdef class Library:
    def __init__(self, *, keeps_byte_order, lent=None):
        self.keeps_byte_order, self.lent = keeps_byte_order, lent

    cdef object read(self, object array, View* view):
        """Fill `view` from one of this library's arrays. Returns the view's owner."""
        read_ndarray(array, view)
        return array

    cdef object lasting_owner(self, object owner):
        """An owner that keeps the memory alive whatever the user does with the array later."""
        return owner

    cdef int mark_written(self, object array) except -1:
        """Called for each destination once its checks have passed."""
        return 0

    cdef object current_stream(self, object owner, DeviceId device):
        """The Stream on which this library now orders work on a device, and the reuse of memory.

        It is asked about each device View's owner, in every call. None stands for the device's
        default stream, and has the array kept alive until the copy is done.
        """
        return None

    cdef object stream_with(self, DeviceId device, size_t handle, object foreign):
        """The Stream for one of this library's handles, which is most often the same as before."""
        if not (
            self.last_stream is not None
            and handle == self.last_handle
            and foreign is self.last_foreign
            and same_device(device, self.last_device)
        ):
            stream = library_stream(device, handle, foreign)
            _outgoing = self.last_stream, self.last_foreign  # their end may let other threads in
            self.last_stream, self.last_device = stream, device
            self.last_handle, self.last_foreign = handle, foreign
            return stream
        return self.last_stream

    cdef bint holds(self, const View* view) except -1:
        """Whether a new array of this library can have the view's device, dtype and strides."""
        return view.at.device.target == HOST or (
            view.at.device.target == PINNED and view.element.scalar != BOXED
        )

    cdef object allocate(self, View* view, object stream):
        """Give memory to a dense view that this library holds. Returns the view's owner."""
        cdef bint aligned = view.element.scalar != BOXED
        cdef const stride_t* strides = &view.strides[0] if size_of(view) else NULL
        if view.at.device.target == PINNED:
            owner = Pinned(allocate_at(&view.at, size_of(view) * view.element.size, stream))
            view.at.owner, view.writable = <PyObject*>owner, True
            array = wrap_in_ndarray(view)
        else:
            array = new_ndarray(<object>view.dtype, view.rank, view.shape, strides, aligned)
        read_ndarray(array, view)
        return array

    cdef object finish(self, object allocated):
        """The user's result, once what `allocate` returned has been filled."""
        return allocated


NUMPY = Library(keeps_byte_order=True)
