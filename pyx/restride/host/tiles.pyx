"""Runs one tile over two groups of axes: finds its offsets, and hands it to its kernel."""

from restride.host.cuts cimport cut_start
from restride.host.kernels.table cimport LANE, Block, Lookahead, fetch_ahead, kernels, want_ends
from restride.host.offsets cimport DESTINATION, SCALE, SOURCE, list_offsets, seek
from restride.host.output cimport write_run
from restride.host.schedule cimport STREAMED_ZIPS, WIDE_ITEMS, ZIPS, Tiling
from restride.host.strips cimport Tile, element_at, run_buffered
from restride.plan.move cimport dst_offset, src_offset
from restride.plan.planner cimport Plan
from restride.plan.sizes cimport CACHE_LINE, magnitude, stride_t


cdef inline extent_t rows_gathered(const Tiling* tiling, extent_t row_tile) noexcept nogil:
    cdef extent_t stop = cut_start(&tiling.rows, row_tile + 1) + tiling.shared_rows
    return min(stop, tiling.rows.total) - cut_start(&tiling.rows, row_tile)


cdef void locate(Workspace* space, Tile* tile, const Position* at) noexcept nogil:
    cdef const Tiling* tiling = &space.schedule.tiling
    cdef const Plan* plan = &space.schedule.plan
    cdef const Axis* along = plan.axes
    cdef const Axis* across = plan.axes + plan.along
    cdef Block* block = &tile.block
    cdef extent_t row = cut_start(&tiling.rows, at.row_tile)
    cdef extent_t column = cut_start(&tiling.columns, at.column_tile)
    block.rows, block.item = rows_gathered(tiling, at.row_tile), plan.src_item
    block.columns = cut_start(&tiling.columns, at.column_tile + 1) - column
    tile.own_rows = cut_start(&tiling.rows, at.row_tile + 1) - row
    tile.follows = row and tiling.shared_rows
    tile.element = tile.ahead.rows_left = tile.ahead.credit = 0
    tile.may_read_on = (
        tiling.narrow and plan.along == 1 and 0 < along.src < CACHE_LINE and not along.src_table
        and row + block.rows + 2 * LANE <= tiling.rows.total
    )
    seek(&space.src_rows, along, plan.along, SOURCE, row, block.rows)
    seek(&space.src_columns, across, plan.across, SOURCE, column, block.columns)
    seek(&space.dst_columns, across, plan.across, DESTINATION, column, block.columns)
    block.src = at.src + space.src_rows.base + space.src_columns.base
    block.src_rows, block.src_columns = space.src_rows.at, space.src_columns.at
    block.out, block.out_columns = at.dst + space.dst_columns.base, space.dst_columns.at
    block.out_pitch, block.out_step = across.dst, along.dst
    if tiling.dense_rows or plan.along == 1 and not along.dst_table:
        block.out, block.out_rows = block.out + row * block.out_step, NULL
    else:
        seek(&space.dst_rows, along, plan.along, DESTINATION, row, block.rows)
        block.out, block.out_rows = block.out + space.dst_rows.base, space.dst_rows.at
    if space.output.converts:
        seek(&space.column_elements, across, plan.across, SCALE, column, block.columns)
        tile.element = at.element + row * plan.run + space.column_elements.base


cdef void aim_ahead(Workspace* space, Tile* tile, const Position* next) noexcept nogil:
    """Point the lookahead at the next tile's source rows, if those are nearly dense."""
    cdef const Tiling* tiling = &space.schedule.tiling
    cdef const Plan* plan = &space.schedule.plan
    cdef const Block* block = &tile.block
    cdef stride_t reach = block.src_columns[block.columns - 1] - block.src_columns[0], start
    cdef extent_t rows = rows_gathered(tiling, next.row_tile), size = block.columns * block.item
    if magnitude(reach) > 4 * size:
        return
    seek(
        &space.next_src_rows, plan.axes, plan.along, SOURCE, cut_start(&tiling.rows, next.row_tile),
        rows,
    )
    list_offsets(
        &start, plan.axes + plan.along, plan.across, SOURCE,
        cut_start(&tiling.columns, next.column_tile), 1,
    )
    # A buffered tile handles each byte twice, and memory should be kept busy through both.
    tile.ahead = Lookahead(
        next.src + space.next_src_rows.base + start + min(reach, 0), space.next_src_rows.at,
        rows, magnitude(reach) + block.item, 0, 2 * size if tiling.buffered else size,
    )


