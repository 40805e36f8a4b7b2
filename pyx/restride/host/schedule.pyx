"""Fits a Plan to the machine: the method, the size of a tile, and the loops around it."""

from libc.string cimport memset

from restride.host.costs cimport cost_of, cost_of_picks
from restride.host.cuts cimport cut, cut_at_lines
from restride.host.kernels.table cimport MOST_PIECES, MOST_SHARED, kernels
from restride.host.offsets cimport DESTINATION, SCALE, SOURCE, is_dense, list_offsets
from restride.host.pattern cimport build_pattern
from restride.host.picking cimport (
    build_picks, build_shared_picks, choose_pick_period, shared_period,
)
from restride.host.strided cimport MOST_STREAMS, reads_in_order
from restride.host.thresholds cimport thresholds
from restride.host.tiling cimport tile_groups
from restride.plan.move cimport element_count, has_table, plain_axis, traffic_of
from restride.plan.planner cimport (
    CONTIGUOUS, FILL, ROWS, SHUFFLE, TILES, dst_address, extent_of, plan_in_order, plan_move,
    plan_wide_shuffle,
)
from restride.plan.sizes cimport CACHE_LINE, ceil_div, magnitude, round_up


cdef enum:
    LONG_ITEM_BYTES = 2048  # eight times as much if it is copied straight to the destination
    PIECE_BYTES = 32 << 10  # of a long item or row
    BURST_BYTES = 4096  # through the buffer; twice as much straight to the destination
    LONG_LIST = 1024  # of indices
    SHUFFLED_ITEMS = 256  # fewer do not repay building a pattern
    PICKED_TRAFFIC = 48 << 10  # nor does less repay the tables for whole lines


