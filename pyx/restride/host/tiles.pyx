"""Runs one tile: gather it in the destination's order, then write it out.

Inside the cache and with nothing to convert, most tiles are gathered straight into the
destination. Otherwise they pass through the thread's buffer a strip at a time.
"""

from restride.host.converter cimport convert
from restride.host.kernels.table cimport (
    CONVERTED_AT_ONCE, LANE, Block, Lookahead, Pattern, fetch_ahead, kernels, prefetch,
)
from restride.host.offsets cimport DESTINATION, SCALE, SOURCE, list_offsets, seek
from restride.host.output cimport MOST_SEAMS, Output, open_output, write_run
from restride.host.schedule cimport (
    FILLS, ITEMS, RUNS, SHUFFLES, STREAMED_ZIPS, WIDE_ITEMS, ZIPS, cut_start, make_schedule,
)
from restride.plan.move cimport Axis
from restride.plan.planner cimport Plan
from restride.plan.sizes cimport CACHE_LINE, magnitude, round_up


cdef enum:
    HEAD_START_BYTES = 1024  # of the next run; then the hardware's prefetcher has caught on
    STRIP_BYTES = 8 << 10
    SPARE_BYTES = 64 << 10  # of the buffer: for a sliver that joins a strip

cdef struct Tile:
    Block block  # from the source straight to the destination
    extent_t element  # of row 0, less the column's share
    extent_t own_rows  # the block's other rows are the next tile's
    bint follows  # a tile that has finished this one's first lines
    Lookahead ahead

cdef stride_t NO_OFFSET = 0


cdef void prepare_workspace(Workspace* space, const Move* move, bint streams) noexcept nogil:
    make_schedule(&space.schedule, move, streams)
    open_output(&space.output, move, space.schedule.streams, space.schedule.plane_count)
    space.src_rows.count = space.next_src_rows.count = space.dst_rows.count = 0
    space.src_columns.count = space.dst_columns.count = space.column_elements.count = 0


cdef inline void want_ends(char* dst, extent_t size) noexcept nogil:
    """A line that a streamed run only partly covers is read first, so ask for it early."""
    if <size_t>dst % CACHE_LINE:
        prefetch(dst, 1, 3)
    if <size_t>(dst + size) % CACHE_LINE:
        prefetch(dst + size - 1, 1, 3)


cdef void run_piece(Workspace* space, const Position* at, const Position* next) noexcept nogil:
    """A piece of one long item."""
    cdef const Schedule* schedule = &space.schedule
    cdef extent_t first = cut_start(&schedule.rows, at.row_tile), size = space.output.src_size
    cdef extent_t count = cut_start(&schedule.rows, at.row_tile + 1) - first
    cdef Lookahead ahead
    if next and next.row_tile == 0 and schedule.looks_ahead:
        ahead = Lookahead(next.src, &NO_OFFSET, 1, min(HEAD_START_BYTES, count * size), 0, 0)
        fetch_ahead(&ahead, 1)
    write_run(
        &space.output, at.dst + first * space.output.dst_size, at.src + first * size, count,
        at.element + first,
    )


cdef void run_fill(Workspace* space, const Position* at) noexcept nogil:
    cdef const Schedule* schedule = &space.schedule
    cdef const Plan* plan = &schedule.plan
    cdef extent_t first = cut_start(&schedule.rows, at.row_tile), steps
    cdef extent_t stop = cut_start(&schedule.rows, at.row_tile + 1)
    if not schedule.buffered:
        kernels.fill(at.dst + first * plan.dst_item, at.src, plan.src_item, stop - first)
        return
    kernels.fill(space.buffer, at.src, plan.src_item, min(stop - first, schedule.burst))
    while first < stop:
        steps = min(stop - first, schedule.burst)
        write_run(
            &space.output, at.dst + first * plan.dst_item, space.buffer, steps * plan.run,
            at.element + first * plan.run,
        )
        first += steps


cdef inline void fetch_steps(const Pattern* pattern, const char* src, extent_t steps) noexcept nogil:
    cdef stride_t reach = steps * pattern.src_step
    cdef Lookahead ahead = Lookahead(
        src + min(reach, 0), &pattern.stream_starts[0], pattern.streams, magnitude(reach), 0, 0
    )
    fetch_ahead(&ahead, 1)


cdef void write_planes(
    Workspace* space, const Position* at, extent_t first, extent_t steps
) noexcept nogil:
    cdef const Schedule* schedule = &space.schedule
    cdef const Axis* axis = &schedule.plan.axes[schedule.plan.along - 1]
    cdef extent_t plane
    for plane in range(schedule.plane_count):
        space.output.seam = &space.output.seams[plane % MOST_SEAMS]
        write_run(
            &space.output,
            at.dst + first * axis.dst + schedule.planes[plane],
            space.buffer + plane * schedule.plane_pitch,
            steps * schedule.cell_elements,
            at.element + first * axis.scale + schedule.plane_elements[plane],
        )


