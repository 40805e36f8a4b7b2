from libc.stdint cimport uint64_t

from restride.plan.move cimport Axis, Move
from restride.plan.sizes cimport extent_t, stride_t


cdef enum Field:
    DESTINATION
    SOURCE
    SCALE  # in a Plan's axes this counts elements
    SHIFT

cdef enum:
    MOST_OFFSETS = 2048  # a tile at an edge has up to half as many rows or columns again

# The offsets of a range of positions in a group of axes: `base + at[i]`.
cdef struct Offsets:
    stride_t base
    const stride_t* at  # `listed`, or part of an axis's own table
    extent_t phase  # the position that `at` starts from
    extent_t count
    int rank  # of the axes that `at` goes over
    extent_t version  # changes whenever `at` does
    extent_t highest_version
    stride_t highest
    stride_t listed[MOST_OFFSETS]

cdef struct Stretch:  # memory around the item at index 0, with only short gaps
    stride_t start
    extent_t size
    uint64_t axes  # a bit for each axis that stays inside it

cdef Stretch stretch_of(
    const Axis* axes, int rank, Field field, extent_t item, extent_t gap
) noexcept nogil
cdef stride_t readable_until(const Move* move) noexcept nogil
cdef bint is_dense(const Axis* axes, int rank, Field field, extent_t item) noexcept nogil
cdef void list_offsets(
    stride_t* out, const Axis* axes, int rank, Field field, extent_t first, extent_t count
) noexcept nogil
cdef stride_t offset_at(const Axis* axes, int rank, Field field, extent_t position) noexcept nogil
cdef void seek(
    Offsets* offsets, const Axis* axes, int rank, Field field, extent_t first, extent_t count
) noexcept nogil
cdef stride_t highest_offset(Offsets* offsets) noexcept nogil


cdef inline const stride_t* table_in(const Axis* axis, Field field) noexcept nogil:
    return axis.src_table if field == SOURCE else axis.dst_table if field == DESTINATION else NULL


cdef inline stride_t stride_in(const Axis* axis, Field field) noexcept nogil:
    if field <= SOURCE:
        return axis.src if field == SOURCE else axis.dst
    return axis.scale if field == SCALE else axis.shift
