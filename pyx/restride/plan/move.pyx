"""A Move: one box of elements going from one place to another. Every operation is made of them."""

from libc.string cimport memcpy, memset

from restride.plan.sizes cimport magnitude


cdef void start_move(Move* move, const View* dst, const View* src) noexcept nogil:
    """A plain copy between two views of one shape. Axis i of the Move is axis i of the views."""
    cdef int axis
    move.dst, move.src = Side(dst.at, dst.element), Side(src.at, src.element)
    memset(&move.conversion, 0, sizeof(Conversion))
    move.rank = dst.rank
    for axis in range(dst.rank):
        move.axes[axis] = plain_axis(dst.shape[axis], dst.strides[axis], src.strides[axis])


cdef void copy_move(Move* copy, const Move* move) noexcept nogil:
    memcpy(copy, move, stored_size(move.rank))


cdef inline void advance(Move* move, const Axis* axis, extent_t steps) noexcept nogil:
    move.dst.at.offset += dst_offset(axis, steps)
    move.src.at.offset += src_offset(axis, steps)
    if move.conversion.scale:
        move.conversion.scale += axis.scale * steps
    if move.conversion.shift:
        move.conversion.shift += axis.shift * steps


cdef inline bint continues(const Axis* inner, const Axis* outer) noexcept nogil:
    return (
        not has_table(inner)
        and not has_table(outer)
        and outer.dst == inner.dst * inner.extent
        and outer.src == inner.src * inner.extent
        and outer.scale == inner.scale * inner.extent
        and outer.shift == inner.shift * inner.extent
    )


cdef void simplify(Move* move) noexcept nogil:
    cdef int position, slot, kept = 0
    cdef Axis axis
    for position in range(move.rank):
        axis = move.axes[position]
        if axis.extent == 1:
            advance(move, &axis, 0)
            continue
        if axis.dst < 0 and not has_table(&axis):
            advance(move, &axis, axis.extent - 1)
            axis.dst, axis.src = -axis.dst, -axis.src
            axis.scale, axis.shift = -axis.scale, -axis.shift
        slot = kept
        while slot and magnitude(move.axes[slot - 1].dst) > magnitude(axis.dst):
            move.axes[slot] = move.axes[slot - 1]
            slot -= 1
        move.axes[slot] = axis
        kept += 1
    move.rank = min(kept, 1)
    for position in range(1, kept):
        if continues(&move.axes[move.rank - 1], &move.axes[position]):
            move.axes[move.rank - 1].extent *= move.axes[position].extent
        else:
            move.axes[move.rank] = move.axes[position]
            move.rank += 1


cdef void narrow_move(Move* move, int axis, extent_t start, extent_t count) noexcept nogil:
    """Keep `count` steps of one axis. The Move may then need simplifying."""
    cdef Axis moved = narrow_axis(&move.axes[axis], start, count)
    advance(move, &moved, 1)


cdef void footprint(const Move* move, bint written, View* view) noexcept nogil:
    """A view, with no dtype, of all that the Move writes or reads; more where it has tables."""
    cdef const Side* side = &move.dst if written else &move.src
    cdef const Axis* axis
    cdef const stride_t* table
    cdef stride_t stride, lowest, highest, misfit
    cdef extent_t extent, step
    cdef int position
    view.at, view.element, view.rank = side.at, side.element, 0
    view.dtype, view.writable, view.negated = NULL, written, 0
    for position in range(move.rank):
        axis = &move.axes[position]
        extent, stride = axis.extent, axis.dst if written else axis.src
        table = axis.dst_table if written else axis.src_table
        if table:
            stride, lowest, highest, misfit = max(magnitude(stride), 1), table[0], table[0], 0
            for step in range(extent):
                lowest, highest = min(lowest, table[step]), max(highest, table[step])
                misfit |= (table[step] - table[0]) % stride
            stride = 1 if misfit else stride
            extent = (highest - lowest) // stride + 1
            view.at.offset += lowest
        if extent > 1:
            view.shape[view.rank], view.strides[view.rank] = extent, stride
            view.rank += 1