cdef void run_shuffle(Workspace* space, const Position* at, const Position* next) noexcept nogil:
    """In short bursts, so that fetching, shuffling and writing all go on at once."""
    cdef const Schedule* schedule = &space.schedule
    cdef const Axis* axis = &schedule.plan.axes[schedule.plan.along - 1]
    cdef extent_t first = cut_start(&schedule.rows, at.row_tile), steps
    cdef extent_t stop = cut_start(&schedule.rows, at.row_tile + 1)
    while first < stop:
        steps = schedule.burst if stop - first >= 2 * schedule.burst else stop - first
        if schedule.looks_ahead and first + steps < stop:
            fetch_steps(&schedule.pattern, at.src + (first + steps) * axis.src, steps)
        elif schedule.looks_ahead and next:
            fetch_steps(
                &schedule.pattern, next.src + cut_start(&schedule.rows, next.row_tile) * axis.src, steps
            )
        kernels.shuffle(
            &space.buffer[0] if schedule.buffered else at.dst + first * axis.dst,
            at.src + first * axis.src, &schedule.pattern, steps,
        )
        if schedule.buffered:
            write_planes(space, at, first, steps)
        first += steps


cdef void locate(Workspace* space, Tile* tile, const Position* at) noexcept nogil:
    cdef const Schedule* schedule = &space.schedule
    cdef const Plan* plan = &schedule.plan
    cdef const Axis* across = plan.axes + plan.along
    cdef Block* block = &tile.block
    cdef extent_t row = cut_start(&schedule.rows, at.row_tile)
    cdef extent_t column = cut_start(&schedule.columns, at.column_tile)
    tile.own_rows = cut_start(&schedule.rows, at.row_tile + 1) - row
    tile.follows = row and schedule.shared_rows
    block.rows = min(tile.own_rows + schedule.shared_rows, schedule.rows.total - row)
    block.columns = cut_start(&schedule.columns, at.column_tile + 1) - column
    seek(&space.src_rows, plan.axes, plan.along, SOURCE, row, block.rows)
    seek(&space.src_columns, across, plan.across, SOURCE, column, block.columns)
    seek(&space.dst_columns, across, plan.across, DESTINATION, column, block.columns)
    block.item, block.src = plan.src_item, at.src + space.src_rows.base + space.src_columns.base
    block.src_rows, block.src_columns = &space.src_rows.at[0], &space.src_columns.at[0]
    block.out, block.out_columns = at.dst + space.dst_columns.base, &space.dst_columns.at[0]
    block.out_pitch, block.out_step = across.dst, plan.axes[0].dst
    if schedule.dense_rows or plan.along == 1 and not plan.axes[0].dst_table:
        block.out, block.out_rows = block.out + row * block.out_step, NULL
    else:
        seek(&space.dst_rows, plan.axes, plan.along, DESTINATION, row, block.rows)
        block.out, block.out_rows = block.out + space.dst_rows.base, &space.dst_rows.at[0]
    if space.output.converts:
        seek(&space.column_elements, across, plan.across, SCALE, column, block.columns)
        tile.element = at.element + row * plan.run + space.column_elements.base


cdef void aim_ahead(Workspace* space, Tile* tile, const Position* next) noexcept nogil:
    """Point the lookahead at the next tile's source rows, if those are nearly dense."""
    cdef const Schedule* schedule = &space.schedule
    cdef const Plan* plan = &schedule.plan
    cdef const Block* block = &tile.block
    cdef stride_t reach = block.src_columns[block.columns - 1] - block.src_columns[0], start
    cdef extent_t row = cut_start(&schedule.rows, next.row_tile)
    cdef extent_t stop = cut_start(&schedule.rows, next.row_tile + 1) + schedule.shared_rows
    cdef extent_t rows = min(stop, schedule.rows.total) - row
    if magnitude(reach) > 4 * block.columns * block.item:
        return
    seek(&space.next_src_rows, plan.axes, plan.along, SOURCE, row, rows)
    list_offsets(
        &start, plan.axes + plan.along, plan.across, SOURCE,
        cut_start(&schedule.columns, next.column_tile), 1,
    )
    tile.ahead = Lookahead(
        next.src + space.next_src_rows.base + start + min(reach, 0), &space.next_src_rows.at[0],
        rows, magnitude(reach) + block.item, 0, block.columns * block.item * schedule.cost // 4,
    )


cdef inline extent_t element_at(Workspace* space, const Tile* tile, extent_t column) noexcept nogil:
    return tile.element + space.column_elements.at[column] if space.output.converts else 0


