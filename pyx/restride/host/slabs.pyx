"""A Move that overlaps itself, but only within each step of its outermost axis.

Swapping channels or mirroring rows in place is like that. A slab of steps is set aside in the cache
and written back, so no temporary of the whole source is needed.
"""

from restride.host.nest cimport run_at_once
from restride.plan.move cimport (
    Axis, copy_move, element_count, footprint, has_table, narrow_move, simplify,
)
from restride.plan.packing cimport pack_source
from restride.plan.sizes cimport ceil_div, stride_t
from restride.plan.view cimport Span, View, span_of


cdef inline extent_t source_bytes(const Move* move) noexcept nogil:
    return element_count(move) * move.src.element.size


cdef inline extent_t steps_per_slab(const Move* move) noexcept nogil:
    return SLAB_BYTES // (source_bytes(move) // move.axes[move.rank - 1].extent)


cdef bint steps_are_apart(const Move* move) noexcept nogil:
    cdef const Axis* outer = &move.axes[move.rank - 1]
    cdef Move step
    cdef View view
    copy_move(&step, move)
    narrow_move(&step, step.rank - 1, 0, 1)
    footprint(&step, True, &view)
    cdef Span written = span_of(&view)
    footprint(&step, False, &view)
    cdef Span read = span_of(&view)
    return outer.dst == outer.src and not has_table(outer) and (
        max(written.stop, read.stop) - min(written.start, read.start) <= outer.dst
    )


cdef extent_t count_slabs(const Move* move) noexcept nogil:
    """0 if it cannot be cut into any. A small Move is one, however it overlaps."""
    if source_bytes(move) <= SLAB_BYTES:
        return 1
    if not (move.rank and steps_per_slab(move) and steps_are_apart(move)):
        return 0
    return ceil_div(move.axes[move.rank - 1].extent, steps_per_slab(move))


cdef void run_slabs(
    const Move* move, extent_t first, extent_t stop, Workspace* space, char* buffer
) noexcept nogil:
    cdef Move slab, snapshot
    cdef extent_t number, steps
    for number in range(first, stop):
        copy_move(&slab, move)
        if source_bytes(move) > SLAB_BYTES:
            steps = steps_per_slab(move)
            narrow_move(
                &slab, slab.rank - 1, number * steps,
                min(steps, move.axes[move.rank - 1].extent - number * steps),
            )
        pack_source(&snapshot, slab.src, slab.axes, slab.rank)
        slab.src.at.offset = <stride_t>buffer
        snapshot.dst = slab.src
        simplify(&snapshot)
        simplify(&slab)
        run_at_once(space, &snapshot, False)
        run_at_once(space, &slab, False)
