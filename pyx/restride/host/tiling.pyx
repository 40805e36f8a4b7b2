"""Chooses the method and the shape of a tile over two groups of axes.

The sizes come from measurement. Past the cache, reading is what limits a core, and it is fastest
from a few long rows at once; streamed writes are nearly free wherever they go, as long as they are
whole lines. So a tile is a sweep: just enough rows for a line or a few of each column, and wide.
"""

from restride.host.cuts cimport cut, cut_at_lines, cut_start
from restride.host.kernels.table cimport LANE, kernels
from restride.host.offsets cimport DESTINATION, SOURCE, is_dense
from restride.host.schedule cimport ITEMS, WIDE_ITEMS, ZIPS
from restride.host.strided cimport MOST_STREAMS
from restride.host.thresholds cimport thresholds
from restride.plan.move cimport Axis, traffic_of
from restride.plan.planner cimport TILES, dst_address, extent_of
from restride.plan.sizes cimport CACHE_LINE, ceil_div, magnitude, round_up, stride_t


cdef enum:
    COLUMN_BYTES = 256  # of a sweep inside the cache
    ROW_BYTES = 16 << 10  # the longest that a sweep goes
    LEAST_TILE_BYTES = 16 << 10  # a tile with short rows takes more of them
    MOST_TILE_BYTES = 128 << 10
    MOST_ROWS = 1024
    MOST_COLUMNS = 1280
    JOINED_ROWS = 128  # columns this short that adjoin are taken whole, and written as one run
    WIDE_ITEM_BYTES = 512
    L2_WAY_BYTES = 64 << 10
    L1_BYTES = 32 << 10
    L1_SETS = 64
    L1_WAYS = 8


cdef inline bint is_dense_along(const Plan* plan) noexcept nogil:
    return is_dense(plan.axes, plan.along, DESTINATION, plan.dst_item)


cdef bint columns_are_in_phase(const Plan* plan) noexcept nogil:
    """Whether they all start at the same place in a line."""
    cdef int position
    for position in range(plan.along, plan.along + plan.across):
        if plan.axes[position].dst_table or plan.axes[position].dst % CACHE_LINE:
            return False
    return True


cdef extent_t find_next_column(const Tiling* tiling, const Plan* plan) noexcept nogil:
    """How many columns on the one is that starts where a column ends; 0 if none does."""
    cdef const Axis* across = plan.axes + plan.along
    cdef int position
    for position in range(plan.across if tiling.dense_rows else 0):
        if not across[position].dst_table:
            if across[position].dst == tiling.rows.total * plan.dst_item:
                return extent_of(across, position)
    return 0


