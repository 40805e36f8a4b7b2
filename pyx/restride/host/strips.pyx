"""A tile that passes through the thread's buffer, a strip of columns at a time."""

from restride.host.converter cimport convert
from restride.host.kernels.lookahead cimport fetch_ahead, prefetch
from restride.host.kernels.table cimport LANE, copy_block, copy_list, copy_widened, kernels
from restride.host.offsets cimport Offsets, highest_offset
from restride.host.output cimport CONVERTED_BYTES, MOST_SEAMS, Output, write_run
from restride.host.schedule cimport ITEMS, Tiling
from restride.host.workspace cimport BUFFER_BYTES
from restride.plan.planner cimport Plan
from restride.plan.sizes cimport CACHE_LINE, ceil_div, round_up, stride_t


cdef enum:
    RUNS_AHEAD = 4
    STRIP_BYTES = 4 << 10  # short strips keep reading and writing going at once

cdef struct Strip:
    extent_t first
    extent_t stop
    stride_t pitch  # between columns in the buffer


cdef inline stride_t pitch_in_buffer(const Tiling* tiling, const Block* block) noexcept nogil:
    """An odd number of lines spreads long columns over the cache's sets."""
    cdef extent_t size = block.rows * block.item
    if tiling.method == ITEMS or tiling.packed:
        return size
    if LANE % block.item:
        size += CACHE_LINE  # that kernel spills
    return round_up(size, CACHE_LINE) | (CACHE_LINE if size > 4 * CACHE_LINE else 0)


cdef void place_columns(Workspace* space, stride_t pitch) noexcept nogil:
    """The items in a transposition's gaps are turned too, and have their places in the buffer."""
    cdef const Offsets* columns = &space.src_columns
    cdef unsigned item = space.schedule.plan.src_item
    cdef extent_t i
    if space.buffer_pitch == pitch and space.buffer_version == columns.version:
        return
    space.buffer_pitch, space.buffer_version = pitch, columns.version
    if space.schedule.tiling.gapped:
        for i in range(columns.count):
            space.in_buffer[i] = <unsigned>(columns.at[i] - columns.at[0]) // item * pitch
    else:
        for i in range(columns.count):
            space.in_buffer[i] = i * pitch


cdef inline char* origin_of(Workspace* space, const Strip* strip) noexcept nogil:
    """What `in_buffer` counts from while this strip is in the buffer."""
    return <char*>(<stride_t>space.buffer - space.in_buffer[strip.first])


