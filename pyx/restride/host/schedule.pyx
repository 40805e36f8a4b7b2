"""Fits a Plan to the machine: the method, the size of a tile, and the loops around it."""

from restride.host.kernels.table cimport LANE, kernels
from restride.host.offsets cimport DESTINATION, SCALE, list_offsets
from restride.host.pattern cimport build_pattern
from restride.plan.move cimport element_count, plain_axis
from restride.plan.planner cimport CONTIGUOUS, FILL, SHUFFLE, TILES, extent_of, plan_move
from restride.plan.sizes cimport CACHE_LINE, ceil_div, gcd, magnitude, round_up

import os
cdef int T[16]
def tune(*values):
    for i, v in enumerate(values):
        T[i] = v
tune(512, 512, 64, 1, 32768, 1, 0, 1024, 256, 256, 2048, 8, 1, 4)

cdef enum:
    RUN_BYTES = 512  # memory gives nearly full speed to runs this long
    LONG_ITEM_BYTES = 2048
    PIECE_BYTES = 32 << 10  # of a long item or row
    TILE_BYTES = 32 << 10
    MOST_TILE_SIDE = 1024
    BAND_BYTES = 32 << 10  # of each source row, before moving on to further rows
    SHUFFLED_ITEMS = 256  # fewer do not repay building a pattern


