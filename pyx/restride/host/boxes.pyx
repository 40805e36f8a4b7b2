"""Blocking for large Moves whose tiles would touch memory in slivers.

When the same axes are innermost on both sides, in another order, no two groups of axes are long.
A box takes enough of every such axis for long runs on both sides, and is copied as a small Move of
its own, into the cache, and streamed from there. A Move that fits the cache does better without.
"""

from restride.host.boxing cimport Runs, cut_box, fit_boxes
from restride.host.fetching cimport list_runs
from restride.host.kernels.lookahead cimport Grid, Lookahead, no_grid, start_cursor
from restride.host.kernels.table cimport Seam, kernels
from restride.host.nest cimport run_tiles
from restride.host.offsets cimport DESTINATION, SOURCE, list_offsets, readable_until, stretch_of
from restride.host.schedule cimport Schedule
from restride.host.workspace cimport prepare_workspace
from restride.plan.move cimport Axis, Move, copy_move, element_count, simplify, traffic_of
from restride.plan.planner cimport FILL, SHUFFLE, Plan, extent_of, operands_vary
from restride.plan.sizes cimport CACHE_LINE, MAX_RANK


cdef enum:
    BOX_BYTES = 64 << 10
    SLIVER_BYTES = 384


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


cdef bint choose_boxes(Boxes* boxes, const Workspace* space) noexcept nogil:
    """Whether boxes would give the Move that `space` is prepared for much longer runs."""
    cdef const Move* whole = space.schedule.plan.move
    cdef const Boxing* boxing = &boxes.boxing
    cdef Runs tiled = runs_of_a_tile(&space.schedule)
    if min(tiled.dst, tiled.src) >= SLIVER_BYTES or space.schedule.plan.kind == FILL:
        return False
    if operands_vary(whole) or traffic_of(whole) < 16 * BOX_BYTES:
        return False
    if not fit_boxes(&boxes.boxing, whole, BOX_BYTES):
        return False
    boxes.readable_until = readable_until(whole)
    return boxing.size >= BOX_BYTES // 8 and boxing.runs.dst >= 4 * CACHE_LINE and (
        tiled.dst < SLIVER_BYTES and boxing.runs.dst >= 2 * tiled.dst
        or tiled.src < SLIVER_BYTES and boxing.runs.src >= 2 * tiled.src
    )


cdef void copy_box(Boxes* boxes, Workspace* space, const Move* box, char* buffer) noexcept nogil:
    """Copy a box densely into `buffer`."""
    cdef Move inner
    cdef stride_t stride = box.dst.element.size
    cdef int axis
    copy_move(&inner, box)
    inner.dst.at.offset = <stride_t>buffer
    for axis in range(inner.rank):
        inner.axes[axis].dst = stride
        stride *= inner.axes[axis].extent
    simplify(&inner)
    prepare_workspace(space, &inner, False)
    space.readable_until = boxes.readable_until
    run_tiles(space, 0, space.schedule.tiles)


cdef Grid source_runs(Boxes* boxes, const Move* box) noexcept nogil:
    cdef Axis axes[MAX_RANK + 2]
    cdef int position
    for position in range(box.rank):
        axes[position] = box.axes[boxes.boxing.by_source[position]]
    return list_runs(
        &boxes.src_runs, <const char*>box.src.at.offset, axes, box.rank, box.src.element.size,
        box.rank - 1,
    )


cdef Grid destination_runs(Boxes* boxes, const Move* box) noexcept nogil:
    """The two ends of each run that a box writes."""
    cdef const Axis* others = box.axes + boxes.boxing.dst_axes
    cdef int rank = box.rank - boxes.boxing.dst_axes
    boxes.run_ends[0], boxes.run_ends[1] = 0, run_bytes(boxes, box) - 1
    list_offsets(boxes.dst_runs, others, rank, DESTINATION, 0, extent_of(others, rank))
    return Grid(
        <char*>box.dst.at.offset, &boxes.dst_runs[0], &boxes.run_ends[0], extent_of(others, rank), 2
    )


cdef inline extent_t run_bytes(const Boxes* boxes, const Move* box) noexcept nogil:
    return extent_of(box.axes, boxes.boxing.dst_axes) * box.dst.element.size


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
    cut_box(&next, &boxes.boxing, first)
    for number in range(first, stop):
        copy_move(&box, &next)
        cut_box(&next, &boxes.boxing, min(number + 1, boxes.boxing.count - 1))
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
