from restride.plan.element cimport FloatFormat
from restride.plan.move cimport Conversion
from restride.plan.sizes cimport CACHE_LINE, extent_t, stride_t


cdef extern from *:
    void prefetch "__builtin_prefetch"(const void* address, int writes, int locality) noexcept nogil

cdef enum:
    LANE = 16
    MOST_TERMS = 512
    MOST_PIECES = 256
    PLAIN_SCALARS = 14  # Scalar up to FLOAT64: those that C has

# Item (row, column) goes from src + src_rows[row] + src_columns[column]
# to out + out_columns[column] + out_rows[row].
cdef struct Block:
    char* out
    const char* src
    const stride_t* out_columns
    const stride_t* out_rows  # NULL: items lie side by side
    const stride_t* src_columns  # a transposition takes them to lie side by side
    const stride_t* src_rows
    extent_t rows
    extent_t columns
    extent_t item

# Source rows that will be wanted soon. Kernels fetch them a little at a time as they work.
cdef struct Lookahead:
    const char* src
    const stride_t* rows
    extent_t rows_left
    extent_t row_bytes
    extent_t credit

# The last line of a streamed run, held back in case the next run completes it.
cdef struct Seam:
    char* end  # where that run ended
    char line[2 * CACHE_LINE]  # the 64 bytes before `end`, then room for the 64 after

cdef struct Term:  # the bytes that one 16-byte load gives to a piece
    unsigned char sources[LANE]
    stride_t src

cdef struct Piece:  # 16 bytes of output
    stride_t out
    int terms

# How to shuffle `period` steps of a long axis.
cdef struct Pattern:
    extent_t period
    stride_t src_step
    stride_t out_step
    int piece_count
    Piece pieces[MOST_PIECES]
    Term terms[MOST_TERMS]

cdef struct Operands:  # what a conversion stage may need besides its input
    const Conversion* conversion
    const char* scale  # a value for each element; both or neither are NULL
    const char* shift
    FloatFormat format

ctypedef void (*Stage)(char* out, const char* src, extent_t count, const Operands*) noexcept nogil
ctypedef void (*BlockKernel)(const Block* block, Lookahead* ahead) noexcept nogil

cdef struct Kernels:
    int vector_bytes

    BlockKernel copy_items
    void (*fill)(char* out, const char* item, extent_t size, extent_t count) noexcept nogil
    void (*stream_run)(Seam* seam, char* dst, const char* src, extent_t size) noexcept nogil
    void (*end_streaming)(Seam* seam) noexcept nogil

    BlockKernel transpose  # items of 1, 2, 4, 8 or 16 bytes
    BlockKernel transpose_odd  # items of 3, 5, 6 or 7 bytes
    BlockKernel transpose_streaming

    void (*shuffle)(char* out, const char* src, const Pattern*, extent_t steps) noexcept nogil

    Stage cast[PLAIN_SCALARS][PLAIN_SCALARS]  # [from][to], but not from BOOL
    Stage compute[PLAIN_SCALARS]  # by work type: multiply, add, clip, round
    Stage swap_bytes[9]  # by size
    Stage negate[9]
    Stage to_odd[PLAIN_SCALARS]  # 64-bit integers to float64, float64 to float32
    Stage widen_float16
    Stage narrow_float16
    Stage widen_bfloat16
    Stage narrow_bfloat16
    Stage widen_float8
    Stage narrow_float8

cdef Kernels kernels


cdef inline void fetch_ahead(Lookahead* ahead, extent_t size) noexcept nogil:
    cdef const char* line
    cdef const char* stop
    ahead.credit += size
    while ahead.rows_left and ahead.credit > 0:
        stop = ahead.src + ahead.rows[0] + ahead.row_bytes
        line = <const char*>(<size_t>(ahead.src + ahead.rows[0]) & ~<size_t>(CACHE_LINE - 1))
        while line < stop:
            prefetch(line, 0, 2)
            line += CACHE_LINE
        ahead.rows += 1
        ahead.rows_left -= 1
        ahead.credit -= ahead.row_bytes
