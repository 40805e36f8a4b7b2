from restride.host.converter cimport CONVERTED_AT_ONCE, Converter
from restride.host.kernels.table cimport Seam
from restride.plan.move cimport Move
from restride.plan.sizes cimport extent_t


# The last step of every tile: from source elements in the destination's order to the destination.
cdef struct Output:
    char converted[8 * CONVERTED_AT_ONCE]
    bint converts
    bint streams
    extent_t src_size  # of an element
    extent_t dst_size
    Seam seam
    Converter converter

cdef void open_output(Output* output, const Move* move, bint streams) noexcept nogil
cdef void write_run(
    Output* output, char* dst, const char* data, extent_t count, extent_t first_element
) noexcept nogil
cdef void close_output(Output* output) noexcept nogil
