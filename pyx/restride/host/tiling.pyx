"""Chooses the method and the shape of a tile over two groups of axes.

The sizes come from measurement. Past the cache, reading is what limits a core, and it is fastest
from 8 to 16 long rows at once; streamed writes are nearly free as long as they are whole lines.
"""

from restride.host.cuts cimport cut, cut_at_lines
from restride.host.kernels.table cimport LANE, kernels
from restride.host.schedule cimport ITEMS, STREAMED_ZIPS, WIDE_ITEMS, ZIPS
from restride.plan.move cimport Axis
from restride.plan.planner cimport TILES, dst_address, extent_of
from restride.plan.sizes cimport CACHE_LINE, ceil_div, extent_t, magnitude, stride_t


cdef enum:
    RUN_BYTES = 512  # memory gives nearly full speed to runs this long
    RUN_ITEMS = 256  # but a square of more items than this outgrows L2
    TILE_BYTES = 32 << 10  # a tile with one short side grows the other to this
    MOST_SIDE = 1024
    L1_SETS = 64


cdef bint is_dense_along(const Plan* plan) noexcept nogil:
    cdef extent_t dense = plan.dst_item
    cdef int position
    for position in range(plan.along):
        if plan.axes[position].dst != dense or plan.axes[position].dst_table:
            return False
        dense *= plan.axes[position].extent
    return True


cdef bint columns_start_at(const Plan* plan, extent_t multiple, extent_t phase) noexcept nogil:
    """Whether output columns are a multiple apart, the first at a multiple of `phase`."""
    cdef int position
    for position in range(plan.along, plan.rank):
        if plan.axes[position].dst_table or plan.axes[position].dst % multiple:
            return False
    return dst_address(plan) % phase == 0


