"""Copies by looping over the strides as they are. With no schedule to make, it starts at once.

That suits few items, and a destination with gaps, where tiles would go item by item too. With
masks, the items within a line's length on both sides are copied together, as a cell.
"""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from restride.host.kernels.lookahead cimport fetch_ahead
from restride.host.kernels.table cimport LANE, Cell, first_bytes, kernels
from restride.host.offsets cimport DESTINATION
from restride.plan.move cimport (
    dst_offset, element_count, has_table, narrow_axis, plain_axis, src_offset,
)
from restride.plan.planner cimport extent_of
from restride.plan.sizes cimport CACHE_LINE, MAX_RANK, ceil_div, magnitude, stride_t


cdef enum:
    FEW_ITEMS = 48  # copying these one by one is quicker than planning, or than making a cell
    CACHED_ITEMS = 512  # the lines of these stay in L1, in whatever order they are read
    WIDE_BYTES = 32  # an item this wide gains nothing from a shuffle or a transposition
    SHORT_AXIS = 8
    PACE_BYTES = 512

cdef struct Body:  # what the innermost loop copies at each step
    extent_t item
    extent_t repeats  # of the item, end to end in the destination
    const Cell* cell  # or NULL. Its items count as one
    Lookahead* ahead

cdef Lookahead idle
cdef Cell ONE_ITEM
cdef int byte
for byte in range(WIDE_BYTES):
    ONE_ITEM.sources[byte] = byte


cdef inline void copy_two_axes(
    char* dst, const char* src, const Axis* axes, const Body* body
) noexcept nogil:
    if body.cell:
        kernels.copy_cells(dst, src, axes, body.cell, body.ahead)
    else:
        kernels.copy_items(dst, src, axes, body.item, body.ahead)


cdef void copy_at_a_pace(
    char* dst, const char* src, const Axis* axes, const Body* body
) noexcept nogil:
    """The kernels fetch ahead once for each row, so long rows go in pieces."""
    cdef extent_t steps = ceil_div(PACE_BYTES, body.item), row, first
    cdef Axis piece[2]
    cdef Axis start
    piece[1] = plain_axis(1, 0, 0)
    for row in range(axes[1].extent):
        first = 0
        while first < axes.extent:
            piece[0] = axes[0]
            start = narrow_axis(piece, first, min(steps, axes.extent - first))
            copy_two_axes(
                dst + dst_offset(&axes[1], row) + start.dst,
                src + src_offset(&axes[1], row) + start.src, piece, body,
            )
            first += steps


cdef void loop(
    char* dst, const char* src, const Axis* axes, int rank, const Body* body
) noexcept nogil:
    cdef const Axis* axis = &axes[rank - 1]
    cdef extent_t step
    if rank == 2 and body.repeats == 1:
        if body.ahead.src.rate and axes.extent * body.item > 2 * PACE_BYTES:
            copy_at_a_pace(dst, src, axes, body)
        else:
            copy_two_axes(dst, src, axes, body)
    elif rank == 1:
        fetch_ahead(body.ahead, axis.extent * body.repeats * body.item)
        kernels.fill(dst, src, axis, body.item, body.repeats)
    else:
        for step in range(axis.extent):
            loop(dst + dst_offset(axis, step), src + src_offset(axis, step), axes, rank - 1, body)


cdef void start_loops(
    char* dst, const char* src, Axis first, const Axis* others, int count, const Body* body
) noexcept nogil:
    """The kernels take two axes, and the inner one should not be short."""
    cdef Axis axes[MAX_RANK + 3]
    cdef int position
    if first.extent == 1 and count > 0:
        first, others, count = others[0], others + 1, count - 1
    axes[0], axes[1] = first, plain_axis(1, 0, 0)
    for position in range(count):
        axes[position + 1] = others[position]
    if first.extent <= min(SHORT_AXIS, axes[1].extent // 4) and (
        body.cell or body.item * body.repeats < CACHE_LINE
    ):
        axes[0], axes[1] = axes[1], first
    loop(dst, src, axes, max(count + 1, 2), body)


