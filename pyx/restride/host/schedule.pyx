"""Fits a Plan to the machine: the method, the size of a tile, and the loops around it."""

from libc.string cimport memset

from restride.host.cuts cimport cut_at_lines
from restride.host.kernels.table cimport knobs
from restride.host.offsets cimport DESTINATION, SCALE, list_offsets
from restride.host.pattern cimport build_pattern
from restride.host.tiling cimport tile_groups
from restride.plan.move cimport element_count, has_table, plain_axis, traffic_of
from restride.plan.planner cimport CONTIGUOUS, FILL, SHUFFLE, dst_address, extent_of, plan_move
from restride.plan.sizes cimport CACHE_LINE, ceil_div, magnitude, round_up


cdef enum:
    LONG_ITEM_BYTES = 2048
    PIECE_BYTES = 32 << 10  # of a long item or row
    BURST_BYTES = 2048  # through the buffer; four times as much straight to the destination
    NEAR_BYTES = 12 << 20  # a Move this small is likely to be in L2, and is not fetched ahead
    SHUFFLED_ITEMS = 256  # fewer do not repay building a pattern


cdef void fit_long_row(
    Schedule* schedule, Method method, extent_t steps, extent_t src_step, extent_t dst_step
) noexcept nogil:
    """One tile is a piece of a row, whose steps take these many bytes as read and as written."""
    cdef Tiling* tiling = &schedule.tiling
    cdef extent_t size = max(PIECE_BYTES // max(src_step, dst_step), 1)
    cdef extent_t burst = BURST_BYTES if tiling.buffered else 4 * BURST_BYTES
    tiling.method, tiling.columns = method, Cuts(1, 1, 0, 1)
    tiling.rows = cut_at_lines(steps, size, dst_address(&schedule.plan), dst_step)
    # Whole vectors and whole lines, where steps are small enough for that to matter.
    schedule.burst = round_up(
        ceil_div(burst, src_step * schedule.planes.count),
        128 if src_step <= 8 else 32,
    )


cdef bint fit_shuffle(Schedule* schedule) noexcept nogil:
    cdef const Plan* plan = &schedule.plan
    cdef const Axis* long_axis = &plan.axes[plan.along - 1]
    cdef Planes* planes = &schedule.planes
    cdef stride_t in_buffer[MOST_PLANES]
    cdef const stride_t* starts = planes.offsets
    cdef extent_t cell = extent_of(plan.axes, plan.along - 1), size = cell * plan.src_item, plane
    planes.count, planes.cell_elements = extent_of(long_axis + 1, plan.across), cell * plan.run
    fit_long_row(schedule, SHUFFLES, long_axis.extent, size, long_axis.dst)
    schedule.tiling.looks_ahead &= schedule.tiling.streams and magnitude(long_axis.src) <= max(2 * size, CACHE_LINE)
    list_offsets(planes.offsets, long_axis + 1, plan.across, DESTINATION, 0, planes.count)
    if schedule.tiling.buffered:
        list_offsets(planes.elements, long_axis + 1, plan.across, SCALE, 0, planes.count)
        planes.pitch = round_up(2 * schedule.burst * size, 2 * CACHE_LINE) + CACHE_LINE
        for plane in range(planes.count):
            in_buffer[plane] = plane * planes.pitch
        starts = in_buffer
    if not build_pattern(&schedule.pattern, plan, starts):
        return False
    cdef const Cuts* rows = &schedule.tiling.rows
    schedule.tiling.repeats = (
        rows.count == 1
        and rows.total <= schedule.burst
        and plan.along + plan.across < plan.rank
        and not has_table(long_axis + 1 + plan.across)
    )
    cdef extent_t shortest = rows.total if rows.count == 1 else rows.size // 2
    return schedule.pattern.period <= min(schedule.burst, shortest)


cdef void add_loop(
    Schedule* schedule, Axis axis, extent_t row_tiles, extent_t column_tiles
) noexcept nogil:
    if axis.extent > 1:
        schedule.loops[schedule.depth] = Loop(axis, row_tiles, column_tiles, schedule.tiles)
        schedule.tiles *= axis.extent
        schedule.depth += 1


cdef void add_loops(Schedule* schedule) noexcept nogil:
    cdef const Plan* plan = &schedule.plan
    cdef const Tiling* tiling = &schedule.tiling
    cdef int position
    schedule.depth, schedule.tiles = 0, 1
    add_loop(schedule, plain_axis(tiling.rows.count, 0, 0), 1, 0)
    add_loop(schedule, plain_axis(tiling.columns.count, 0, 0), 0, 1)
    for position in range(0 if tiling.method == RUNS else plan.along + plan.across, plan.rank):
        add_loop(schedule, plan.axes[position], 0, 0)


cdef bint fit(Schedule* schedule, bint streams) noexcept nogil:
    cdef Plan* plan = &schedule.plan
    cdef Tiling* tiling = &schedule.tiling
    cdef const Move* move = plan.move
    memset(tiling, 0, sizeof(Tiling))
    tiling.streams, tiling.looks_ahead = streams, streams or traffic_of(move) > (knobs[14] or NEAR_BYTES)
    tiling.buffered, tiling.dense_rows = streams or move.conversion.active, True
    schedule.planes.count = 1
    if plan.kind == CONTIGUOUS or max(plan.src_item, plan.dst_item) >= LONG_ITEM_BYTES:
        fit_long_row(schedule, RUNS, plan.run, move.src.element.size, move.dst.element.size)
    elif plan.kind == FILL:
        fit_long_row(schedule, FILLS, plan.axes[0].extent, plan.src_item, plan.dst_item)
    elif plan.kind == SHUFFLE:
        return fit_shuffle(schedule)
    else:
        tile_groups(tiling, plan)
    return True


cdef void make_schedule(Schedule* schedule, const Move* move, bint streams) noexcept nogil:
    """`streams` permits stores that bypass the cache; they are used where rows are dense."""
    plan_move(&schedule.plan, move, element_count(move) >= SHUFFLED_ITEMS)
    if not fit(schedule, streams):
        plan_move(&schedule.plan, move, False)
        fit(schedule, streams)
    add_loops(schedule)
