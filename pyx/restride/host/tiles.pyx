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


cdef bint aim_at_columns(Tile* tile, const char* next) noexcept nogil:
    """Indexed rows may jump about within a short stretch, which is then best fetched whole."""
    cdef const Block* block = &tile.block
    cdef stride_t low = block.src_rows[0], high = low
    cdef extent_t row, size = block.rows * block.item
    for row in range(block.rows):
        low, high = min(low, block.src_rows[row]), max(high, block.src_rows[row])
    if high - low > block.rows * CACHE_LINE // 2:
        return False
    tile.ahead = Lookahead(next + low, block.src_columns, block.columns, high - low + 1, 0, size)
    return True


cdef void aim_ahead(Workspace* space, Tile* tile, const Position* next) noexcept nogil:
    """Point the lookahead at the next tile's source rows, if those are nearly dense."""
    cdef const Tiling* tiling = &space.schedule.tiling
    cdef const Plan* plan = &space.schedule.plan
    cdef const Block* block = &tile.block
    cdef stride_t reach = block.src_columns[block.columns - 1] - block.src_columns[0], start
    cdef extent_t rows = rows_gathered(tiling, next.row_tile), size = block.columns * block.item
    list_offsets(
        &start, plan.axes + plan.along, plan.across, SOURCE,
        cut_start(&tiling.columns, next.column_tile), 1,
    )
    if plan.axes[0].src_table and aim_at_columns(tile, next.src + start - block.src_columns[0]):
        return
    if magnitude(reach) > 4 * size:
        return
    seek(
        &space.next_src_rows, plan.axes, plan.along, SOURCE, cut_start(&tiling.rows, next.row_tile),
        rows,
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


cdef inline Block some_columns(const Block* block, extent_t first, extent_t stop) noexcept nogil:
    cdef Block part = block[0]
    part.out_columns += first
    part.src_columns += first
    part.columns = stop - first
    return part


cdef inline void stream_rows(Block part, Lookahead* ahead) noexcept nogil:
    part.src += part.src_columns[0]
    kernels.transpose_streaming(&part, ahead)


cdef void stream_joints(
    const Block* strip, extent_t first, extent_t stop, Lookahead* ahead
) noexcept nogil:
    """Where columns adjoin, one's last rows and the next one's first make a whole line."""
    cdef stride_t rows[CACHE_LINE]
    cdef extent_t tail = strip.rows - stop, row
    cdef Block joints = some_columns(strip, 0, strip.columns - 1)
    for row in range(tail):
        rows[row] = strip.src_rows[stop + row]
    for row in range(first):
        rows[tail + row] = strip.src_rows[row] + strip.item
    joints.out += stop * strip.item
    joints.src_rows, joints.rows = &rows[0], tail + first
    stream_rows(joints, ahead)


cdef inline bint columns_adjoin(const Block* block) noexcept nogil:
    cdef extent_t column
    for column in range(1, block.columns):
        if block.out_columns[column] - block.out_columns[column - 1] != block.rows * block.item:
            return False
    return True


cdef void run_streamed_zips(Workspace* space, Tile* tile) noexcept nogil:
    """The whole lines of each output row are streamed; its ends are stored the usual way."""
    cdef const Block* block = &tile.block
    cdef extent_t width = space.schedule.tiling.strip_bytes // block.item, done = 0, count, column
    cdef extent_t head = -<size_t>(block.out + block.out_columns[0]) % CACHE_LINE
    cdef extent_t line = CACHE_LINE // block.item, first = min(head // block.item, block.rows)
    cdef extent_t stop = first + (block.rows - first) // line * line
    cdef bint joined = head and block.columns > line and columns_adjoin(block)
    cdef Block strip
    while done < block.columns:
        count = width if block.columns - done > width + line else block.columns - done
        strip = some_columns(block, done, done + count)
        for column in range(count if stop - first < block.rows and not joined else 0):
            want_ends(strip.out + strip.out_columns[column], strip.rows * strip.item)
        stream_rows(some_rows(&strip, first, stop), &tile.ahead)
        if joined:
            strip.columns = min(count + 1, block.columns - done)
            stream_joints(&strip, first, stop, &tile.ahead)
        else:
            copy_rows(&strip, 0, first)
            copy_rows(&strip, stop, strip.rows)
        done += count
    if joined:
        strip = some_columns(block, 0, 1)
        copy_rows(&strip, 0, first)
        strip = some_columns(block, block.columns - 1, block.columns)
        copy_rows(&strip, stop, strip.rows)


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
