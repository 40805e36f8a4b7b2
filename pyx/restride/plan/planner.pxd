from restride.plan.move cimport Axis, Move
from restride.plan.sizes cimport MAX_RANK, extent_t, stride_t


cdef enum Kind:
    CONTIGUOUS  # one run of bytes on both sides
    ROWS  # items of 32 bytes or more
    FILL  # one item repeated along a dense row
    SHUFFLE  # a few channels, flipped, stepped, dropped or interleaved along one long axis
    TILES  # a transposition between two groups of axes
    GENERIC  # item by item

# `axes` holds three groups, each innermost first:
#   along   the destination's innermost axes, in its order
#   across  the source's innermost axes among those left, in its order
#   outer   the rest
# For TILES, `along` is dense in the destination, and `across` steps forward through the source in
# whole items with only small gaps. For SHUFFLE, the last `along` axis is the long one, those
# before it make a dense cell, and `across` lists the planes that each step also feeds.
#
# The axes are merged without regard to the conversion's operands, and `shift` is 0. Where an
# operand varies, `scale` counts elements in the order of the Move's own axes, which locates it.
cdef struct Plan:
    const Move* move
    Kind kind
    extent_t run  # the elements in an item: the run that is contiguous on both sides
    extent_t dst_item  # an item's bytes
    extent_t src_item
    extent_t dst_start  # added to the Move's offsets, since `across` axes may be turned round
    extent_t src_start
    extent_t first_element  # the same for the element count
    int rank
    int along
    int across
    Axis axes[MAX_RANK + 2]

cdef void plan_move(Plan* plan, const Move* move, bint shuffles) noexcept nogil
cdef bint plan_wide_shuffle(Plan* plan, const Move* move, extent_t most_bytes) noexcept nogil
cdef void plan_in_order(Plan* plan, extent_t most_items) noexcept nogil
cdef bint operands_vary(const Move* move) noexcept nogil
cdef str describe_plan(const Plan* plan)


cdef inline extent_t extent_of(const Axis* axes, int count) noexcept nogil:
    cdef extent_t extent = 1
    cdef int position
    for position in range(count):
        extent *= axes[position].extent
    return extent


cdef inline stride_t dst_address(const Plan* plan) noexcept nogil:
    return plan.move.dst.at.offset + plan.dst_start
