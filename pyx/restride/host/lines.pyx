"""Tiles that are a stretch of one long row: part of an item, a fill, or a shuffle."""

from restride.host.cuts cimport cut_start
from restride.host.fetching cimport aim_along
from restride.host.kernels.lookahead cimport fetch_ahead, fetch_range
from restride.host.kernels.table cimport Pattern, Rows, kernels, knobs
from restride.host.output cimport MOST_SEAMS, write_run
from restride.host.schedule cimport Planes, Schedule, Tiling
from restride.plan.planner cimport Plan
from restride.plan.sizes cimport magnitude, stride_t


cdef void run_piece(Workspace* space, const Position* at, const Position* next) noexcept nogil:
    cdef const Tiling* tiling = &space.schedule.tiling
    cdef extent_t first = cut_start(&tiling.rows, at.row_tile), size = space.output.src_size
    cdef extent_t count = cut_start(&tiling.rows, at.row_tile + 1) - first
    cdef const char* src = at.src + first * size
    if tiling.streams and not knobs[15]:
        aim_along(
            &space.ahead, src, count * size,
            next.src + cut_start(&tiling.rows, next.row_tile) * size if next else NULL,
            count * space.output.dst_size,
        )
    write_run(
        &space.output, at.dst + first * space.output.dst_size, src, count, at.element + first,
        &space.ahead,
    )


cdef void run_fill(Workspace* space, const Position* at) noexcept nogil:
    cdef const Schedule* schedule = &space.schedule
    cdef const Plan* plan = &schedule.plan
    cdef extent_t first = cut_start(&schedule.tiling.rows, at.row_tile), steps
    cdef extent_t stop = cut_start(&schedule.tiling.rows, at.row_tile + 1)
    if not schedule.tiling.buffered:
        kernels.fill(at.dst + first * plan.dst_item, at.src, plan.src_item, stop - first)
        return
    kernels.fill(space.buffer, at.src, plan.src_item, min(stop - first, schedule.burst))
    while first < stop:
        steps = min(stop - first, schedule.burst)
        write_run(
            &space.output, at.dst + first * plan.dst_item, space.buffer, steps * plan.run,
            at.element + first * plan.run, &space.ahead,
        )
        first += steps


cdef inline void fetch_steps(
    const Pattern* pattern, const char* src, extent_t first, extent_t steps
) noexcept nogil:
    cdef stride_t reach = steps * pattern.src_step
    cdef int stream
    src += first * pattern.src_step + min(reach, 0)
    for stream in range(pattern.streams):
        fetch_range(src + pattern.stream_starts[stream], magnitude(reach))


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


cdef void run_shuffle(Workspace* space, const Position* at, const Position* next) noexcept nogil:
    """In short bursts, so that fetching, shuffling and writing all go on at once."""
    cdef const Tiling* tiling = &space.schedule.tiling
    cdef const Pattern* pattern = &space.schedule.pattern
    cdef extent_t first = cut_start(&tiling.rows, at.row_tile), burst = space.schedule.burst, steps
    cdef extent_t stop = cut_start(&tiling.rows, at.row_tile + 1)
    cdef const Axis* axis = &space.schedule.plan.axes[space.schedule.plan.along - 1]
    cdef char* buffer = space.buffer
    cdef char* dst
    cdef char* out
    cdef Rows rows
    while first < stop:
        steps = burst if stop - first >= 2 * burst else stop - first
        if tiling.looks_ahead and first + steps < stop:
            fetch_steps(pattern, at.src, first + steps, steps)
        elif tiling.looks_ahead and next:
            fetch_steps(pattern, next.src, cut_start(&tiling.rows, next.row_tile), steps)
        dst = at.dst + first * axis.dst
        out = buffer if tiling.buffered else dst
        rows = Rows(out, at.src + first * axis.src, steps, 1, 0, 0)
        if not tiling.buffered:
            fetch_ahead(&space.ahead, steps * pattern.out_step * space.schedule.planes.count)
        kernels.shuffle(&rows, pattern)
        if tiling.buffered:
            write_planes(space, dst, buffer, steps, at.element + first * axis.scale)
        first += steps


cdef void run_repeated_shuffle(
    Workspace* space, const Position* at, const Axis* outer, extent_t first, extent_t stop
) noexcept nogil:
    """Short rows, one for each of these steps of an outer axis, a burst of them at a time."""
    cdef const Schedule* schedule = &space.schedule
    cdef extent_t steps = schedule.tiling.rows.total, most = schedule.burst // steps, row
    cdef bint adjoin = outer.dst == steps * schedule.plan.axes[schedule.plan.along - 1].dst
    cdef Rows rows = Rows(
        &space.buffer[0], NULL, steps, 0, steps * schedule.pattern.out_step, outer.src
    )
    while first < stop:
        rows.src, rows.count = at.src + first * outer.src, min(most, stop - first)
        if not schedule.tiling.buffered:
            rows.out, rows.out_pitch = at.dst + first * outer.dst, outer.dst
        for row in range(rows.count if schedule.tiling.looks_ahead else 0):
            fetch_steps(&schedule.pattern, rows.src + (most + row) * outer.src, 0, steps)
        if not schedule.tiling.buffered:
            fetch_ahead(
                &space.ahead, rows.count * steps * schedule.pattern.out_step * schedule.planes.count
            )
        kernels.shuffle(&rows, &schedule.pattern)
        for row in range(0 if not schedule.tiling.buffered else 1 if adjoin else rows.count):
            write_planes(
                space, at.dst + (first + row) * outer.dst, rows.out + row * rows.out_pitch,
                steps * rows.count if adjoin else steps, at.element + (first + row) * outer.scale,
            )
        first += rows.count
