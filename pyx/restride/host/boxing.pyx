"""Cuts a Move into boxes that have long runs on both sides."""

from restride.plan.move cimport Axis, copy_move, has_table, narrow_move
from restride.plan.sizes cimport CACHE_LINE, ceil_div, magnitude, stride_t


cdef void sort_by_source(Boxing* boxing) noexcept nogil:
    cdef const Axis* axes = boxing.whole.axes
    cdef int axis, slot
    for axis in range(boxing.whole.rank):
        slot = axis
        while slot and magnitude(axes[boxing.by_source[slot - 1]].src) > magnitude(axes[axis].src):
            boxing.by_source[slot] = boxing.by_source[slot - 1]
            slot -= 1
        boxing.by_source[slot] = axis


cdef inline extent_t widen(Boxing* boxing, int axis, extent_t steps) noexcept nogil:
    """Give a side at least about this many steps, in a size that divides the axis evenly."""
    cdef extent_t extent = boxing.whole.axes[axis].extent
    boxing.sides[axis] = max(boxing.sides[axis], ceil_div(extent, max(extent // steps, 1)))
    return boxing.sides[axis]


cdef Runs fit_sides(Boxing* boxing, extent_t wanted) noexcept nogil:
    """Size a box for source runs of `wanted` bytes, and destination runs of twice that."""
    cdef const Move* whole = boxing.whole
    cdef Runs runs = Runs(whole.dst.element.size, whole.src.element.size)
    cdef stride_t stride
    cdef int axis, taken = 0
    for axis in range(whole.rank):
        boxing.sides[axis] = 1
    boxing.dst_axes = 0
    while taken < whole.rank and runs.src < wanted:
        axis = boxing.by_source[taken]
        stride = magnitude(whole.axes[axis].src)
        if stride >= runs.src + CACHE_LINE:
            break
        if stride:
            runs.src += stride * (widen(boxing, axis, ceil_div(wanted, stride)) - 1)
        taken += 1
    while boxing.dst_axes < whole.rank and whole.axes[boxing.dst_axes].dst == runs.dst:
        runs.dst *= widen(boxing, boxing.dst_axes, ceil_div(2 * wanted, runs.dst))
        boxing.dst_axes += 1
        if boxing.sides[boxing.dst_axes - 1] < whole.axes[boxing.dst_axes - 1].extent:
            break
    return runs


cdef extent_t box_bytes(const Boxing* boxing) noexcept nogil:
    cdef extent_t size = max(boxing.whole.dst.element.size, boxing.whole.src.element.size)
    cdef int axis
    for axis in range(boxing.whole.rank):
        size *= boxing.sides[axis]
    return size


cdef bint fit_boxes(Boxing* boxing, const Move* whole, extent_t most_bytes) noexcept nogil:
    """Find the longest runs that fit. False if the Move has tables, or no box is small enough."""
    cdef extent_t wanted = most_bytes // 4
    cdef int axis
    for axis in range(whole.rank):
        if has_table(&whole.axes[axis]):
            return False
    boxing.whole, boxing.size, boxing.count = whole, most_bytes + 1, 1
    sort_by_source(boxing)
    while boxing.size > most_bytes:
        if wanted < CACHE_LINE * 3 // 4:
            return False
        boxing.runs = fit_sides(boxing, wanted)
        boxing.size, wanted = box_bytes(boxing), wanted * 3 // 4
    for axis in range(whole.rank):
        boxing.count *= ceil_div(whole.axes[axis].extent, boxing.sides[axis])
    return True


cdef void cut_box(Move* box, const Boxing* boxing, extent_t number) noexcept nogil:
    """Boxes are numbered in the source's order."""
    cdef extent_t extent, side, count
    cdef int position, axis
    copy_move(box, boxing.whole)
    for position in range(box.rank):
        axis = boxing.by_source[position]
        extent, side = box.axes[axis].extent, boxing.sides[axis]
        if side < extent:
            count = ceil_div(extent, side)
            narrow_move(box, axis, number % count * side, min(side, extent - number % count * side))
            number //= count
