"""One thread's schedule, tables and buffers."""

from restride.host.cuts cimport widest_cut
from restride.host.output cimport open_output
from restride.host.schedule cimport make_schedule


cdef void prepare_workspace(Workspace* space, const Move* move, bint streams) noexcept nogil:
    """The Lookahead is left as it is: the caller may have aimed it at what follows this Move."""
    cdef const Schedule* schedule = &space.schedule
    make_schedule(&space.schedule, move, streams)
    open_output(
        &space.output, move, schedule.tiling.streams,
        max(schedule.planes.count, widest_cut(&schedule.tiling.columns)),
    )
    space.src_rows.count = space.next_src_rows.count = space.dst_rows.count = 0
    space.src_columns.count = space.dst_columns.count = space.column_elements.count = 0