cdef void run_wide_items(Workspace* space, Tile* tile) noexcept nogil:
    cdef const Plan* plan = &space.schedule.plan
    cdef const Block* block = &tile.block
    cdef extent_t row, column
    cdef char* dst
    for column in range(block.columns):
        for row in range(block.rows):
            dst = block.out + block.out_columns[column]
            dst += block.out_rows[row] if block.out_rows else row * block.out_step
            fetch_ahead(&tile.ahead, block.item)
            write_run(
                &space.output, dst, block.src + block.src_columns[column] + block.src_rows[row],
                plan.run, element_at(space, tile, column) + row * plan.run,
            )


cdef inline Block some_rows(const Block* block, extent_t first, extent_t stop) noexcept nogil:
    cdef Block part = block[0]
    part.out += first * part.item
    part.src_rows += first
    part.rows = stop - first
    return part


cdef inline void copy_rows(const Block* block, extent_t first, extent_t stop) noexcept nogil:
    cdef Block part = some_rows(block, first, stop)
    if first < stop:
        kernels.copy_items(&part, NULL)


cdef void run_zips(const Block* block) noexcept nogil:
    """The kernel for odd widths spills, so it stops two rows early, and those then cover it."""
    cdef bint odd = LANE % block.item
    cdef Block part = some_rows(block, 0, block.rows - 2 * odd)
    if part.rows * block.item < kernels.vector_bytes or block.columns * block.item < LANE:
        part.rows = 0
    else:
        part.src, part.out = part.src + part.src_columns[0], part.out + part.out_columns[0]
        (kernels.transpose_odd if odd else kernels.transpose)(&part, NULL)
    copy_rows(block, part.rows, block.rows)


cdef void run_streamed_zips(Workspace* space, Tile* tile) noexcept nogil:
    """The whole lines of each output row are streamed; its ends are stored the usual way."""
    cdef Block strip = tile.block, part
    cdef extent_t width = space.schedule.tiling.strip_bytes // strip.item, left = strip.columns
    cdef extent_t head = -<size_t>(strip.out + strip.out_columns[0]) % CACHE_LINE
    cdef extent_t line = CACHE_LINE // strip.item, first = min(head // strip.item, strip.rows)
    cdef extent_t stop = first + (strip.rows - first) // line * line, column
    while left:
        strip.columns = width if left >= width + line else left
        if stop - first < strip.rows:
            for column in range(strip.columns):
                want_ends(strip.out + strip.out_columns[column], strip.rows * strip.item)
        part = some_rows(&strip, first, stop)
        part.src += part.src_columns[0]
        kernels.transpose_streaming(&part, &tile.ahead)
        copy_rows(&strip, 0, first)
        copy_rows(&strip, stop, strip.rows)
        strip.out_columns += strip.columns
        strip.src_columns += strip.columns
        left -= strip.columns


cdef inline void run_located(Workspace* space, Tile* tile) noexcept nogil:
    cdef const Tiling* tiling = &space.schedule.tiling
    if tiling.buffered:
        run_buffered(space, tile)
    elif tiling.method == WIDE_ITEMS:
        run_wide_items(space, tile)
    elif tiling.method == STREAMED_ZIPS:
        run_streamed_zips(space, tile)
    elif tiling.method == ZIPS:
        run_zips(&tile.block)
    else:
        kernels.copy_items(&tile.block, &tile.ahead)


cdef void run_tile(Workspace* space, const Position* at, const Position* next) noexcept nogil:
    """`next` is the tile that this thread runs after this one, or NULL."""
    cdef Tile tile
    locate(space, &tile, at)
    if next and space.schedule.tiling.looks_ahead:
        aim_ahead(space, &tile, next)
    run_located(space, &tile)


cdef void run_repeated_tile(
    Workspace* space, const Position* at, const Axis* axis, extent_t first, extent_t stop
) noexcept nogil:
    """The same tile at each of these steps of an outer axis."""
    cdef Tile tile
    cdef extent_t step
    locate(space, &tile, at)
    cdef char* out = tile.block.out
    cdef const char* src = tile.block.src
    cdef extent_t element = tile.element
    for step in range(first, stop):
        tile.block.out, tile.block.src = out + dst_offset(axis, step), src + src_offset(axis, step)
        tile.element = element + step * axis.scale
        run_located(space, &tile)
