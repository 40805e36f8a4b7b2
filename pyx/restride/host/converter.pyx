"""Chains the conversion kernels that a Move needs, and feeds them the scale and shift."""

from libc.string cimport memcpy

from restride.host.kernels.table cimport kernels
from restride.host.offsets cimport SCALE, SHIFT, SOURCE, offset_at, stride_in
from restride.plan.element cimport (
    BFLOAT16, BOOL, FLOAT16, FLOAT32, FLOAT64, INT32, INT64, OPAQUE, UINT8, UINT32, UINT64, Scalar,
    element_of, float8_format, is_float8,
)
from restride.plan.move cimport Conversion, element_count, plain_axis
from restride.plan.sizes cimport stride_t

# Stand-ins for a missing scale or shift that change no value: adding +0.0 would lose a -0.0.
cdef float[2] FLOAT_IDENTITIES = [1.0, -0.0]
cdef double[2] DOUBLE_IDENTITIES = [1.0, -0.0]


cdef inline void append(Converter* converter, Stage stage, Scalar scalar) noexcept nogil:
    converter.stages[converter.count] = stage
    if is_float8(scalar):
        converter.operands[converter.count].format = float8_format(scalar)
    converter.count += 1


cdef void append_cast(Converter* converter, Scalar source, Scalar result) noexcept nogil:
    if source == result:
        return
    if source > FLOAT64:
        append(
            converter,
            kernels.widen_float16 if source == FLOAT16
            else kernels.widen_bfloat16 if source == BFLOAT16
            else kernels.widen_float8,
            source,
        )
        append_cast(converter, FLOAT32, result)
    elif source == BOOL:  # any byte but 0 is true
        append(converter, kernels.cast[<int>UINT8][<int>BOOL], BOOL)
        append_cast(converter, UINT8, result)
    elif result <= FLOAT64:
        append(converter, kernels.cast[<int>source][<int>result], result)
    elif source == FLOAT32:
        append(
            converter,
            kernels.narrow_float16 if result == FLOAT16
            else kernels.narrow_bfloat16 if result == BFLOAT16
            else kernels.narrow_float8,
            result,
        )
    elif source == FLOAT64 or result == BFLOAT16 and source in (INT64, UINT64):
        append(converter, kernels.to_odd[<int>source], source)
        append_cast(converter, FLOAT32 if source == FLOAT64 else FLOAT64, result)
    else:
        # Of the small floats only bfloat16 reaches the integers that float32 has to round.
        exact = FLOAT64 if result == BFLOAT16 and source in (INT32, UINT32) else FLOAT32
        append_cast(converter, source, exact)
        append_cast(converter, exact, result)


cdef void lay_out(Operand* operand, extent_t first, extent_t count) noexcept nogil:
    """Fill `values`, a run of the innermost axis at a time."""
    cdef const Axis* inner = operand.axes
    cdef char* out = <char*>operand.values
    cdef extent_t run, i
    cdef stride_t offset
    while count:
        offset = offset_at(operand.axes, operand.rank, SOURCE, first % operand.period)
        run = count if operand.period == 1 else min(count, inner.extent - first % inner.extent)
        if inner.src == 0:
            kernels.fill(out, operand.data + offset, operand.size, run)
        elif operand.size == 4:
            for i in range(run):
                memcpy(out + 4 * i, operand.data + offset + i * inner.src, 4)
        else:
            for i in range(run):
                memcpy(out + 8 * i, operand.data + offset + i * inner.src, 8)
        out, first, count = out + run * operand.size, first + run, count - run


cdef void prepare_operand(
    Operand* operand, const Move* move, Scalar work, const char* data, Field field
) noexcept nogil:
    cdef Axis* last = operand.axes
    cdef stride_t stride
    cdef int position, varying = 0
    operand.size, operand.period = element_of(work).size, 1
    operand.data, operand.elements, operand.laid_out = data, element_count(move), False
    if not data and operand.size == 4:
        operand.data = <const char*>&FLOAT_IDENTITIES[field == SHIFT]
    elif not data:
        operand.data = <const char*>&DOUBLE_IDENTITIES[field == SHIFT]
    for position in range(move.rank):
        if stride_in(&move.axes[position], field):
            varying = position + 1
    last[0] = plain_axis(1, 0, stride_in(move.axes, field) if varying else 0)
    for position in range(varying):
        stride = stride_in(&move.axes[position], field)
        if stride != last.src * last.extent:
            last += 1
            last[0] = plain_axis(1, 0, stride)
        last.extent *= move.axes[position].extent
        operand.period *= move.axes[position].extent
    operand.rank = last - operand.axes + 1


