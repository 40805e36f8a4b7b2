"""`TensorInfo`: an array that has everything but memory."""

from restride.ops import creating
from restride.workload.steps import Tensor

cimport cython
from cpython.object cimport PyObject

from restride.interop.library cimport Library
from restride.interop.reading cimport libraries, overrides_numpy, read_destination, read_source
from restride.interop.recording cimport Recorder, current_recorder
from restride.plan.element cimport BOXED, as_dtype, dtype_name
from restride.plan.sizes cimport MAX_RANK
from restride.plan.view cimport (
    Location, check_sizes, copy_view, is_dense, set_dense_strides, set_dtype, set_shape, shape_of,
    sort_axes, strides_of,
)
from restride.runtime.devices cimport Device, parse_device, public_device


@cython.final
cdef class TensorInfo(Array):
    """The shape, dtype and device of an array. It is immutable, and has `Array`'s views.

    In a `WorkloadContext` it also has an `id` and a `memory_type`, which its views share.
    """

    def __cinit__(self):
        self._path = ()

    def __init__(self, shape, dtype="float32", device="cpu"):
        cdef View view
        if self._tensor is not None:
            raise TypeError("a TensorInfo is immutable")
        dtype = as_dtype(dtype)
        set_shape(&view, shape)
        set_dtype(&view, dtype)
        set_dense_strides(&view, NULL)
        check_sizes(&view)
        view.at.device = parse_device(device)
        describe(self, new_tensor(&view))

    cdef Array derive(self):
        cdef TensorInfo twin = TensorInfo.__new__(TensorInfo)
        copy_view(&twin.layout, &self.layout)
        twin.dtype, twin._tensor, twin._path = self.dtype, self._tensor, self._path
        return twin

    @property
    def id(self):
        """Its number in a context, negated for a virtual tensor; None outside one."""
        return self._tensor.id

    @property
    def memory_type(self):
        return self._tensor.memory_type

    def __getitem__(self, key):
        return noted(Array.__getitem__(self, key), "__getitem__", (key,))

    def transpose(self, *axes):
        """A view with its axes in another order; reversed if none is given."""
        return noted(Array.transpose(self, *axes), "transpose", axes)

    def reshape(self, *shape):
        """A view with another shape. In a build, a read-only copy where no view has that shape."""
        cdef Array copied
        try:
            return noted(Array.reshape(self, *shape), "reshape", shape)
        except ValueError:
            if current_recorder() is None or is_dense(&self.layout, False):
                raise
        copied = creating.copy(self, "C").reshape(*shape)
        copied.layout.writable = False  # a write would never reach the original
        return copied

    def view(self, dtype):
        """The same bytes as another dtype."""
        return noted(Array.view(self, dtype), "view", (as_dtype(dtype),))

    def __repr__(self):
        numbered = "" if self.id is None else f", id={self.id}, {self.memory_type}"
        return f"TensorInfo({self.shape}, '{dtype_name(self.dtype)}', '{self.device}'{numbered})"

    def _key(self):
        return (
            self.shape, self.strides, self.offset, self.dtype, self.device, self.id,
            self._tensor.context,
        )

    def __eq__(self, other):
        if type(other) is TensorInfo and current_recorder() is None:
            return self._key() == other._key()
        if self is not other and current_recorder() is not None:  # `x == 0` asks for values
            refuse_reading(self._tensor)
        return self is other or NotImplemented

    def __hash__(self):
        return hash((self.shape, self.dtype, self.device))

    def __reduce__(self):
        return TensorInfo, (self.shape, self.dtype, self.device)

    @property
    def pointer(self):
        refuse_reading(self._tensor)

    @property
    def handle(self):
        refuse_reading(self._tensor)

    @property
    def __cuda_array_interface__(self):
        raise AttributeError("a TensorInfo has no memory to share")

    def __array__(self, dtype=None, copy=None):
        refuse_reading(self._tensor)

    def __getbuffer__(self, Py_buffer* buffer, int flags):
        refuse_reading(self._tensor)

    def __dlpack__(self, **options):
        refuse_reading(self._tensor)

    def __bool__(self):
        return refuse_reading(self._tensor)

    def __int__(self):
        refuse_reading(self._tensor)

    def __float__(self):
        refuse_reading(self._tensor)


@cython.final
cdef class Traced(Library):
    """Reads a TensorInfo, but only for the build that it belongs to."""

    cdef object read(self, object info, View* view):
        cdef Recorder recorder = current_recorder()
        if recorder is None:
            refuse_reading((<TensorInfo>info)._tensor)
        recorder.admit((<TensorInfo>info)._tensor)
        copy_view(view, &(<TensorInfo>info).layout)
        return info


libraries[TensorInfo] = Traced(keeps_byte_order=True)


cdef int refuse_reading(object tensor) except -1:
    subject = "a TensorInfo" if current_recorder() is None else tensor.name
    raise TypeError(
        f"cannot read the values of {subject}: a traced tensor has none until the workload runs, "
        "so it can only be a source or a destination of restride's functions"
    )


cdef TensorInfo noted(TensorInfo view, str method, tuple arguments):
    view._path += ((method, arguments),)
    return view


cdef object new_tensor(const View* view):
    """For a dense view."""
    dtype = <object>view.dtype
    if view.element.scalar == BOXED or dtype.subdtype:
        raise TypeError(f"a workload cannot hold the dtype {dtype}")
    return Tensor(shape_of(view), strides_of(view), dtype, public_device(view.at.device))


cdef TensorInfo describe(TensorInfo info, object tensor):
    cdef View* view = &info.layout
    cdef tuple shape = tensor.shape, strides = tensor.strides
    cdef int axis
    info._tensor, info.dtype = tensor, tensor.dtype
    view.at = Location((<Device>tensor.device).id, <PyObject*>tensor, 0, <PyObject*>tensor)
    view.writable, view.negated, view.rank = True, 0, len(shape)
    for axis in range(view.rank):
        view.shape[axis], view.strides[axis] = shape[axis], strides[axis]
    set_dtype(view, info.dtype)
    return info


cpdef TensorInfo info_of(object tensor):
    return describe(TensorInfo.__new__(TensorInfo), tensor)


cdef object read_named(object array, View* view, bint written, str name):
    """As `read_source` or `read_destination`, with errors that say which array it was."""
    try:
        if overrides_numpy(array):
            raise TypeError(f"a {type(array).__name__} has its own rules for copying")
        return read_destination(array, view) if written else read_source(array, view)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{name}: {error}") from error


def tensor_like(example, str name="the tensor"):
    """A dense Tensor with its axes in the order of an array's, and the array's own strides."""
    cdef View view
    cdef int order[MAX_RANK]
    if type(example) is TensorInfo:
        copy_view(&view, &(<TensorInfo>example).layout)
    else:
        _owner = read_named(example, &view, False, name)
    if view.element.scalar == BOXED:
        raise TypeError(f"{name} has the dtype {<object>view.dtype}, which a workload cannot hold")
    strides = strides_of(&view)
    sort_axes(&view, order)
    repeats = any([view.shape[axis] > 1 and not view.strides[axis] for axis in range(view.rank)])
    set_dense_strides(&view, NULL if repeats or is_dense(&view, False) else &order[0])
    return new_tensor(&view), strides
