"""From a simplified Move to a Plan: the item, the kind of kernel, and the groups of axes."""

from restride.plan.move cimport copy_move, has_table, simplify
from restride.plan.sizes cimport CACHE_LINE, gcd, magnitude, round_up


cdef enum:
    ROW_BYTES = 32  # an item this wide gains nothing from a shuffle or a transposition
    LANE_BYTES = 16  # what a shuffle or a transposition handles at once
    SMALL_TILE_ITEMS = 256  # below this a shuffle beats a transposition
    MOST_CHANNELS = 6  # and up to this, for merging planes
    MOST_SPLIT_CHANNELS = 4  # or this, and two bytes more, for splitting them
    CELL_BYTES = 256  # the most that one step of a shuffle writes, over all its planes
    WIDE_CELL_BYTES = 1024  # the same for one plane, where whole lines are permuted
    SPARSEST = 4  # a transposition may read this many items for each that it keeps
    GROUP_BYTES = 16384  # runs longer than this are no faster

cdef tuple KIND_NAMES = ("contiguous", "rows", "fill", "shuffle", "tiles", "generic")


cdef bint operands_vary(const Move* move) noexcept nogil:
    cdef int position
    for position in range(move.rank):
        if move.axes[position].scale or move.axes[position].shift:
            return True
    return False


cdef void take_axes(Plan* plan, const Move* move) noexcept nogil:
    """Copy the Move's axes, less a leading one that is contiguous: that makes the item."""
    cdef Move merged
    cdef extent_t elements = 1
    cdef int position, first = 0
    cdef const Axis* inner
    if move.conversion.active and operands_vary(move):
        copy_move(&merged, move)
        for position in range(merged.rank):
            merged.axes[position].scale, merged.axes[position].shift = elements, 0
            elements *= merged.axes[position].extent
        simplify(&merged)
        move = &merged
    inner = &move.axes[0]
    plan.run = 1
    if move.rank and not has_table(inner):
        if inner.dst == move.dst.element.size and inner.src == move.src.element.size:
            plan.run, first = inner.extent, 1
    plan.dst_item = plan.run * move.dst.element.size
    plan.src_item = plan.run * move.src.element.size
    plan.dst_start = plan.src_start = plan.first_element = 0
    plan.rank = move.rank - first
    for position in range(plan.rank):
        plan.axes[position] = move.axes[first + position]


cdef inline void pull(Plan* plan, int position, int slot) noexcept nogil:
    """Move an axis inward to `slot`, keeping the order of the others."""
    cdef Axis axis = plan.axes[position]
    while position > slot:
        plan.axes[position] = plan.axes[position - 1]
        position -= 1
    plan.axes[slot] = axis


cdef inline bint nearer_in_source(const Plan* plan, int axis, int other) noexcept nogil:
    return magnitude(plan.axes[axis].src) < magnitude(plan.axes[other].src)


cdef inline int nearest_in_source(const Plan* plan, int first) noexcept nogil:
    """The axis from `first` on with the shortest source stride that is not 0; -1 for none."""
    cdef int position, nearest = -1
    for position in range(first, plan.rank):
        if plan.axes[position].src and (nearest < 0 or nearer_in_source(plan, position, nearest)):
            nearest = position
    return nearest


cdef inline bint follows_densely(const Axis* axis, extent_t dense_bytes) noexcept nogil:
    return axis.dst == dense_bytes and not axis.dst_table


cdef bint extends_across(
    const Plan* plan, const Axis* axis, extent_t items, extent_t span
) noexcept nogil:
    """Whether `axis` carries on a source run of `items` that spans `span` bytes.

    Gaps cost work, so only a short run is carried over one.
    """
    cdef stride_t stride = magnitude(axis.src)
    return (
        not axis.src_table
        and (axis.src > 0 or not axis.dst_table)
        and span <= stride < span + (CACHE_LINE if span < CELL_BYTES else 1)
        and stride <= SPARSEST * items * plan.src_item
        and stride % plan.src_item == 0
    )


