"""One thread's schedule, tables and buffers."""

from libc.string cimport memcmp, memcpy

from restride.host.cuts cimport widest_cut
from restride.host.kernels.table cimport kernels
from restride.host.offsets cimport readable_until
from restride.host.output cimport open_output
from restride.host.schedule cimport make_schedule
from restride.plan.move cimport has_table


cdef bint is_scheduled(Workspace* space, const Move* move, bint streams) noexcept nogil:
    """Whether the last schedule fits this Move too, as it does all through a loop. Notes it."""
    cdef Layout layout = Layout(
        move.rank, move.dst.element.size, move.src.element.size, move.dst.at.offset % CACHE_LINE,
        move.conversion.active, streams, kernels.vector_bytes,
    )
    cdef size_t size = move.rank * sizeof(Axis)
    cdef int position
    if not (memcmp(&layout, &space.layout, sizeof(Layout)) or memcmp(move.axes, space.axes, size)):
        return True
    space.layout = layout
    memcpy(space.axes, move.axes, size)
    for position in range(move.rank):
        if has_table(&move.axes[position]):  # the same address may hold other offsets next time
            space.layout.rank = -1
    return False


cdef void prepare_workspace(Workspace* space, const Move* move, bint streams) noexcept nogil:
    """The Lookahead is left as it is: the caller may have aimed it at what follows this Move."""
    cdef Schedule* schedule = &space.schedule
    if not is_scheduled(space, move, streams):
        make_schedule(schedule, move, streams)
        space.src_rows.count = space.next_src_rows.count = space.dst_rows.count = 0
        space.src_columns.count = space.dst_columns.count = space.column_elements.count = 0
    schedule.plan.move = move
    space.readable_until = readable_until(move) if schedule.tiling.narrow else 0
    open_output(
        &space.output, move, schedule.tiling.streams,
        max(schedule.planes.count, widest_cut(&schedule.tiling.columns)),
    )
