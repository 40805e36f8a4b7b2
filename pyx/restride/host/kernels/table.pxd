from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from restride.host.kernels.lookahead cimport Lookahead
from restride.plan.element cimport FloatFormat
from restride.plan.move cimport Axis, Conversion
from restride.plan.sizes cimport CACHE_LINE, extent_t, stride_t


cdef enum:
    LANE = 16
    MOST_WINDOWS = 16
    MOST_PIECES = 64
    MOST_SHARED = 4  # windows, and pieces that share them
    MOST_PICKED_WINDOWS = 8 * MOST_PIECES
    CONVERTED_AT_ONCE = 1024  # elements; every stage's output stays in L1
    PLAIN_SCALARS = 14  # Scalar up to FLOAT64: those that C has

# Item (row, column) goes from src + src_rows[row] + src_columns[column]
# to out + out_columns[column] + out_rows[row]. Strides stand in for the output's tables wherever
# they can: on CPUs that do not let loads pass earlier stores, a looked-up store holds up the loop.
cdef struct Block:
    char* out
    const char* src
    const stride_t* out_columns  # NULL in a transposition: `out_pitch` apart
    const stride_t* out_rows  # NULL: `out_step` apart. A transposition writes side by side
    const stride_t* src_columns  # a transposition takes them to lie side by side
    const stride_t* src_rows
    extent_t rows
    extent_t columns
    extent_t item
    stride_t out_pitch
    stride_t out_step
    # A transposition takes `head` columns, and then `group` at a time, through all its rows.
    extent_t head
    extent_t group
    bint stages  # a group that is a line wide is first copied aside, so each line is read once
    char* lasts  # as for `stream_columns`

cdef struct Cell:  # items that lie within a line's length on both sides, and are copied as one
    uint64_t read  # a bit for each byte
    uint64_t written
    char sources[CACHE_LINE + 8]  # of each byte that is written; they are listed a word at a time

# The last line of a streamed run, held back in case the next run completes it.
cdef struct Seam:
    char* end  # where that run ended
    char line[CACHE_LINE]  # the 64 bytes before `end`

# Columns that have been streamed but for the lines that they start and end in.
cdef struct Columns:
    char* start  # each column's offset is added to these
    char* end
    const stride_t* offsets
    extent_t count
    extent_t next  # how many columns on the one is that may start where a column ends
    const char* firsts  # the first 64 bytes of each
    const char* lasts

cdef struct Window:  # a line's length of source
    stride_t start
    uint64_t read  # a bit for each of its bytes that is wanted
    uint64_t taken  # and for each byte of the piece that comes from it

cdef struct Piece:  # a line's length of output
    stride_t start
    uint64_t written
    int stop  # its windows follow the last piece's, up to here

cdef struct Picks:
    char sources[MOST_PIECES][CACHE_LINE]  # where each byte of a piece is in its window
    int count
    int shared  # if not 0, all pieces are whole lines, and pick from these many windows, end to end
    extent_t size  # of the output
    stride_t streamed_starts[MOST_SHARED]  # of shared pieces, when they bypass the buffer
    Piece pieces[MOST_PIECES]
    Window windows[MOST_PICKED_WINDOWS]

# How to shuffle `period` steps of a long axis. A piece is 16 bytes of output and a window is 16
# bytes of source. Each `group` of pieces is made from the same few windows.
cdef struct Pattern:
    extent_t period
    stride_t src_step
    stride_t out_step
    int pieces
    int group
    int windows  # for each group: 1, 2, 3, 4, 6, 8, 12 or 16
    stride_t piece_starts[MOST_PIECES]
    stride_t window_starts[MOST_PIECES * MOST_WINDOWS]
    char masks[MOST_PIECES * MOST_WINDOWS * LANE]  # for each piece and window, a byte permute
    Picks picks  # with `has_masks`, these may stand in for the pieces and windows above

cdef struct Rows:  # to shuffle
    char* out
    const char* src
    extent_t steps  # in each
    extent_t count
    stride_t out_pitch
    stride_t src_pitch
    stride_t lead  # the kernels for a few windows fetch their source this far on
    bint streams  # for shared picks, whose pieces then start on lines

cdef struct Operands:  # what a conversion stage may need besides its input
    const Conversion* conversion
    const char* scale  # a value for each element
    const char* shift
    bint uniform  # one value of each serves all elements
    FloatFormat format

cdef struct Placing:  # of indices on an axis
    extent_t extent
    extent_t wrap  # added to a negative one
    stride_t stride

