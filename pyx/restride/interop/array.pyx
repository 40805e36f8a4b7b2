"""`Array`: a strided view of memory on any device."""

from operator import index

import numpy as np

from cpython.buffer cimport PyBuffer_Release, PyObject_GetBuffer
from cpython.object cimport PyObject

from restride.interop.addresses cimport set_address, set_layout
from restride.interop.cuda_interface cimport describe_for_cuda
from restride.interop.dlpack cimport export_dlpack
from restride.interop.library cimport NUMPY
from restride.interop.ndarrays cimport wrap_in_ndarray
from restride.interop.slicing cimport apply_index, apply_reshape, reinterpret
from restride.plan.batch cimport Batch, new_batch
from restride.plan.element cimport BOXED, as_dtype, dtype_name
from restride.plan.move cimport Move, simplify, start_move
from restride.plan.view cimport (
    HOST, DeviceId, Span, copy_view, on_host, permute, set_dense_strides, shape_of, size_of,
    span_of, strides_of,
)
from restride.runtime.devices cimport (
    CUDA, DLPACK_CPU, dlpack_device, has_addresses, parse_device, public_device,
)
from restride.runtime.dispatch cimport (
    UNKNOWN_STREAM, allocate_at, hand_to_consumer, run_batches, use_of,
)


cdef tuple unpacked(tuple arguments):
    """Both `f(1, 2)` and `f((1, 2))` are accepted, as by NumPy."""
    return tuple(arguments[0]) if len(arguments) == 1 and np.ndim(arguments[0]) else arguments


cdef class Array:
    """A strided view of memory on any device. It has no arithmetic.

    Get one from `asarray`, `empty` or `Array.from_pointer`. Strides count bytes.
    """

    def __init__(self):
        raise TypeError("use restride.asarray, restride.empty or Array.from_pointer")

    @staticmethod
    def from_pointer(
        pointer, shape, dtype, strides=None, *, device="cpu", owner=None, writable=True
    ):
        """View the memory at an address. `owner` is kept alive for as long as any view of it."""
        cdef View view
        dtype = as_dtype(dtype)
        set_layout(&view, shape, dtype, strides)
        set_address(&view, pointer)
        view.at.device, view.at.owner = parse_device(device), <PyObject*>owner
        if not has_addresses(view.at.device):
            raise ValueError(f"memory on {public_device(view.at.device)} has no addresses")
        view.writable = writable
        return new_array(&view)

    cdef Array derive(self):
        """A twin, for a view method to rearrange."""
        cdef Array twin = new_array(&self.layout)
        twin.library, twin.origin = self.library, self.origin
        return twin

    @property
    def shape(self):
        return shape_of(&self.layout)

    @property
    def strides(self):
        return strides_of(&self.layout)

    @property
    def ndim(self):
        return self.layout.rank

    @property
    def size(self):
        return size_of(&self.layout)

    @property
    def itemsize(self):
        return self.layout.element.size

    @property
    def nbytes(self):
        return size_of(&self.layout) * self.layout.element.size

    @property
    def device(self):
        return public_device(self.layout.at.device)

    @property
    def pointer(self):
        """The address of the first element."""
        if self.layout.at.handle:
            raise TypeError(f"memory on {self.device} has no addresses: see handle and offset")
        return self.layout.at.offset

    @property
    def handle(self):
        """What the target's `malloc` gave, on a device without addresses; else None."""
        return (<object>self.layout.at.handle).handle if self.layout.at.handle else None

    @property
    def offset(self):
        """Bytes from the start of `handle` to the first element; the address if there is none."""
        return self.layout.at.offset

    @property
    def writable(self):
        return self.layout.writable

    @property
    def T(self):
        return self.transpose()

    def __len__(self):
        if self.layout.rank == 0:
            raise TypeError("an array of rank 0 has no length")
        return self.layout.shape[0]

    def __iter__(self):
        return map(self.__getitem__, range(len(self)))

    def __repr__(self):
        return f"Array(shape={self.shape}, dtype={dtype_name(self.dtype)}, device='{self.device}')"

    def __getitem__(self, key):
        cdef Array result = self.derive()
        apply_index(&result.layout, key)
        return result

    def transpose(self, *axes):
        """A view with its axes in another order; reversed if none is given."""
        cdef Array result = self.derive()
        reverses = not axes or axes[0] is None
        permute(&result.layout, range(self.ndim)[::-1] if reverses else unpacked(axes))
        return result

    def reshape(self, *shape):
        """A view with another shape. Raises ValueError where that would take a copy."""
        cdef Array result = self.derive()
        apply_reshape(&result.layout, unpacked(shape))
        return result

    def view(self, dtype):
        """The same bytes as another dtype."""
        cdef Array result = self.derive()
        result.dtype = as_dtype(dtype)
        reinterpret(&result.layout, result.dtype)
        return result

    def _strided(self, offset, shape, dtype, strides):
        """Any view of the bytes that this array spans, `offset` bytes from its first element."""
        cdef Array result = self.derive()
        result.dtype = as_dtype(dtype)
        set_layout(&result.layout, shape, result.dtype, strides)
        result.layout.at.offset += index(offset)
        cdef Span whole = span_of(&self.layout), part = span_of(&result.layout)
        if size_of(&result.layout) and (part.start < whole.start or part.stop > whole.stop):
            raise ValueError(f"shape {result.shape} with strides {result.strides} leaves {self}")
        return result

    def __array__(self, dtype=None, copy=None):
        return np.array(shared_ndarray(self, TypeError), dtype, copy=copy)

    def __getbuffer__(self, Py_buffer* buffer, int flags):
        cdef Py_buffer lent
        if self.dtype.kind not in "biufcSU" or self.dtype.isbuiltin == 2:
            raise BufferError(f"the buffer protocol cannot carry {dtype_name(self.dtype)}")
        array = shared_ndarray(self, BufferError)
        PyObject_GetBuffer(array, &lent, flags)  # what it points to lives as long as `array`
        buffer.buf, buffer.len, buffer.itemsize = lent.buf, lent.len, lent.itemsize
        buffer.readonly, buffer.ndim, buffer.format = lent.readonly, lent.ndim, lent.format
        buffer.shape, buffer.strides, buffer.suboffsets = lent.shape, lent.strides, NULL
        buffer.obj, buffer.internal = array, NULL
        PyBuffer_Release(&lent)

    @property
    def __cuda_array_interface__(self):
        if self.layout.at.device.target != CUDA:
            raise AttributeError(f"an array on {self.device} has no __cuda_array_interface__")
        check_signs(self, BufferError)
        use = use_of_array(self)
        handle = hand_to_consumer(use, UNKNOWN_STREAM)
        # The interface has a stream last as long as the array that named it.
        self.named_streams = {handle: use[2]} | (self.named_streams or {})
        return describe_for_cuda(&self.layout, handle)

    def __dlpack_device__(self):
        return dlpack_device(self.layout.at.device)

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        check_signs(self, BufferError)
        cdef DeviceId device = self.layout.at.device
        if dl_device is not None and tuple(dl_device) == (DLPACK_CPU, 0):
            if not on_host(device):
                if copy is not None and not copy:
                    raise BufferError(f"the array is on {self.device}, and copy=False")
                device, copy = DeviceId(HOST, 0), True
        elif dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            raise BufferError(f"the array is on {self.device}, not on DLPack device {dl_device}")
        if stream is not None and on_host(device):
            raise ValueError(f"a host array takes stream=None, not {stream!r}")
        if copy and not on_host(self.layout.at.device):
            hand_to_consumer(use_of_array(self), None)  # the copy is its first consumer
        cdef Array exported = duplicate(self, device) if copy else self
        if not on_host(device):
            hand_to_consumer(use_of_array(exported), stream)
        return export_dlpack(&exported.layout, max_version and max_version[0] >= 1, copy)


