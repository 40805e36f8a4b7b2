"""Writes runs of elements to the destination: converted if need be, and past the cache if asked."""

from libc.string cimport memcpy

from restride.host.converter cimport convert, prepare_converter
from restride.host.kernels.table cimport kernels


cdef void open_output(Output* output, const Move* move, bint streams) noexcept nogil:
    output.converts, output.streams, output.seam.end = move.conversion.active, streams, NULL
    output.src_size, output.dst_size = move.src.element.size, move.dst.element.size
    if output.converts:
        prepare_converter(&output.converter, move)


cdef void write_run(
    Output* output, char* dst, const char* data, extent_t count, extent_t first_element
) noexcept nogil:
    cdef extent_t part
    if not output.converts:
        if output.streams:
            kernels.stream_run(&output.seam, dst, data, count * output.dst_size)
        else:
            memcpy(dst, data, count * output.dst_size)
        return
    while count:
        part = min(count, CONVERTED_AT_ONCE)
        if output.streams:
            convert(&output.converter, output.converted, data, part, first_element)
            kernels.stream_run(&output.seam, dst, output.converted, part * output.dst_size)
        else:
            convert(&output.converter, dst, data, part, first_element)
        dst += part * output.dst_size
        data += part * output.src_size
        first_element += part
        count -= part


cdef void close_output(Output* output) noexcept nogil:
    if output.streams:
        kernels.end_streaming(&output.seam)
