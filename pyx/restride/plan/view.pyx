"""A strided view of memory, and the ways to rearrange one without moving data."""

from operator import index

from numpy.exceptions import AxisError

from libc.stdint cimport uint64_t

from restride.plan.element cimport read_element
from restride.plan.sizes cimport add_overflows, magnitude, mul_overflows


cdef extern from "Python.h":
    Py_ssize_t PyNumber_AsSsize_t(object number, PyObject* error) except? -1  # NULL: it saturates

# No memory is this large, and sums of a few such spans still fit in 64 bits.
cdef int64_t LARGEST_SPAN = <int64_t>1 << 60


cdef void copy_view(View* copy, const View* view) noexcept nogil:
    """Assigning the struct would copy all 64 axes."""
    cdef int axis
    copy.at, copy.element, copy.dtype = view.at, view.element, <PyObject*>view.dtype
    copy.writable, copy.negated, copy.rank = view.writable, view.negated, view.rank
    for axis in range(view.rank):
        copy.shape[axis], copy.strides[axis] = view.shape[axis], view.strides[axis]


cdef int set_dtype(View* view, object dtype) except -1:
    view.dtype = <PyObject*>dtype
    return read_element(dtype, &view.element)


cdef int check_rank(Py_ssize_t rank) except -1:
    if rank > MAX_RANK:
        raise ValueError(f"an array has at most {<int>MAX_RANK} dimensions, not {rank}")
    return 0


cdef int set_shape(View* view, object shape) except -1:
    """Take the extents from an integer or a sequence of integers."""
    cdef int axis
    cdef bint is_sequence = getattr(shape, "ndim", hasattr(shape, "__len__"))
    cdef tuple extents = tuple(shape) if is_sequence else (shape,)
    check_rank(len(extents))
    view.rank = len(extents)
    for axis in range(view.rank):
        extent = index(extents[axis])
        if extent < 0:
            raise ValueError(f"negative dimensions are not allowed: {extents}")
        if extent >> 63:
            raise ValueError(f"the shape {extents} is too big")
        view.shape[axis] = extent
    return 0


cdef tuple shape_of(const View* view):
    return tuple([view.shape[axis] for axis in range(view.rank)])


cdef tuple strides_of(const View* view):
    return tuple([view.strides[axis] for axis in range(view.rank)])


cdef int check_sizes(const View* view) except -1:
    """Refuse a view whose byte count or reach overflows. Later arithmetic relies on this."""
    cdef extent_t total = max(view.element.size, 1), reach = view.element.size, step
    cdef bint overflows = False, empty = False, far = False
    cdef int axis
    for axis in range(view.rank):
        if view.shape[axis] > 1:
            overflows |= mul_overflows(total, view.shape[axis], &total)
            far |= mul_overflows(view.shape[axis] - 1, view.strides[axis], &step)
            far |= step < -LARGEST_SPAN or add_overflows(reach, magnitude(step), &reach)
        empty |= view.shape[axis] == 0
        overflows |= view.shape[axis] < 0
    if overflows or not empty and (far or reach > LARGEST_SPAN):
        raise ValueError(
            f"shape {shape_of(view)} with strides {strides_of(view)} does not fit in memory"
        )
    return 0


cdef int normalize_axis(object axis, int rank) except -1:
    cdef Py_ssize_t position = PyNumber_AsSsize_t(axis, NULL)
    if not -rank <= position < rank:
        raise AxisError(index(axis), rank)
    return position + rank if position < 0 else position


cdef void sort_axes(const View* view, int* order) noexcept nogil:
    """List the axes from the longest stride to the shortest; ties keep their order."""
    cdef int axis, slot
    for axis in range(view.rank):
        slot = axis
        while slot and magnitude(view.strides[order[slot - 1]]) < magnitude(view.strides[axis]):
            order[slot] = order[slot - 1]
            slot -= 1
        order[slot] = axis


