"""Chains the conversion kernels that a Move needs, and feeds them the scale and shift."""

from restride.host.kernels.table cimport kernels
from restride.host.offsets cimport DESTINATION, SCALE, SHIFT, SOURCE, offset_at, stride_in
from restride.host.strided cimport copy_buffered
from restride.plan.element cimport (
    BFLOAT16, BOOL, COMPLEX64, FLOAT16, FLOAT32, FLOAT64, INT32, INT64, OPAQUE, UINT8, UINT32,
    UINT64, Scalar, element_of, float8_format, is_complex, is_float8,
)
from restride.plan.move cimport Conversion, plain_axis
from restride.plan.sizes cimport gcd, stride_t


cdef enum:
    WHOLE_VECTORS = 64  # elements
    FEW_ELEMENTS = 8
    LONG_ROW = 256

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
    if is_complex(result):
        part = FLOAT32 if result == COMPLEX64 else FLOAT64
        append_cast(converter, source, part)
        append(converter, kernels.to_complex[<int>part], OPAQUE)
    elif source > FLOAT64:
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


cdef inline const char* value_at(const Operand* operand, extent_t element) noexcept nogil:
    return operand.data + offset_at(operand.axes, operand.rank, SOURCE, element)


cdef void lay_out(Operand* operand, extent_t first, extent_t count) noexcept nogil:
    """Fill `values`, each time with the largest box that starts at `first`."""
    cdef Axis box[MAX_RANK + 2]
    cdef char* out = <char*>operand.values
    cdef extent_t cell, left
    cdef int last
    operand.laid_first, operand.laid_count = first, count
    while count:
        last, cell, left = 0, 1, first
        while True:
            box[last] = operand.axes[last]
            if last + 1 == operand.rank or left % box[last].extent:
                break
            if cell * box[last].extent > count:
                break
            last, cell, left = last + 1, cell * box[last].extent, left // box[last].extent
        box[last].extent = min(count // cell, box[last].extent - left % box[last].extent)
        copy_buffered(out, value_at(operand, first), box, last + 1, operand.size, DESTINATION, NULL)
        cell *= box[last].extent
        out, first, count = out + cell * operand.size, first + cell, count - cell


cdef void prepare_operand(
    Operand* operand, const Move* move, Scalar work, const char* data, Field field
) noexcept nogil:
    cdef Axis* last = operand.axes
    cdef stride_t stride
    cdef extent_t elements = 1
    cdef int position
    operand.size, operand.period = element_of(work).size, 1
    operand.data, operand.laid_count = data, 0
    if not data and operand.size == 4:
        operand.data = <const char*>&FLOAT_IDENTITIES[field == SHIFT]
    elif not data:
        operand.data = <const char*>&DOUBLE_IDENTITIES[field == SHIFT]
    last[0] = plain_axis(1, 0, stride_in(move.axes, field) if move.rank else 0)
    for position in range(move.rank):
        stride = stride_in(&move.axes[position], field)
        if stride != last.src * last.extent:
            last += 1
            last[0] = plain_axis(1, 0, stride)
        last.extent *= move.axes[position].extent
        elements *= move.axes[position].extent
        operand.period = elements if stride else operand.period
    operand.rank, operand.elements = last - operand.axes + 1, elements


cdef inline extent_t long_row(const Operand* operand) noexcept nogil:
    """The length of its rows, if taking them one at a time beats laying them out; else 0."""
    cdef extent_t extent = operand.axes.extent
    return extent if operand.period > SHORT_PERIOD and extent >= LONG_ROW else 0


cdef inline const char* single_value(
    const Operand* operand, extent_t first, extent_t count
) noexcept nogil:
    """The value of all these elements, or NULL if they do not share one."""
    cdef const Axis* inner = operand.axes
    if operand.period == 1:
        return operand.data
    if inner.src or first % inner.extent + count > inner.extent:
        return NULL
    return value_at(operand, first)


cdef const char* values_for(Operand* operand, extent_t first, extent_t count) noexcept nogil:
    cdef const Axis* inner = operand.axes
    cdef extent_t phase = first % operand.period
    if not 0 <= phase - operand.laid_first <= operand.laid_count - count:
        if operand.period <= SHORT_PERIOD:
            lay_out(operand, 0, min(operand.period + CONVERTED_AT_ONCE, operand.elements))
        elif inner.src == operand.size and first % inner.extent + count <= inner.extent:
            return value_at(operand, first)
        else:
            # With the part that may step back to end the run, so that the next column finds both.
            lay_out(operand, phase, min(count + WHOLE_VECTORS, operand.elements - phase))
    return <const char*>operand.values + (phase - operand.laid_first) * operand.size


cdef inline void find_operands(Converter* converter, extent_t first, extent_t count) noexcept nogil:
    cdef Operands* operands = &converter.operands[converter.computing]
    operands.scale = single_value(&converter.scale, first, count)
    operands.shift = single_value(&converter.shift, first, count) if operands.scale else NULL
    operands.uniform = operands.shift != NULL
    if not operands.uniform:
        operands.scale = values_for(&converter.scale, first, count)
        operands.shift = values_for(&converter.shift, first, count)


cdef void prepare_converter(Converter* converter, const Move* move) noexcept nogil:
    cdef const Conversion* conversion = &move.conversion
    cdef Scalar scalar = move.src.element.scalar, work = conversion.work
    converter.count, converter.computing, converter.row = 0, -1, 0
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
        converter.row = gcd(long_row(&converter.scale), long_row(&converter.shift))
        append(converter, kernels.compute[<int>scalar][<int>work], OPAQUE)
        scalar = work
    append_cast(converter, scalar, move.dst.element.scalar)
    if conversion.negates_result:
        append(converter, kernels.negate[move.dst.element.size], OPAQUE)
    if move.dst.element.swapped:
        append(converter, kernels.swap_bytes[move.dst.element.size], OPAQUE)


cdef inline void run_stages(
    Converter* converter, char* out, const char* data, extent_t count, extent_t first_element
) noexcept nogil:
    cdef int stage
    cdef char* result
    if converter.computing >= 0:
        find_operands(converter, first_element, count)
    for stage in range(converter.count):
        result = out if stage == converter.count - 1 else &converter.between[stage & 1][0]
        converter.stages[stage](result, data, count, &converter.operands[stage])
        data = result


cdef void convert(
    Converter* converter, char* out, const char* src, extent_t count, extent_t first_element
) noexcept nogil:
    """Convert elements that follow each other in the Move's order."""
    cdef extent_t done = 0, start = 0, stop = 0, part
    while done < count:
        if done == stop:
            start, stop = done, count
            if converter.row:
                stop = min(done + converter.row - (first_element + done) % converter.row, count)
        part = min(stop - done, CONVERTED_AT_ONCE)
        if part % (WHOLE_VECTORS // 2) > FEW_ELEMENTS and stop - start > WHOLE_VECTORS:
            # A stage would finish one element at a time. Stepping back to end with them is quicker.
            part = max(part - part % WHOLE_VECTORS, WHOLE_VECTORS)
            done = min(done, stop - part)
        run_stages(
            converter, out + done * converter.dst_size, src + done * converter.src_size, part,
            first_element + done,
        )
        done += part
