"""Runs one tile over two groups of axes: finds its offsets, and hands it to its kernel."""

from restride.host.cuts cimport cut_start
from restride.host.fetching cimport Probes, aim_from_one_to_next, line_starts, probe
from restride.host.kernels.lookahead cimport (
    LEAD_LINES, Grid, Lookahead, fetch_lines, no_grid, start_cursor,
)
from restride.host.kernels.table cimport LANE, Block, Columns, kernels, knobs
from restride.host.offsets cimport DESTINATION, SCALE, SOURCE, Offsets, list_offsets, seek
from restride.host.output cimport MOST_SEAMS, Output, release_columns, write_run
from restride.host.schedule cimport WIDE_ITEMS, ZIPS, Tiling
from restride.host.strips cimport Tile, element_at, run_buffered
from restride.plan.move cimport dst_offset, src_offset
from restride.plan.planner cimport Plan
from restride.plan.sizes cimport CACHE_LINE, ceil_div, round_up, stride_t


cdef enum:
    SHORT_ROW_BYTES = 512  # a tile this narrow is fetched row by row
    LONG_ROW_BYTES = 1024
    SHORT_COLUMN_BYTES = 512  # the hardware follows longer ones by itself


cdef void locate(Workspace* space, Tile* tile, const Position* at) noexcept nogil:
    cdef const Tiling* tiling = &space.schedule.tiling
    cdef const Plan* plan = &space.schedule.plan
    cdef const Axis* along = plan.axes
    cdef const Axis* across = plan.axes + plan.along
    cdef Block* block = &tile.block
    cdef extent_t row = cut_start(&tiling.rows, at.row_tile)
    cdef extent_t column = cut_start(&tiling.columns, at.column_tile)
    block.rows, block.item = cut_start(&tiling.rows, at.row_tile + 1) - row, plan.src_item
    block.columns = cut_start(&tiling.columns, at.column_tile + 1) - column
    if at.column_tile != space.held_tile:  # its offsets are about to go
        release_columns(&space.output)
        space.held_tile = at.column_tile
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
    block.head = block.streams = tile.element = 0
    if tiling.aligns_source:
        block.head = -<size_t>(block.src + block.src_rows[0] + block.src_columns[0]) % CACHE_LINE
        block.head //= block.item
    if space.output.varies:
        seek(&space.column_elements, across, plan.across, SCALE, column, block.columns)
        tile.element = at.element + row * plan.run + space.column_elements.base


cdef inline extent_t work_of(const Workspace* space, const Block* block) noexcept nogil:
    """A buffered tile handles each item twice, and memory should be kept busy through both."""
    cdef const Plan* plan = &space.schedule.plan
    return block.rows * block.columns * (plan.dst_item + (plan.src_item if space.twice else 0))


cdef Grid grid_of(
    Workspace* space, const Block* block, const Offsets* rows, extent_t count, Probes* probes
) noexcept nogil:
    """The lines that a tile with these rows reads, in the order that it wants them."""
    cdef Probes* columns = &space.column_probes
    probe(columns, &space.src_columns, block.columns, block.item)
    cdef stride_t first = columns.at[0], last = columns.at[columns.count - 1]
    cdef extent_t span = max(last - first, first - last)
    if span < min(columns.count * CACHE_LINE, knobs[1] or SHORT_ROW_BYTES):
        probe(probes, rows, count, span + 1)
        return Grid(block.src + min(first, last), line_starts(), &probes.at[0], 1, probes.count)
    probe(probes, rows, count, 1)
    return Grid(block.src, &columns.at[0], &probes.at[0], columns.count, probes.count)


cdef void aim_at_source(Workspace* space, const Block* block, Grid next) noexcept nogil:
    cdef Grid own = grid_of(space, block, &space.src_rows, block.rows, &space.row_probes)
    space.ahead.lead = 0
    aim_from_one_to_next(&space.ahead.src, own, next, work_of(space, block))


cdef inline bint is_wide_transposition(const Workspace* space, const Block* block) noexcept nogil:
    return space.schedule.tiling.staggers and block.columns * block.item >= LONG_ROW_BYTES


