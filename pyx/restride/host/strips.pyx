"""A tile that passes through the thread's buffer, a strip of columns at a time."""

from restride.host.converter cimport convert
from restride.host.kernels.table cimport (
    CONVERTED_AT_ONCE, LANE, copy_list, fetch_ahead, kernels, want_ends,
)
from restride.host.output cimport Output, write_run
from restride.host.schedule cimport ITEMS, Tiling
from restride.host.workspace cimport BUFFER_BYTES, STAGING_BYTES
from restride.plan.planner cimport Plan
from restride.plan.sizes cimport CACHE_LINE, ceil_div, round_up, stride_t


cdef enum:
    LEAST_STRIP_BYTES = 8 << 10
    MOST_STRIP_BYTES = BUFFER_BYTES - (64 << 10)  # the rest is for a sliver that joins a strip

cdef struct Strip:
    extent_t first
    extent_t stop
    stride_t pitch  # between columns in the buffer


cdef inline stride_t spread_pitch(extent_t size) noexcept nogil:
    """An odd number of lines spreads rows over the cache's sets, and leaves room for spill."""
    return round_up(size, 2 * CACHE_LINE) + CACHE_LINE


cdef extent_t end_of_strip(
    const Tiling* tiling, const Block* block, const Strip* strip
) noexcept nogil:
    """A strip of a transposition ends on a source line, and never leaves a sliver behind."""
    cdef const stride_t* columns = block.src_columns + strip.first
    cdef extent_t left = block.columns - strip.first, count = 1
    if left * strip.pitch <= LEAST_STRIP_BYTES and not tiling.gapped:
        return block.columns
    cdef extent_t width = LEAST_STRIP_BYTES // strip.pitch * block.item
    if tiling.method == ITEMS:
        return strip.first + min(max(width // block.item, 1), left)
    width = max(tiling.strip_bytes, width // CACHE_LINE * CACHE_LINE)
    width += -<size_t>(block.src + columns[0]) % CACHE_LINE
    width = min(width, MOST_STRIP_BYTES // strip.pitch * block.item)
    if not tiling.gapped:
        count = min(ceil_div(width, block.item), left)
    while count < left and columns[count] - columns[0] < width:
        count += 1
    return strip.first + (left if columns[left - 1] - columns[count - 1] < LANE else count)


cdef void stage_rows(Workspace* space, Block* block, extent_t span) noexcept nogil:
    """Copy the rows close together, where they share no cache set and may be read past."""
    cdef stride_t pitch = LANE if span <= LANE else round_up(span, CACHE_LINE) | CACHE_LINE
    cdef extent_t row
    if block.rows * pitch <= STAGING_BYTES:  # narrow rows always fit
        copy_list(space.staging, NULL, pitch, block.src, block.src_rows, block.rows, span)
        for row in range(block.rows):
            space.in_staging[row] = row * pitch
        block.src, block.src_rows = &space.staging[0], &space.in_staging[0]


cdef void gather_strip(Workspace* space, Tile* tile, const Strip* strip) noexcept nogil:
    cdef const Tiling* tiling = &space.schedule.tiling
    cdef Block block = tile.block
    cdef const stride_t* columns = block.src_columns + strip.first
    cdef extent_t count = strip.stop - strip.first, i
    cdef extent_t span = columns[count - 1] - columns[0] + block.item
    block.out, block.out_columns, block.out_rows = &space.buffer[0], &space.in_buffer[0], NULL
    block.src_columns, block.columns = columns, count
    block.out_pitch, block.out_step = strip.pitch, block.item
    for i in range(count):
        space.in_buffer[i] = i * strip.pitch
    if tiling.method == ITEMS or span < LANE and not tiling.narrow:
        kernels.copy_items(&block, &tile.ahead)
        return
    if tiling.gapped:  # the items in the gaps are transposed too, and left in the buffer
        for i in range(count):
            space.in_buffer[i] = (columns[i] - columns[0]) // block.item * strip.pitch
    block.src, block.columns = block.src + columns[0], ceil_div(max(span, LANE), block.item)
    if tiling.crowded or span < LANE and not tile.may_read_on:
        stage_rows(space, &block, span)
    (kernels.transpose_odd if LANE % block.item else kernels.transpose)(&block, &tile.ahead)


cdef void scatter_converted(
    Workspace* space, const Tile* tile, extent_t column, const char* data
) noexcept nogil:
    """Write a column whose items have gaps between them in the destination."""
    cdef const Plan* plan = &space.schedule.plan
    cdef const Block* block = &tile.block
    cdef stride_t converted_at[CONVERTED_AT_ONCE]
    cdef extent_t done = 0, rows = min(CONVERTED_AT_ONCE // plan.run, block.rows), row
    cdef char* dst = block.out + block.out_columns[column]
    for row in range(rows):
        converted_at[row] = row * plan.dst_item
    while done < block.rows:
        rows = min(rows, block.rows - done)
        convert(
            &space.output.converter, space.output.converted, data + done * plan.src_item,
            rows * plan.run, element_at(space, tile, column) + done * plan.run,
        )
        copy_list(
            dst if block.out_rows else dst + done * block.out_step,
            block.out_rows + done if block.out_rows else NULL,
            block.out_step, space.output.converted, converted_at, rows, plan.dst_item,
        )
        done += rows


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


cdef inline extent_t count_adjoining(
    const stride_t* starts, extent_t most, extent_t size
) noexcept nogil:
    cdef extent_t count = 1
    while count < most and starts[count] == starts[0] + count * size:
        count += 1
    return count


cdef void write_strip(Workspace* space, Tile* tile, const Strip* strip) noexcept nogil:
    """Columns that adjoin both in the buffer and in the destination are written as one."""
    cdef const Plan* plan = &space.schedule.plan
    cdef const Tiling* tiling = &space.schedule.tiling
    cdef const Block* block = &tile.block
    cdef const char* data
    cdef extent_t column = strip.first, joined
    while column < strip.stop:
        joined, data = 1, space.buffer + space.in_buffer[column - strip.first]
        if not tiling.dense_rows:
            scatter_converted(space, tile, column, data)
        elif tiling.shared_rows:
            write_whole_lines(space, tile, column, data)
        else:
            if strip.pitch == block.rows * block.item:
                joined = count_adjoining(
                    block.out_columns + column, strip.stop - column, block.rows * plan.dst_item
                )
            write_run(
                &space.output, block.out + block.out_columns[column], data,
                joined * block.rows * plan.run, element_at(space, tile, column),
            )
        fetch_ahead(&tile.ahead, joined * block.rows * block.item)
        column += joined


cdef void run_buffered(Workspace* space, Tile* tile) noexcept nogil:
    cdef const Plan* plan = &space.schedule.plan
    cdef const Tiling* tiling = &space.schedule.tiling
    cdef const Block* block = &tile.block
    cdef extent_t size = block.rows * block.item, column
    cdef bint padded = tiling.method != ITEMS and not tiling.packed
    cdef bint whole_lines = tiling.packed or tile.follows and tile.own_rows < block.rows
    cdef Strip strip = Strip(0, 0, spread_pitch(size) if padded else size)
    while strip.stop < block.columns:
        strip.first = strip.stop
        strip.stop = end_of_strip(tiling, block, &strip)
        if tiling.streams and not whole_lines:
            for column in range(strip.first, strip.stop):
                want_ends(block.out + block.out_columns[column], block.rows * plan.dst_item)
        gather_strip(space, tile, &strip)
        if tiling.streams or space.output.converts or tiling.packed and plan.across == 1:
            write_strip(space, tile, &strip)
        else:
            copy_list(
                block.out, block.out_columns + strip.first, 0, space.buffer, space.in_buffer,
                strip.stop - strip.first, size,
            )