cdef int sets_of(stride_t pitch) noexcept nogil:
    """How many sets of L1 rows this far apart fall into."""
    cdef unsigned long long sets = 0
    cdef int row, count = 0
    if magnitude(pitch) < 4 * CACHE_LINE:
        return L1_SETS
    for row in range(L1_SETS):
        sets |= 1ULL << (row * (magnitude(pitch) % (L1_SETS * CACHE_LINE)) // CACHE_LINE % L1_SETS)
    while sets:
        sets, count = sets & (sets - 1), count + 1
    return count


cdef inline bint crowds(stride_t pitch) noexcept nogil:
    """Whether they evict each other."""
    return sets_of(pitch) <= L1_SETS // L1_WAYS


cdef extent_t whole_turns(const Axis* axes, int rank, extent_t size) noexcept nogil:
    """Round down to whole turns of the inner axes, so that the same offsets serve every tile."""
    cdef extent_t inner = 1
    cdef int position
    for position in range(rank - 1):
        if inner * axes[position].extent > size:
            break
        inner *= axes[position].extent
    return size // inner * inner


cdef inline extent_t most_tile_bytes(const Tiling* tiling, const Plan* plan) noexcept nogil:
    """Several tiles for each thread that could work on the Move, however many there are."""
    cdef extent_t traffic = traffic_of(plan.move)
    if tiling.streams:
        return MOST_TILE_BYTES // (1 if traffic >= 512 * MOST_TILE_BYTES else 2)
    if tiling.method == ZIPS and LANE % plan.src_item == 0:  # wide sweeps read L3 fastest
        return min(max(traffic // 32, MOST_TILE_BYTES // 4), 2 * MOST_TILE_BYTES)
    return MOST_TILE_BYTES // 4


cdef void cut_sweep(Tiling* tiling, const Plan* plan, extent_t rows) noexcept nogil:
    """Cut tiles of at least this many rows."""
    cdef extent_t item = max(plan.src_item, plan.dst_item)
    cdef extent_t all_rows = tiling.rows.total, all_columns = tiling.columns.total
    cdef extent_t columns = min(all_columns, max(ROW_BYTES // plan.src_item, 4), MOST_COLUMNS)
    cdef extent_t tall = min(LEAST_TILE_BYTES // (columns * item), MOST_ROWS)
    if tiling.next_column == 1 and all_rows <= min(JOINED_ROWS, LEAST_TILE_BYTES // item):
        rows = all_rows
    elif tall >= 4 * rows:
        rows = whole_turns(plan.axes, plan.along, tall // rows * rows)
    else:
        rows *= max(tall // rows, 1)
    if plan.along > 1 and tall >= 4 * CACHE_LINE // plan.dst_item:
        tiling.rows = cut(all_rows, rows, 0)
    else:
        tiling.rows = cut_at_lines(all_rows, rows, dst_address(plan), plan.dst_item)
    if tiling.rows.count > 1 and tiling.streams:  # a column shorter than a line cannot be streamed
        rows = all_rows - cut_start(&tiling.rows, tiling.rows.count - 1)
        tiling.rows.count -= rows * plan.dst_item < CACHE_LINE
    columns = min(columns, max(most_tile_bytes(tiling, plan) // (tiling.rows.size * item), 1))
    columns = ceil_div(all_columns, ceil_div(all_columns, columns))  # all about as wide
    if columns * plan.src_item > 4 * CACHE_LINE and plan.src_item < CACHE_LINE:
        columns = round_up(columns, CACHE_LINE // plan.src_item)
    tiling.columns = cut(all_columns, whole_turns(plan.axes + plan.along, plan.across, columns), 0)


cdef void order_zips(Tiling* tiling, const Plan* plan) noexcept nogil:
    """Sweep a panel at a time along the rows, which the hardware follows inside the cache, unless
    they are very many. Rows that are fetched, or that evict each other, go a line at a time."""
    cdef extent_t item = plan.src_item
    cdef stride_t pitch = plan.axes[0].src
    cdef bint crowded = traffic_of(plan.move) > L1_BYTES and (
        crowds(pitch) or crowds(plan.axes[plan.along].dst)
    )
    tiling.leads = LANE % item == 0 and item < LANE and span_across(plan) >= 4 * CACHE_LINE and (
        tiling.streams
        or traffic_of(plan.move) > 3 * thresholds.own_cache and tiling.rows.total > MOST_STREAMS
        and (crowded or item <= 2)
    )
    tiling.group = ROW_BYTES // item
    if (crowded or tiling.looks_ahead) and LANE % item == 0:
        tiling.group, tiling.staggers = CACHE_LINE // item, sets_of(pitch) <= 5
        tiling.stages = tiling.leads and sets_of(pitch) * L1_WAYS <= tiling.group and (
            item == 1 or item == 2 and pitch % L2_WAY_BYTES != 0
        )
        tiling.aligns_source = pitch % CACHE_LINE == 0 and span_across(plan) >= 8 * CACHE_LINE


cdef bint splits_crowded_lines(const Tiling* tiling, const Plan* plan) noexcept nogil:
    """Whether a line of output would be evicted between the stores that make it."""
    cdef extent_t least = thresholds.own_cache
    if tiling.in_phase and dst_address(plan) % plan.dst_item == 0:
        if kernels.vector_bytes == CACHE_LINE or CACHE_LINE // plan.dst_item <= L1_WAYS:
            return False
        least *= 4  # its stores at least follow each other closely
    return traffic_of(plan.move) > least and crowds(plan.axes[plan.along].dst)


cdef extent_t streamed_column_bytes(const Plan* plan) noexcept nogil:
    """Columns a round number apart share banks of memory, and do better with more than a line."""
    cdef extent_t item = min(plan.src_item, plan.dst_item)
    if plan.axes[plan.along].dst % (8 * CACHE_LINE):
        return CACHE_LINE
    # Many rows at once suit only narrow items, copied as they are, that do not crowd L2.
    if item <= 2 and plan.axes.src % L2_WAY_BYTES and not plan.move.conversion.active:
        return COLUMN_BYTES
    return min(max(2 * MOST_STREAMS * item, CACHE_LINE), COLUMN_BYTES)


cdef void tile_transposition(Tiling* tiling, const Plan* plan) noexcept nogil:
    cdef const Axis* across = plan.axes + plan.along
    cdef extent_t item = plan.src_item, all_rows = tiling.rows.total
    cdef extent_t size = streamed_column_bytes(plan) if tiling.streams else COLUMN_BYTES
    cdef bint odd = LANE % item != 0
    tiling.method, tiling.narrow = ZIPS, span_across(plan) < LANE
    order_zips(tiling, plan)
    if not (tiling.buffered or odd) and splits_crowded_lines(tiling, plan):
        tiling.buffered, size = True, 4 * COLUMN_BYTES
    tiling.buffered |= (
        tiling.gapped
        or tiling.narrow
        or odd and (plan.across > 1 or across.dst_table != NULL)
        or all_rows * item < kernels.vector_bytes and not kernels.has_masks
    )
    if odd:
        cut_sweep(tiling, plan, CACHE_LINE)
    else:
        cut_sweep(tiling, plan, ceil_div(size, min(item, plan.dst_item)))


cdef void prefer_long_rows(Plan* plan) noexcept nogil:
    """Scattered items go faster along one long axis than through tables for a short one."""
    cdef Axis inner = plan.axes[0]
    if plan.along != 2 or inner.extent > 8 or plan.axes[1].extent < 8 * inner.extent:
        return
    if not plan.move.conversion.active and plan.dst_item < CACHE_LINE and not is_dense_along(plan):
        plan.axes[0], plan.axes[1] = plan.axes[1], inner
        plan.along, plan.across = 1, plan.across + 1


cdef void tile_items(Tiling* tiling, const Plan* plan) noexcept nogil:
    cdef extent_t item = max(plan.src_item, plan.dst_item), rows = max(2 * COLUMN_BYTES // item, 2)
    tiling.method = ITEMS
    if tiling.buffered and item >= WIDE_ITEM_BYTES:
        tiling.method, tiling.buffered = WIDE_ITEMS, False
    elif not tiling.dense_rows:
        tiling.streams, tiling.buffered = False, plan.move.conversion.active
    if tiling.dense_rows and plan.src_item < 32:
        if is_dense(plan.axes + plan.along, plan.across, SOURCE, plan.src_item):
            tiling.widened = 1
            while tiling.widened < plan.src_item:
                tiling.widened *= 2
    if plan.across and magnitude(plan.axes[0].src) < magnitude(plan.axes[plan.along].src):
        rows = min(max(LEAST_TILE_BYTES // item, 4), MOST_ROWS)  # long rows suit both sides
        tiling.rows = cut(tiling.rows.total, whole_turns(plan.axes, plan.along, rows), 0)
        rows = min(max(LEAST_TILE_BYTES // (tiling.rows.size * item), 1), MOST_ROWS)
        tiling.columns = cut(tiling.columns.total, rows, 0)
    else:
        cut_sweep(tiling, plan, min(rows, CACHE_LINE))


cdef extent_t span_across(const Plan* plan) noexcept nogil:
    cdef extent_t span = plan.src_item
    cdef int position
    for position in range(plan.along, plan.along + plan.across):
        span += plan.axes[position].src * (plan.axes[position].extent - 1)
    return span


cdef bint repays_gaps(const Plan* plan) noexcept nogil:
    """Whether turning the gaps too, and copying from a buffer, beats copying item by item."""
    cdef extent_t item = plan.src_item, size = extent_of(plan.axes, plan.along) * item
    cdef extent_t columns = extent_of(plan.axes + plan.along, plan.across)
    cdef extent_t turned = round_up(size, kernels.vector_bytes) * span_across(plan) // item
    return turned // 8 + 4 * columns < size // item * columns


cdef void tile_groups(Tiling* tiling, Plan* plan) noexcept nogil:
    cdef extent_t item = plan.src_item
    cdef bint zips = plan.kind == TILES and (item <= 8 or item == LANE)
    cdef bint gapped = zips and (  # other kinds may have tables, whose strides would overflow
        span_across(plan) != extent_of(plan.axes + plan.along, plan.across) * item
    )
    if gapped:
        zips = repays_gaps(plan)
    if not zips:
        prefer_long_rows(plan)
    tiling.rows.total = extent_of(plan.axes, plan.along)
    tiling.columns.total = extent_of(plan.axes + plan.along, plan.across)
    tiling.dense_rows, tiling.in_phase = is_dense_along(plan), columns_are_in_phase(plan)
    tiling.next_column = find_next_column(tiling, plan)
    if zips:
        tiling.gapped = gapped
        tile_transposition(tiling, plan)
    else:
        tile_items(tiling, plan)
    tiling.packed = (
        tiling.rows.count == 1
        and tiling.next_column == 1
        and not (zips and (gapped or LANE % item))
    )
    tiling.repeats = (
        tiling.rows.count == tiling.columns.count == 1 and plan.along + plan.across < plan.rank
    )
