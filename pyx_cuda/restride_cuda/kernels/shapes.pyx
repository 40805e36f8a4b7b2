"""Picks the kernel for a Plan, and lays out the blocks of `rows` and `tiles`."""

from restride.plan.move cimport Axis, plain_axis, traffic_of
from restride.plan.planner cimport CONTIGUOUS, FILL, ROWS, TILES, Plan, extent_of
from restride.plan.sizes cimport MAX_RANK, ceil_div, extent_t, round_up
from restride_cuda.kernels.draft cimport (
    ROWS_KERNEL, TILES_KERNEL, add_steps, counted, cut_of, divisor_of, finish_draft, offset_bits,
    slots_for,
)
from restride_cuda.kernels.launch cimport (
    ALIGNED, RAGGED, REPEATED, THREADS, UNITS_EACH, VECTOR_BYTES, RowsShape, TilesShape,
)
from restride_cuda.kernels.shuffling cimport shape_shuffle


cdef enum:
    BLOCK_UNITS = THREADS * UNITS_EACH
    LONG_ROW_BYTES = 64  # from here, or from a warp's worth of elements, ragged vectors pay
    WARP = 32
    WIDE_TILE_BYTES = 2048  # a shorter row of tiles takes in outer axes too
    MOST_COLUMN_BITS = 7  # which the twist in tiles.cuh needs

cdef double LEAST_TILE_USE = 0.6
# A smaller copy takes no longer than its launch, and under `rows` it shares that with others.
cdef extent_t small_traffic = 64 << 10


def swap_small_traffic(size):
    """Have small copies take the kernels of large ones. Returns the old limit."""
    global small_traffic
    previous, small_traffic = small_traffic, size
    return previous


cdef inline extent_t lanes_of(extent_t dst_size, extent_t src_size) noexcept:
    return VECTOR_BYTES // max(dst_size, src_size)


