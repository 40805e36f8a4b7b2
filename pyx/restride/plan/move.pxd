from libc.stdint cimport int64_t, uint64_t

from restride.plan.element cimport Element, Scalar
from restride.plan.sizes cimport MAX_RANK, extent_t, stride_t
from restride.plan.view cimport Location, View


cdef struct Axis:
    extent_t extent
    stride_t dst
    stride_t src
    stride_t scale  # the strides of the conversion's operands
    stride_t shift
    # Byte offsets, one per step, in host memory; NULL for an evenly spaced side. A side with a
    # table keeps a stride only to say how far apart its steps lie, for ordering the axes.
    const stride_t* dst_table
    const stride_t* src_table

cdef struct Side:
    Location at
    Element element

cdef union Bound:
    double real  # already rounded to the work type
    int64_t signed_integer
    uint64_t unsigned_integer

# In order: swap the source's bytes, negate, cast to `work`, multiply, add, clip, cast to the
# destination's scalar, negate, swap its bytes. Both elements are real scalars, except that the
# host's engine also casts to plain complex ones.
cdef struct Conversion:
    bint active  # if not, both elements have one size, bytes are copied, and the rest is zero
    bint negates_source  # flips a float's sign bit
    bint negates_result
    bint rounds  # float to integer rounds half to even instead of truncating
    bint clips  # to `low`, then to `high`; a NaN stays
    Scalar work  # FLOAT32 or FLOAT64; INT64 or UINT64 to clip only; OPAQUE for no arithmetic
    const char* scale  # aligned values of type `work` in host memory, or NULL
    const char* shift
    Bound low
    Bound high

# A Move is never empty. Once simplified it has no unit axes, its axes run from the shortest
# destination stride to the longest, those without tables have positive destination strides, and
# neighbours that step evenly together are merged. Only the first `rank` axes are stored.
cdef struct Move:
    Side dst
    Side src
    Conversion conversion
    int rank
    Axis axes[MAX_RANK + 2]

cdef void start_move(Move* move, const View* dst, const View* src) noexcept nogil
cdef void simplify(Move* move) noexcept nogil
cdef void copy_move(Move* copy, const Move* move) noexcept nogil
cdef void narrow_move(Move* move, int axis, extent_t start, extent_t count) noexcept nogil
cdef void footprint(const Move* move, bint written, View* view) noexcept nogil


cdef inline stride_t dst_offset(const Axis* axis, extent_t step) noexcept nogil:
    return axis.dst_table[step] if axis.dst_table else axis.dst * step


cdef inline stride_t src_offset(const Axis* axis, extent_t step) noexcept nogil:
    return axis.src_table[step] if axis.src_table else axis.src * step


cdef inline bint has_table(const Axis* axis) noexcept nogil:
    return axis.dst_table != NULL or axis.src_table != NULL


cdef inline Axis plain_axis(extent_t extent, stride_t dst, stride_t src) noexcept nogil:
    return Axis(extent, dst, src, 0, 0, NULL, NULL)


cdef inline Axis narrow_axis(Axis* axis, extent_t start, extent_t count) noexcept nogil:
    """Keep `count` steps. Returns, as its strides, how far the axis's origin has moved."""
    cdef Axis moved = Axis(
        1, 0 if axis.dst_table else axis.dst * start, 0 if axis.src_table else axis.src * start,
        axis.scale * start, axis.shift * start, NULL, NULL,
    )
    axis.extent = count
    if axis.dst_table:
        axis.dst_table += start
    if axis.src_table:
        axis.src_table += start
    return moved


cdef inline size_t stored_size(int rank) noexcept nogil:
    return sizeof(Move) - (MAX_RANK + 2 - rank) * sizeof(Axis)


cdef inline extent_t element_count(const Move* move) noexcept nogil:
    cdef extent_t count = 1
    cdef int axis
    for axis in range(move.rank):
        count *= move.axes[axis].extent
    return count


cdef inline extent_t traffic_of(const Move* move) noexcept nogil:
    """Bytes read plus bytes written."""
    return element_count(move) * (move.dst.element.size + move.src.element.size)