cdef bint group_for_tiles(
    Plan* plan, extent_t least_items, extent_t least_run, extent_t least_span
) noexcept nogil:
    """Grow a dense destination run and a source run in turn. Only on success are axes moved."""
    cdef int across[MAX_RANK + 2]
    cdef unsigned long long taken = 0  # a bit for each axis in `across`
    cdef int along = 0, count = 0, position, candidate
    cdef extent_t rows = 1, columns = 1, span = plan.src_item
    cdef bint can_go_along
    while True:
        candidate = -1
        if span < GROUP_BYTES:
            for position in range(max(along, 1), plan.rank):
                if taken >> position & 1:
                    continue
                if extends_across(plan, &plan.axes[position], columns, span) and (
                    candidate < 0 or nearer_in_source(plan, position, candidate)
                ):
                    candidate = position
        can_go_along = (
            along < plan.rank
            and not taken >> along & 1
            and rows * plan.src_item < GROUP_BYTES
            and follows_densely(&plan.axes[along], rows * plan.dst_item)
        )
        if candidate >= 0 and (columns <= rows or not can_go_along):
            span += magnitude(plan.axes[candidate].src) * (plan.axes[candidate].extent - 1)
            columns *= plan.axes[candidate].extent
            taken |= 1ULL << candidate
            across[count] = candidate
            count += 1
        elif can_go_along:
            rows *= plan.axes[along].extent
            along += 1
        else:
            break
    if count == 0 or along == 0 or rows * plan.src_item < least_run or span < least_span:
        return False
    if rows * columns < least_items:
        return False
    plan.along, plan.across = along, count
    gather_across(plan, across)
    return True


cdef void gather_across(Plan* plan, int* positions) noexcept nogil:
    """Bring the listed axes in behind `along`, each stepping forward through the source."""
    cdef int member, later
    cdef Axis* axis
    for member in range(plan.across):
        pull(plan, positions[member], plan.along + member)
        for later in range(member + 1, plan.across):
            positions[later] += positions[later] < positions[member]
        axis = &plan.axes[plan.along + member]
        if axis.src < 0:
            plan.dst_start += axis.dst * (axis.extent - 1)
            plan.src_start += axis.src * (axis.extent - 1)
            plan.first_element += axis.scale * (axis.extent - 1)
            axis.dst, axis.src, axis.scale = -axis.dst, -axis.src, -axis.scale


cdef inline bint shares_lines(const Axis* axis) noexcept nogil:
    return not axis.src_table and 0 < magnitude(axis.src) < CACHE_LINE


cdef int find_long_axis(const Plan* plan) noexcept nogil:
    """The axes before it make a dense cell: those that are too short to fill a few vectors."""
    cdef extent_t cell = 1, period
    cdef int position, chosen = 0
    cdef bint many_periods
    for position in range(plan.rank):
        if not follows_densely(&plan.axes[position], cell * plan.dst_item):
            break
        period = LANE_BYTES // gcd(cell * plan.src_item, LANE_BYTES)
        chosen, cell = position, cell * plan.axes[position].extent
        many_periods = plan.axes[position].extent >= 4 * period
        if cell * plan.src_item > (CACHE_LINE if many_periods else CELL_BYTES):
            break
    return chosen


cdef bint group_for_shuffle(Plan* plan) noexcept nogil:
    """Find a dense cell, the long axis that repeats it, and the planes read along the way."""
    cdef int positions[MAX_RANK + 2]
    cdef int long_axis = find_long_axis(plan), position
    cdef extent_t cell = extent_of(plan.axes, long_axis)
    cdef const Axis* axis = &plan.axes[long_axis]
    cdef stride_t step
    if has_table(axis) or not follows_densely(axis, cell * plan.dst_item):
        return False
    step = magnitude(axis.src)
    plan.along, plan.across = long_axis + 1, 0
    for position in range(plan.along, plan.rank):
        axis = &plan.axes[position]
        if not shares_lines(axis) or magnitude(axis.src) >= step:
            continue
        if cell * axis.extent * plan.src_item <= CELL_BYTES:
            cell *= axis.extent
            positions[plan.across] = position
            plan.across += 1
    if step > CACHE_LINE and cell * plan.src_item < ROW_BYTES:  # a sliver of each line
        return False
    for position in range(plan.across):
        pull(plan, positions[position], plan.along + position)
    return True


cdef void group_for_items(Plan* plan) noexcept nogil:
    """Take destination axes for a long row, then source axes that reuse the lines it reads."""
    cdef extent_t dense = plan.dst_item, items = 1, columns = 1
    cdef stride_t shortest = 0
    cdef int nearest
    cdef const Axis* axis
    plan.along = plan.across = 0
    while plan.along < plan.rank and (items < 8 or items * plan.dst_item < 8 * CACHE_LINE):
        axis = &plan.axes[plan.along]
        if items > 1 and dense >= 2 * CACHE_LINE and not follows_densely(axis, dense):
            break
        dense = dense * axis.extent if follows_densely(axis, dense) else 0
        items *= axis.extent
        shortest = magnitude(axis.src)
        plan.along += 1
    while columns * plan.src_item < GROUP_BYTES:
        nearest = nearest_in_source(plan, plan.along + plan.across)
        if nearest < 0:
            break
        axis = &plan.axes[nearest]
        if magnitude(axis.src) > shortest and items * columns * plan.dst_item >= GROUP_BYTES // 4:
            break
        columns *= axis.extent
        pull(plan, nearest, plan.along + plan.across)
        plan.across += 1


