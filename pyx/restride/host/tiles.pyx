"""Runs one tile over two groups of axes: finds its offsets, and hands it to its kernel."""

from restride.host.aiming cimport aim_at_repeat, aim_at_tile, lead_along_rows
from restride.host.cuts cimport cut_size, cut_start
from restride.host.kernels.lookahead cimport LEAD_LINES
from restride.host.kernels.table cimport LANE, Block, Columns, copy_block, copy_widened, kernels
from restride.host.offsets cimport DESTINATION, SCALE, SOURCE, seek
from restride.host.output cimport MOST_SEAMS, Output, release_columns, write_run
from restride.host.schedule cimport WIDE_ITEMS, ZIPS, Method, Tiling
from restride.host.strips cimport Tile, element_at, run_buffered
from restride.plan.move cimport Axis, dst_offset, src_offset
from restride.plan.planner cimport Plan
from restride.plan.sizes cimport CACHE_LINE, extent_t, stride_t


cdef void locate(Workspace* space, Tile* tile, const Position* at) noexcept nogil:
    cdef const Tiling* tiling = &space.schedule.tiling
    cdef const Plan* plan = &space.schedule.plan
    cdef const Axis* along = plan.axes
    cdef const Axis* across = plan.axes + plan.along
    cdef Block* block = &tile.block
    cdef extent_t row = cut_start(&tiling.rows, at.row_tile)
    cdef extent_t column = cut_start(&tiling.columns, at.column_tile)
    block.rows, block.item = cut_size(&tiling.rows, at.row_tile), plan.src_item
    block.columns = cut_size(&tiling.columns, at.column_tile)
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
    block.head, block.group, tile.element = 0, tiling.group, 0
    block.stages = tiling.stages
    if tiling.aligns_source:
        block.head = -<size_t>(block.src + block.src_rows[0] + block.src_columns[0]) % CACHE_LINE
        block.head //= block.item
    if space.output.varies:
        seek(&space.column_elements, across, plan.across, SCALE, column, block.columns)
        tile.element = at.element + row * plan.run + space.column_elements.base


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
    """A kernel for odd widths that spills stops two rows early, and those then cover it."""
    cdef const Plan* plan = &space.schedule.plan
    cdef bint odd = LANE % block.item != 0
    cdef Block part = block[0]
    part.rows -= 2 if odd and not kernels.has_masks else 0
    cdef bint short = part.rows * block.item < kernels.vector_bytes
    if block.columns * block.item < LANE or short and not kernels.has_masks:
        copy_block(block, &space.ahead)
        return
    part.src += block.src_columns[0]
    if plan.across == 1 and (odd or not short) and not plan.axes[plan.along].dst_table:
        part.out, part.out_columns = part.out + block.out_columns[0], NULL
    (kernels.transpose_odd if odd else kernels.transpose)(&part, &space.ahead)
    if part.rows < block.rows:
        part = block[0]
        part.out += (block.rows - 2) * block.item
        part.src_rows, part.rows = part.src_rows + block.rows - 2, 2
        copy_block(&part, &space.ahead)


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
        output.held.end = block.out + size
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
        tiling.method == ZIPS and tile.streams
        and (tile.whole_lines or tile.continues and kernels.has_masks)
        and not (tiling.gapped or space.output.converts or LANE % tile.block.item)
        and tile.block.rows * tile.block.item % CACHE_LINE == 0
        and tile.block.columns * tile.block.item >= LANE
    )


cdef void run_streamed_zips(Workspace* space, const Tile* tile) noexcept nogil:
    cdef Block block = tile.block
    block.src += block.src_columns[0]
    block.lasts = NULL if tile.whole_lines else &space.output.lasts[0]
    kernels.transpose_streaming(&block, &space.ahead)


cdef inline void choose_way(Workspace* space, Tile* tile) noexcept nogil:
    tile.buffered = tile.streams = False
    if space.schedule.tiling.buffered:
        join_columns(space, tile)
        tile.buffered = not needs_no_buffer(space, tile)


cdef inline void run_located(Workspace* space, const Tile* tile) noexcept nogil:
    cdef Method method = space.schedule.tiling.method
    if tile.buffered:
        run_buffered(space, tile)
    elif tile.streams:
        run_streamed_zips(space, tile)
    elif method == WIDE_ITEMS:
        run_wide_items(space, tile)
    elif method == ZIPS:
        run_zips(space, &tile.block)
    else:
        copy_widened(&tile.block, space.schedule.tiling.widened, &space.ahead)


cdef void run_repeats(
    Workspace* space, Tile* tile, const Position* at, const Position* next
) noexcept nogil:
    """The same tile at some steps of the first outer axis. Small ones look several steps ahead."""
    cdef const Plan* plan = &space.schedule.plan
    cdef const Axis* axis = &plan.axes[plan.along + plan.across]
    cdef Block* block = &tile.block
    cdef stride_t out = block.out - at.dst, src = block.src - at.src
    cdef extent_t element = tile.element, step, later, lead = 0
    cdef const Position* then
    if space.schedule.tiling.looks_ahead:
        lead = max(LEAD_LINES * CACHE_LINE // (block.rows * block.columns * block.item), 1)
    for step in range(at.first_step, at.stop_step):
        block.out = <char*>at.dst + out + dst_offset(axis, step)
        block.src = at.src + src + src_offset(axis, step)
        tile.element = element + step * axis.scale
        choose_way(space, tile)
        if lead:
            then, later = at, step + lead
            if later >= at.stop_step:
                then, later = next, min(later - at.stop_step + next.first_step, next.stop_step - 1)
            aim_at_repeat(space, tile, then.src + src + src_offset(axis, later))
        run_located(space, tile)


cdef void run_tile(Workspace* space, const Position* at, const Position* next) noexcept nogil:
    cdef Tile tile
    locate(space, &tile, at)
    if space.schedule.tiling.leads and not space.schedule.tiling.looks_ahead:
        lead_along_rows(space)
    if space.schedule.tiling.repeats:
        run_repeats(space, &tile, at, next)
        return
    choose_way(space, &tile)
    if space.schedule.tiling.looks_ahead:
        aim_at_tile(space, &tile, next)
    run_located(space, &tile)