cdef tuple use_of_array(Array array):
    return use_of(
        &array.layout.at, array.library.current_stream(array.owner, array.layout.at.device)
    )


cdef int check_signs(Array array, type error) except -1:
    if array.layout.negated:
        raise error("the tensor's conj or neg bit is set and cannot be shared: copy the array")
    return 0


cdef object shared_ndarray(Array array, type error):
    check_signs(array, error)
    if not on_host(array.layout.at.device):
        raise error(f"the array is on {array.device}: bring it over with restride.to(a, 'cpu')")
    return wrap_in_ndarray(&array.layout)


cdef Array duplicate(Array array, DeviceId device):
    cdef View view
    cdef Move move
    cdef Batch batch = new_batch(False)
    copy_view(&view, &array.layout)
    set_dense_strides(&view, NULL)
    view.at.device = device
    copy = ARRAYS.allocate(&view, None)
    if size_of(&view):
        start_move(&move, &view, &array.layout)
        simplify(&move)
        batch.kept = [copy, array]
        batch.add(&move)
        batch.seal()
        uses = None if on_host(array.layout.at.device) else [use_of_array(array)]
        if not on_host(device):
            uses.append(use_of(&view.at, None))
        run_batches([batch], None, uses)
    return copy


cdef Array new_array(const View* view):
    cdef Array array = Array.__new__(Array)
    copy_view(&array.layout, view)
    array.dtype, array.owner, array.library = <object>view.dtype, <object>view.at.owner, NUMPY
    return array


cdef class Arrays(Library):
    cdef object read(self, object array, View* view):
        if (<Array>array).dtype is None:
            raise TypeError("this Array was never initialized")
        copy_view(view, &(<Array>array).layout)
        return array

    cdef int mark_written(self, object array) except -1:
        return (<Array>array).library.mark_written((<Array>array).origin)

    cdef bint holds(self, const View* view) except -1:
        return view.element.scalar != BOXED

    cdef object allocate(self, View* view, object stream):
        _owner = allocate_at(&view.at, size_of(view) * view.element.size, stream)
        view.writable, view.negated = True, 0
        return new_array(view)


ARRAYS = Arrays(keeps_byte_order=True)
