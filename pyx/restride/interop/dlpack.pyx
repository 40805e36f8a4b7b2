"""DLPack, in and out: versioned and legacy capsules, and the C exchange API."""

cimport cython
from cpython.object cimport PyObject
from cpython.pycapsule cimport (
    PyCapsule_GetPointer, PyCapsule_IsValid, PyCapsule_New, PyCapsule_SetName,
)
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.stdint cimport int64_t
from libc.stdlib cimport free, malloc

from restride.interop.addresses cimport point_at
from restride.interop.dlpack_abi cimport (
    DL_BFLOAT, DL_BOOL, DL_COMPLEX, DL_FIRST_FLOAT8, DL_FLOAT, DL_INT, DL_UINT, DLPACK_MAJOR,
    DLPACK_MINOR, IS_COPIED, READ_ONLY, DLDataType, DLDevice, DLManagedTensor,
    DLManagedTensorVersioned, DLVersion,
)
from restride.plan.element cimport (
    BFLOAT16, BOOL, FLOAT8_E3M4, INT64, SCALAR_COUNT, UINT64, Scalar, dtype_of, element_of,
    is_complex,
)
from restride.plan.sizes cimport MAX_RANK, mul_overflows
from restride.plan.view cimport (
    check_sizes, copy_view, set_dense_strides, shape_of, size_of, strides_of,
)
from restride.runtime.devices cimport (
    CUDA, DLPACK_CUDA, DLPACK_MANAGED, LEGACY_STREAM, UNORDERED, device_from_dlpack, dlpack_device,
    target_at,
)


cdef extern from "Python.h":
    bint Py_IsInitialized() nogil
    bint capsule_is_named "PyCapsule_IsValid"(PyObject*, const char*)
    void* capsule_pointer "PyCapsule_GetPointer"(PyObject*, const char*)

cdef struct Export:  # one block, which either kind of managed tensor points into
    DLManagedTensorVersioned versioned
    DLManagedTensor legacy
    PyObject* owner
    int64_t shape[MAX_RANK]
    int64_t strides[MAX_RANK]

cdef DLDataType[26] DL_TYPES


cdef int type_code(Scalar scalar) noexcept:
    if scalar == BOOL:
        return DL_BOOL
    if scalar <= UINT64:
        return DL_INT if scalar <= INT64 else DL_UINT
    if scalar <= BFLOAT16:
        return DL_BFLOAT if scalar == BFLOAT16 else DL_FLOAT
    return DL_COMPLEX if is_complex(scalar) else DL_FIRST_FLOAT8 + scalar - FLOAT8_E3M4


cdef int _scalar
for _scalar in range(<int>BOOL, <int>SCALAR_COUNT):
    DL_TYPES[_scalar] = DLDataType(
        type_code(<Scalar>_scalar), 8 * element_of(<Scalar>_scalar).size, 1
    )


cdef Scalar scalar_of(DLDataType given) except SCALAR_COUNT:
    cdef int scalar
    for scalar in range(<int>BOOL, <int>SCALAR_COUNT):
        if DL_TYPES[scalar].code == given.code and DL_TYPES[scalar].bits == given.bits:
            if given.lanes == 1:
                return <Scalar>scalar
    raise TypeError(
        f"unsupported DLPack dtype: code {given.code}, {given.bits} bits, {given.lanes} lanes"
    )


@cython.final
cdef class Imported:
    """Owns a managed tensor, and calls its deleter once."""

    cdef DLManagedTensorVersioned* versioned
    cdef DLManagedTensor* legacy
    cdef object producer

    def __dealloc__(self):
        if self.versioned and self.versioned.deleter:
            self.versioned.deleter(self.versioned)
        if self.legacy and self.legacy.deleter:
            self.legacy.deleter(self.legacy)


