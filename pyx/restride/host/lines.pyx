"""Tiles that are a stretch of one long row: part of an item, a shuffle, or items in order."""

from restride.host.converter cimport convert
from restride.host.cuts cimport cut_size, cut_start
from restride.host.fetching cimport aim_along, aim_from_one_to_next, list_runs
from restride.host.kernels.lookahead cimport Grid, fetch_ahead
from restride.host.kernels.table cimport Rows, kernels
from restride.host.offsets cimport DESTINATION, SOURCE
from restride.host.output cimport MOST_SEAMS, Output, write_run
from restride.host.schedule cimport PICKS, Planes, Schedule, Tiling
from restride.host.strided cimport copy_buffered, copy_strided
from restride.plan.move cimport Axis, narrow_axis
from restride.plan.planner cimport Plan, extent_of
from restride.plan.sizes cimport (
    CACHE_LINE, MAX_RANK, ceil_div, extent_t, magnitude, round_up, stride_t,
)


cdef enum:
    LEAD_BYTES = 4096


cdef void run_piece(Workspace* space, const Position* at, const Position* next) noexcept nogil:
    cdef const Tiling* tiling = &space.schedule.tiling
    cdef extent_t first = cut_start(&tiling.rows, at.row_tile), size = space.output.src_size
    cdef extent_t count = cut_size(&tiling.rows, at.row_tile)
    cdef const char* src = at.src + first * size
    if tiling.streams:
        aim_along(
            &space.ahead, src, count * size,
            next.src + cut_start(&tiling.rows, next.row_tile) * size,
            count * space.output.dst_size,
        )
    write_run(
        &space.output, at.dst + first * space.output.dst_size, src, count, at.element + first,
        &space.ahead,
    )


cdef void write_planes(
    Workspace* space, char* dst, const char* data, extent_t steps, extent_t element
) noexcept nogil:
    cdef const Planes* planes = &space.schedule.planes
    cdef extent_t plane
    for plane in range(planes.count):
        space.output.seam = &space.output.seams[plane % MOST_SEAMS]
        write_run(
            &space.output, dst + planes.offsets[plane], data + plane * planes.pitch,
            steps * planes.cell_elements, element + planes.elements[plane], &space.ahead,
        )


cdef Position start_of(const Schedule* schedule, const Position* at) noexcept nogil:
    """Where a tile starts in its first row."""
    cdef const Plan* plan = &schedule.plan
    cdef const Axis* axis = &plan.axes[plan.along - 1]
    cdef extent_t step = cut_start(&schedule.tiling.rows, at.row_tile)
    if schedule.tiling.repeats:
        axis, step = axis + 1 + plan.across, cut_start(&schedule.tiling.columns, at.column_tile)
    return Position(
        <char*>at.dst + step * axis.dst, at.src + step * axis.src, at.element + step * axis.scale,
        0, 0, 0, 0,
    )


cdef void aim_at_stretch(
    Workspace* space, const Position* at, Position next, extent_t steps, extent_t rows
) noexcept nogil:
    """The next tile is taken to have the shape of this one."""
    cdef const Plan* plan = &space.schedule.plan
    cdef Axis axes[MAX_RANK + 2]
    cdef int rank = plan.along + plan.across + space.schedule.tiling.repeats, position
    for position in range(rank):
        axes[position] = plan.axes[position]
    axes[plan.along - 1].extent = steps
    if space.schedule.tiling.repeats:
        axes[rank - 1].extent = rows
    cdef extent_t item = plan.src_item + (plan.dst_item if space.schedule.tiling.buffered else 0)
    cdef extent_t work = extent_of(axes, rank) * item
    cdef int walked = rank - 1 if rows > 1 else plan.along - 1
    cdef Grid own, then
    own = then = list_runs(&space.row_probes, at.src, axes, rank, plan.src_item, walked)
    then.base += next.src - at.src
    aim_from_one_to_next(&space.ahead.src, own, then, work)


cdef inline void shuffle(Workspace* space, const Rows* rows) noexcept nogil:
    cdef const Schedule* schedule = &space.schedule
    cdef extent_t step_bytes = schedule.pattern.out_step * schedule.planes.count
    if schedule.tiling.method == PICKS:
        kernels.pick_rows(rows, &schedule.pattern, &space.ahead)
    else:
        fetch_ahead(&space.ahead, rows.count * rows.steps * step_bytes)
        kernels.shuffle(rows, &schedule.pattern)


cdef inline bint is_whole_lines(const Schedule* schedule, char* dst, extent_t steps) noexcept nogil:
    """Whether the kernel can stream its pieces as it makes them."""
    return (
        schedule.tiling.in_phase and <size_t>dst % CACHE_LINE == 0
        and steps % schedule.pattern.period == 0
    )


cdef void shuffle_long_row(
    Workspace* space, const Position* at, extent_t steps, stride_t lead
) noexcept nogil:
    """In short bursts, so that fetching, shuffling and writing all go on at once."""
    cdef const Schedule* schedule = &space.schedule
    cdef const Axis* axis = &schedule.plan.axes[schedule.plan.along - 1]
    cdef Rows rows = Rows(&space.buffer[0], NULL, 0, 1, 0, 0, lead, False)
    cdef extent_t step = 0
    if is_whole_lines(schedule, <char*>at.dst, steps):
        rows = Rows(<char*>at.dst, at.src, steps, 1, 0, 0, lead, True)
        shuffle(space, &rows)
        return
    while step < steps:
        rows.src = at.src + step * axis.src
        rows.steps = schedule.burst if steps - step >= 2 * schedule.burst else steps - step
        if not schedule.tiling.buffered:
            rows.out = <char*>at.dst + step * axis.dst
        shuffle(space, &rows)
        if schedule.tiling.buffered:
            write_planes(
                space, <char*>at.dst + step * axis.dst, rows.out, rows.steps,
                at.element + step * axis.scale,
            )
        step += rows.steps