cdef Cuts cut(extent_t total, extent_t size, extent_t head) noexcept nogil:
    if total < head + size + size // 2:
        return Cuts(total, total, 0, 1)
    return Cuts(total, size, head, (total - head + size // 2) // size)


cdef Cuts cut_at_lines(
    extent_t total, extent_t size, stride_t address, extent_t step
) noexcept nogil:
    """Cut where a cache line starts, if steps of `step` bytes from `address` ever get there."""
    cdef extent_t head, period
    if total <= size:
        return Cuts(total, total, 0, 1)
    period = CACHE_LINE // gcd(step, CACHE_LINE)
    if size < period:
        return cut(total, size, 0)
    for head in range(period):
        if (address + head * step) % CACHE_LINE == 0:
            return cut(total, size // period * period, head)
    return cut(total, size, 0)


cdef inline stride_t dst_address(const Plan* plan) noexcept nogil:
    return plan.move.dst.at.offset + plan.dst_start


cdef bint dense_along(const Plan* plan) noexcept nogil:
    cdef extent_t dense = plan.dst_item
    cdef int position
    for position in range(plan.along):
        if plan.axes[position].dst != dense or plan.axes[position].dst_table:
            return False
        dense *= plan.axes[position].extent
    return True


cdef void fit_long_row(
    Schedule* schedule, extent_t steps, extent_t src_step, extent_t dst_step
) noexcept nogil:
    """One tile is a piece of a row; its steps take these many bytes in the buffer and at the end."""
    cdef extent_t size = PIECE_BYTES // max(src_step, dst_step)
    schedule.burst = max(T[10] // (src_step * schedule.plane_count) // 128 * 128, 128 if src_step <= 8 else 32)
    schedule.rows = cut_at_lines(steps, max(size, 1), dst_address(&schedule.plan), dst_step)
    schedule.columns = Cuts(1, 1, 0, 1)


cdef bint fit_shuffle(Schedule* schedule) noexcept nogil:
    cdef const Plan* plan = &schedule.plan
    cdef const Axis* across = plan.axes + plan.along
    cdef stride_t in_buffer[MOST_PLANES]
    cdef extent_t cell = extent_of(plan.axes, plan.along - 1), plane
    schedule.method, schedule.plane_count = SHUFFLES, extent_of(across, plan.across)
    fit_long_row(schedule, plan.axes[plan.along - 1].extent, cell * plan.src_item, cell * plan.dst_item)
    list_offsets(schedule.planes, across, plan.across, DESTINATION, 0, schedule.plane_count)
    schedule.cell_elements = cell * plan.run
    if not schedule.buffered:
        return build_pattern(&schedule.pattern, plan, schedule.planes)
    list_offsets(schedule.plane_elements, across, plan.across, SCALE, 0, schedule.plane_count)
    schedule.plane_pitch = round_up(2 * schedule.burst * cell * plan.src_item, 2 * CACHE_LINE) + CACHE_LINE
    for plane in range(schedule.plane_count):
        in_buffer[plane] = plane * schedule.plane_pitch
    return build_pattern(&schedule.pattern, plan, in_buffer)


cdef bint rows_apart_by(const Plan* plan, extent_t multiple) noexcept nogil:
    cdef int position
    for position in range(plan.along, plan.rank):
        if plan.axes[position].dst_table or plan.axes[position].dst % multiple:
            return False
    return True


cdef bint rows_start_alike(const Plan* plan) noexcept nogil:
    """Whether every destination row starts at the same place in a cache line, on an item."""
    return rows_apart_by(plan, CACHE_LINE) and dst_address(plan) % plan.dst_item == 0


cdef bint on_elements(const Plan* plan) noexcept nogil:
    """Whether no element of the destination straddles two cache lines."""
    cdef extent_t size = plan.move.dst.element.size
    return rows_apart_by(plan, size) and dst_address(plan) % size == 0


cdef bint cuts_start_lines(const Schedule* schedule) noexcept nogil:
    cdef const Plan* plan = &schedule.plan
    return (
        rows_apart_by(plan, CACHE_LINE)
        and (dst_address(plan) + schedule.rows.head * plan.dst_item) % CACHE_LINE == 0
        and schedule.rows.size * plan.dst_item % CACHE_LINE == 0
    )


cdef void fit_transposition(Schedule* schedule) noexcept nogil:
    cdef const Plan* plan = &schedule.plan
    cdef const Axis* across = plan.axes + plan.along
    cdef extent_t item = plan.src_item, span = item
    cdef extent_t all_rows = extent_of(plan.axes, plan.along), all_columns = extent_of(across, plan.across)
    cdef extent_t rows = min(T[0] // item, T[8]), columns = min(T[1] // item, T[9])
    cdef int position
    for position in range(plan.across):
        span += across[position].src * (across[position].extent - 1)
    schedule.method, schedule.gapped = ZIPS, span != all_columns * item
    schedule.strip_bytes = T[2] if schedule.streams else 2 * RUN_BYTES
    if all_rows < rows:
        columns = min(max(columns, TILE_BYTES // (all_rows * item)), MOST_TILE_SIDE)
    elif all_columns < columns:
        rows = min(max(rows, TILE_BYTES // (all_columns * item)), MOST_TILE_SIDE)
    if (
        T[3] and schedule.streams and item in (4, 8, 16) and not schedule.gapped
        and not plan.move.conversion.active and rows_start_alike(plan)
        and all_rows * item >= 2 * RUN_BYTES and across.dst % 1024 and plan.axes[0].src % 1024
    ):
        schedule.method, columns = STREAMED_ZIPS, MOST_TILE_SIDE
        rows = T[6] * CACHE_LINE // item if T[6] else rows
    schedule.rows = cut_at_lines(all_rows, rows, dst_address(plan), plan.dst_item)
    schedule.columns = cut_at_lines(
        all_columns, columns, plan.move.src.at.offset + plan.src_start, item
    )
    schedule.packed = (
        schedule.rows.count == 1 and across.dst == all_rows * plan.dst_item and LANE % item == 0
        and not schedule.gapped
    )
    schedule.buffered = (
        schedule.buffered
        or schedule.gapped
        or plan.across > 1
        or across.dst_table != NULL
        or LANE % item != 0
        or all_rows * item < kernels.vector_bytes
        or (not schedule.packed and all_rows * all_columns * item > T[4])
    )


cdef void fit_items(Schedule* schedule) noexcept nogil:
    cdef const Plan* plan = &schedule.plan
    cdef extent_t item = max(plan.src_item, plan.dst_item)
    cdef extent_t all_rows = extent_of(plan.axes, plan.along), inner = extent_of(plan.axes, plan.along - 1)
    cdef extent_t all_columns = extent_of(plan.axes + plan.along, plan.across)
    cdef extent_t columns = min(all_columns, max(min(2 * RUN_BYTES // item, 128), 4))
    cdef extent_t rows = min(max(TILE_BYTES // 2 // (item * columns), 4), MOST_TILE_SIDE)
    if all_rows < rows:
        columns = min(max(TILE_BYTES // 2 // (item * all_rows), columns), MOST_TILE_SIDE)
    schedule.method, schedule.dense_rows = ITEMS, dense_along(plan)
    if schedule.buffered and item >= RUN_BYTES:
        schedule.method = WIDE_ITEMS
    elif not schedule.dense_rows:
        schedule.streams, schedule.buffered = False, plan.move.conversion.active
    # Whole turns of the inner axes let every tile use the same offsets.
    schedule.rows = cut(all_rows, rows // inner * inner if inner <= rows else rows, 0)
    schedule.columns = cut(all_columns, columns, 0)


cdef void add_loop(
    Schedule* schedule, Axis axis, extent_t row_tiles, extent_t column_tiles
) noexcept nogil:
    if axis.extent > 1:
        schedule.loops[schedule.depth] = Loop(axis, row_tiles, column_tiles, schedule.tiles)
        schedule.tiles *= axis.extent
        schedule.depth += 1


cdef void add_loops(Schedule* schedule) noexcept nogil:
    cdef const Plan* plan = &schedule.plan
    cdef Axis rows = plain_axis(schedule.rows.count, 0, 0)
    cdef extent_t bands, band
    cdef int position
    schedule.depth, schedule.tiles = 0, 1
    if schedule.streams and schedule.columns.count > 1:
        # Reading on along the source rows is what prefetchers like. Bands bound the pages in use.
        bands = ceil_div(schedule.columns.total, T[7])
        band = ceil_div(schedule.columns.count, bands)
        add_loop(schedule, plain_axis(band, 0, 0), 0, 1)
        add_loop(schedule, rows, 1, 0)
        add_loop(schedule, plain_axis(ceil_div(schedule.columns.count, band), 0, 0), 0, band)
    else:
        add_loop(schedule, rows, 1, 0)
        add_loop(schedule, plain_axis(schedule.columns.count, 0, 0), 0, 1)
    for position in range(0 if schedule.method == RUNS else plan.along + plan.across, plan.rank):
        add_loop(schedule, plan.axes[position], 0, 0)


cdef bint fit(Schedule* schedule, bint streams) noexcept nogil:
    cdef const Plan* plan = &schedule.plan
    cdef const Move* move = plan.move
    schedule.streams, schedule.buffered = streams, streams or move.conversion.active
    schedule.dense_rows, schedule.gapped, schedule.packed = True, False, False
    schedule.plane_count = 1
    if plan.kind == CONTIGUOUS or max(plan.src_item, plan.dst_item) >= LONG_ITEM_BYTES:
        schedule.method, schedule.buffered = RUNS, False
        fit_long_row(schedule, plan.run, move.src.element.size, move.dst.element.size)
    elif plan.kind == FILL:
        schedule.method = FILLS
        fit_long_row(schedule, plan.axes[0].extent, plan.src_item, plan.dst_item)
    elif plan.kind == SHUFFLE:
        return fit_shuffle(schedule)
    elif plan.kind == TILES and (plan.src_item <= 8 or plan.src_item == LANE):
        fit_transposition(schedule)
    else:
        fit_items(schedule)
    return True


cdef void make_schedule(Schedule* schedule, const Move* move, bint streams) noexcept nogil:
    """`streams` permits stores that bypass the cache; they are used where rows are dense."""
    cdef const Axis* inner = schedule.plan.axes
    plan_move(&schedule.plan, move, element_count(move) >= SHUFFLED_ITEMS)
    if not fit(schedule, streams):
        plan_move(&schedule.plan, move, False)
        fit(schedule, streams)
    schedule.looks_ahead = T[5] and streams and (
        schedule.method == RUNS or inner.src_table != NULL or magnitude(inner.src) > CACHE_LINE
    )
    schedule.shared_rows = 0
    schedule.cost = T[11] if schedule.buffered and schedule.method != WIDE_ITEMS else 4
    if schedule.method == SHUFFLES:
        schedule.looks_ahead = T[12] and streams and magnitude(schedule.pattern.src_step) <= CACHE_LINE
        if not schedule.buffered:
            schedule.burst *= T[13]
    if (
        schedule.streams and schedule.method in (ZIPS, ITEMS) and schedule.rows.count > 1
        and schedule.columns.total > 1 and not cuts_start_lines(schedule)
        and (not move.conversion.active or on_elements(&schedule.plan))
    ):
        schedule.shared_rows = ceil_div(CACHE_LINE - 1, schedule.plan.dst_item)
    add_loops(schedule)