cdef inline extent_t steps_within(extent_t span, stride_t stride, extent_t most) noexcept nogil:
    """How many steps keep a span within a line's length."""
    cdef unsigned room = CACHE_LINE - span
    if not stride:
        return most
    return 1 if magnitude(stride) > room else min(room // <unsigned>magnitude(stride) + 1, most)


cdef inline void grow_cell(
    Cell* cell, const Cell* inner, const Axis* axis, extent_t steps, int span
) noexcept nogil:
    """Repeat a cell that spans these many bytes of the destination."""
    cdef stride_t dst = axis.dst, src = axis.src
    cdef int byte, source = max(-src, 0) * (steps - 1), place = 0
    cdef uint64_t read = 0, written = 0, word
    for _ in range(steps):
        read, written = read | inner.read << source, written | inner.written << place
        for byte in range(0, span, 8):
            memcpy(&word, inner.sources + byte, 8)
            word += source * 0x0101010101010101ULL  # no byte carries: each stays under 128
            memcpy(cell.sources + place + byte, &word, 8)
        source, place = source + src, place + dst
    cell.read, cell.written = read, written


cdef bint copy_by_cells(
    char* dst, const char* src, const Axis* axes, int rank, Body body
) noexcept nogil:
    """False if no two items make one. The last cell on an axis steps back to end with it."""
    cdef Cell cell = ONE_ITEM, inner
    cdef extent_t dst_span = body.item, src_span = body.item, steps = 1, all_steps = 1, fitting
    cdef const Axis* axis = axes
    cdef int taken = 0
    cell.read = cell.written = first_bytes(body.item)
    while taken < rank and steps == all_steps:
        if has_table(&axes[taken]) or axes[taken].dst < dst_span:
            break
        fitting = steps_within(
            src_span, axes[taken].src, steps_within(dst_span, axes[taken].dst, axes[taken].extent)
        )
        if fitting == 1:
            break
        axis, steps, all_steps, taken = &axes[taken], fitting, axes[taken].extent, taken + 1
        inner = cell
        grow_cell(&cell, &inner, axis, steps, dst_span)
        body.item *= steps
        dst_span += axis.dst * (steps - 1)
        src_span += magnitude(axis.src) * (steps - 1)
        src += min(axis.src, 0) * (steps - 1)
    if not taken:
        return False
    body.cell = &cell
    cdef Axis cells = plain_axis(all_steps // steps, axis.dst * steps, axis.src * steps)
    start_loops(dst, src, cells, axes + taken, rank - taken, &body)
    if all_steps % steps:
        dst, src = dst + axis.dst * (all_steps - steps), src + axis.src * (all_steps - steps)
        start_loops(dst, src, plain_axis(1, 0, 0), axes + taken, rank - taken, &body)
    return True


cdef inline bint carries_on(const Axis* axis, extent_t item, stride_t src) noexcept nogil:
    return axis.dst == item and axis.src == src and not has_table(axis)


cdef void copy_strided(
    char* dst, const char* src, const Axis* axes, int rank, extent_t item, Lookahead* ahead
) noexcept nogil:
    cdef Body body = Body(item, 1, NULL, &idle)
    if ahead:
        body.ahead = ahead
    while rank and carries_on(axes, body.item, body.item):
        body.item, axes, rank = body.item * axes.extent, axes + 1, rank - 1
    if not rank:
        fetch_ahead(body.ahead, body.item)
        kernels.copy_run(dst, src, body.item)
        return
    if carries_on(axes, body.item, 0) and (
        axes.extent * body.item > CACHE_LINE and axes.extent >= SHORT_AXIS or rank == 1
    ):
        body.repeats, axes, rank = axes.extent, axes + 1, rank - 1
    elif kernels.has_masks and body.item < WIDE_BYTES and extent_of(axes, rank) > FEW_ITEMS:
        if copy_by_cells(dst, src, axes, rank, body):
            return
    start_loops(dst, src, axes[0] if rank else plain_axis(1, 0, 0), axes + 1, rank - 1, &body)


cdef void copy_buffered(
    char* dst, const char* src, const Axis* axes, int rank, extent_t item, Field buffer,
    Lookahead* ahead,
) noexcept nogil:
    """One side is a dense buffer, whatever the axes say of it."""
    cdef Axis dense[MAX_RANK + 2]
    cdef extent_t size = item
    cdef int position
    for position in range(rank):
        dense[position] = axes[position]
        if buffer == DESTINATION:
            dense[position].dst, dense[position].dst_table = size, NULL
        else:
            dense[position].src, dense[position].src_table = size, NULL
        size *= axes[position].extent
    copy_strided(dst, src, dense, rank, item, ahead)


cdef bint reads_in_order(const Move* move, extent_t most_streams) noexcept nogil:
    """Whether the destination's order reads on through the source, in a few places at once."""
    cdef const Axis* axes = move.axes
    cdef extent_t streams
    cdef int outer, inner
    for outer in range(1, move.rank):
        streams = 1
        for inner in range(outer if axes[outer].src else 0):
            if magnitude(axes[inner].src) > magnitude(axes[outer].src):
                streams *= axes[inner].extent
        if streams > most_streams:
            return False
    return True


cdef bint is_simple(const Move* move) noexcept nogil:
    """Whether a schedule would do no better, on a Move that stays in the cache."""
    cdef const Axis* axes = move.axes
    cdef extent_t item = move.dst.element.size, items = element_count(move)
    cdef int rank = move.rank, position = 0
    if move.conversion.active:
        return False
    if rank and carries_on(axes, item, item):
        item, items, axes, rank = item * axes.extent, items // axes.extent, axes + 1, rank - 1
    if items <= FEW_ITEMS:
        return True
    cdef extent_t run = item
    while position < rank and axes[position].dst == run and not axes[position].dst_table:
        run, position = run * axes[position].extent, position + 1
    if item < WIDE_BYTES and run > CACHE_LINE and not (has_table(axes) and axes.extent > LANE):
        if axes.src or axes.extent * item < LANE:
            return False
    return items <= CACHED_ITEMS or reads_in_order(move, MOST_STREAMS)


cdef bint copy_if_simple(const Move* move, Lookahead* ahead) noexcept nogil:
    if not is_simple(move):
        return False
    copy_strided(
        <char*>move.dst.at.offset, <const char*>move.src.at.offset, move.axes, move.rank,
        move.dst.element.size, ahead,
    )
    return True
