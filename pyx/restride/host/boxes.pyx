"""Blocking for large Moves whose tiles would touch memory in slivers.

When the same axes are innermost on both sides, in another order, no two groups of axes are long.
A box takes enough of every such axis for long runs on both sides, and is copied as a small Move of
its own, into the cache, and streamed from there. A Move that fits the cache does better without.
"""

from libc.string cimport memcmp

from restride.host.fetching cimport list_runs
from restride.host.kernels.lookahead cimport Grid, Lookahead, no_grid, start_cursor
from restride.host.kernels.table cimport Seam, kernels
from restride.host.nest cimport run_tiles
from restride.host.offsets cimport DESTINATION, SOURCE, list_offsets, stretch_of
from restride.host.schedule cimport FILLS, Schedule
from restride.host.tiling cimport readable_until
from restride.host.workspace cimport prepare_workspace
from restride.plan.move cimport (
    Axis, copy_move, element_count, has_table, narrow_move, simplify, traffic_of,
)
from restride.plan.planner cimport SHUFFLE, Plan, extent_of, operands_vary
from restride.plan.sizes cimport CACHE_LINE, ceil_div, magnitude


cdef enum:
    BOX_BYTES = 64 << 10
    SLIVER_BYTES = 384

cdef struct Runs:  # their lengths in bytes
    extent_t dst
    extent_t src


cdef Runs runs_of_a_tile(const Schedule* schedule) noexcept nogil:
    """How long the runs are that a tile's axes could write and read, were it not cut."""
    cdef const Plan* plan = &schedule.plan
    cdef const Axis* across = plan.axes + plan.along
    cdef int rank = plan.along + plan.across + schedule.tiling.repeats
    cdef extent_t dst = plan.dst_item
    if schedule.tiling.dense_rows:
        dst *= extent_of(plan.axes, plan.along)
    if plan.across and across.dst == dst and plan.kind != SHUFFLE:
        dst *= across.extent
    if schedule.tiling.repeats and plan.axes[rank - 1].dst == dst:
        dst *= plan.axes[rank - 1].extent
    return Runs(dst, stretch_of(plan.axes, rank, SOURCE, plan.src_item, CACHE_LINE).size)


cdef void sort_by_source(Boxes* boxes) noexcept nogil:
    cdef const Axis* axes = boxes.whole.axes
    cdef int axis, slot
    for axis in range(boxes.whole.rank):
        slot = axis
        while slot and magnitude(axes[boxes.by_source[slot - 1]].src) > magnitude(axes[axis].src):
            boxes.by_source[slot] = boxes.by_source[slot - 1]
            slot -= 1
        boxes.by_source[slot] = axis


