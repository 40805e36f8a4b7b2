"""Transposing a block with a network of zips.

Each lane of each vector is loaded from another source row, so one square of zips inside the lanes
turns a panel of rows into whole vectors of output, with no shuffle across lanes. Loading whole
vectors takes fewer instructions, but was measured to be slower on all that is not in L2.
"""

from libc.string cimport memset

from restride.host.kernels.lookahead cimport Leading, Lookahead, fetch_ahead, fetch_rows
from restride.host.kernels.per_level.vector cimport (
    LANES, MASKS, VECTOR_BYTES, broadcast_lane, copy_line, load, load_lanes, opaque, permute, pick,
    pick_of_two, store, store_lanes, store_some, stream, vector_t, zip_high, zip_low,
)
from restride.host.kernels.table cimport LANE, Block, copy_ends, first_bytes, kernels
from restride.plan.sizes cimport CACHE_LINE, extent_t, stride_t


cdef enum Way:  # of writing a column; each is compiled on its own
    PITCHED
    LISTED
    WHOLE_LINES  # streamed
    JOINED_LINES  # streamed, after the bytes that the last panel left over

cdef union Lines:
    vector_t alignment
    char rows[CACHE_LINE][CACHE_LINE]

cdef char COUNTING[2 * CACHE_LINE]
cdef stride_t STAGED_ROWS[CACHE_LINE]
cdef int byte
for byte in range(2 * CACHE_LINE):
    COUNTING[byte] = byte
for byte in range(CACHE_LINE):
    STAGED_ROWS[byte] = byte * CACHE_LINE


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


