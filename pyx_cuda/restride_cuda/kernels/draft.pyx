"""What a piece of a launch has whichever kernel runs it: steps, tables, operands and bounds."""

from cpython.mem cimport PyMem_Realloc
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from restride.host.engine cimport run_move
from restride.plan.element cimport FLOAT32, Element, element_of
from restride.plan.move cimport (
    Conversion, Side, copy_move, element_count, footprint, plain_axis, simplify,
)
from restride.plan.packing cimport pack_source
from restride.plan.planner cimport operands_vary, plan_move
from restride.plan.sizes cimport ceil_div, round_up, stride_t
from restride.plan.view cimport HOST, DeviceId, Location, Span, View, span_of
from restride_cuda.kernels.launch cimport VECTOR_BYTES, Operand


cdef enum:
    LONGEST_DATA = 1 << 30

# Below 2^31, as a Divisor needs, with room for the threads that a last block has to spare.
largest_count = (1 << 31) - (1 << 16)

# Stand-ins for a missing scale or shift that change no value: adding +0.0 would lose a -0.0.
cdef float[2] FLOAT_IDENTITIES = [1.0, -0.0]
cdef double[2] DOUBLE_IDENTITIES = [1.0, -0.0]


def swap_largest_count(count):
    """Have small copies cut up as enormous ones are. Returns the old limit."""
    global largest_count
    previous, largest_count = largest_count, count
    return previous


cdef unsigned counted(Draft* draft, extent_t count) noexcept:
    draft.oversized |= count > largest_count
    return min(count, largest_count)