cdef void scatter_converted(
    Workspace* space, const Tile* tile, extent_t column, const char* data
) noexcept nogil:
    """Write a column whose items have gaps between them in the destination."""
    cdef const Plan* plan = &space.schedule.plan
    cdef stride_t converted_at[CONVERTED_AT_ONCE]
    cdef extent_t done = 0, most = min(CONVERTED_AT_ONCE // plan.run, tile.block.rows), row
    cdef Lookahead nothing = Lookahead(NULL, NULL, 0, 0, 0, 0)
    cdef Block block = Block(
        tile.block.out, &space.output.converted[0], tile.block.out_columns + column, NULL, &NO_OFFSET,
        &converted_at[0], 0, 1, plan.dst_item, 0, tile.block.out_step,
    )
    for row in range(most):
        converted_at[row] = row * plan.dst_item
    while done < tile.block.rows:
        block.rows = min(most, tile.block.rows - done)
        if tile.block.out_rows:
            block.out_rows = tile.block.out_rows + done
        else:
            block.out = tile.block.out + done * block.out_step
        convert(
            &space.output.converter, space.output.converted, data + done * plan.src_item,
            block.rows * plan.run, element_at(space, tile, column) + done * plan.run,
        )
        kernels.copy_items(&block, &nothing)
        done += block.rows


cdef inline void write_whole_lines(
    Workspace* space, const Tile* tile, extent_t column, const char* data
) noexcept nogil:
    """Write a column from the first line that starts in this tile to the end of the last."""
    cdef Output* output = &space.output
    cdef char* dst = tile.block.out + tile.block.out_columns[column]
    cdef extent_t item = space.schedule.plan.dst_item, stop = tile.own_rows * item
    cdef extent_t start = -<size_t>dst % CACHE_LINE if tile.follows else 0
    stop = min(stop + <extent_t>(-<size_t>(dst + stop) % CACHE_LINE), tile.block.rows * item)
    if start >= stop:
        return
    if not output.converts:
        kernels.stream_run(output.seam, dst + start, data + start, stop - start)
        return
    start, stop = start // output.dst_size, stop // output.dst_size
    write_run(
        output, dst + start * output.dst_size, data + start * output.src_size, stop - start,
        element_at(space, tile, column) + start,
    )


cdef void write_strip(
    Workspace* space, Tile* tile, extent_t first, extent_t stop, stride_t pitch
) noexcept nogil:
    """Write columns from the buffer, joining those that adjoin both there and in the destination."""
    cdef const Plan* plan = &space.schedule.plan
    cdef const Block* block = &tile.block
    cdef const stride_t* in_buffer = space.out_columns - first
    cdef const char* data
    cdef extent_t joined, row_bytes = block.rows * plan.dst_item
    cdef bint packed = pitch == block.rows * block.item and not space.schedule.gapped
    while first < stop:
        joined, data = 1, space.buffer + in_buffer[first]
        if not space.schedule.dense_rows:
            scatter_converted(space, tile, first, data)
        elif space.schedule.shared_rows:
            write_whole_lines(space, tile, first, data)
        else:
            while (
                packed and first + joined < stop
                and block.out_columns[first + joined] == block.out_columns[first] + joined * row_bytes
            ):
                joined += 1
            write_run(
                &space.output, block.out + block.out_columns[first], data,
                joined * block.rows * plan.run, element_at(space, tile, first),
            )
        fetch_ahead(&tile.ahead, joined * block.rows * block.item)
        first += joined


cdef extent_t end_of_strip(
    const Schedule* schedule, const Block* block, extent_t first, stride_t pitch
) noexcept nogil:
    """A strip of a transposition ends on a source line, and never leaves a sliver behind."""
    cdef extent_t most = min((BUFFER_BYTES - SPARE_BYTES) // pitch, block.columns - first), count = 1
    cdef const stride_t* columns = block.src_columns + first
    cdef extent_t width = STRIP_BYTES // pitch * block.item
    if schedule.method == ITEMS:
        return first + min(max(STRIP_BYTES // pitch, 1), most)
    width = max(schedule.strip_bytes, width // CACHE_LINE * CACHE_LINE)
    width += -<size_t>(block.src + columns[0]) % CACHE_LINE
    if not schedule.gapped:
        count = min(round_up(width, block.item) // block.item, most)
    else:
        width = min(width, (BUFFER_BYTES - SPARE_BYTES) // pitch * block.item)
        while count < most and columns[count] - columns[0] < width:
            count += 1
    if first + count < block.columns and (
        block.src_columns[block.columns - 1] - columns[count - 1] < LANE
    ):
        return block.columns
    return first + count


cdef void gather_strip(
    Workspace* space, Tile* tile, extent_t first, extent_t stop, stride_t pitch
) noexcept nogil:
    """Fill the buffer, and note in `out_columns` where in it each column is."""
    cdef Block strip = tile.block
    cdef const stride_t* columns = strip.src_columns + first
    cdef extent_t count = stop - first, span = columns[count - 1] - columns[0] + strip.item, i
    strip.out, strip.out_columns, strip.out_rows = &space.buffer[0], &space.out_columns[0], NULL
    strip.src_columns, strip.columns = columns, count
    strip.out_pitch, strip.out_step = pitch, strip.item
    for i in range(count):
        space.out_columns[i] = i * pitch
    if space.schedule.method == ITEMS or span < LANE:
        kernels.copy_items(&strip, &tile.ahead)
        return
    if space.schedule.gapped:  # the items in the gaps are transposed too, and left in the buffer
        strip.columns = span // strip.item
        for i in range(count):
            space.out_columns[i] = (columns[i] - columns[0]) // strip.item * pitch
    strip.src += columns[0]
    (kernels.transpose_odd if LANE % strip.item else kernels.transpose)(&strip, &tile.ahead)


cdef void run_buffered(Workspace* space, Tile* tile) noexcept nogil:
    cdef const Schedule* schedule = &space.schedule
    cdef const Block* block = &tile.block
    cdef stride_t pitch = block.rows * block.item
    cdef extent_t first = 0, stop, column
    if schedule.method != ITEMS and not schedule.packed:
        # An odd number of lines spreads the rows over the cache's sets, and leaves room for spill.
        pitch = round_up(pitch, 2 * CACHE_LINE) + CACHE_LINE
    while first < block.columns:
        stop = end_of_strip(schedule, block, first, pitch)
        if schedule.streams and not schedule.packed and not (tile.follows and tile.own_rows < block.rows):
            for column in range(first, stop):
                want_ends(
                    block.out + block.out_columns[column], block.rows * schedule.plan.dst_item
                )
        gather_strip(space, tile, first, stop, pitch)
        write_strip(space, tile, first, stop, pitch)
        first = stop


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


cdef void run_zips(Block* block, Lookahead* ahead) noexcept nogil:
    if block.rows * block.item < kernels.vector_bytes or block.columns * block.item < LANE:
        kernels.copy_items(block, ahead)
    else:
        block.src += block.src_columns[0]
        block.out += block.out_columns[0]
        kernels.transpose(block, ahead)


cdef inline Block some_rows(const Block* block, extent_t first, extent_t stop) noexcept nogil:
    cdef Block part = block[0]
    part.out, part.src_rows, part.rows = part.out + first * part.item, part.src_rows + first, stop - first
    return part


cdef void run_streamed_zips(Tile* tile) noexcept nogil:
    """The whole lines of each output row are streamed; its ends are stored the usual way."""
    cdef const Block* block = &tile.block
    cdef extent_t line = CACHE_LINE // block.item
    cdef extent_t first = -<size_t>(block.out + block.out_columns[0]) % CACHE_LINE // block.item
    first = min(first, block.rows)
    cdef extent_t stop = first + (block.rows - first) // line * line
    cdef Block part
    tile.ahead.rows_left = 0
    if block.columns * block.item < LANE:
        first = stop = 0
    part = some_rows(block, 0, first)
    kernels.copy_items(&part, &tile.ahead)
    part = some_rows(block, first, stop)
    part.src += part.src_columns[0]
    kernels.transpose_streaming(&part, &tile.ahead)
    part = some_rows(block, stop, block.rows)
    kernels.copy_items(&part, &tile.ahead)


cdef void run_tile(Workspace* space, const Position* at, const Position* next) noexcept nogil:
    """`next` is the tile that this thread runs after this one, or NULL."""
    cdef const Schedule* schedule = &space.schedule
    cdef Tile tile
    if schedule.method == RUNS:
        run_piece(space, at, next)
        return
    if schedule.method == FILLS:
        run_fill(space, at)
        return
    if schedule.method == SHUFFLES:
        run_shuffle(space, at, next)
        return
    locate(space, &tile, at)
    tile.ahead.rows_left = tile.ahead.credit = 0
    if next and schedule.looks_ahead:
        aim_ahead(space, &tile, next)
    if schedule.method == WIDE_ITEMS:
        run_wide_items(space, &tile)
    elif schedule.method == STREAMED_ZIPS:
        run_streamed_zips(&tile)
    elif schedule.buffered:
        run_buffered(space, &tile)
    elif schedule.method == ZIPS:
        run_zips(&tile.block, &tile.ahead)
    else:
        kernels.copy_items(&tile.block, &tile.ahead)