cdef void aim_across(Workspace* space, const Block* block, const char* next) noexcept nogil:
    """Lead each row by a few lines, and then go on to the same row of the tile at `next`."""
    cdef Lookahead* ahead = &space.ahead
    cdef const char* first = block.src + block.src_columns[0]
    cdef extent_t span = block.src + block.src_columns[block.columns - 1] + block.item - first
    cdef extent_t lines = round_up(span, CACHE_LINE)
    ahead.src.rate = 0
    ahead.lead = (knobs[19] or 2) * CACHE_LINE
    ahead.turn = first + lines - ahead.lead
    ahead.wrap = next - block.src + ahead.lead - lines


cdef void aim_at_next(Workspace* space, const Block* block, const Position* next) noexcept nogil:
    """The next tile's columns are taken to lie as this one's do."""
    cdef const Tiling* tiling = &space.schedule.tiling
    cdef const Plan* plan = &space.schedule.plan
    cdef Offsets* rows = &space.next_src_rows
    cdef extent_t row = cut_start(&tiling.rows, next.row_tile)
    cdef extent_t count = cut_start(&tiling.rows, next.row_tile + 1) - row
    cdef stride_t start
    cdef Block moved = block[0]
    list_offsets(
        &start, plan.axes + plan.along, plan.across, SOURCE,
        cut_start(&tiling.columns, next.column_tile), 1,
    )
    seek(rows, plan.axes, plan.along, SOURCE, row, count)
    moved.src = next.src + rows.base + start - block.src_columns[0]
    if is_wide_transposition(space, block):
        aim_across(space, block, moved.src + rows.at[0] - block.src_rows[0])
    else:
        aim_at_source(space, block, grid_of(space, &moved, rows, count, &space.next_row_probes))