cdef const DLExchangeApi* exchange_api(object kind) except? NULL:
    """The table of C functions that a type offers in a version we know, or NULL."""
    cdef const DLExchangeApi* api = NULL
    capsule = getattr(kind, "__dlpack_c_exchange_api__", None)
    if PyCapsule_IsValid(capsule, "dlpack_exchange_api"):
        api = <const DLExchangeApi*>PyCapsule_GetPointer(capsule, "dlpack_exchange_api")
    while api and api.version.major != DLPACK_MAJOR:
        api = api.previous
    return api if api and api.export_managed else NULL


cdef int read_dl_tensor(const DLTensor* tensor, View* view) except -1:
    """Fills in all but the view's owner."""
    cdef Scalar scalar = scalar_of(tensor.dtype)
    cdef int axis
    if not 0 <= tensor.ndim <= MAX_RANK or tensor.ndim and not tensor.shape:
        raise ValueError(f"a DLPack tensor of {tensor.ndim} dimensions has no usable shape")
    dtype = dtype_of(scalar)
    view.at.device = device_from_dlpack(tensor.device.kind, tensor.device.index)
    view.element, view.dtype = element_of(scalar), <PyObject*>dtype
    view.writable, view.rank = True, tensor.ndim
    for axis in range(view.rank):
        view.shape[axis], view.strides[axis] = tensor.shape[axis], 0
        if view.shape[axis] < 0:
            raise ValueError(f"a DLPack tensor has the negative extent {view.shape[axis]}")
        if tensor.strides and mul_overflows(
            tensor.strides[axis], view.element.size, &view.strides[axis]
        ):
            if view.shape[axis] > 1:
                raise ValueError(f"the DLPack stride {tensor.strides[axis]} overflows")
    if not tensor.strides:
        set_dense_strides(view, NULL)
    check_sizes(view)
    if not tensor.data and size_of(view):
        raise TypeError(f"an array of shape {shape_of(view)} has no memory behind it")
    point_at(view, <size_t>tensor.data, tensor.byte_offset)
    if tensor.device.kind == DLPACK_MANAGED and size_of(view):  # whose index is given as 0
        view.at.device.index = target_at(CUDA).device_of(view.at.offset)
    return 0


cdef int take_capsule(Imported imported, object array, bint orders) except -1:
    cdef dict options = {}
    kind = array.__dlpack_device__()[0] if hasattr(array, "__dlpack_device__") else None
    if kind in (DLPACK_CUDA, DLPACK_MANAGED):
        options["stream"] = LEGACY_STREAM if orders else UNORDERED
    try:
        capsule = array.__dlpack__(max_version=(DLPACK_MAJOR, DLPACK_MINOR), **options)
    except TypeError:
        capsule = array.__dlpack__(**options)
    if PyCapsule_IsValid(capsule, "dltensor_versioned"):
        imported.versioned = <DLManagedTensorVersioned*>PyCapsule_GetPointer(
            capsule, "dltensor_versioned"
        )
        return PyCapsule_SetName(capsule, "used_dltensor_versioned")
    if PyCapsule_IsValid(capsule, "dltensor"):
        imported.legacy = <DLManagedTensor*>PyCapsule_GetPointer(capsule, "dltensor")
        return PyCapsule_SetName(capsule, "used_dltensor")
    raise TypeError(
        f"{type(array).__name__}.__dlpack__ returned {capsule!r}, not an unused capsule"
    )


cdef object read_dlpack(object array, View* view, bint orders=True):
    """Returns the view's owner. `orders`: CUDA's legacy stream is to follow the producer's work."""
    cdef Imported imported = Imported.__new__(Imported)
    cdef const DLExchangeApi* api = exchange_api(type(array))
    imported.producer = array
    if api:
        api.export_managed(<void*>array, &imported.versioned)
        if not imported.versioned:
            raise BufferError(f"the DLPack exchange API of {type(array).__name__} gave no tensor")
    else:
        take_capsule(imported, array, orders)
    if imported.legacy:
        read_dl_tensor(&imported.legacy.tensor, view)
    elif imported.versioned.version.major == DLPACK_MAJOR:
        read_dl_tensor(&imported.versioned.tensor, view)
        view.writable = not imported.versioned.flags & (READ_ONLY | IS_COPIED)
    else:
        raise BufferError(f"DLPack version {imported.versioned.version.major} is not supported")
    view.at.owner = <PyObject*>imported
    return imported