cdef extent_t set_dense_strides(View* view, const int* order) except -1:
    """Pack the view, with `order` listing axes outermost first (NULL: C order). Returns bytes."""
    cdef extent_t stride = view.element.size
    cdef int axis, position
    for position in reversed(range(view.rank)):
        axis = order[position] if order else position
        view.strides[axis] = stride
        if mul_overflows(stride, max(view.shape[axis], 1), &stride):
            raise ValueError(f"an array of shape {shape_of(view)} is too big")
    return stride if size_of(view) else 0


cdef bint is_dense(const View* view, bint fortran) noexcept nogil:
    cdef extent_t stride = view.element.size
    cdef int axis, position
    for position in range(view.rank):
        axis = position if fortran else view.rank - 1 - position
        if view.shape[axis] != 1 and view.strides[axis] != stride:
            return size_of(view) == 0
        stride *= view.shape[axis]
    return True


cdef int broadcast(View* view, const View* target) except -1:
    """Stretch `view` to the shape of `target`, dropping leading unit axes as assignment does."""
    cdef stride_t strides[MAX_RANK]
    cdef int axis, own, extra = view.rank - target.rank
    for own in range(view.rank):
        if view.shape[own] != 1 and (own < extra or view.shape[own] != target.shape[own - extra]):
            raise ValueError(
                f"could not broadcast input array from shape {shape_of(view)} "
                f"into shape {shape_of(target)}"
            )
    for axis in range(target.rank):
        own = axis + extra
        strides[axis] = view.strides[own] if own >= 0 and view.shape[own] != 1 else 0
    view.rank = target.rank
    for axis in range(target.rank):
        view.shape[axis], view.strides[axis] = target.shape[axis], strides[axis]
    return 0


cdef int permute(View* view, object axes) except -1:
    cdef View before
    cdef int source, axis = 0
    cdef uint64_t named = 0
    copy_view(&before, view)
    for given in axes:
        source = normalize_axis(given, view.rank)
        if named >> source & 1:
            break
        view.shape[axis], view.strides[axis] = before.shape[source], before.strides[source]
        named, axis = named | <uint64_t>1 << source, axis + 1
    else:
        if axis == view.rank:
            return 0
    raise ValueError(f"axes {tuple(axes)} do not name each of {view.rank} dimensions once")


cdef int insert_axis(View* view, int axis, extent_t extent, stride_t stride) except -1:
    cdef int later
    check_rank(view.rank + 1)
    for later in range(view.rank, axis, -1):
        view.shape[later], view.strides[later] = view.shape[later - 1], view.strides[later - 1]
    view.shape[axis], view.strides[axis] = extent, stride
    view.rank += 1
    return 0


cdef void remove_axis(View* view, int axis) noexcept nogil:
    cdef int later
    view.rank -= 1
    for later in range(axis, view.rank):
        view.shape[later], view.strides[later] = view.shape[later + 1], view.strides[later + 1]


cdef bint reshape(View* view, const extent_t* shape, int rank) noexcept nogil:
    """Give the view another shape of the same size, if strides can express it. C order."""
    cdef stride_t strides[MAX_RANK]
    cdef stride_t stride = view.element.size
    cdef extent_t left = 1  # steps of `stride` that the old axes taken so far still cover
    cdef int axis, old = view.rank
    cdef bint empty = size_of(view) == 0
    for axis in reversed(range(rank)):
        while not empty and left % shape[axis]:
            old -= 1
            if left == 1:
                stride = view.strides[old]
            elif view.shape[old] != 1 and view.strides[old] != stride * left:
                return False
            left *= view.shape[old]
        strides[axis] = stride
        if shape[axis]:
            stride *= shape[axis]
            left //= shape[axis]
    view.rank = rank
    for axis in range(rank):
        view.shape[axis], view.strides[axis] = shape[axis], strides[axis]
    return True


cdef Span span_of(const View* view) noexcept nogil:
    """The offsets of the lowest byte and just past the highest. Empty for an empty view."""
    cdef Span span = Span(view.at.offset, view.at.offset + view.element.size)
    cdef int axis
    for axis in range(view.rank):
        if view.shape[axis] == 0:
            return Span(view.at.offset, view.at.offset)
        if view.strides[axis] < 0:
            span.start += view.strides[axis] * (view.shape[axis] - 1)
        else:
            span.stop += view.strides[axis] * (view.shape[axis] - 1)
    return span