ctypedef void (*Stage)(char* out, const char* src, extent_t count, const Operands*) noexcept nogil
ctypedef void (*BlockKernel)(const Block* block, Lookahead* ahead) noexcept nogil

cdef struct Kernels:
    int vector_bytes
    bint has_masks  # part of a vector is as quick to store as all of it

    # These two loop over two axes, the inner one first.
    void (*copy_items)(char*, const char*, const Axis*, extent_t size, Lookahead*) noexcept nogil
    void (*copy_cells)(char*, const char*, const Axis*, const Cell*, Lookahead*) noexcept nogil
    void (*copy_run)(char* dst, const char* src, extent_t size) noexcept nogil
    void (*fill)(char*, const char*, const Axis* rows, extent_t size, extent_t count) noexcept nogil
    void (*stream_run)(Seam*, char* dst, const char* src, extent_t size, Lookahead*) noexcept nogil
    void (*stream_columns)(const Block* block, char* lasts, char* firsts) noexcept nogil
    void (*end_columns)(const Columns* columns) noexcept nogil
    void (*end_streaming)(Seam* seams, extent_t count) noexcept nogil

    BlockKernel transpose  # items of 1, 2, 4, 8 or 16 bytes
    BlockKernel transpose_streaming
    BlockKernel transpose_odd  # items of 3, 5, 6 or 7 bytes

    void (*shuffle)(const Rows* rows, const Pattern* pattern) noexcept nogil
    void (*pick_rows)(const Rows* rows, const Pattern* pattern, Lookahead* ahead) noexcept nogil

    bint (*place)(stride_t* out, const int64_t* indices, extent_t count, Placing) noexcept nogil

    Stage cast[PLAIN_SCALARS][PLAIN_SCALARS]  # [from][to], but not from BOOL
    Stage compute[PLAIN_SCALARS][PLAIN_SCALARS]  # [from][work]: multiply, add, clip, round
    Stage swap_bytes[9]  # by size
    Stage negate[9]
    Stage to_odd[PLAIN_SCALARS]  # 64-bit integers to float64, float64 to float32
    Stage to_complex[PLAIN_SCALARS]  # by the type of a part
    Stage widen_float16
    Stage narrow_float16
    Stage widen_bfloat16
    Stage narrow_bfloat16
    Stage widen_float8
    Stage narrow_float8

cdef Kernels kernels


cdef inline uint64_t first_bytes(extent_t size) noexcept nogil:
    """A mask of 1 to 64 bytes."""
    return <uint64_t>-1 >> (CACHE_LINE - size)


cdef inline void copy_ends(char* out, const char* src, extent_t size, int unit) noexcept nogil:
    """An item of one to two units, as two moves of a constant size."""
    memcpy(out, src, unit)
    memcpy(out + size - unit, src + size - unit, unit)


cdef inline void copy_block(const Block* block, Lookahead* ahead) noexcept nogil:
    """Item by item."""
    cdef Axis axes[2]
    axes[0] = Axis(block.rows, block.out_step, 0, 0, 0, block.out_rows, block.src_rows)
    axes[1] = Axis(block.columns, 0, 0, 0, 0, block.out_columns, block.src_columns)
    kernels.copy_items(block.out, block.src, axes, block.item, ahead)


cdef inline void copy_widened(const Block* block, extent_t width, Lookahead* ahead) noexcept nogil:
    """The same, where items lie end to end along the output and across the source.

    All but the last row and column are copied `width` bytes wide, and the next covers what spills.
    """
    cdef Block part = block[0]
    cdef extent_t row = block.rows - 1, column = block.columns - 1
    if width > block.item and min(row, column) >= 8:
        part.rows, part.columns, part.item = row, column, width
        copy_block(&part, ahead)
        part.item = block.item
        copy_list(
            block.out + row * block.item, block.out_columns, 0, block.src + block.src_rows[row],
            block.src_columns, column, block.item, ahead,
        )
        part.out_columns, part.src_columns = part.out_columns + column, part.src_columns + column
        part.rows, part.columns = block.rows, 1
    copy_block(&part, ahead)


cdef inline void copy_list(
    char* out, const stride_t* out_at, stride_t out_step, const char* src, const stride_t* src_at,
    extent_t count, extent_t item, Lookahead* ahead,
) noexcept nogil:
    cdef Axis axes[2]
    axes[0] = Axis(count, out_step, 0, 0, 0, out_at, src_at)
    axes[1] = Axis(1, 0, 0, 0, 0, NULL, NULL)
    kernels.copy_items(out, src, axes, item, ahead)
