"""Runs a Move that has no conversion as dense or pitched copies, recursing over its rank."""

from cpython.exc cimport PyErr_CheckSignals

from restride.plan.move cimport Axis, dst_offset, element_count, has_table, src_offset
from restride.plan.view cimport Location
from restride.runtime.target cimport Rows


cdef enum:
    LONG_CALL_BYTES = 64 << 10  # a shorter copy is mostly the cost of the call
    LONG_ROW_BYTES = 1024  # packing on the host beats a pitched copy of shorter rows

cdef struct Walk:
    const Move* move
    Rows rows  # what one call copies
    int first  # the axis below this one, if any, is inside the rows
    int pitched  # the axis that the rows step along, or -1


cdef int plan_walk(Walk* walk, const Move* move, Stream stream) except -1:
    cdef extent_t size = move.src.element.size
    cdef const Axis* axis = &move.axes[0]
    cdef Rows rows
    cdef int position
    walk.move, walk.pitched = move, -1
    walk.first = move.rank > 0 and not has_table(axis) and axis.dst == size and axis.src == size
    walk.rows = Rows(size * axis.extent if walk.first else size, 1, 0, 0)
    for position in range(walk.first, move.rank):
        axis = &move.axes[position]
        rows = Rows(walk.rows.width, axis.extent, axis.dst, axis.src)
        if (
            rows.height > walk.rows.height
            and not has_table(axis)
            and min(rows.dst_pitch, rows.src_pitch) >= rows.width
            and stream.target.can_pitch(&rows, stream.where.index)
        ):
            walk.rows, walk.pitched = rows, position
    return 0


cdef inline extent_t calls_of(const Walk* walk) noexcept:
    cdef extent_t size = element_count(walk.move) * walk.move.src.element.size
    return size // (walk.rows.width * walk.rows.height)


cdef extent_t count_calls(const Move* move, Stream stream) except -1:
    cdef Walk walk
    plan_walk(&walk, move, stream)
    return calls_of(&walk)


cdef bint has_long_rows(const Move* move, Stream stream) except -1:
    """Whether the target's own copies run the Move at full speed."""
    cdef Walk walk
    if move.conversion.active:
        return False
    plan_walk(&walk, move, stream)
    if walk.first == move.rank:
        return True
    return walk.rows.width >= LONG_ROW_BYTES and (
        calls_of(&walk) == 1 or walk.rows.width * walk.rows.height >= LONG_CALL_BYTES
    )


cdef int walk_rows(const Walk* walk, int rank, Location dst, Location src, Stream stream) except -1:
    if rank == walk.first:
        PyErr_CheckSignals()
        if walk.pitched < 0:
            return stream.target.copy_bytes(&dst, &src, walk.rows.width, stream)
        return stream.target.copy_rows(&dst, &src, &walk.rows, stream)
    cdef const Axis* axis = &walk.move.axes[rank - 1]
    cdef Location to = dst, source = src
    cdef extent_t step
    for step in range(1 if rank - 1 == walk.pitched else axis.extent):
        to.offset = dst.offset + dst_offset(axis, step)
        source.offset = src.offset + src_offset(axis, step)
        walk_rows(walk, rank - 1, to, source, stream)
    return 0


cdef int copy_by_rows(const Move* move, Stream stream) except -1:
    cdef Walk walk
    plan_walk(&walk, move, stream)
    return walk_rows(&walk, move.rank, move.dst.at, move.src.at, stream)
