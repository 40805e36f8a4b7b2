"""Tiles that are a stretch of one long row: part of an item, a fill, or a shuffle."""

from restride.host.cuts cimport cut_start
from restride.host.kernels.table cimport CONVERTED_AT_ONCE, Pattern, fetch_range, kernels
from restride.host.output cimport MOST_SEAMS, write_run
from restride.host.schedule cimport Planes, Schedule, Tiling
from restride.plan.move cimport Axis
from restride.plan.planner cimport Plan
from restride.plan.sizes cimport extent_t, magnitude, stride_t


cdef enum:
    HEAD_START_BYTES = 1024  # of the next row; then the hardware's prefetcher has caught on


cdef void run_piece(Workspace* space, const Position* at, const Position* next) noexcept nogil:
    cdef const Tiling* tiling = &space.schedule.tiling
    cdef extent_t first = cut_start(&tiling.rows, at.row_tile), size = space.output.src_size
    cdef extent_t stop = cut_start(&tiling.rows, at.row_tile + 1), count = stop - first
    if next and next.row_tile == 0 and tiling.looks_ahead:
        fetch_range(next.src, min(HEAD_START_BYTES, count * size))
    while first < stop:
        if space.output.converts and tiling.looks_ahead:  # memory would idle while it is written
            count = min(stop - first, space.schedule.burst, CONVERTED_AT_ONCE)
            fetch_range(at.src + (first + 2 * count) * size, count * size)
        write_run(
            &space.output, at.dst + first * space.output.dst_size, at.src + first * size, count,
            at.element + first,
        )
        first += count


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
            at.element + first * plan.run,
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
    Workspace* space, const Position* at, extent_t first, extent_t steps
) noexcept nogil:
    cdef const Planes* planes = &space.schedule.planes
    cdef const Axis* axis = &space.schedule.plan.axes[space.schedule.plan.along - 1]
    cdef extent_t plane
    for plane in range(planes.count):
        space.output.seam = &space.output.seams[plane % MOST_SEAMS]
        write_run(
            &space.output,
            at.dst + first * axis.dst + planes.offsets[plane],
            space.buffer + plane * planes.pitch,
            steps * planes.cell_elements,
            at.element + first * axis.scale + planes.elements[plane],
        )


cdef void run_shuffle(Workspace* space, const Position* at, const Position* next) noexcept nogil:
    """In short bursts, so that fetching, shuffling and writing all go on at once."""
    cdef const Tiling* tiling = &space.schedule.tiling
    cdef const Pattern* pattern = &space.schedule.pattern
    cdef extent_t first = cut_start(&tiling.rows, at.row_tile), burst = space.schedule.burst, steps
    cdef extent_t stop = cut_start(&tiling.rows, at.row_tile + 1)
    while first < stop:
        steps = burst if stop - first >= 2 * burst else stop - first
        if tiling.looks_ahead and first + steps < stop:
            fetch_steps(pattern, at.src, first + steps, steps)
        elif tiling.looks_ahead and next:
            fetch_steps(pattern, next.src, cut_start(&tiling.rows, next.row_tile), steps)
        kernels.shuffle(
            &space.buffer[0] if tiling.buffered else at.dst + first * pattern.out_step,
            at.src + first * pattern.src_step, pattern, steps,
        )
        if tiling.buffered:
            write_planes(space, at, first, steps)
        first += steps