cdef inline extent_t widen(Boxes* boxes, int axis, extent_t steps) noexcept nogil:
    """Give a side at least about this many steps, in a size that divides the axis evenly."""
    cdef extent_t extent = boxes.whole.axes[axis].extent
    boxes.sides[axis] = max(boxes.sides[axis], ceil_div(extent, max(extent // steps, 1)))
    return boxes.sides[axis]


cdef Runs fit_sides(Boxes* boxes, extent_t wanted) noexcept nogil:
    """Size a box for source runs of `wanted` bytes, and destination runs of twice that."""
    cdef const Move* whole = boxes.whole
    cdef Runs runs = Runs(whole.dst.element.size, whole.src.element.size)
    cdef stride_t stride
    cdef int axis
    for axis in range(whole.rank):
        boxes.sides[axis] = 1
    boxes.dst_axes = boxes.src_axes = 0
    while boxes.src_axes < whole.rank and runs.src < wanted:
        axis = boxes.by_source[boxes.src_axes]
        stride = magnitude(whole.axes[axis].src)
        if stride >= runs.src + CACHE_LINE:
            break
        if stride:
            runs.src += stride * (widen(boxes, axis, ceil_div(wanted, stride)) - 1)
        boxes.src_axes += 1
    while boxes.dst_axes < whole.rank and whole.axes[boxes.dst_axes].dst == runs.dst:
        runs.dst *= widen(boxes, boxes.dst_axes, ceil_div(2 * wanted, runs.dst))
        boxes.dst_axes += 1
        if boxes.sides[boxes.dst_axes - 1] < whole.axes[boxes.dst_axes - 1].extent:
            break
    return runs


cdef extent_t box_bytes(const Boxes* boxes) noexcept nogil:
    cdef extent_t size = max(boxes.whole.dst.element.size, boxes.whole.src.element.size)
    cdef int axis
    for axis in range(boxes.whole.rank):
        size *= boxes.sides[axis]
    return size


cdef bint choose_boxes(Boxes* boxes, const Workspace* space) noexcept nogil:
    """Whether boxes would give the Move that `space` is prepared for much longer runs."""
    cdef const Move* whole = space.schedule.plan.move
    cdef Runs tiled = runs_of_a_tile(&space.schedule), boxed
    cdef extent_t wanted = BOX_BYTES // 4
    cdef int axis
    if min(tiled.dst, tiled.src) >= SLIVER_BYTES or space.schedule.tiling.method == FILLS:
        return False
    if operands_vary(whole) or traffic_of(whole) < 16 * BOX_BYTES:
        return False
    for axis in range(whole.rank):
        if has_table(&whole.axes[axis]):
            return False
    boxes.whole = whole
    sort_by_source(boxes)
    boxed = fit_sides(boxes, wanted)
    while box_bytes(boxes) > BOX_BYTES:
        if wanted < CACHE_LINE:
            return False
        wanted = wanted * 3 // 4
        boxed = fit_sides(boxes, wanted)
    boxes.count = 1
    for axis in range(whole.rank):
        boxes.count *= ceil_div(whole.axes[axis].extent, boxes.sides[axis])
    boxes.inner.rank, boxes.readable_until = -1, readable_until(whole)
    return box_bytes(boxes) >= BOX_BYTES // 8 and boxed.dst >= 4 * CACHE_LINE and (
        tiled.dst < SLIVER_BYTES and boxed.dst >= 2 * tiled.dst
        or tiled.src < SLIVER_BYTES and boxed.src >= 2 * tiled.src
    )


cdef void cut_box(Move* box, const Boxes* boxes, extent_t number) noexcept nogil:
    """Boxes are numbered in the source's order."""
    cdef extent_t extent, side, count
    cdef int position, axis
    copy_move(box, boxes.whole)
    for position in range(box.rank):
        axis = boxes.by_source[position]
        extent, side = box.axes[axis].extent, boxes.sides[axis]
        if side < extent:
            count = ceil_div(extent, side)
            narrow_move(box, axis, number % count * side, min(side, extent - number % count * side))
            number //= count


cdef void copy_box(Boxes* boxes, Workspace* space, const Move* box, char* buffer) noexcept nogil:
    """Copy a box densely into `buffer`. Boxes of one size share a schedule."""
    cdef Move inner
    cdef stride_t stride = box.dst.element.size
    cdef int axis
    copy_move(&inner, box)
    inner.dst.at.offset = <stride_t>buffer
    for axis in range(inner.rank):
        inner.axes[axis].dst = stride
        stride *= inner.axes[axis].extent
    simplify(&inner)
    cdef bint prepared = inner.rank == boxes.inner.rank and not memcmp(
        inner.axes, boxes.inner.axes, inner.rank * sizeof(Axis)
    )
    copy_move(&boxes.inner, &inner)
    if not prepared:
        prepare_workspace(space, &boxes.inner, False)
        space.schedule.tiling.readable_until = boxes.readable_until
    run_tiles(space, 0, space.schedule.tiles)


cdef Grid source_runs(Boxes* boxes, const Move* box) noexcept nogil:
    cdef Axis axes[MAX_RANK + 2]
    cdef int position
    for position in range(box.rank):
        axes[position] = box.axes[boxes.by_source[position]]
    return list_runs(
        &boxes.src_runs, <const char*>box.src.at.offset, axes, box.rank, SOURCE,
        box.src.element.size, box.rank - 1,
    )


cdef Grid destination_runs(Boxes* boxes, const Move* box) noexcept nogil:
    """The two ends of each run that a box writes."""
    cdef const Axis* others = box.axes + boxes.dst_axes
    cdef int rank = box.rank - boxes.dst_axes
    boxes.run_ends[0], boxes.run_ends[1] = 0, run_bytes(boxes, box) - 1
    list_offsets(boxes.dst_runs, others, rank, DESTINATION, 0, extent_of(others, rank))
    return Grid(
        <char*>box.dst.at.offset, &boxes.dst_runs[0], &boxes.run_ends[0], extent_of(others, rank), 2
    )


cdef inline extent_t run_bytes(const Boxes* boxes, const Move* box) noexcept nogil:
    return extent_of(box.axes, boxes.dst_axes) * box.dst.element.size


cdef void run_boxes(
    Boxes* boxes, Workspace* space, char* buffer, extent_t first, extent_t stop
) noexcept nogil:
    """While one box is copied, the next one's source is fetched."""
    cdef Lookahead* ahead = &space.ahead
    cdef Move box, next
    cdef Grid runs
    cdef extent_t number, run, size, work
    cdef Seam seam
    seam.end = NULL
    cut_box(&next, boxes, first)
    for number in range(first, stop):
        copy_move(&box, &next)
        cut_box(&next, boxes, min(number + 1, boxes.count - 1))
        work = element_count(&box) * box.dst.element.size
        start_cursor(&ahead.src, source_runs(boxes, &next), no_grid(), 2 * work)
        runs, size = destination_runs(boxes, &box), run_bytes(boxes, &box)
        start_cursor(&ahead.dst, runs, no_grid(), work)
        copy_box(boxes, space, &box, buffer)
        for run in range(runs.outers):
            kernels.stream_run(
                &seam, <char*>runs.base + runs.outer[run], buffer + run * size, size, ahead
            )
    kernels.end_streaming(&seam, 1)
