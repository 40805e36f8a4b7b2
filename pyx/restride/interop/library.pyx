"""What restride needs from each array library. The base class is NumPy's part."""

from restride.host.allocator cimport new_ndarray
from restride.interop.ndarrays cimport read_ndarray
from restride.plan.element cimport BOXED
from restride.plan.sizes cimport stride_t
from restride.plan.view cimport HOST, size_of


cdef class Library:
    def __init__(self, *, keeps_byte_order):
        self.keeps_byte_order = keeps_byte_order

    cdef object read(self, object array, View* view):
        """Fill `view` from one of this library's arrays. Returns the view's owner."""
        read_ndarray(array, view)
        return array

    cdef int mark_written(self, object array) except -1:
        """Called for each destination once its checks have passed."""
        return 0

    cdef object current_stream(self, DeviceId device):
        """The Stream on which this library now orders work on a device, and the reuse of memory.

        None stands for the device's default stream, and has the array kept alive until the copy
        is done. It is asked of the library of each device View's owner, in every call. Make the
        Stream with `restride.runtime.streams.borrow_stream`, and cache it by handle.
        """
        return None

    cdef bint holds(self, const View* view) except -1:
        """Whether a new array of this library can have the view's device, dtype and strides."""
        return view.at.device.target == HOST

    cdef object allocate(self, View* view, object stream):
        """Give memory to a dense view that this library holds. Returns the view's owner."""
        cdef bint aligned = view.element.scalar != BOXED
        cdef const stride_t* strides = &view.strides[0] if size_of(view) else NULL
        array = new_ndarray(<object>view.dtype, view.rank, view.shape, strides, aligned)
        read_ndarray(array, view)
        return array

    cdef object finish(self, object allocated):
        """The user's result, once what `allocate` returned has been filled."""
        return allocated


NUMPY = Library(keeps_byte_order=True)
