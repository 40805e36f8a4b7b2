"""The rank-recursive loop nest: rank 0 is one item or tile, and rank N loops over rank N - 1."""

from libc.string cimport memcpy

from restride.host.kernels.table cimport kernels
from restride.host.lines cimport run_fill, run_piece, run_shuffle
from restride.host.schedule cimport FILLS, PICKS, RUNS, SHUFFLES, Loop, Method
from restride.host.tiles cimport run_tile
from restride.host.workspace cimport Position
from restride.plan.move cimport Axis, dst_offset, element_count, has_table, src_offset
from restride.plan.planner cimport SHUFFLE, Plan


cdef enum:
    FEW_ITEMS = 48  # copying these one by one is quicker than planning

cdef struct Walk:  # runs one tile behind, so that each tile can fetch the next one's source
    Workspace* space
    int bottom  # a tile that repeats does the innermost loop itself
    bint waiting
    Position previous


cdef void copy_each(
    char* dst, const char* src, const Axis* axes, int rank, size_t size
) noexcept nogil:
    cdef const Axis* axis = axes + rank - 1
    cdef extent_t step
    if rank == 0:
        kernels.copy_run(dst, src, size)
    elif rank == 1 and size == 8:
        for step in range(axis.extent):
            memcpy(dst + dst_offset(axis, step), src + src_offset(axis, step), 8)
    elif rank == 1 and size == 4:
        for step in range(axis.extent):
            memcpy(dst + dst_offset(axis, step), src + src_offset(axis, step), 4)
    elif rank == 1 and size == 1:
        for step in range(axis.extent):
            dst[dst_offset(axis, step)] = src[src_offset(axis, step)]
    else:
        for step in range(axis.extent):
            copy_each(
                dst + dst_offset(axis, step), src + src_offset(axis, step), axes, rank - 1, size
            )


cdef bint copy_if_simple(const Move* move) noexcept nogil:
    """Run a Move at once if it has few items, however long, and nothing to convert."""
    cdef const Axis* inner = move.axes
    cdef extent_t size = move.dst.element.size, run = 1
    cdef bint has_run = move.rank and inner.dst == size == inner.src and not has_table(inner)
    if has_run:
        run = inner.extent
    if move.conversion.active or element_count(move) > FEW_ITEMS * run:
        return False
    copy_each(
        <char*>move.dst.at.offset, <const char*>move.src.at.offset, inner + has_run,
        move.rank - has_run, run * size,
    )
    return True


cdef inline void visit(Workspace* space, const Position* at, const Position* next) noexcept nogil:
    cdef Method method = space.schedule.tiling.method
    if method == RUNS:
        run_piece(space, at, next)
    elif method == FILLS:
        run_fill(space, at)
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