cdef Divisor divisor_of(Draft* draft, extent_t value) noexcept:
    cdef uint64_t by = counted(draft, value)
    cdef unsigned shift = 0
    while <uint64_t>1 << shift < by:
        shift += 1
    return Divisor(by, (((<uint64_t>1 << shift) - by) << 32) // by + 1, shift)


cdef Cut cut_of(Draft* draft, extent_t total, extent_t size) noexcept:
    return Cut(divisor_of(draft, ceil_div(total, size)), counted(draft, total), size)


cdef extent_t slots_for(
    extent_t length, extent_t size, extent_t lanes, size_t start, size_t bits
) noexcept:
    """The most aligned groups of `lanes` elements that a run touches. `bits` are its offsets'."""
    cdef extent_t head = lanes - 1 if bits % (lanes * size) else start % (lanes * size) // size
    return ceil_div(head + length, lanes)


cdef size_t offset_bits(const Axis* axes, int count, bint written) noexcept:
    cdef const stride_t* table
    cdef size_t bits = 0
    cdef extent_t step
    cdef int position
    for position in range(count):
        table = axes[position].dst_table if written else axes[position].src_table
        if not table:
            bits |= axes[position].dst if written else axes[position].src
        else:
            for step in range(axes[position].extent):
                bits |= table[step]
    return bits


cdef extent_t reserve(Draft* draft, extent_t size) except -1:
    """The aligned position of room in the data. It is 0 only if the draft is oversized."""
    cdef extent_t position = max(draft.data_size, VECTOR_BYTES)
    cdef extent_t stop = position + round_up(size, VECTOR_BYTES)
    cdef char* grown
    draft.oversized |= stop > LONGEST_DATA
    if draft.oversized:
        return 0
    if stop > draft.data_capacity:
        grown = <char*>PyMem_Realloc(draft.data, stop + position)
        if not grown:
            raise MemoryError(f"cannot allocate {stop} bytes for the tables of a copy")
        draft.data, draft.data_capacity = grown, stop + position
    draft.data_size = stop
    return position


cdef extent_t add_table(Draft* draft, const stride_t* table, extent_t extent) except -1:
    cdef extent_t position = reserve(draft, extent * sizeof(stride_t)) if table else 0
    if position:
        memcpy(draft.data + position, table, extent * sizeof(stride_t))
    return position


cdef Group add_steps(Draft* draft, const Axis* axes, int count) except *:
    cdef Group group = Group(draft.step_count, count)
    cdef const Axis* axis
    cdef int position
    for position in range(count):
        axis = &axes[position]
        draft.steps[draft.step_count] = Step(
            axis.dst, axis.src, divisor_of(draft, axis.extent), <unsigned>axis.scale,
            add_table(draft, axis.dst_table, axis.extent),
            add_table(draft, axis.src_table, axis.extent),
        )
        draft.step_count += 1
    return group


cdef extent_t add_values(
    Draft* draft, const char* source, Element element, Axis* axes, int rank, extent_t spare
) except -1:
    """Pack what the axes reach of a host array, and have their `src` step through that instead.

    Returns its position, which `spare` more elements can follow.
    """
    cdef Move packing
    cdef Side values = Side(Location(DeviceId(HOST, 0), NULL, <size_t>source, NULL), element)
    cdef extent_t size = pack_source(&packing, values, axes, rank)
    cdef extent_t position = reserve(draft, size + spare * element.size)
    if position and not rank:
        memcpy(draft.data + position, source, size)
    elif position:
        packing.dst = values
        packing.dst.at.offset = <size_t>draft.data + position
        simplify(&packing)
        run_move(&packing)
    return position


cdef int list_operand_axes(const Move* move, bint is_shift, Axis* axes) noexcept:
    """The Move's axes up to the last along which the operand varies. Returns how many."""
    cdef int position, rank = 0
    for position in range(move.rank):
        stride = move.axes[position].shift if is_shift else move.axes[position].scale
        axes[position] = plain_axis(move.axes[position].extent, 0, stride)
        rank = position + 1 if stride else rank
    return rank


cdef int merge_even_axes(Axis* axes, int rank) noexcept:
    cdef int position, kept = 1
    for position in range(1, rank):
        if axes[position].src == axes[kept - 1].src * axes[kept - 1].extent:
            axes[kept - 1].extent *= axes[position].extent
        else:
            axes[kept] = axes[position]
            kept += 1
    return kept


cdef int add_operand(Draft* draft, Operand* operand, const char* values, bint is_shift) except -1:
    cdef Axis axes[MAX_RANK + 2]
    cdef Element element = element_of(draft.plan.move.conversion.work)
    cdef int rank = list_operand_axes(draft.plan.move, is_shift, axes)
    cdef extent_t index, period
    if not values and element.scalar == FLOAT32:
        values = <const char*>&FLOAT_IDENTITIES[is_shift]
    elif not values:
        values = <const char*>&DOUBLE_IDENTITIES[is_shift]
    operand.values = add_values(draft, values, element, axes, rank, VECTOR_BYTES * draft.varies)
    if not draft.varies or draft.oversized:
        return 0
    if not rank:
        axes[0] = plain_axis(1, 0, 0)
    rank = merge_even_axes(axes, rank)
    operand.steps, operand.reach = add_steps(draft, axes, rank), axes[0].extent
    cdef char* packed = draft.data + operand.values
    if rank == 1:  # the values repeat, so with a vector's worth more each vector reads straight on
        operand.reach += VECTOR_BYTES
        period = axes[0].extent * element.size
        for index in range(period, operand.reach * element.size):
            packed[index] = packed[index - period]
    return 0


cdef int start_draft(Draft* draft, const Move* move, bint constant) except -1:
    """Plan a simplified Move. `constant`: its source is on the host, and is read now."""
    cdef const Plan* plan = &draft.plan
    memset(&draft.piece, 0, sizeof(Piece))
    draft.constant, draft.converts = constant, move.conversion.active
    draft.varies = draft.converts and operands_vary(move)
    draft.oversized = draft.step_count = draft.data_size = 0
    if constant:
        copy_move(&draft.rewritten, move)
        draft.rewritten.src.at.offset = add_values(
            draft, <const char*>move.src.at.offset, move.src.element, draft.rewritten.axes,
            move.rank, 0,
        )
        move = &draft.rewritten
        simplify(&draft.rewritten)
    plan_move(&draft.plan, move, True)
    draft.dst_start = move.dst.at.offset + plan.dst_start
    draft.src_start = move.src.at.offset + plan.src_start
    draft.dst_bits = draft.dst_start | offset_bits(plan.axes, plan.rank, True)
    draft.src_bits = draft.src_start | offset_bits(plan.axes, plan.rank, False)
    draft.dst_size, draft.src_size = move.dst.element.size, move.src.element.size
    cdef size_t bits = draft.dst_bits | draft.src_bits | plan.dst_item | VECTOR_BYTES
    if not draft.converts:
        draft.dst_size = draft.src_size = bits & -bits
    draft.run = plan.dst_item // draft.dst_size
    return 0


cdef void set_source(Draft* draft) noexcept:
    cdef View view
    cdef int position
    if draft.constant:
        draft.piece.src_position = draft.src_start
        return
    draft.piece.src = <const char*>draft.src_start
    for position in range(draft.plan.rank):
        if draft.plan.axes[position].src_table:  # which may lead to other allocations
            return
    footprint(draft.plan.move, False, &view)
    cdef Span span = span_of(&view)
    draft.piece.readable, draft.piece.readable_end = <const char*>span.start, <const char*>span.stop


cdef int finish_draft(Draft* draft) except -1:
    """Add all that does not depend on the kernel."""
    cdef const Conversion* conversion = &draft.plan.move.conversion
    cdef Piece* piece = &draft.piece
    piece.dst, piece.first_element = <char*>draft.dst_start, <unsigned>draft.plan.first_element
    set_source(draft)
    counted(draft, draft.blocks)
    if draft.varies:
        counted(draft, element_count(draft.plan.move))
    if conversion.scale or conversion.shift:
        add_operand(draft, &piece.scale, conversion.scale, False)
        add_operand(draft, &piece.shift, conversion.shift, True)
    piece.low.unsigned_integer = conversion.low.unsigned_integer
    piece.high.unsigned_integer = conversion.high.unsigned_integer
    if conversion.work == FLOAT32:
        piece.low.single, piece.high.single = conversion.low.real, conversion.high.real
    return 0
