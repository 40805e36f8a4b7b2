"""One thread's schedule, tables and buffers."""

from restride.host.output cimport open_output
from restride.host.schedule cimport make_schedule


cdef void prepare_workspace(Workspace* space, const Move* move, bint streams) noexcept nogil:
    make_schedule(&space.schedule, move, streams)
    open_output(&space.output, move, space.schedule.tiling.streams, space.schedule.planes.count)
    space.src_rows.count = space.next_src_rows.count = space.dst_rows.count = 0
    space.src_columns.count = space.dst_columns.count = space.column_elements.count = 0
