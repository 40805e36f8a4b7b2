"""The rank-recursive loop nest: rank 0 is one tile, and rank N loops over rank N - 1."""

from restride.host.lines cimport run_in_order, run_piece, run_shuffle
from restride.host.output cimport close_output
from restride.host.schedule cimport IN_ORDER, PICKS, RUNS, SHUFFLES, Loop, Method
from restride.host.strided cimport copy_if_simple
from restride.host.tiles cimport run_tile
from restride.host.workspace cimport Position, prepare_workspace
from restride.plan.move cimport dst_offset, src_offset
from restride.plan.planner cimport SHUFFLE, Plan


cdef struct Walk:  # runs one tile behind, so that each tile can fetch the next one's source
    Workspace* space
    int bottom  # a tile that repeats does the innermost loop itself
    bint waiting
    Position previous


cdef inline void visit(Workspace* space, const Position* at, const Position* next) noexcept nogil:
    cdef Method method = space.schedule.tiling.method
    if method == RUNS:
        run_piece(space, at, next)
    elif method == IN_ORDER:
        run_in_order(space, at, next)
    elif method in (SHUFFLES, PICKS):
        run_shuffle(space, at, next)
    else:
        run_tile(space, at, next)


cdef void descend(
    Walk* walk, const Position* at, int depth, extent_t first, extent_t stop
) noexcept nogil:
    """Visit tiles `first` to `stop` of those under `at`."""
    cdef Position inner
    if depth == walk.bottom:
        inner = at[0]
        inner.first_step, inner.stop_step = first, stop
        if walk.waiting:
            visit(walk.space, &walk.previous, &inner)
        walk.previous, walk.waiting = inner, True
        return
    cdef const Loop* loop = &walk.space.schedule.loops[depth - 1]
    cdef extent_t step = first // loop.tiles if first else 0
    cdef extent_t passed = step * loop.tiles
    while passed < stop:
        inner.dst = <char*>at.dst + dst_offset(&loop.axis, step)
        inner.src = at.src + src_offset(&loop.axis, step)
        inner.element = at.element + step * loop.axis.scale
        inner.row_tile = at.row_tile + step * loop.row_tiles
        inner.column_tile = at.column_tile + step * loop.column_tiles
        descend(walk, &inner, depth - 1, max(first - passed, 0), min(stop - passed, loop.tiles))
        step += 1
        passed += loop.tiles


cdef void run_tiles(Workspace* space, extent_t first, extent_t stop) noexcept nogil:
    """Run part of the Move that `space` is prepared for. Its output is left open."""
    cdef const Plan* plan = &space.schedule.plan
    cdef Position origin = Position(
        <char*>plan.move.dst.at.offset + plan.dst_start,
        <const char*>plan.move.src.at.offset + plan.src_start,
        plan.first_element, 0, 0, 0, 0,
    )
    cdef Walk walk
    walk.space, walk.waiting = space, False
    walk.bottom = space.schedule.tiling.repeats and plan.kind != SHUFFLE
    if first < stop:
        descend(&walk, &origin, space.schedule.depth, first, stop)
    if walk.waiting:
        visit(space, &walk.previous, &walk.previous)


cdef void run_at_once(Workspace* space, const Move* move, bint streams) noexcept nogil:
    """The whole of a Move. What the Lookahead was aimed at goes on being fetched."""
    if streams or not copy_if_simple(move, &space.ahead):
        prepare_workspace(space, move, streams)
        run_tiles(space, 0, space.schedule.tiles)
        close_output(&space.output)
        space.ahead.leading.lead = 0
