from restride.host.converter cimport Converter
from restride.host.kernels.table cimport CONVERTED_AT_ONCE, Seam
from restride.plan.move cimport Move
from restride.plan.sizes cimport extent_t


cdef enum:
    MOST_SEAMS = 16

# The last step of every tile: from source elements in the destination's order to the destination.
cdef struct Output:
    char converted[8 * CONVERTED_AT_ONCE]
    bint converts
    bint streams
    extent_t src_size  # of an element
    extent_t dst_size
    Seam* seam  # the one in use
    int seam_count
    Seam seams[MOST_SEAMS]  # for runs that are written in turn, a little at a time
    Converter converter

cdef void open_output(Output* output, const Move* move, bint streams, extent_t runs) noexcept nogil
cdef void write_run(
    Output* output, char* dst, const char* data, extent_t count, extent_t first_element
) noexcept nogil
cdef void close_output(Output* output) noexcept nogil