cdef void shuffle_short_rows(
    Workspace* space, const Position* at, const Axis* outer, extent_t count, stride_t lead
) noexcept nogil:
    """As many at a time as make a burst."""
    cdef const Schedule* schedule = &space.schedule
    cdef extent_t steps = schedule.tiling.rows.total, most = schedule.burst // steps, first = 0, row
    if schedule.tiling.method == PICKS:  # it makes one pass, four periods at a time
        most = round_up(most, 4) if schedule.tiling.buffered else count
    cdef bint adjoin = outer.dst == steps * schedule.plan.axes[schedule.plan.along - 1].dst
    cdef Rows rows = Rows(
        &space.buffer[0], NULL, steps, 0, steps * schedule.pattern.out_step, outer.src, lead, False
    )
    while first < count:
        rows.src, rows.count = at.src + first * outer.src, min(most, count - first)
        if not schedule.tiling.buffered:
            rows.out, rows.out_pitch = <char*>at.dst + first * outer.dst, outer.dst
        shuffle(space, &rows)
        for row in range(0 if not schedule.tiling.buffered else 1 if adjoin else rows.count):
            write_planes(
                space, <char*>at.dst + (first + row) * outer.dst, rows.out + row * rows.out_pitch,
                steps * rows.count if adjoin else steps, at.element + (first + row) * outer.scale,
            )
        first += rows.count


cdef stride_t lead_of(
    const Schedule* schedule, stride_t to_next, extent_t steps, extent_t rows
) noexcept nogil:
    """A little way on, if the next tile goes on from this one, or is not known."""
    cdef const Plan* plan = &schedule.plan
    cdef stride_t stride = plan.axes[plan.along + plan.across if rows > 1 else plan.along - 1].src
    if to_next and to_next != stride * (rows if rows > 1 else steps) or not stride:
        return to_next
    return ceil_div(LEAD_BYTES, magnitude(stride)) * stride


cdef void run_shuffle(Workspace* space, const Position* at, const Position* next) noexcept nogil:
    cdef const Schedule* schedule = &space.schedule
    cdef const Tiling* tiling = &schedule.tiling
    cdef const Axis* outer = &schedule.plan.axes[schedule.plan.along + schedule.plan.across]
    cdef Position start = start_of(schedule, at)
    cdef extent_t steps = cut_size(&tiling.rows, at.row_tile)
    cdef extent_t rows = cut_size(&tiling.columns, at.column_tile)
    cdef stride_t lead = 0
    if tiling.looks_ahead:
        aim_at_stretch(space, &start, start_of(schedule, next), steps, rows)
    elif tiling.leads:
        lead = lead_of(schedule, start_of(schedule, next).src - start.src, steps, rows)
    if rows > 1 and steps <= schedule.burst:
        shuffle_short_rows(space, &start, outer, rows, lead)
        return
    shuffle_long_row(space, &start, steps, lead)
    for _ in range(rows - 1):
        start.dst, start.src = start.dst + outer.dst, start.src + outer.src
        start.element += outer.scale
        shuffle_long_row(space, &start, steps, lead)


cdef void run_burst(
    Workspace* space, const Position* at, extent_t first, extent_t steps
) noexcept nogil:
    """Some steps of the long axis, with all the axes before it."""
    cdef const Plan* plan = &space.schedule.plan
    cdef const Tiling* tiling = &space.schedule.tiling
    cdef Output* output = &space.output
    cdef Axis axes[MAX_RANK + 2]
    cdef int rank = plan.along, position
    for position in range(rank):
        axes[position] = plan.axes[position]
    cdef Axis start = narrow_axis(&axes[rank - 1], first, steps)
    cdef char* dst = <char*>at.dst + start.dst
    cdef const char* src = at.src + start.src
    cdef extent_t count = extent_of(axes, rank) * plan.run, element = at.element + start.scale
    if not tiling.buffered:
        copy_strided(dst, src, axes, rank, plan.src_item, &space.ahead)
        return
    if not tiling.dense_source:
        copy_buffered(space.buffer, src, axes, rank, plan.src_item, DESTINATION, &space.ahead)
        src = space.buffer
    if tiling.dense_rows:
        write_run(output, dst, src, count, element, &space.ahead)
    else:
        convert(&output.converter, output.converted, src, count, element)
        copy_buffered(dst, output.converted, axes, rank, plan.dst_item, SOURCE, &space.ahead)


cdef void run_in_order(Workspace* space, const Position* at, const Position* next) noexcept nogil:
    cdef const Schedule* schedule = &space.schedule
    cdef extent_t step = cut_start(&schedule.tiling.rows, at.row_tile), steps
    cdef extent_t stop = cut_start(&schedule.tiling.rows, at.row_tile + 1)
    cdef Position start
    if schedule.tiling.looks_ahead:
        start = start_of(schedule, at)
        aim_at_stretch(space, &start, start_of(schedule, next), stop - step, 1)
    while step < stop:
        steps = schedule.burst if stop - step >= 2 * schedule.burst else stop - step
        run_burst(space, at, step, steps)
        step += steps