cdef bint crowds(stride_t pitch) noexcept nogil:
    """Whether rows this far apart fall into so few sets of L1 that they evict each other."""
    cdef unsigned long long sets = 0
    cdef int row, count = 0
    if magnitude(pitch) < 4 * CACHE_LINE:
        return False
    for row in range(L1_SETS):
        sets |= 1ULL << (row * (magnitude(pitch) % 4096) // CACHE_LINE % L1_SETS)
    while sets:
        sets, count = sets & (sets - 1), count + 1
    return count <= L1_SETS // 4


cdef inline bint has_short_joined_rows(const Tiling* tiling, const Plan* plan) noexcept nogil:
    """Whether many columns follow each other in the destination, each only a few lines long."""
    cdef const Axis* across = &plan.axes[plan.along]
    return across.dst == tiling.rows.total * plan.dst_item <= 4 * RUN_BYTES and across.extent >= 32


cdef bint can_stream_zips(const Tiling* tiling, const Plan* plan) noexcept nogil:
    cdef bint long_rows = tiling.rows.total * plan.src_item >= 2 * RUN_BYTES
    return (
        tiling.streams
        and plan.src_item in (4, 8, 16)
        and not (tiling.gapped or tiling.narrow or plan.move.conversion.active)
        and (long_rows or has_short_joined_rows(tiling, plan))
        and columns_start_at(plan, CACHE_LINE, plan.dst_item)
    )


cdef void size_streamed_zips(Tiling* tiling, const Plan* plan) noexcept nogil:
    """Sweeping along the source rows needs no help, unless the pitches make its lines collide."""
    cdef const Axis* across = &plan.axes[plan.along]
    cdef extent_t item = plan.src_item, columns = RUN_BYTES // item
    tiling.method, tiling.buffered, tiling.strip_bytes = STREAMED_ZIPS, False, CACHE_LINE
    if has_short_joined_rows(tiling, plan):
        columns = across.extent if plan.across > 1 else max(2 * TILE_BYTES // across.dst, columns)
        tiling.rows.size, tiling.columns.size = tiling.rows.total, min(columns, MOST_SIDE)
    elif across.dst % 512 and plan.axes[0].src % 1024 and tiling.columns.total >= columns:
        tiling.looks_ahead, tiling.strip_bytes = False, 2 * MOST_SIDE * item
        tiling.rows.size, tiling.columns.size = RUN_BYTES // item, MOST_SIDE
    else:
        tiling.rows.size, tiling.columns.size = RUN_BYTES // 2 // item, columns


cdef void size_zips(Tiling* tiling, const Plan* plan) noexcept nogil:
    cdef const Axis* across = plan.axes + plan.along
    cdef extent_t item = plan.src_item, all_rows = tiling.rows.total
    cdef extent_t all_columns = tiling.columns.total, side = min(RUN_BYTES // item, RUN_ITEMS)
    tiling.method, tiling.strip_bytes = ZIPS, RUN_BYTES // 2 if tiling.streams else 2 * RUN_BYTES
    tiling.crowded = tiling.streams and item <= 4 and crowds(plan.axes[0].src)
    tiling.buffered |= (
        tiling.gapped
        or tiling.narrow
        or plan.across > 1
        or across.dst_table != NULL
        or all_rows * item < kernels.vector_bytes
        or all_rows * all_columns * item > TILE_BYTES and crowds(across.dst)
    )
    tiling.rows.size, tiling.columns.size = side if tiling.streams else 2 * side, side
    if all_rows < tiling.rows.size:
        tiling.columns.size = min(max(side, TILE_BYTES // (all_rows * item)), MOST_SIDE)
    elif all_columns < side:
        tiling.rows.size = min(max(tiling.rows.size, TILE_BYTES // (all_columns * item)), MOST_SIDE)


cdef void tile_transposition(Tiling* tiling, const Plan* plan) noexcept nogil:
    cdef const Axis* across = plan.axes + plan.along
    cdef extent_t item = plan.src_item, span = item
    cdef stride_t source
    cdef int position
    for position in range(plan.across):
        span += across[position].src * (across[position].extent - 1)
    tiling.gapped, tiling.narrow = span != tiling.columns.total * item, span < LANE
    if can_stream_zips(tiling, plan):
        size_streamed_zips(tiling, plan)
    else:
        size_zips(tiling, plan)
    tiling.rows = cut_at_lines(
        tiling.rows.total, tiling.rows.size, dst_address(plan), plan.dst_item
    )
    if tiling.columns.size == across.extent:  # each tile then has whole turns of that axis
        tiling.columns = cut(tiling.columns.total, across.extent, 0)
    else:
        source = plan.move.src.at.offset + plan.src_start
        tiling.columns = cut_at_lines(tiling.columns.total, tiling.columns.size, source, item)
    tiling.packed = (
        tiling.rows.count == 1
        and across.dst == tiling.rows.total * plan.dst_item
        and LANE % item == 0
        and not tiling.gapped
    )


cdef void prefer_long_rows(Plan* plan) noexcept nogil:
    """Scattered items go faster along one long axis than through tables for a short one."""
    cdef Axis inner = plan.axes[0]
    if plan.along != 2 or inner.extent > 8 or plan.axes[1].extent < 8 * inner.extent:
        return
    if not plan.move.conversion.active and plan.dst_item < CACHE_LINE and not is_dense_along(plan):
        plan.axes[0], plan.axes[1] = plan.axes[1], inner
        plan.along, plan.across = 1, plan.across + 1


cdef void tile_items(Tiling* tiling, const Plan* plan) noexcept nogil:
    cdef extent_t item = max(plan.src_item, plan.dst_item), all_rows = tiling.rows.total
    cdef extent_t inner = extent_of(plan.axes, plan.along - 1), items = TILE_BYTES // 2 // item
    cdef extent_t columns = min(tiling.columns.total, max(min(2 * RUN_BYTES // item, 128), 4))
    cdef extent_t rows = min(max(items // columns, 4), MOST_SIDE)
    if plan.across and magnitude(plan.axes[0].src) < magnitude(plan.axes[plan.along].src):
        rows = min(max(items, 4), all_rows, MOST_SIDE)  # long rows suit both sides
        columns = min(max(items // rows, 1), MOST_SIDE)
    elif all_rows < rows:
        columns = min(max(items // all_rows, columns), MOST_SIDE)
    tiling.method, tiling.dense_rows = ITEMS, is_dense_along(plan)
    if tiling.buffered and item >= RUN_BYTES:
        tiling.method, tiling.buffered = WIDE_ITEMS, False
    elif not tiling.dense_rows:
        tiling.streams, tiling.buffered = False, plan.move.conversion.active
    # Whole turns of the inner axes let every tile use the same offsets.
    tiling.rows = cut(all_rows, rows // inner * inner if inner <= rows else rows, 0)
    tiling.columns = cut(tiling.columns.total, columns, 0)


cdef bint needs_shared_rows(const Tiling* tiling, const Plan* plan) noexcept nogil:
    """Whether cutting the rows leaves partial lines, which a tile can avoid by running over."""
    cdef extent_t size = plan.move.dst.element.size
    if not (tiling.streams and tiling.buffered) or 1 in (tiling.rows.count, tiling.columns.total):
        return False
    if plan.move.conversion.active and not columns_start_at(plan, size, size):
        return False  # a line would end inside an element
    return not (
        columns_start_at(plan, CACHE_LINE, 1)
        and (dst_address(plan) + tiling.rows.head * plan.dst_item) % CACHE_LINE == 0
        and tiling.rows.size * plan.dst_item % CACHE_LINE == 0
    )


cdef bint next_tile_adjoins(const Tiling* tiling, const Plan* plan) noexcept nogil:
    """Whether the first outer axis reads straight on through the source."""
    cdef const Axis* outer = &plan.axes[plan.along + plan.across]
    cdef extent_t size = tiling.rows.total * tiling.columns.total * plan.src_item
    return not outer.src_table and size <= outer.src <= 2 * size


cdef void tile_groups(Tiling* tiling, Plan* plan) noexcept nogil:
    cdef bint zips = plan.kind == TILES and (plan.src_item <= 8 or plan.src_item == LANE)
    if not zips:
        prefer_long_rows(plan)
    tiling.rows.total = extent_of(plan.axes, plan.along)
    tiling.columns.total = extent_of(plan.axes + plan.along, plan.across)
    # Rows that follow each other closely are fetched by the hardware.
    tiling.looks_ahead &= plan.axes[0].src_table != NULL or magnitude(plan.axes[0].src) > CACHE_LINE
    if zips:
        tile_transposition(tiling, plan)
    else:
        tile_items(tiling, plan)
    if tiling.rows.count == tiling.columns.count == 1 and plan.along + plan.across < plan.rank:
        tiling.repeats = not tiling.looks_ahead or next_tile_adjoins(tiling, plan)
    if needs_shared_rows(tiling, plan):
        tiling.shared_rows = ceil_div(CACHE_LINE - 1, plan.dst_item)
