"""Transposing a block with a network of zips.

Each lane of each vector is loaded from another source row, so one square of zips inside the lanes
turns a panel of rows into whole vectors of output, with no shuffle across lanes.
"""

from restride.host.kernels.per_level.vector cimport (
    LANES, VECTOR_BYTES, broadcast_lane, load_lanes, opaque, permute, store, store_lanes, stream,
    vector_t, zip_high, zip_low,
)
from restride.host.kernels.table cimport LANE, Block, Lookahead, copy_ends, fetch_ahead, kernels
from restride.plan.sizes cimport CACHE_LINE, extent_t, stride_t


cdef inline void zip_halves(vector_t* square, int width) noexcept nogil:
    cdef vector_t zipped[LANE]
    cdef int half = LANE // width // 2, i
    for i in range(half):
        zipped[2 * i] = zip_low(square[i], square[i + half], width)
        zipped[2 * i + 1] = zip_high(square[i], square[i + half], width)
    for i in range(2 * half):
        square[i] = zipped[i]


cdef inline void turn(vector_t* square, int width) noexcept nogil:
    """Transpose 16 / width vectors, lane by lane."""
    if width <= 8:
        zip_halves(square, width)
    if width <= 4:
        zip_halves(square, width)
    if width <= 2:
        zip_halves(square, width)
    if width <= 1:
        zip_halves(square, width)


cdef inline void load_turned(
    vector_t* square, const char* src, const stride_t* rows, int width
) noexcept nogil:
    cdef int side = LANE // width, i
    for i in range(side):
        square[i] = load_lanes(src, rows + i, side)
    turn(square, width)


cdef inline extent_t take_panel(
    stride_t* panel, int size, const Block* block, extent_t row
) noexcept nogil:
    """The last panel steps back to end with the block; a short block repeats its last row."""
    cdef int i
    if block.rows < size:
        for i in range(size):
            panel[i] = block.src_rows[min(i, block.rows - 1)]
        return 0
    row = min(row, block.rows - size)
    for i in range(size):
        panel[i] = block.src_rows[row + i]
    return row


cdef inline void transpose_of(const Block* block, Lookahead* ahead, int width) noexcept nogil:
    cdef vector_t square[LANE]
    cdef stride_t panel[VECTOR_BYTES]
    cdef const char* src = block.src
    cdef stride_t pitch = block.out_pitch
    cdef int side = LANE // width, i
    cdef extent_t row = 0, column, last = block.columns - side
    cdef char* out
    while row < block.rows:
        row = take_panel(panel, side * LANES, block, row)
        out, column = block.out + row * width, 0
        fetch_ahead(ahead, block.columns * VECTOR_BYTES)
        while True:
            load_turned(square, src + column * width, panel, width)
            target = out + column * pitch
            for i in range(side):
                store(target, square[i])
                target = opaque(target + pitch)
            if column == last:
                break
            column = min(column + side, last)
        row += side * LANES


cdef void transpose(const Block* block, Lookahead* ahead) noexcept nogil:
    """Needs a lane of columns. With less than a vector of rows it writes a whole one anyway."""
    if block.item == 1:
        transpose_of(block, ahead, 1)
    elif block.item == 2:
        transpose_of(block, ahead, 2)
    elif block.item == 4:
        transpose_of(block, ahead, 4)
    elif block.item == 8:
        transpose_of(block, ahead, 8)
    else:
        transpose_of(block, ahead, 16)


cdef inline void transpose_streaming_of(
    const Block* block, Lookahead* ahead, int width
) noexcept nogil:
    cdef vector_t squares[4][4]  # a line is at most four vectors, a lane at most four items
    cdef stride_t panel[CACHE_LINE]
    cdef char* targets[4]
    cdef const stride_t* out_columns = block.out_columns
    cdef const char* src = block.src
    cdef int side = LANE // width, i, part
    cdef extent_t row = 0, column, last = block.columns - side
    cdef char* out
    while row < block.rows:
        take_panel(panel, CACHE_LINE // width, block, row)
        fetch_ahead(ahead, block.columns * CACHE_LINE)
        out, column = block.out + row * width, 0
        while True:
            for part in range(CACHE_LINE // VECTOR_BYTES):
                load_turned(squares[part], src + column * width, panel + part * side * LANES, width)
            for i in range(side):
                targets[i] = out + out_columns[column + i]
            for i in range(side):
                for part in range(CACHE_LINE // VECTOR_BYTES):
                    stream(targets[i] + part * VECTOR_BYTES, squares[part][i])
            if column == last:
                break
            column = min(column + side, last)
        row += CACHE_LINE // width


cdef void transpose_streaming(const Block* block, Lookahead* ahead) noexcept nogil:
    """Straight past the cache, for items of 4, 8 or 16 bytes. Output rows are whole lines."""
    if block.item == 4:
        transpose_streaming_of(block, ahead, 4)
    elif block.item == 8:
        transpose_streaming_of(block, ahead, 8)
    else:
        transpose_streaming_of(block, ahead, 16)


cdef inline void transpose_padded(const Block* block, Lookahead* ahead, int width) noexcept nogil:
    """Spread the items to `width` bytes, turn them, and close them up again."""
    cdef vector_t square[LANE]
    cdef stride_t panel[VECTOR_BYTES]
    cdef stride_t lanes[LANES]
    cdef char spreads[LANE]
    cdef char closes[LANE]
    cdef const char* src = block.src
    cdef stride_t pitch = block.out_pitch
    cdef int side = LANE // width, size = block.item, i
    cdef extent_t row = 0, column, spare
    cdef extent_t last = (block.columns * size - LANE) // size  # its load ends inside the row
    cdef char* out
    for i in range(LANE):
        spreads[i], closes[i] = i // width * size + i % width, i // size * width + i % size
    for i in range(LANES):
        lanes[i] = i * side * size
    cdef vector_t spread = broadcast_lane(spreads), close = broadcast_lane(closes)
    while row < block.rows:
        row = take_panel(panel, side * LANES, block, row)
        out, column = block.out + row * size, 0
        fetch_ahead(ahead, block.columns * size * side * LANES)
        while column <= last:
            for i in range(side):
                square[i] = permute(load_lanes(src + column * size, panel + i, side), spread)
            turn(square, width)
            for i in range(side):
                store_lanes(out + (column + i) * pitch, lanes, permute(square[i], close))
            column += side
        for spare in range(column, block.columns):
            for i in range(side * LANES):
                copy_ends(
                    out + spare * pitch + i * size, src + panel[i] + spare * size, size, width // 2
                )
        row += side * LANES


cdef void transpose_odd(const Block* block, Lookahead* ahead) noexcept nogil:
    """Needs a lane of columns, and may write up to a vector past each output row."""
    if block.item < 4:
        transpose_padded(block, ahead, 4)
    else:
        transpose_padded(block, ahead, 8)


def install():
    kernels.transpose = transpose
    kernels.transpose_streaming = transpose_streaming
    kernels.transpose_odd = transpose_odd