cdef void plan_move(Plan* plan, const Move* move, bint shuffles) noexcept nogil:
    """`shuffles` is false for a target that has no such kernel, or that gave this one up."""
    cdef const Axis* inner = &plan.axes[0]
    plan.move = move
    take_axes(plan, move)
    cdef extent_t few_items = min(4 * plan.src_item, LANE_BYTES)
    plan.along = plan.across = 0
    if plan.rank == 0:
        plan.kind = CONTIGUOUS
    elif plan.src_item >= ROW_BYTES:
        plan.kind = ROWS
        group_for_items(plan)
    elif (
        inner.src == 0
        and not inner.src_table
        and follows_densely(inner, plan.dst_item)
        and inner.extent * plan.src_item >= CACHE_LINE
    ):
        plan.kind, plan.along = FILL, 1
    elif group_for_tiles(
        plan,
        SMALL_TILE_ITEMS // (4 if plan.src_item == 4 else 1),  # their zips are the cheapest
        min(MOST_CHANNELS * plan.src_item + 1, LANE_BYTES),
        min(MOST_SPLIT_CHANNELS * plan.src_item + 3, LANE_BYTES),
    ):
        plan.kind = TILES
    elif shuffles and plan.src_item < LANE_BYTES and group_for_shuffle(plan):
        plan.kind = SHUFFLE
    elif group_for_tiles(plan, SMALL_TILE_ITEMS // 2, few_items, few_items):
        plan.kind = TILES
    else:
        plan.kind = GENERIC
        group_for_items(plan)


cdef bint plan_wide_shuffle(Plan* plan, const Move* move, extent_t most_bytes) noexcept nogil:
    """Plan a SHUFFLE with the largest cell that fits `most_bytes`, in whole lines for each plane.

    Every axis that steps within a line of the source has to be part of it.
    """
    cdef int dense = 0, long_axis, position
    cdef extent_t cell, planes
    plan.move, plan.kind = move, SHUFFLE
    take_axes(plan, move)
    while dense < plan.rank and extent_of(plan.axes, dense) * plan.src_item <= WIDE_CELL_BYTES:
        if not follows_densely(&plan.axes[dense], extent_of(plan.axes, dense) * plan.dst_item):
            break
        dense += 1
    for long_axis in reversed(range(dense)):
        cell, planes = extent_of(plan.axes, long_axis) * plan.src_item, 1
        for position in range(long_axis + 1, plan.rank):
            planes *= plan.axes[position].extent if shares_lines(&plan.axes[position]) else 1
        if plan.axes[long_axis].src_table or planes * round_up(cell, CACHE_LINE) > most_bytes:
            continue
        plan.along, plan.across = long_axis + 1, 0
        for position in range(plan.along, plan.rank):
            if shares_lines(&plan.axes[position]):
                pull(plan, position, plan.along + plan.across)
                plan.across += 1
        return True
    return False


cdef void plan_in_order(Plan* plan, extent_t most_items) noexcept nogil:
    """Regroup a Plan: `along` is the first axes, up to the one that takes it past `most_items`."""
    take_axes(plan, plan.move)
    plan.along, plan.across = 1, 0
    while plan.along < plan.rank and extent_of(plan.axes, plan.along) <= most_items:
        plan.along += 1


cdef str describe_side(stride_t stride, const stride_t* table):
    return "indexed" if table else str(stride)


cdef str describe_plan(const Plan* plan):
    cdef int position
    cdef const Axis* axis
    lines = [f"kernel: {KIND_NAMES[plan.kind]}, on items of {plan.src_item} bytes"]
    for position in reversed(range(plan.rank)):
        axis = &plan.axes[position]
        group = (
            "along" if position < plan.along
            else "across" if position < plan.along + plan.across
            else "outer"
        )
        lines.append(
            f"axis: {axis.extent} steps, dst stride {describe_side(axis.dst, axis.dst_table)}, "
            f"src stride {describe_side(axis.src, axis.src_table)} ({group})"
        )
    return "\n".join(lines)
