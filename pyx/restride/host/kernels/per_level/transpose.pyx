"""Transposing a block with a network of zips.

Once each lane of each vector holds part of another source row, one square of zips inside the lanes
turns a panel of rows into whole vectors of output. Whole vectors are read and their lanes dealt out
where the rows are long enough: a line that is read only once cannot be evicted in between.
"""

from restride.host.kernels.lookahead cimport Lookahead, fetch_ahead, fetch_panel
from restride.host.kernels.per_level.vector cimport (
    LANES, MASKS, VECTOR_BYTES, broadcast_lane, load, load_lanes, opaque, permute, pick_of_two,
    store, store_lanes, store_some, stream, turn_lanes, vector_t, zip_high, zip_low,
)
from restride.host.kernels.table cimport LANE, Block, copy_ends, first_bytes, kernels
from restride.plan.sizes cimport CACHE_LINE, extent_t, stride_t


cdef struct Target:  # where a panel's columns go
    char* out
    const stride_t* columns  # NULL: `pitch` apart
    stride_t pitch
    extent_t size
    bint streams
    char* lasts

cdef char COUNTING[2 * CACHE_LINE]
cdef int byte
for byte in range(2 * CACHE_LINE):
    COUNTING[byte] = byte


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


cdef inline void store_turned(
    const Target* target, extent_t column, vector_t* square, int width, int first, int stop
) noexcept nogil:
    """Only columns `first` to `stop` of the square are new. Others must not be streamed again."""
    cdef char* out = target.out + column * target.pitch
    cdef int i
    cdef size_t back
    turn(square, width)
    if MASKS and target.streams and target.lasts:
        for i in range(LANE // width):
            if not first <= i < stop:
                continue
            out, last = target.out + target.columns[column + i], target.lasts + (column + i) * CACHE_LINE
            back = <size_t>out % CACHE_LINE
            stream(out - back, pick_of_two(load(last), square[i], load(COUNTING + CACHE_LINE - back)))
            store(last, square[i])
    elif MASKS and target.streams:
        for i in range(LANE // width):
            if first <= i < stop:
                stream(target.out + target.columns[column + i], square[i])
    elif MASKS and target.columns and target.size < VECTOR_BYTES:
        for i in range(LANE // width):
            store_some(target.out + target.columns[column + i], square[i], first_bytes(target.size))
    elif target.columns:
        for i in range(LANE // width):
            store(target.out + target.columns[column + i], square[i])
    else:
        for i in range(LANE // width):
            store(out, square[i])
            out = <char*>opaque(out + target.pitch)


cdef inline void turn_a_lane(
    const Target* target, extent_t column, const char* src, const stride_t* rows, int width,
    int first, int stop,
) noexcept nogil:
    cdef vector_t square[LANE]
    cdef int side = LANE // width, i
    for i in range(side):
        square[i] = load_lanes(src, rows + i, side)
    store_turned(target, column, square, width, first, stop)


cdef inline void turn_a_vector(
    const Target* target, extent_t column, const char* src, const stride_t* rows, int width
) noexcept nogil:
    cdef vector_t squares[LANES][LANE]
    cdef vector_t dealt[LANES]
    cdef int side = LANE // width, i, lane
    for i in range(side):
        for lane in range(LANES):
            dealt[lane] = load(src + rows[lane * side + i])
        turn_lanes(dealt)
        for lane in range(LANES):
            squares[lane][i] = dealt[lane]
    for lane in range(LANES):
        store_turned(target, column + lane * side, squares[lane], width, 0, side)


cdef inline const stride_t* pad_rows(stride_t* panel, int size, const Block* block) noexcept nogil:
    """A block that is shorter than a panel repeats its last row."""
    cdef int i
    if block.rows >= size:
        return block.src_rows
    for i in range(size):
        panel[i] = block.src_rows[min(i, block.rows - 1)]
    return panel


cdef inline void transpose_of(const Block* block, Lookahead* ahead, int width) noexcept nogil:
    """A line of columns at a time. The last panel and the last lane step back to fit."""
    cdef stride_t short_panel[VECTOR_BYTES]
    cdef int side = LANE // width, height = side * LANES
    cdef const stride_t* rows = pad_rows(short_panel, height, block)
    cdef const stride_t* panel
    cdef const char* src = block.src
    cdef char* out = block.out
    cdef extent_t columns = block.columns, last_row = max(block.rows - height, 0)
    cdef extent_t first = 0, stop = block.head, row, column, start
    cdef Target target = Target(
        NULL, block.out_columns, block.out_pitch, min(block.rows * width, VECTOR_BYTES),
        block.streams, block.lasts,
    )
    while first < columns:
        stop, row = min(stop if stop > first else first + CACHE_LINE // width, columns), 0
        while True:
            panel = <const stride_t*>opaque(rows + row)
            target.out, column = out + row * width, first
            fetch_ahead(ahead, (stop - first) * target.size)
            fetch_panel(ahead, src + first * width, panel, height)
            while LANES > 1 and column + height <= stop:
                turn_a_vector(&target, column, <char*>opaque(src + column * width), panel, width)
                column += height
            while column < stop:
                start = min(column, columns - side)
                turn_a_lane(
                    &target, start, <char*>opaque(src + start * width), panel, width,
                    column - start, min(stop - start, side),
                )
                column += side
            if row == last_row:
                break
            row = min(row + height, last_row)
        first = stop


cdef void transpose(const Block* block, Lookahead* ahead) noexcept nogil:
    """Needs a lane of columns. Going by `out_pitch`, it writes at least a vector to each."""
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


cdef inline void transpose_padded(const Block* block, Lookahead* ahead, int width) noexcept nogil:
    """Spread the items to `width` bytes, turn them, and close them up again."""
    cdef vector_t square[LANE]
    cdef stride_t short_panel[VECTOR_BYTES]
    cdef stride_t panel[VECTOR_BYTES]
    cdef stride_t lanes[LANES]
    cdef char spreads[LANE]
    cdef char closes[LANE]
    cdef const char* src = block.src
    cdef stride_t pitch = block.out_pitch
    cdef int side = LANE // width, size = block.item, i
    cdef const stride_t* rows = pad_rows(short_panel, side * LANES, block)
    cdef extent_t row = 0, column, spare
    cdef extent_t last = (block.columns * size - LANE) // size  # its load ends inside the row
    cdef char* out
    for i in range(LANE):
        spreads[i], closes[i] = i // width * size + i % width, i // size * width + i % size
    for i in range(LANES):
        lanes[i] = i * side * size
    cdef vector_t spread = broadcast_lane(spreads), close = broadcast_lane(closes)
    while row < block.rows:
        row = max(min(row, block.rows - side * LANES), 0)
        for i in range(side * LANES):
            panel[i] = rows[row + i]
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
    kernels.transpose_odd = transpose_odd