cdef extent_t end_of_strip(
    const Tiling* tiling, const Block* block, const Strip* strip
) noexcept nogil:
    """A strip of a transposition is whole lines wide, and never leaves a sliver behind."""
    cdef const stride_t* columns = block.src_columns + strip.first
    cdef extent_t left = block.columns - strip.first, count = max(STRIP_BYTES // strip.pitch, 1)
    if tiling.method == ITEMS:
        return strip.first + min(count, left)
    cdef extent_t width = round_up(count * block.item, CACHE_LINE)
    if LANE % block.item:
        width = round_up(width, 16 * block.item)
    if not strip.first:
        width += block.head * block.item
    cdef extent_t low = 1, middle
    count = min(ceil_div(width, block.item), left)
    while tiling.gapped and low < count:
        middle = (low + count) // 2
        if columns[middle] - columns[0] < width:
            low = middle + 1
        else:
            count = middle
    return strip.first + (left if columns[left - 1] - columns[count - 1] < LANE else count)


cdef void stage_rows(Workspace* space, Block* block, extent_t span) noexcept nogil:
    """Copy rows that are shorter than a lane to where they may be read past."""
    cdef extent_t row
    cdef char* staging = space.buffer + BUFFER_BYTES // 2  # so few columns take up less than this
    copy_list(staging, NULL, LANE, block.src, block.src_rows, block.rows, span, &space.ahead)
    for row in range(block.rows):
        space.in_staging[row] = row * LANE
    block.src, block.src_rows = staging, &space.in_staging[0]


cdef void gather_strip(Workspace* space, const Tile* tile, const Strip* strip) noexcept nogil:
    cdef const Tiling* tiling = &space.schedule.tiling
    cdef Block block = tile.block
    cdef const stride_t* columns = block.src_columns + strip.first
    cdef extent_t count = strip.stop - strip.first
    cdef extent_t span = columns[count - 1] - columns[0] + block.item
    block.out, block.out_rows = origin_of(space, strip), NULL
    block.out_columns = &space.in_buffer[strip.first]
    block.src_columns, block.columns = columns, count
    block.out_pitch, block.out_step = strip.pitch, block.item
    if tiling.method == ITEMS or span < LANE and not tiling.narrow:
        copy_widened(&block, tiling.widened, &space.ahead)
        return
    block.src, block.columns = block.src + columns[0], ceil_div(max(span, LANE), block.item)
    block.out, block.out_columns = &space.buffer[0], NULL
    block.head = 0 if strip.first else block.head
    if span < LANE and (
        <stride_t>block.src + highest_offset(&space.src_rows) + 2 * LANE > space.readable_until
    ):
        stage_rows(space, &block, span)
    (kernels.transpose_odd if LANE % block.item else kernels.transpose)(&block, &space.ahead)


cdef inline extent_t count_adjoining(
    const stride_t* starts, extent_t most, extent_t size
) noexcept nogil:
    cdef extent_t count = 1
    while count < most and starts[count] == starts[0] + count * size:
        count += 1
    return count


cdef inline void take_up_run(Workspace* space, const Block* block, extent_t column) noexcept nogil:
    """Each turn of the first axis across is a run with its own seam: a later tile may go on there.

    If this one does not, the next few are unlikely to, and their ends will have to be read.
    """
    cdef const Plan* plan = &space.schedule.plan
    cdef extent_t turn = plan.axes[plan.along].extent, later = column + RUNS_AHEAD * turn
    space.output.seam = &space.output.seams[column // turn % MOST_SEAMS]
    if space.output.seam.end != block.out + block.out_columns[column] and later < block.columns:
        prefetch(block.out + block.out_columns[later])
        prefetch(block.out + block.out_columns[later] + turn * block.rows * plan.dst_item - 1)


cdef void write_packed(Workspace* space, const Tile* tile, const Strip* strip) noexcept nogil:
    """Columns that adjoin in the destination are written as one run."""
    cdef const Plan* plan = &space.schedule.plan
    cdef const Block* block = &tile.block
    cdef extent_t column = strip.first, joined = strip.stop - column
    while column < strip.stop:
        if plan.across > 1:
            joined = count_adjoining(
                block.out_columns + column, strip.stop - column, block.rows * plan.dst_item
            )
            if space.output.streams:
                take_up_run(space, block, column)
        write_run(
            &space.output, block.out + block.out_columns[column],
            space.buffer + (column - strip.first) * strip.pitch, joined * block.rows * plan.run,
            element_at(space, tile, column), &space.ahead,
        )
        column += joined


cdef void write_columns(
    Workspace* space, const Tile* tile, Block* columns, extent_t first
) noexcept nogil:
    """These columns of the tile, from the `first` on, are ready and dense in their source."""
    cdef char* firsts = space.output.firsts + first * CACHE_LINE
    cdef char* lasts = space.output.lasts + first * CACHE_LINE
    cdef extent_t row
    if not space.schedule.tiling.dense_rows:
        for row in range(columns.rows):
            space.in_staging[row] = row * columns.item
        columns.src_rows = &space.in_staging[0]
        copy_block(columns, &space.ahead)
    elif tile.streams:
        fetch_ahead(&space.ahead, columns.columns * columns.rows * columns.item)
        kernels.stream_columns(
            columns, NULL if tile.whole_lines else lasts, NULL if tile.continues else firsts
        )
    else:
        copy_list(
            columns.out, columns.out_columns, 0, columns.src, columns.src_columns,
            columns.columns, columns.rows * columns.item, &space.ahead,
        )


cdef void convert_columns(
    Workspace* space, const Tile* tile, Block* columns, extent_t first
) noexcept nogil:
    """If no operand varies, one call takes them all, with the padding between them."""
    cdef Output* output = &space.output
    cdef const stride_t* at = columns.src_columns
    cdef extent_t count = columns.rows * space.schedule.plan.run, i
    cdef extent_t src_size = output.src_size, dst_size = output.dst_size
    cdef int size_bits = 0
    while 1 << size_bits < src_size:
        size_bits += 1
    for i in range(columns.columns):
        space.in_converted[i] = ((at[i] - at[0]) >> size_bits) * dst_size
    if output.varies:
        for i in range(columns.columns):
            convert(
                &output.converter, output.converted + space.in_converted[i], columns.src + at[i],
                count, element_at(space, tile, first + i),
            )
    else:
        count += (at[columns.columns - 1] - at[0]) >> size_bits
        convert(&output.converter, output.converted, columns.src + at[0], count, 0)
    columns.src, columns.src_columns = &output.converted[0], &space.in_converted[0]
    columns.item = space.schedule.plan.dst_item


cdef extent_t count_convertible(
    const Output* output, const Block* columns, stride_t pitch
) noexcept nogil:
    """How many of these columns fit in the room for converted ones, with any gaps between them."""
    cdef extent_t room = CONVERTED_BYTES * output.src_size // output.dst_size
    cdef extent_t count = columns.columns
    while count > 1 and columns.src_columns[count - 1] - columns.src_columns[0] + pitch > room:
        count //= 2
    return count


cdef void write_strip(Workspace* space, const Tile* tile, const Strip* strip) noexcept nogil:
    cdef extent_t first = strip.first
    cdef Block columns
    while first < strip.stop:
        columns = tile.block
        columns.out_columns, columns.columns = columns.out_columns + first, strip.stop - first
        columns.src, columns.src_columns = origin_of(space, strip), &space.in_buffer[first]
        if space.output.converts:
            columns.columns = count_convertible(&space.output, &columns, strip.pitch)
            convert_columns(space, tile, &columns, first)
        write_columns(space, tile, &columns, first)
        first += columns.columns


cdef void run_buffered(Workspace* space, const Tile* tile) noexcept nogil:
    cdef const Tiling* tiling = &space.schedule.tiling
    cdef Strip strip = Strip(0, 0, pitch_in_buffer(tiling, &tile.block))
    place_columns(space, strip.pitch)
    while strip.stop < tile.block.columns:
        strip.first = strip.stop
        strip.stop = end_of_strip(tiling, &tile.block, &strip)
        gather_strip(space, tile, &strip)
        if tiling.packed:
            write_packed(space, tile, &strip)
        else:
            write_strip(space, tile, &strip)
