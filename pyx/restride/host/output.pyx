"""Writes runs of elements to the destination: converted if need be, and past the cache if asked."""

from restride.host.converter cimport convert, prepare_converter
from restride.host.kernels.lookahead cimport fetch_ahead
from restride.host.kernels.table cimport CONVERTED_AT_ONCE, kernels
from restride.plan.planner cimport operands_vary


cdef void open_output(Output* output, const Move* move, bint streams, extent_t runs) noexcept nogil:
    cdef extent_t seam
    output.converts, output.streams = move.conversion.active, streams
    output.varies = output.converts and operands_vary(move)
    output.seam, output.seam_count = &output.seams[0], min(runs, MOST_SEAMS) if streams else 0
    for seam in range(output.seam_count):
        output.seams[seam].end = NULL
    output.src_size, output.dst_size = move.src.element.size, move.dst.element.size
    if output.converts:
        prepare_converter(&output.converter, move)


cdef void write_run(
    Output* output, char* dst, const char* data, extent_t count, extent_t first_element,
    Lookahead* ahead,
) noexcept nogil:
    """Its work, for `ahead`, is the bytes that it writes."""
    cdef extent_t part
    if not output.converts:
        if output.streams:
            kernels.stream_run(output.seam, dst, data, count * output.dst_size, ahead)
        else:
            fetch_ahead(ahead, count * output.dst_size)
            kernels.copy_run(dst, data, count * output.dst_size)
        return
    while count:
        part = min(count, CONVERTED_AT_ONCE)
        if output.streams:
            convert(&output.converter, output.converted, data, part, first_element)
            kernels.stream_run(output.seam, dst, output.converted, part * output.dst_size, ahead)
        else:
            fetch_ahead(ahead, part * output.dst_size)
            convert(&output.converter, dst, data, part, first_element)
        dst += part * output.dst_size
        data += part * output.src_size
        first_element += part
        count -= part


cdef void release_columns(Output* output) noexcept nogil:
    if output.held.count:
        kernels.end_columns(&output.held)
        output.held.count = 0


cdef void close_output(Output* output) noexcept nogil:
    if output.streams:
        release_columns(output)
        kernels.end_streaming(output.seams, output.seam_count)
