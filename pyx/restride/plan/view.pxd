from cpython.object cimport PyObject
from libc.stdint cimport int32_t, int64_t

from restride.plan.element cimport Element
from restride.plan.sizes cimport MAX_RANK, extent_t, stride_t


cdef enum:  # the targets whose memory the CPU can address; the runtime numbers the others
    HOST = 0
    PINNED = 1

cdef enum:  # PyTorch's lazy negation and conjugation: which stored parts have the wrong sign
    NEGATED_REAL = 1
    NEGATED_IMAG = 2

cdef struct DeviceId:
    int32_t target
    int32_t index

cdef struct Location:
    DeviceId device
    PyObject* handle  # the allocation, on devices without addresses; else NULL
    int64_t offset  # bytes into the allocation, or the address where there is no handle
    PyObject* owner  # the array that keeps this memory alive

# A View borrows its Python objects. Whoever fills one keeps them alive.
cdef struct View:
    Location at  # of the element with all indices 0
    Element element
    PyObject* dtype
    bint writable
    int negated
    int rank
    extent_t shape[MAX_RANK]
    stride_t strides[MAX_RANK]

cdef struct Span:
    int64_t start
    int64_t stop

cdef void copy_view(View* copy, const View* view) noexcept nogil
cdef int set_dtype(View* view, object dtype) except -1
cdef int set_shape(View* view, object shape) except -1
cdef tuple shape_of(const View* view)
cdef tuple strides_of(const View* view)
cdef int check_sizes(const View* view) except -1
cdef int normalize_axis(object axis, int rank) except -1
cdef void sort_axes(const View* view, int* order) noexcept nogil
cdef extent_t set_dense_strides(View* view, const int* order) except -1
cdef bint is_dense(const View* view, bint fortran) noexcept nogil
cdef int broadcast(View* view, const View* target) except -1
cdef int permute(View* view, object axes) except -1
cdef int insert_axis(View* view, int axis, extent_t extent, stride_t stride) except -1
cdef void remove_axis(View* view, int axis) noexcept nogil
cdef bint reshape(View* view, const extent_t* shape, int rank) noexcept nogil
cdef Span span_of(const View* view) noexcept nogil


cdef inline bint on_host(DeviceId device) noexcept nogil:
    return device.target <= PINNED


cdef inline bint same_device(DeviceId a, DeviceId b) noexcept nogil:
    return a.target == b.target and a.index == b.index


cdef inline bint same_memory(const Location* a, const Location* b) noexcept nogil:
    """Whether the two offsets count from the same origin."""
    if on_host(a.device) and on_host(b.device):
        return True
    return same_device(a.device, b.device) and a.handle == b.handle


cdef inline extent_t size_of(const View* view) noexcept nogil:
    cdef extent_t size = 1
    cdef int axis
    for axis in range(view.rank):
        size *= view.shape[axis]
    return size


cdef inline void narrow(View* view, int axis, extent_t start, extent_t count) noexcept nogil:
    view.at.offset += start * view.strides[axis]
    view.shape[axis] = count


cdef inline const int* fortran_order(int* order, int rank) noexcept nogil:
    cdef int axis
    for axis in range(rank):
        order[axis] = rank - 1 - axis
    return order