cdef inline const char* single_value(
    const Operand* operand, extent_t first, extent_t count
) noexcept nogil:
    """The value of all these elements, or NULL if they do not share one."""
    cdef const Axis* inner = operand.axes
    if operand.period == 1:
        return operand.data
    if inner.src or first % inner.extent + count > inner.extent:
        return NULL
    return operand.data + offset_at(operand.axes, operand.rank, SOURCE, first % operand.period)


cdef const char* values_for(Operand* operand, extent_t first, extent_t count) noexcept nogil:
    cdef const Axis* inner = operand.axes
    if operand.period <= SHORT_PERIOD:
        if not operand.laid_out:
            lay_out(operand, 0, min(operand.period + CONVERTED_AT_ONCE, operand.elements))
            operand.laid_out = True
        return <const char*>operand.values + first % operand.period * operand.size
    if inner.src == operand.size and first % inner.extent + count <= inner.extent:
        return operand.data + offset_at(operand.axes, operand.rank, SOURCE, first % operand.period)
    lay_out(operand, first, count)
    return <const char*>operand.values


cdef inline void find_operands(Converter* converter, extent_t first, extent_t count) noexcept nogil:
    cdef Operands* operands = &converter.operands[converter.computing]
    operands.scale = single_value(&converter.scale, first, count)
    operands.shift = single_value(&converter.shift, first, count)
    operands.uniform = operands.scale != NULL and operands.shift != NULL
    if not operands.uniform:
        operands.scale = values_for(&converter.scale, first, count)
        operands.shift = values_for(&converter.shift, first, count)


cdef void prepare_converter(Converter* converter, const Move* move) noexcept nogil:
    cdef const Conversion* conversion = &move.conversion
    cdef Scalar scalar = move.src.element.scalar, work = conversion.work
    converter.count, converter.computing = 0, -1
    converter.src_size, converter.dst_size = move.src.element.size, move.dst.element.size
    if move.src.element.swapped:
        append(converter, kernels.swap_bytes[move.src.element.size], OPAQUE)
    if conversion.negates_source:
        append(converter, kernels.negate[move.src.element.size], OPAQUE)
    if work == OPAQUE and conversion.rounds:
        work = FLOAT64 if scalar == FLOAT64 else FLOAT32
    if work != OPAQUE:
        if scalar > FLOAT64 or not kernels.compute[<int>scalar][<int>work]:
            append_cast(converter, scalar, work)
            scalar = work
        converter.computing = converter.count
        converter.operands[converter.count].conversion = conversion
        prepare_operand(&converter.scale, move, work, conversion.scale, SCALE)
        prepare_operand(&converter.shift, move, work, conversion.shift, SHIFT)
        append(converter, kernels.compute[<int>scalar][<int>work], OPAQUE)
        scalar = work
    append_cast(converter, scalar, move.dst.element.scalar)
    if conversion.negates_result:
        append(converter, kernels.negate[move.dst.element.size], OPAQUE)
    if move.dst.element.swapped:
        append(converter, kernels.swap_bytes[move.dst.element.size], OPAQUE)


cdef void convert(
    Converter* converter, char* out, const char* src, extent_t count, extent_t first_element
) noexcept nogil:
    """Convert elements that follow each other in the Move's order."""
    cdef int stage, last = converter.count - 1
    cdef extent_t done = 0, part
    cdef const char* data
    cdef char* result
    while done < count:
        part, data = min(count - done, CONVERTED_AT_ONCE), src + done * converter.src_size
        if converter.computing >= 0:
            find_operands(converter, first_element + done, part)
        for stage in range(converter.count):
            result = &converter.between[stage & 1][0]
            if stage == last:
                result = out + done * converter.dst_size
            converter.stages[stage](result, data, part, &converter.operands[stage])
            data = result
        done += part
