from restride.host.converter cimport Converter
from restride.host.kernels.lookahead cimport Lookahead
from restride.host.kernels.table cimport MOST_SEAMS, Seam
from restride.plan.move cimport Move
from restride.plan.sizes cimport CACHE_LINE, extent_t


cdef enum:
    CONVERTED_BYTES = 48 << 10  # holds any one column of a tile

# The last step of every tile: from source elements in the destination's order to the destination.
cdef struct Output:
    char before[CACHE_LINE]  # `stream_columns` reads this far back
    char converted[CONVERTED_BYTES]
    bint converts
    bint varies  # the conversion depends on which element it is
    bint streams
    extent_t src_size  # of an element
    extent_t dst_size
    Seam* seam  # the one in use
    extent_t seam_count
    Seam seams[MOST_SEAMS + 1]  # for runs that are written in turn; the last is only read
    Converter converter

cdef void open_output(Output* output, const Move* move, bint streams, extent_t runs) noexcept nogil
cdef void write_run(
    Output* output, char* dst, const char* data, extent_t count, extent_t first_element,
    Lookahead* ahead,
) noexcept nogil
cdef void close_output(Output* output) noexcept nogil