cdef inline extent_t picked_bytes(const Move* move) noexcept nogil:
    """The most output that those tables may cover."""
    return min(traffic_of(move) // 256, MOST_PIECES * CACHE_LINE)


cdef inline extent_t burst_of(const Schedule* schedule, extent_t src_step) noexcept nogil:
    cdef extent_t size = BURST_BYTES if schedule.tiling.buffered else 2 * BURST_BYTES
    return ceil_div(size, src_step * schedule.planes.count)


cdef void fit_long_row(
    Schedule* schedule, Method method, extent_t steps, extent_t src_step, extent_t dst_step
) noexcept nogil:
    """One tile is a piece of a row, whose steps take these many bytes as read and as written."""
    cdef Tiling* tiling = &schedule.tiling
    cdef extent_t widest = max(src_step, dst_step, src_step * schedule.planes.count // 3)
    cdef extent_t size = max(PIECE_BYTES // widest, 1)  # no more than the Lookahead can list
    tiling.method, tiling.columns = method, Cuts(1, 1, 0, 1)
    tiling.rows = cut_at_lines(steps, size, dst_address(&schedule.plan), dst_step)
    # Whole vectors and whole lines, where steps are small enough for that to matter.
    schedule.burst = round_up(burst_of(schedule, src_step), 128 if src_step <= 8 else 32)


cdef const stride_t* lay_out_planes(Schedule* schedule, stride_t* in_buffer) noexcept nogil:
    """Returns where the kernel writes each plane: in the destination, or in the buffer."""
    cdef const Plan* plan = &schedule.plan
    cdef const Axis* across = plan.axes + plan.along
    cdef Planes* planes = &schedule.planes
    cdef extent_t size = extent_of(plan.axes, plan.along - 1) * plan.src_item, plane
    cdef extent_t bursts = 4 if schedule.tiling.method == PICKS else 2  # the most written at once
    list_offsets(planes.offsets, across, plan.across, DESTINATION, 0, planes.count)
    if not schedule.tiling.buffered:
        return planes.offsets
    list_offsets(planes.elements, across, plan.across, SCALE, 0, planes.count)
    planes.pitch = round_up(bursts * schedule.burst * size, 2 * CACHE_LINE) + CACHE_LINE
    for plane in range(planes.count):
        in_buffer[plane] = plane * planes.pitch
    return in_buffer


cdef const stride_t* fit_bursts(
    Schedule* schedule, Method method, extent_t period, stride_t* in_buffer
) noexcept nogil:
    """Cut a shuffle's long axis, and lay out its planes. Lanes find their period afterwards."""
    cdef const Plan* plan = &schedule.plan
    cdef const Axis* long_axis = &plan.axes[plan.along - 1]
    cdef extent_t size = extent_of(plan.axes, plan.along - 1) * plan.src_item
    fit_long_row(schedule, method, long_axis.extent, size, long_axis.dst)
    if period:
        schedule.pattern.period = period
        schedule.burst = round_up(burst_of(schedule, size), 4 * period)
    return lay_out_planes(schedule, in_buffer)


cdef bint fit_pattern(Schedule* schedule, double rival) noexcept nogil:
    """With a `rival` cost, it has to be whole lines, and to cost less than that."""
    cdef const Plan* plan = &schedule.plan
    cdef Pattern* pattern = &schedule.pattern
    cdef stride_t in_buffer[MOST_PLANES]
    cdef extent_t period = 0
    if kernels.has_masks and traffic_of(plan.move) >= PICKED_TRAFFIC:
        period = shared_period(plan)
    if period and build_shared_picks(
        pattern, plan, fit_bursts(schedule, PICKS, period, in_buffer), schedule.planes.offsets
    ):
        return True
    if not rival:
        return build_pattern(pattern, plan, fit_bursts(schedule, SHUFFLES, 0, in_buffer))
    period = choose_pick_period(plan, picked_bytes(plan.move))
    return build_picks(pattern, plan, fit_bursts(schedule, PICKS, period, in_buffer), rival)


cdef void choose_fetching(Schedule* schedule) noexcept nogil:
    """The kernels for a few windows fetch for themselves. The hardware ignores masked loads."""
    cdef Tiling* tiling = &schedule.tiling
    cdef const Pattern* pattern = &schedule.pattern
    cdef bint picks = tiling.method == PICKS
    cdef extent_t plane
    tiling.leads = pattern.picks.shared != 0 if picks else pattern.windows <= MOST_SHARED
    tiling.looks_ahead |= picks and traffic_of(schedule.plan.move) > 2 * thresholds.own_cache
    tiling.looks_ahead &= not tiling.leads
    tiling.in_phase = picks and tiling.leads and tiling.streams
    tiling.in_phase &= not schedule.plan.move.conversion.active
    for plane in range(schedule.planes.count):
        tiling.in_phase &= schedule.planes.offsets[plane] % CACHE_LINE == 0


cdef bint fit_shuffle(Schedule* schedule, double rival) noexcept nogil:
    cdef const Plan* plan = &schedule.plan
    cdef const Axis* long_axis = &plan.axes[plan.along - 1]
    cdef const Axis* outer = long_axis + 1 + plan.across
    cdef Tiling* tiling = &schedule.tiling
    cdef const Pattern* pattern = &schedule.pattern
    cdef Planes* planes = &schedule.planes
    cdef extent_t cell = extent_of(plan.axes, plan.along - 1), size = cell * plan.src_item
    planes.count, planes.cell_elements = extent_of(long_axis + 1, plan.across), cell * plan.run
    if not fit_pattern(schedule, rival):
        return False
    choose_fetching(schedule)
    if tiling.rows.count == 1 and outer < plan.axes + plan.rank and not has_table(outer):
        tiling.repeats, size = True, size * long_axis.extent * planes.count
        tiling.columns = cut(outer.extent, max(PIECE_BYTES // size, 1), 0)
    cdef extent_t shortest = tiling.rows.total if tiling.rows.count == 1 else tiling.rows.size // 2
    return pattern.period <= min(schedule.burst, shortest)


cdef inline bint goes_in_order(const Plan* plan, bint streams) noexcept nogil:
    """Past the cache, tiles fetch what the hardware cannot: wide items, or a short list's."""
    cdef const Axis* inner = plan.axes
    if plan.kind in (FILL, TILES):
        return plan.kind == FILL
    if not streams and plan.src_item >= 8 * CACHE_LINE:
        return True
    if streams and (plan.kind == ROWS or inner.src_table):
        if not inner.src_table or inner.extent <= LONG_LIST or plan.src_item >= 4 * CACHE_LINE:
            return False
    return reads_in_order(plan.move, MOST_STREAMS)


cdef void fit_in_order(Schedule* schedule) noexcept nogil:
    """A tile is a stretch of one axis, with all those before it."""
    cdef Plan* plan = &schedule.plan
    cdef Tiling* tiling = &schedule.tiling
    cdef extent_t item = max(plan.src_item, plan.dst_item)
    plan_in_order(plan, (BURST_BYTES if tiling.buffered else PIECE_BYTES // 4) // item)
    cdef extent_t cell = extent_of(plan.axes, plan.along - 1)
    cdef extent_t spacing = max(magnitude(plan.axes.dst), magnitude(plan.axes.src))
    spacing = max(min(spacing, CACHE_LINE), item)
    tiling.method, tiling.columns = IN_ORDER, Cuts(1, 1, 0, 1)
    tiling.rows = cut(plan.axes[plan.along - 1].extent, ceil_div(PIECE_BYTES, cell * spacing), 0)
    tiling.dense_rows = is_dense(plan.axes, plan.along, DESTINATION, plan.dst_item)
    tiling.dense_source = is_dense(plan.axes, plan.along, SOURCE, plan.src_item)
    tiling.streams &= tiling.dense_rows
    tiling.buffered = tiling.streams or plan.move.conversion.active
    tiling.looks_ahead = tiling.streams and plan.kind != FILL
    for position in range(plan.along):
        tiling.looks_ahead &= not has_table(&plan.axes[position])
    schedule.burst = ceil_div(BURST_BYTES, cell * item) if tiling.buffered else tiling.rows.total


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
    cdef int position, first = 0 if tiling.method == RUNS else plan.along + plan.across
    schedule.depth, schedule.tiles = 0, 1
    add_loop(schedule, plain_axis(tiling.rows.count, 0, 0), 1, 0)
    add_loop(schedule, plain_axis(tiling.columns.count, 0, 0), 0, 1)
    for position in range(first + (tiling.repeats and plan.kind == SHUFFLE), plan.rank):
        add_loop(schedule, plan.axes[position], 0, 0)


cdef bint fit(Schedule* schedule, bint streams, double rival) noexcept nogil:
    cdef Plan* plan = &schedule.plan
    cdef Tiling* tiling = &schedule.tiling
    cdef const Move* move = plan.move
    memset(tiling, 0, sizeof(Tiling))
    tiling.streams, tiling.looks_ahead = streams, streams
    tiling.buffered, tiling.dense_rows = streams or move.conversion.active, True
    schedule.planes.count = 1
    cdef extent_t long_item = LONG_ITEM_BYTES * (1 if tiling.buffered else 8)
    if plan.kind == CONTIGUOUS or max(plan.src_item, plan.dst_item) >= long_item:
        fit_long_row(schedule, RUNS, plan.run, move.src.element.size, move.dst.element.size)
    elif plan.kind == SHUFFLE:
        return fit_shuffle(schedule, rival)
    elif goes_in_order(plan, streams):
        fit_in_order(schedule)
    else:
        tile_groups(tiling, plan)
    return True


cdef void fit_any(Schedule* schedule, const Move* move, bint streams) noexcept nogil:
    plan_move(&schedule.plan, move, element_count(move) >= SHUFFLED_ITEMS)
    if not fit(schedule, streams, 0):
        plan_move(&schedule.plan, move, False)
        fit(schedule, streams, 0)


cdef void make_schedule(Schedule* schedule, const Move* move, bint streams) noexcept nogil:
    """`streams` permits stores that bypass the cache; they are used where rows are dense."""
    cdef double cost = 0
    fit_any(schedule, move, streams)
    if kernels.has_masks and traffic_of(move) >= PICKED_TRAFFIC:
        cost = cost_of(schedule) * (0.75 if traffic_of(move) < 16 * PICKED_TRAFFIC else 1)
    if cost > cost_of_picks(1) and not (
        plan_wide_shuffle(&schedule.plan, move, picked_bytes(move)) and fit(schedule, streams, cost)
    ):
        fit_any(schedule, move, streams)
    add_loops(schedule)