cdef int shape_aligned(Draft* draft, extent_t lanes) except -1:
    """Units of `lanes` elements, which take the place of the item as one more step."""
    cdef Axis axes[MAX_RANK + 3]
    cdef int position, first = draft.run > lanes
    axes[0] = plain_axis(draft.run // lanes, lanes * draft.dst_size, lanes * draft.src_size)
    for position in range(draft.plan.rank):
        axes[first + position] = draft.plan.axes[position]
    cdef extent_t units = extent_of(axes, first + draft.plan.rank)
    draft.piece.outer = add_steps(draft, axes, first + draft.plan.rank)
    draft.piece.rows.mode, draft.piece.rows.width = ALIGNED, lanes * draft.dst_size
    draft.piece.rows.units, draft.blocks = counted(draft, units), ceil_div(units, BLOCK_UNITS)
    return 0


cdef int shape_ragged(
    Draft* draft, int mode, extent_t run, extent_t dst_size, extent_t src_size, int first
) except -1:
    """Rows of `run` elements, one for each index of the Plan's axes from `first` on."""
    cdef const Axis* axes = &draft.plan.axes[first]
    cdef int rank = draft.plan.rank - first
    cdef extent_t slots = slots_for(
        run, dst_size, lanes_of(dst_size, src_size), draft.dst_start, offset_bits(axes, rank, True)
    )
    cdef extent_t units = slots * extent_of(axes, rank)
    draft.piece.outer, draft.blocks = add_steps(draft, axes, rank), ceil_div(units, BLOCK_UNITS)
    draft.piece.rows = RowsShape(
        mode, dst_size, counted(draft, units), counted(draft, run), divisor_of(draft, slots)
    )
    return 0


cdef bint item_is_one_value(const Draft* draft) noexcept:
    cdef extent_t item = draft.plan.dst_item
    return draft.run == 1 if draft.converts else item <= VECTOR_BYTES and not item & (item - 1)


cdef int shape_rows(Draft* draft) except -1:
    cdef const Plan* plan = &draft.plan
    cdef const Axis* inner = &plan.axes[0]
    cdef extent_t lanes = lanes_of(draft.dst_size, draft.src_size)
    draft.family = ROWS_KERNEL
    if item_is_one_value(draft) and (plan.kind == FILL or draft.constant):
        if plan.rank and inner.dst == plan.dst_item and not (inner.src or inner.dst_table):
            return shape_ragged(draft, REPEATED, inner.extent, plan.dst_item, plan.src_item, 1)
        return shape_ragged(draft, REPEATED, 1, plan.dst_item, plan.src_item, 0)
    if not draft.constant and not draft.varies:
        if is_aligned(draft, lanes) and (draft.converts or lanes == 1):
            return shape_aligned(draft, lanes)
        if is_aligned(draft, 1) and plan.dst_item < max(LONG_ROW_BYTES, WARP * draft.dst_size):
            return shape_aligned(draft, 1)
    if draft.converts:
        return shape_ragged(draft, RAGGED, draft.run, draft.dst_size, draft.src_size, 0)
    return shape_ragged(draft, RAGGED, plan.dst_item, 1, 1, 0)


cdef bint is_aligned(const Draft* draft, extent_t lanes) noexcept:
    """Whether items are made of whole groups of `lanes` elements, aligned on both sides."""
    return not (
        draft.run % lanes
        or draft.dst_bits % (lanes * draft.dst_size)
        or draft.src_bits % (lanes * draft.src_size)
    )


cdef bint has_whole_vectors(const Draft* draft) noexcept:
    """Whether both groups of a transposition are made of aligned vectors."""
    cdef const Plan* plan = &draft.plan
    cdef const Axis* axes = &plan.axes[0]
    cdef extent_t dense = plan.src_item
    cdef int position = plan.along
    while position < plan.along + plan.across and axes[position].src == dense:
        dense *= axes[position].extent
        position += 1
    cdef size_t bits = draft.dst_start | draft.src_start | dense
    bits |= extent_of(axes, plan.along) * plan.dst_item | offset_bits(axes, plan.along, False)
    bits |= offset_bits(axes + plan.along, plan.rank - plan.along, True)
    bits |= offset_bits(axes + position, plan.rank - position, False)
    return bits % VECTOR_BYTES == 0


cdef double tile_cost(extent_t needed, int bits) noexcept:
    """The vectors that tiles cover along one side, and a little for each cut in it."""
    cdef extent_t tiles = ceil_div(needed, 1 << bits)
    return (tiles << bits) + 2 * (tiles - 1)


cdef bint shape_tiles(Draft* draft) except -1:
    """False, with nothing changed, if the Plan does not suit the kernel."""
    cdef const Plan* plan = &draft.plan
    cdef TilesShape* shape = &draft.piece.tiles
    if plan.kind != TILES or draft.converts or draft.run > 1 or not has_whole_vectors(draft):
        return False
    cdef int across = plan.across, items = VECTOR_BYTES // plan.dst_item, bits = 0, side, best = 0
    cdef extent_t rows = extent_of(plan.axes, plan.along)
    cdef extent_t columns = extent_of(plan.axes + plan.along, across)
    while plan.along + across < plan.rank and columns * plan.src_item < WIDE_TILE_BYTES:
        columns *= plan.axes[plan.along + across].extent
        across += 1
    while items << bits < BLOCK_UNITS:
        bits += 1
    cdef double cost, least = 0
    for side in range(min(bits, MOST_COLUMN_BITS) + 1):
        cost = tile_cost(columns // items, side) * tile_cost(rows // items, bits - side)
        if not side or cost < least:
            best, least = side, cost
    cdef double covered = round_up(rows, items << (bits - best))
    if <double>rows * columns < LEAST_TILE_USE * covered * round_up(columns, items << best):
        return False
    shape.column_bits, shape.row_bits = best, bits - best
    shape.rows = cut_of(draft, rows, items << shape.row_bits)
    shape.columns = cut_of(draft, columns, items << shape.column_bits)
    shape.along = add_steps(draft, plan.axes, plan.along)
    shape.across = add_steps(draft, plan.axes + plan.along, across)
    cdef const Axis* outer = plan.axes + plan.along + across
    cdef int rank = plan.rank - plan.along - across
    draft.piece.outer, draft.family = add_steps(draft, outer, rank), TILES_KERNEL
    draft.blocks = extent_of(outer, rank) * shape.rows.tiles.value * shape.columns.tiles.value
    return True


cdef bint needs_shared_memory(const Draft* draft) noexcept:
    return (
        draft.plan.kind not in (CONTIGUOUS, ROWS, FILL)
        and not draft.constant
        and is_aligned(draft, 1)
        and traffic_of(draft.plan.move) >= small_traffic
    )


cdef int shape_draft(Draft* draft) except -1:
    """Complete a draft that has been started."""
    if not (needs_shared_memory(draft) and (shape_tiles(draft) or shape_shuffle(draft))):
        shape_rows(draft)
    return finish_draft(draft)