cdef void aim_at_destination(Workspace* space, const Block* block) noexcept nogil:
    """An ordinary store has to read its line first."""
    cdef const Tiling* tiling = &space.schedule.tiling
    cdef extent_t size = block.rows * space.schedule.plan.dst_item
    cdef extent_t lines = ceil_div(size, CACHE_LINE) + (not tiling.in_phase)
    space.ahead.dst.rate = 0
    if tiling.dense_rows and size <= SHORT_COLUMN_BYTES and not (tiling.packed or tiling.streams or knobs[3]):
        start_cursor(
            &space.ahead.dst, Grid(block.out, block.out_columns, line_starts(), block.columns, lines),
            no_grid(), work_of(space, block),
        )
        fetch_lines(&space.ahead.dst, LEAD_LINES // 2)


cdef void run_wide_items(Workspace* space, const Tile* tile) noexcept nogil:
    cdef const Plan* plan = &space.schedule.plan
    cdef const Block* block = &tile.block
    cdef extent_t row, column
    cdef char* dst
    for column in range(block.columns):
        space.output.seam = &space.output.seams[column % MOST_SEAMS]
        for row in range(block.rows):
            dst = block.out + block.out_columns[column]
            dst += block.out_rows[row] if block.out_rows else row * block.out_step
            write_run(
                &space.output, dst, block.src + block.src_columns[column] + block.src_rows[row],
                plan.run, element_at(space, tile, column) + row * plan.run, &space.ahead,
            )


cdef void run_zips(Workspace* space, const Block* block) noexcept nogil:
    """The kernel for odd widths spills, so it stops two rows early, and those then cover it."""
    cdef const Plan* plan = &space.schedule.plan
    cdef bint odd = LANE % block.item != 0
    cdef Block part = block[0]
    part.rows -= 2 * odd
    cdef bint short = part.rows * block.item < kernels.vector_bytes
    if block.columns * block.item < LANE or short and (odd or not kernels.has_masks):
        kernels.copy_items(block, &space.ahead)
        return
    part.src += block.src_columns[0]
    if plan.across == 1 and not short and not plan.axes[plan.along].dst_table:
        part.out, part.out_columns = part.out + block.out_columns[0], NULL
    if not odd:
        kernels.transpose(&part, &space.ahead)
        return
    kernels.transpose_odd(&part, &space.ahead)
    part = block[0]
    part.out += (block.rows - 2) * block.item
    part.src_rows, part.rows = part.src_rows + block.rows - 2, 2
    kernels.copy_items(&part, &space.ahead)


cdef void join_columns(Workspace* space, Tile* tile) noexcept nogil:
    """Take up the columns whose last lines are held, if this tile goes on from there."""
    cdef const Tiling* tiling = &space.schedule.tiling
    cdef const Block* block = &tile.block
    cdef Output* output = &space.output
    cdef extent_t size = block.rows * space.schedule.plan.dst_item
    cdef size_t first = <size_t>block.out + block.out_columns[0]
    tile.streams = tiling.streams and not tiling.packed and size >= CACHE_LINE
    tile.whole_lines = tiling.in_phase and (first | size) % CACHE_LINE == 0
    tile.continues = output.held.count and output.held.end == block.out
    if tile.continues and tile.streams:
        output.held.end, tile.whole_lines = block.out + size, False
        return
    release_columns(output)
    if tile.streams and not tile.whole_lines:
        output.held = Columns(
            block.out, block.out + size, block.out_columns, block.columns,
            max(tiling.next_column, 1), &output.firsts[0], &output.lasts[0],
        )


cdef inline bint needs_no_buffer(const Workspace* space, const Tile* tile) noexcept nogil:
    """Whether the kernel can stream each line as it turns it."""
    cdef const Tiling* tiling = &space.schedule.tiling
    return (
        tiling.method == ZIPS and kernels.has_masks and tile.streams and not knobs[20]
        and (tile.continues or tile.whole_lines)
        and not (tiling.gapped or space.output.converts or LANE % tile.block.item)
        and tile.block.rows * tile.block.item % CACHE_LINE == 0
        and tile.block.columns * tile.block.item >= LANE
    )


cdef inline void choose_way(Workspace* space, Tile* tile) noexcept nogil:
    space.twice = space.schedule.tiling.buffered
    if space.twice:
        join_columns(space, tile)
        space.twice = not needs_no_buffer(space, tile)


cdef inline void run_located(Workspace* space, Tile* tile) noexcept nogil:
    cdef const Tiling* tiling = &space.schedule.tiling
    cdef Block block
    if tiling.buffered:
        if not space.twice:
            block = tile.block
            block.src, block.streams = block.src + block.src_columns[0], True
            block.lasts = NULL if tile.whole_lines else &space.output.lasts[0]
            kernels.transpose(&block, &space.ahead)
        else:
            run_buffered(space, tile)
    elif tiling.method == WIDE_ITEMS:
        run_wide_items(space, tile)
    elif tiling.method == ZIPS:
        run_zips(space, &tile.block)
    else:
        kernels.copy_items(&tile.block, &space.ahead)


cdef void run_tile(Workspace* space, const Position* at, const Position* next) noexcept nogil:
    """`next` is the tile that this thread runs after this one, or NULL."""
    cdef Tile tile
    locate(space, &tile, at)
    choose_way(space, &tile)
    if space.schedule.tiling.looks_ahead:
        aim_at_next(space, &tile.block, next if next else at)
        aim_at_destination(space, &tile.block)
    run_located(space, &tile)


cdef void run_repeated_tile(
    Workspace* space, const Position* at, const Axis* axis, extent_t first, extent_t stop
) noexcept nogil:
    """The same tile at each of these steps of an outer axis."""
    cdef Tile tile
    cdef Block* block = &tile.block
    cdef bint looks_ahead = space.schedule.tiling.looks_ahead
    cdef extent_t step, lead = 1
    cdef Grid grid
    locate(space, &tile, at)
    cdef char* out = block.out
    cdef const char* src = block.src
    cdef extent_t element = tile.element
    if looks_ahead:
        grid = grid_of(space, block, &space.src_rows, block.rows, &space.row_probes)
        lead = max(LEAD_LINES // max(grid.outers * grid.inners, 1), 1)
    cdef const char* base = grid.base
    for step in range(first, stop):
        block.out, block.src = out + dst_offset(axis, step), src + src_offset(axis, step)
        tile.element = element + step * axis.scale
        choose_way(space, &tile)
        if looks_ahead:
            grid.base = base + src_offset(axis, min(step + lead, axis.extent - 1))
            if is_wide_transposition(space, block):
                aim_across(space, block, src + (grid.base - base))
            else:
                aim_at_source(space, block, grid)
            aim_at_destination(space, block)
        run_located(space, &tile)
