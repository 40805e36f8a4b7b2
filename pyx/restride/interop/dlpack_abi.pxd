"""The structures of DLPack 1.x."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t


cdef enum:
    DLPACK_MAJOR = 1
    DLPACK_MINOR = 1  # the first with float8

cdef enum:  # flags
    READ_ONLY = 1
    IS_COPIED = 2

cdef enum:  # type codes
    DL_INT = 0
    DL_UINT = 1
    DL_FLOAT = 2
    DL_BFLOAT = 4
    DL_COMPLEX = 5
    DL_BOOL = 6
    DL_FIRST_FLOAT8 = 7

cdef struct DLVersion:
    uint32_t major
    uint32_t minor

cdef struct DLDevice:
    int32_t kind
    int32_t index

cdef struct DLDataType:
    uint8_t code
    uint8_t bits
    uint16_t lanes

cdef struct DLTensor:
    void* data
    DLDevice device
    int32_t ndim
    DLDataType dtype
    int64_t* shape
    int64_t* strides  # in elements
    uint64_t byte_offset

cdef struct DLManagedTensor:
    DLTensor tensor
    void* context
    void (*deleter)(DLManagedTensor*) noexcept nogil

cdef struct DLManagedTensorVersioned:
    DLVersion version
    void* context
    void (*deleter)(DLManagedTensorVersioned*) noexcept nogil
    uint64_t flags
    DLTensor tensor

cdef struct DLExchangeApi:  # on failure these set a Python exception
    DLVersion version
    DLExchangeApi* previous
    void* allocator
    int (*export_managed)(void* array, DLManagedTensorVersioned** out) except -1
    void* import_managed
    int (*export_borrowed)(void* array, DLTensor* out) except -1  # may be NULL
    int (*current_stream)(int32_t kind, int32_t index, void** stream) except -1
