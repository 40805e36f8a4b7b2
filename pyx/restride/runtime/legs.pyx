"""Cuts a Move into two legs that meet in a dense buffer, in chunks that fit the buffer."""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.string cimport memset

from restride.plan.element cimport UINT8, element_of
from restride.plan.move cimport (
    Axis, Conversion, Side, copy_move, narrow_move, plain_axis, simplify,
)
from restride.plan.sizes cimport CACHE_LINE, MAX_RANK, magnitude, round_up, stride_t
from restride.plan.view cimport HOST

cnp.import_array()

# A run on the side that the buffer follows costs a call, and one on the other side a cache miss.
cdef double CALL_TO_MISS = 2048


cdef bint is_constant(const Move* move) except -1:
    """Whether the source is a scalar in NumPy's own memory, which no queued work can be writing."""
    cdef int position
    if move.src.at.device.target != HOST or not move.src.at.owner:
        return False
    for position in range(move.rank):
        if move.axes[position].src and not move.axes[position].src_table:
            return False
    owner = <object>move.src.at.owner
    if type(owner) is not cnp.ndarray or owner.ndim:
        return False
    root = owner if owner.base is None else owner.base
    return type(root) is cnp.ndarray and cnp.PyArray_CHKFLAGS(root, cnp.NPY_ARRAY_OWNDATA)


cdef bint keeps_order(const Move* move) noexcept:
    """Whether both sides have the same innermost axis, and the source repeats nothing."""
    cdef int position
    cdef const Axis* axis
    for position in range(move.rank):
        axis = &move.axes[position]
        if not axis.src_table and magnitude(axis.src) < max(magnitude(move.axes[0].src), 1):
            return False
    return True


cdef void sort_for_buffer(const Move* move, bint by_source, int* order) noexcept:
    """List the axes, innermost first."""
    cdef int position, slot
    for position in range(move.rank):
        slot = position
        while by_source and slot and (
            magnitude(move.axes[order[slot - 1]].src) > magnitude(move.axes[position].src)
        ):
            order[slot] = order[slot - 1]
            slot -= 1
        order[slot] = position


cdef void start_legs(const Move* move, bint converts_first, Move* first, Move* second) noexcept:
    """Each leg keeps its end of the Move, and one keeps the conversion."""
    cdef Move* plain = second if converts_first else first
    cdef Side buffer = move.dst if converts_first else move.src
    cdef int position
    copy_move(first, move)
    copy_move(second, move)
    buffer.at.offset = 0
    first.dst = second.src = buffer
    memset(&plain.conversion, 0, sizeof(Conversion))
    for position in range(move.rank):
        first.axes[position].dst_table = second.axes[position].src_table = NULL
        plain.axes[position].scale = plain.axes[position].shift = 0


cdef void as_bytes(Move* move, extent_t width) noexcept:
    """Have a Move with no conversion copy `width` bytes where it copied an element."""
    move.dst.element = move.src.element = element_of(UINT8)
    move.axes[move.rank] = plain_axis(width, 1, 1)
    move.rank += 1


cdef extent_t cut_move(const Move* move, Cut cut, Move* first, Move* second) noexcept:
    """Make both legs, simplified, for `place_buffer` to complete. Returns the buffer's size."""
    cdef int order[MAX_RANK + 2]
    cdef int position
    cdef Axis* into
    cdef stride_t stride, back
    start_legs(move, cut.converts_first, first, second)
    sort_for_buffer(move, cut.by_source, order)
    cdef extent_t size = first.dst.element.size, spanned = 0
    cdef bint spans = cut.spans_gaps
    for position in range(move.rank):
        into = &first.axes[order[position]]
        spans &= not into.src_table and magnitude(into.src) < size + CACHE_LINE
        stride = -size if cut.by_source and into.src < 0 and not into.src_table else size
        if spans:
            stride = into.src
        elif cut.broadcasts_last and not (into.src or into.src_table or into.scale or into.shift):
            stride = 0
        into.dst = second.axes[order[position]].src = stride
        size += magnitude(stride) * (into.extent - 1)
        back = max(-stride, 0) * (into.extent - 1)
        second.src.at.offset += back
        if spans:
            first.src.at.offset -= back
            spanned = size
        else:
            first.dst.at.offset += back
        if spans or not stride:
            into.extent = 1
    simplify(first)
    if spanned:
        as_bytes(first, spanned)
        simplify(first)
    simplify(second)
    return size


cdef void place_buffer(Move* first, Move* second, const Location* buffer) noexcept:
    cdef stride_t written = first.dst.at.offset, read = second.src.at.offset
    first.dst.at = second.src.at = buffer[0]
    first.dst.at.offset += written
    second.src.at.offset += read


cdef int axis_to_halve(const Move* move, bint by_source) noexcept:
    """The one whose halves leave the longest runs on both sides."""
    cdef int position, chosen = 0
    cdef double followed, other, run, longest = -1
    cdef const Axis* axis
    for position in range(move.rank):
        axis = &move.axes[position]
        followed = magnitude(axis.src if by_source else axis.dst)
        other = magnitude(axis.dst if by_source else axis.src)
        run = axis.extent * (min(followed / CALL_TO_MISS, other) if other else followed)
        if run >= longest:
            chosen, longest = position, run
    return chosen


cdef void take_half(Move* half, const Move* move, int axis, bint second) noexcept:
    """One half of an axis, simplified. A Move with no axes is one enormous element."""
    copy_move(half, move)
    if move.rank == 0:
        as_bytes(half, move.src.element.size)
    cdef extent_t extent = half.axes[axis].extent
    cdef extent_t middle = round_up(extent // 2, CACHE_LINE if extent > 4 * CACHE_LINE else 1)
    narrow_move(half, axis, middle if second else 0, extent - middle if second else middle)
    simplify(half)


cdef class Relay:
    """Takes a Move through a buffer of at most `limit` bytes. Subclasses say how."""

    cdef int relay(self, const Move* move) except -1:
        cdef Move part, second
        cdef extent_t size = cut_move(move, self.cut, &part, &second)
        if size <= self.limit:
            PyErr_CheckSignals()
            return self.carry(&part, &second, size)
        for which in range(2):
            take_half(&part, move, axis_to_halve(move, self.cut.by_source), which)
            self.relay(&part)
        return 0

    cdef int carry(self, Move* first, Move* second, extent_t size) except -1:
        """Run the two legs of one chunk."""
        raise NotImplementedError("carry")