cdef inline void store_square(
    const Block* block, char* out, extent_t column, const stride_t* rows, int width, Way way
) noexcept nogil:
    cdef vector_t square[LANE]
    cdef extent_t size = block.rows * width
    cdef int i
    load_turned(square, block.src + column * width, rows, width)
    if way == PITCHED:
        out += column * block.out_pitch
        for i in range(LANE // width):
            store(out, square[i])
            out = <char*>opaque(out + block.out_pitch)
    elif MASKS and size < VECTOR_BYTES:
        for i in range(LANE // width):
            store_some(out + block.out_columns[column + i], square[i], first_bytes(size))
    else:
        for i in range(LANE // width):
            store(out + block.out_columns[column + i], square[i])


cdef inline void stream_square(
    const Block* block, char* out, extent_t column, const stride_t* rows, int width, Way way,
    int done,
) noexcept nogil:
    """A line of each column but the first `done`, which have had theirs."""
    cdef vector_t squares[4][LANE]  # a line is at most four vectors
    cdef int side = LANE // width, i, part
    cdef size_t back
    cdef char* dst
    cdef char* last
    for part in range(CACHE_LINE // VECTOR_BYTES):
        load_turned(squares[part], block.src + column * width, rows + part * side * LANES, width)
    for i in range(side):
        dst = out + block.out_columns[column + i]
        if i >= done and way == WHOLE_LINES:
            for part in range(CACHE_LINE // VECTOR_BYTES):
                stream(dst + part * VECTOR_BYTES, squares[part][i])
        elif i >= done:
            last, back = block.lasts + (column + i) * CACHE_LINE, <size_t>dst % CACHE_LINE
            stream(
                dst - back,
                pick_of_two(load(last), squares[0][i], load(COUNTING + CACHE_LINE - back)),
            )
            store(last, squares[0][i])


cdef inline const stride_t* pad_rows(stride_t* panel, int size, const Block* block) noexcept nogil:
    """A block that is shorter than a panel repeats its last row."""
    cdef int i
    if block.rows >= size:
        return block.src_rows
    for i in range(size):
        panel[i] = block.src_rows[min(i, block.rows - 1)]
    return panel


cdef inline void stage_panel(
    char* stage, const char* src, const stride_t* rows, int height
) noexcept nogil:
    cdef int row
    for row in range(height):
        copy_line(stage + row * CACHE_LINE, src + rows[row])


cdef inline void transpose_of(
    const Block* given, Lookahead* ahead, int width, Way way, bint far
) noexcept nogil:
    """A group of columns at a time. The last panel and the last lane step back to fit."""
    cdef Block block = given[0]  # a copy cannot be changed by the stores, and stays in registers
    cdef Leading leading = ahead.leading
    cdef Lines stage
    cdef stride_t short_panel[CACHE_LINE]
    cdef int side = LANE // width
    cdef int height = (CACHE_LINE if way >= WHOLE_LINES else VECTOR_BYTES) // width
    cdef const char* src = block.src
    cdef const stride_t* rows = pad_rows(short_panel, height, &block)
    cdef const stride_t* panel
    cdef const stride_t* read
    cdef extent_t last_row = max(block.rows - height, 0), last = block.columns - side
    cdef extent_t first = 0, stop = block.head // side * side, row, column, start
    while first < block.columns:
        stop, row = min(stop if stop > first else first + block.group, block.columns), 0
        while True:
            read = panel = <const stride_t*>opaque(rows + row)
            block.src, column = src, first
            fetch_ahead(ahead, (stop - first) * min(height, block.rows) * width)
            if far and width <= 2 and block.stages and (stop - first) * width == CACHE_LINE:
                stage_panel(<char*>&stage, src + first * width, panel, height)
                block.src, read = <char*>&stage - first * width, &STAGED_ROWS[0]
            while column < stop:
                start = min(column, last)
                # A line is four lanes, so each of them fetches for a quarter of the rows.
                if far and width < LANE and leading.lead:
                    fetch_rows(
                        &leading, src + start * width, panel,
                        <size_t>column // side % 4 * height // 4, (height + 3) // 4,
                    )
                if way >= WHOLE_LINES:
                    stream_square(
                        &block, block.out + row * width, start, read, width, way, column - start
                    )
                else:
                    store_square(&block, block.out + row * width, start, read, width, way)
                column += side
            if row == last_row:
                break
            row = min(row + height, last_row)
        first = stop


cdef inline void transpose_by(
    const Block* block, Lookahead* ahead, Way way, bint far
) noexcept nogil:
    """Only a `far` source is fetched or staged: for a near one even the tests would show."""
    if block.item == 1:
        transpose_of(block, ahead, 1, way, far)
    elif block.item == 2:
        transpose_of(block, ahead, 2, way, far)
    elif block.item == 4:
        transpose_of(block, ahead, 4, way, far)
    elif block.item == 8:
        transpose_of(block, ahead, 8, way, far)
    else:
        transpose_of(block, ahead, 16, way, far)


cdef void transpose(const Block* block, Lookahead* ahead) noexcept nogil:
    """Needs a lane of columns. Without masks it writes at least a vector to each."""
    cdef bint far = ahead.leading.lead != 0 or block.stages
    if block.out_columns and far:
        transpose_by(block, ahead, LISTED, True)
    elif block.out_columns:
        transpose_by(block, ahead, LISTED, False)
    elif far:
        transpose_by(block, ahead, PITCHED, True)
    else:
        transpose_by(block, ahead, PITCHED, False)


cdef void transpose_streaming(const Block* block, Lookahead* ahead) noexcept nogil:
    """The columns are whole lines long. Unless they start on one, this needs masks and `lasts`."""
    if MASKS and block.lasts:
        transpose_by(block, ahead, JOINED_LINES, True)
    else:
        transpose_by(block, ahead, WHOLE_LINES, True)


cdef inline void transpose_padded(const Block* block, Lookahead* ahead, int width) noexcept nogil:
    """Spread the items to `width` bytes, turn them, and close them up again."""
    cdef vector_t square[LANE]
    cdef stride_t short_panel[VECTOR_BYTES]
    cdef stride_t panel[VECTOR_BYTES]
    cdef stride_t lanes[LANES]
    cdef char spreads[LANE]
    cdef char closes[VECTOR_BYTES]
    cdef const char* src = block.src
    cdef stride_t pitch = block.out_pitch
    cdef int side = LANE // width, size = block.item, i, byte
    cdef const stride_t* rows = pad_rows(short_panel, side * LANES, block)
    cdef extent_t row = 0, column, spare
    cdef extent_t last = (block.columns * size - LANE) // size  # its load ends inside the row
    cdef char* out
    memset(closes, 0, VECTOR_BYTES)
    for i in range(LANE):
        spreads[i] = i // width * size + i % width
    for i in range(VECTOR_BYTES // width):
        for byte in range(min(size, width)):
            closes[i * size + byte] = i * width + byte
    for i in range(LANES):
        lanes[i] = i * side * size
    cdef vector_t spread = broadcast_lane(spreads)
    cdef vector_t close = load(closes) if MASKS else broadcast_lane(closes)
    cdef extent_t height = min(block.rows, side * LANES)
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
                if MASKS:
                    square[i] = pick(square[i], -1, square[i], close)
                    store_some(out + (column + i) * pitch, square[i], first_bytes(height * size))
                else:
                    store_lanes(out + (column + i) * pitch, lanes, permute(square[i], close))
            column += side
        for spare in range(column, block.columns):
            for i in range(height):
                copy_ends(
                    out + spare * pitch + i * size, src + panel[i] + spare * size, size, width // 2
                )
        row += side * LANES


cdef void transpose_odd(const Block* block, Lookahead* ahead) noexcept nogil:
    """Needs a lane of columns. Without masks it may write up to a vector past each of them."""
    if block.item < 4:
        transpose_padded(block, ahead, 4)
    else:
        transpose_padded(block, ahead, 8)


def install():
    kernels.transpose = transpose
    kernels.transpose_streaming = transpose_streaming
    kernels.transpose_odd = transpose_odd
