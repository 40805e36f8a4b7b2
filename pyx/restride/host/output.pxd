from restride.host.converter cimport Converter
from restride.host.kernels.lookahead cimport Lookahead
from restride.host.kernels.table cimport Columns, Seam
from restride.host.offsets cimport MOST_OFFSETS
from restride.plan.move cimport Move
from restride.plan.sizes cimport CACHE_LINE, extent_t


cdef enum:
    MOST_SEAMS = 256
    CONVERTED_BYTES = 48 << 10  # holds any one column of a tile

# The last step of every tile: from source elements in the destination's order to the destination.
cdef struct Output:
    char before[CACHE_LINE]  # `stream_columns` reads this far back
    char converted[CONVERTED_BYTES]
    char firsts[MOST_OFFSETS * CACHE_LINE]
    char lasts[MOST_OFFSETS * CACHE_LINE]
    Columns held  # by a sweep
    bint converts
    bint varies  # the conversion depends on which element it is
    bint streams
    extent_t src_size  # of an element
    extent_t dst_size
    Seam* seam  # the one in use
    extent_t seam_count
    Seam seams[MOST_SEAMS]  # for runs that are written in turn, a little at a time
    Converter converter

cdef void open_output(Output* output, const Move* move, bint streams, extent_t runs) noexcept nogil
cdef void write_run(
    Output* output, char* dst, const char* data, extent_t count, extent_t first_element,
    Lookahead* ahead,
) noexcept nogil
cdef void release_columns(Output* output) noexcept nogil
cdef void close_output(Output* output) noexcept nogil
