from restride.plan.move cimport Axis, Move
from restride.plan.planner cimport Plan
from restride.plan.sizes cimport MAX_RANK, extent_t
from restride_cuda.kernels.launch cimport Cut, Divisor, Group, Piece, Step


cdef enum Family:
    ROWS_KERNEL
    TILES_KERNEL
    SHUFFLE_KERNEL
    DEPOSIT_KERNEL

# A Move on its way to becoming a piece of a launch. What the kernels call an element is the Move's
# own if it converts, and otherwise the widest part of an item that is aligned on both sides.
cdef struct Draft:
    Plan plan
    Move rewritten  # what the Plan is of, if the source was moved into the data
    Piece piece
    Family family
    bint converts
    bint varies  # the operands do
    bint constant  # the source is in the data
    bint oversized  # some count is too large for the kernels, so the Move must be cut up
    extent_t dst_size  # of an element
    extent_t src_size
    extent_t run  # the elements in an item
    size_t dst_start  # the first item's address
    size_t src_start
    size_t dst_bits  # the start and all the offsets, or-ed together
    size_t src_bits
    extent_t blocks
    int step_count
    Step steps[4 * (MAX_RANK + 4)]
    char* data  # the caller frees it with PyMem_Free
    extent_t data_size
    extent_t data_capacity

cdef extent_t largest_count

cdef int start_draft(Draft* draft, const Move* move, bint constant) except -1
cdef int finish_draft(Draft* draft) except -1
cdef size_t offset_bits(const Axis* axes, int count, bint written) noexcept
cdef unsigned counted(Draft* draft, extent_t count) noexcept
cdef Divisor divisor_of(Draft* draft, extent_t value) noexcept
cdef Cut cut_of(Draft* draft, extent_t total, extent_t size) noexcept
cdef Group add_steps(Draft* draft, const Axis* axes, int count) except *
cdef extent_t slots_for(
    extent_t length, extent_t size, extent_t lanes, size_t start, size_t bits
) noexcept