cdef object producer_of(object owner):
    """The array behind a View's owner."""
    return (<Imported>owner).producer if type(owner) is Imported else owner


cdef size_t work_stream(const DLExchangeApi* api, DeviceId device) except? 0:
    """The handle of a library's current stream on a CUDA device."""
    cdef void* handle = NULL
    api.current_stream(DLPACK_CUDA, device.index, &handle)
    return <size_t>handle


cdef void end_export(Export* export) noexcept nogil:
    if Py_IsInitialized():  # a consumer may outlive the interpreter
        with gil:
            Py_XDECREF(export.owner)
    free(export)


cdef void delete_versioned(DLManagedTensorVersioned* managed) noexcept nogil:
    end_export(<Export*>managed.context)


cdef void delete_legacy(DLManagedTensor* managed) noexcept nogil:
    end_export(<Export*>managed.context)


cdef void delete_unused(object capsule) noexcept:
    cdef PyObject* raw = <PyObject*>capsule
    if capsule_is_named(raw, "dltensor_versioned"):
        delete_versioned(<DLManagedTensorVersioned*>capsule_pointer(raw, "dltensor_versioned"))
    elif capsule_is_named(raw, "dltensor"):
        delete_legacy(<DLManagedTensor*>capsule_pointer(raw, "dltensor"))


cdef int check_exportable(const View* view, bint versioned) except -1:
    cdef int axis
    if view.element.scalar < BOOL or view.element.swapped:
        raise BufferError(f"DLPack cannot carry the dtype {<object>view.dtype}")
    if not versioned and not view.writable:
        raise BufferError("DLPack before version 1.0 cannot mark an array read-only")
    for axis in range(view.rank):
        if view.shape[axis] > 1 and view.strides[axis] % view.element.size and size_of(view):
            raise BufferError(f"DLPack cannot carry the strides {strides_of(view)}")
    return 0


cdef object export_dlpack(const View* view, bint versioned, bint copied):
    """A capsule that keeps the view's owner alive."""
    cdef View dense
    cdef int axis
    check_exportable(view, versioned)
    kind, index = dlpack_device(view.at.device)
    cdef DLDevice device = DLDevice(kind, index)
    copy_view(&dense, view)
    set_dense_strides(&dense, NULL)
    cdef Export* export = <Export*>malloc(sizeof(Export))
    if not export:
        raise MemoryError("cannot allocate a DLPack tensor")
    for axis in range(view.rank):
        # Consumers may refuse a negative stride even where it is never used.
        used = view.shape[axis] > 1 and size_of(view)
        stride = view.strides[axis] if used else dense.strides[axis]
        export.shape[axis], export.strides[axis] = view.shape[axis], stride // view.element.size
    cdef DLTensor tensor = DLTensor(
        <void*><size_t>(view.at.offset if size_of(view) else 0), device, view.rank,
        DL_TYPES[<int>view.element.scalar], &export.shape[0], &export.strides[0], 0,
    )
    export.owner = <PyObject*>view.at.owner
    Py_INCREF(<object>export.owner)
    export.legacy = DLManagedTensor(tensor, export, delete_legacy)
    export.versioned = DLManagedTensorVersioned(
        DLVersion(DLPACK_MAJOR, DLPACK_MINOR), export, delete_versioned,
        (0 if view.writable else READ_ONLY) | (IS_COPIED if copied else 0), tensor,
    )
    try:
        if versioned:
            return PyCapsule_New(&export.versioned, "dltensor_versioned", delete_unused)
        return PyCapsule_New(&export.legacy, "dltensor", delete_unused)
    except MemoryError:
        end_export(export)
        raise
