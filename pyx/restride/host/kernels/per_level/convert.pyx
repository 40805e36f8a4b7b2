"""The stages of a conversion, as branch-free loops that the compiler vectorizes.

Data may be unaligned, so elements are read and written with memcpy.
"""

from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport rint, rintf
from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)
from libc.string cimport memcpy, memset

from restride.host.kernels.per_level.vector cimport (
    HALVES, MASKS, PIXELS, narrow_halves, opaque, scale_pixels, widen_halves,
)
from restride.host.kernels.table cimport CONVERTED_AT_ONCE, Operands, Stage, kernels
from restride.plan.element cimport (
    BOOL, FLOAT32, FLOAT64, INFINITY_AND_NAN, INT8, INT16, INT32, INT64, NAN_FOR_MINUS_ZERO,
    NAN_ONLY, UINT8, UINT16, UINT32, UINT64, FloatFormat,
)
from restride.plan.sizes cimport CACHE_LINE, extent_t


cdef extern from *:
    uint16_t swap16 "__builtin_bswap16"(uint16_t) noexcept nogil
    uint32_t swap32 "__builtin_bswap32"(uint32_t) noexcept nogil
    uint64_t swap64 "__builtin_bswap64"(uint64_t) noexcept nogil

ctypedef fused source_t:
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    float
    double

ctypedef fused result_t:
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    float
    double

ctypedef fused real_t:
    float
    double

ctypedef fused computed_t:  # read by the arithmetic itself; other types are cast first
    uint8_t
    int16_t
    uint16_t
    float
    double

ctypedef fused long_t:
    int64_t
    uint64_t

ctypedef fused bits_t:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

ctypedef fused code_t:  # a float smaller than float32
    uint8_t
    uint16_t

cdef enum:
    FLOAT_INFINITY = 0x7F800000
    FLOAT_NAN = 0x7FC00000
    FLOAT_MAGNITUDE = 0x7FFFFFFF
    FLOAT_MANTISSA = 0x007FFFFF


cdef inline int32_t bits_of(float value) noexcept nogil:
    cdef int32_t bits
    memcpy(&bits, &value, 4)
    return bits


cdef inline float float_of(int32_t bits) noexcept nogil:
    cdef float value
    memcpy(&value, &bits, 4)
    return value


cdef inline void saturate(result_t* out, const real_t* src, extent_t count) noexcept nogil:
    """Truncate floats into an integer's range. NaN gives 0."""
    cdef bint signed = <result_t>-1 < 0
    cdef int bits = 8 * sizeof(result_t) - signed
    cdef result_t largest = <result_t>(<uint64_t>-1 >> (64 - bits)), result
    # As constants, the bounds would have the compiler split the loop into a case for each.
    cdef volatile real_t power = 2 * <real_t>(<uint64_t>1 << (bits - 1)), nothing = 0
    cdef real_t limit = power, zero = nothing, low = -limit if signed else zero, value, inside
    cdef real_t high = limit - limit * (FLT_EPSILON if real_t is float else DBL_EPSILON) / 2
    cdef extent_t i
    for i in range(count):
        memcpy(&value, <const char*>src + i * sizeof(real_t), sizeof(real_t))
        inside = value if value == value or not signed else zero
        inside = inside if inside > low else low
        inside = inside if inside < high else high
        if sizeof(result_t) < 4:
            result = <result_t><int32_t>inside
        else:
            result = largest if value >= limit else <result_t>inside
        memcpy(<char*>out + i * sizeof(result_t), &result, sizeof(result_t))


cdef void cast(
    result_t* out, const source_t* src, extent_t count, const Operands* _
) noexcept nogil:
    cdef source_t value
    cdef result_t result
    cdef extent_t i
    if source_t in real_t and result_t not in real_t:
        saturate(out, src, count)
    else:
        for i in range(count):
            memcpy(&value, <const char*>src + i * sizeof(source_t), sizeof(source_t))
            result = <result_t>value
            memcpy(<char*>out + i * sizeof(result_t), &result, sizeof(result_t))
            if source_t in long_t and result_t is float:
                if not MASKS:  # only AVX-512 has this cast: Clang's NEON loop would round twice
                    out = <result_t*>opaque(out)


cdef void to_bool(
    uint8_t* out, const source_t* src, extent_t count, const Operands* _
) noexcept nogil:
    cdef source_t value
    cdef extent_t i
    for i in range(count):
        memcpy(&value, <const char*>src + i * sizeof(source_t), sizeof(source_t))
        out[i] = value != 0


cdef inline void compute_with(
    real_t* out, const computed_t* src, extent_t count, const Operands* given, bint uniform,
    bint clips, bint rounds,
) noexcept nogil:
    cdef const real_t* scales = <const real_t*>given.scale
    cdef const real_t* shifts = <const real_t*>given.shift
    cdef real_t low = given.conversion.low.real, high = given.conversion.high.real
    cdef real_t scale = scales[0], shift = shifts[0], value, whole
    cdef computed_t source
    cdef extent_t i, done = 0
    if computed_t is uint8_t and real_t is float:
        while PIXELS and uniform and not (clips or rounds) and done + PIXELS <= count:
            scale_pixels(<char*>(out + done), <const char*>src + done, scale, shift)
            done += PIXELS
    for i in range(done, count):
        memcpy(&source, <const char*>src + i * sizeof(computed_t), sizeof(computed_t))
        value = <real_t>source * (scale if uniform else scales[i])
        value += shift if uniform else shifts[i]
        if clips:
            value = low if low > value else value
            value = high if high < value else value
        whole = rintf(value) if real_t is float else rint(value)
        value = whole if rounds else value
        memcpy(<char*>out + i * sizeof(real_t), &value, sizeof(real_t))


cdef inline void compute_steps(
    real_t* out, const computed_t* src, extent_t count, const Operands* given, bint uniform
) noexcept nogil:
    if given.conversion.clips:
        compute_with(out, src, count, given, uniform, True, given.conversion.rounds)
    elif given.conversion.rounds:
        compute_with(out, src, count, given, uniform, False, True)
    else:
        compute_with(out, src, count, given, uniform, False, False)


cdef void compute(
    real_t* out, const computed_t* src, extent_t count, const Operands* given
) noexcept nogil:
    if given.uniform:
        compute_steps(out, src, count, given, True)
    else:
        compute_steps(out, src, count, given, False)


cdef void clip(char* out, const long_t* src, extent_t count, const Operands* given) noexcept nogil:
    cdef long_t low = given.conversion.low.signed_integer, value
    cdef long_t high = given.conversion.high.signed_integer
    cdef extent_t i
    for i in range(count):
        memcpy(&value, <const char*>src + 8 * i, 8)
        value = min(max(value, low), high)
        memcpy(out + 8 * i, &value, 8)


cdef void swap_bytes(
    char* out, const bits_t* src, extent_t count, const Operands* _
) noexcept nogil:
    cdef bits_t bits
    cdef extent_t i
    for i in range(count):
        memcpy(&bits, <const char*>src + i * sizeof(bits_t), sizeof(bits_t))
        if bits_t is uint16_t:
            bits = swap16(bits)
        elif bits_t is uint32_t:
            bits = swap32(bits)
        elif bits_t is uint64_t:
            bits = swap64(bits)
        memcpy(out + i * sizeof(bits_t), &bits, sizeof(bits_t))


cdef void negate(char* out, const bits_t* src, extent_t count, const Operands* _) noexcept nogil:
    cdef bits_t bits
    cdef extent_t i
    for i in range(count):
        memcpy(&bits, <const char*>src + i * sizeof(bits_t), sizeof(bits_t))
        bits ^= <bits_t>1 << (8 * sizeof(bits_t) - 1)
        memcpy(out + i * sizeof(bits_t), &bits, sizeof(bits_t))


cdef void to_complex(
    char* out, const real_t* src, extent_t count, const Operands* _
) noexcept nogil:
    cdef real_t zero = 0
    cdef extent_t i
    for i in range(count):
        memcpy(out + 2 * i * sizeof(real_t), <const char*>src + i * sizeof(real_t), sizeof(real_t))
        memcpy(out + (2 * i + 1) * sizeof(real_t), &zero, sizeof(real_t))


# A wide value reaches a small float through float32. Rounding to odd on the way (truncate, and
# set the last bit if anything was lost) makes the final rounding the only one that shows.

cdef void long_to_odd(
    char* out, const long_t* src, extent_t count, const Operands* _
) noexcept nogil:
    cdef long_t value, sticky
    cdef double result
    cdef extent_t i
    for i in range(count):
        memcpy(&value, <const char*>src + 8 * i, 8)
        sticky = (value | ((value & 0x7FF) + 0x7FF)) & ~<long_t>0x7FF
        result = <double>(value if value >> 53 == 0 or value >> 53 == <long_t>-1 else sticky)
        memcpy(out + 8 * i, &result, 8)


cdef void double_to_odd(
    char* out, const char* src, extent_t count, const Operands* _
) noexcept nogil:
    cdef double value, size, nearest
    cdef int32_t result
    cdef extent_t i
    for i in range(count):
        memcpy(&value, src + 8 * i, 8)
        result = bits_of(<float>value)
        size, nearest = abs(value), float_of(result & FLOAT_MAGNITUDE)
        result = (result - (nearest > size)) | (nearest != size)
        memcpy(out + 4 * i, &result, 4)


cdef inline int32_t largest_code(int32_t sign, FloatFormat format) noexcept nogil:
    if format.specials == INFINITY_AND_NAN:
        return sign - (1 << format.mantissa_bits) - 1
    return sign - 2 if format.specials == NAN_ONLY else sign - 1


cdef inline void widen(
    char* out, const code_t* src, extent_t count, FloatFormat format
) noexcept nogil:
    cdef int32_t sign = 1 << (8 * sizeof(code_t) - 1), largest = largest_code(sign, format)
    cdef int32_t infinity = largest + 1 if format.specials == INFINITY_AND_NAN else -1
    cdef int32_t lone_nan = sign if format.specials == NAN_FOR_MINUS_ZERO else -1
    cdef int32_t rebias = (127 - format.bias) << 23, normal = 1 << format.mantissa_bits, size, bits
    cdef float quantum = float_of((128 - format.bias - format.mantissa_bits) << 23)
    cdef code_t code
    cdef extent_t i
    for i in range(count):
        memcpy(&code, <const char*>src + i * sizeof(code_t), sizeof(code_t))
        size = code & (sign - 1)
        bits = (size << (23 - format.mantissa_bits)) + rebias
        bits = bits_of(size * quantum) if size < normal else bits
        bits = FLOAT_NAN if (size > largest) | (code == lone_nan) else bits
        bits = FLOAT_INFINITY if size == infinity else bits
        bits |= <uint32_t>(code & sign) << (32 - 8 * sizeof(code_t))
        memcpy(out + 4 * i, &bits, 4)


cdef inline void narrow(
    code_t* out, const char* src, extent_t count, FloatFormat format
) noexcept nogil:
    cdef int32_t sign = 1 << (8 * sizeof(code_t) - 1), largest = largest_code(sign, format)
    cdef int32_t dropped = 23 - format.mantissa_bits, normal = (128 - format.bias) << 23
    cdef int32_t nan = sign if format.specials == NAN_FOR_MINUS_ZERO else sign - 1
    cdef int32_t unsigned_zero = 0 if format.specials == NAN_FOR_MINUS_ZERO else -1
    cdef int32_t beyond = (129 - format.bias + (largest >> format.mantissa_bits)) << 23
    cdef int32_t codes[CONVERTED_AT_ONCE]
    cdef int32_t bits, size, power, code
    cdef code_t result
    cdef extent_t i
    for i in range(count):
        memcpy(&bits, src + 4 * i, 4)
        size = min(bits & FLOAT_MAGNITUDE, beyond)
        # Adding a large enough power of two leaves the rounded mantissa in the sum's low bits.
        power = max(size & FLOAT_INFINITY, normal)
        code = bits_of(float_of(size) + float_of(power + (dropped << 23))) & FLOAT_MANTISSA
        code = min(code + ((power - normal) >> dropped), largest + 1)
        code = max(code, nan & -(bits & FLOAT_MAGNITUDE > FLOAT_INFINITY))
        codes[i] = code | (bits >> 31 & sign & -(code != unsigned_zero))
    for i in range(count):  # on its own, or every comparison above would be narrowed too
        result = <code_t>codes[i]
        memcpy(<char*>out + i * sizeof(code_t), &result, sizeof(code_t))


cdef void widen_float8(
    char* out, const char* src, extent_t count, const Operands* given
) noexcept nogil:
    widen(out, <const uint8_t*>src, count, given.format)


cdef void narrow_float8(
    char* out, const char* src, extent_t count, const Operands* given
) noexcept nogil:
    narrow(<uint8_t*>out, src, count, given.format)


cdef inline FloatFormat float16_format() noexcept nogil:
    return FloatFormat(10, 15, INFINITY_AND_NAN)


cdef inline void convert_vector(char* out, const char* src, bint widens) noexcept nogil:
    if widens:
        widen_halves(out, src)
    else:
        narrow_halves(out, src)


cdef inline void convert_halves(
    char* out, const char* src, extent_t count, bint widens
) noexcept nogil:
    """By the hardware. What is left of a vector goes through one on the stack."""
    cdef int before = 2 if widens else 4, after = 4 if widens else 2
    cdef char rest[CACHE_LINE]
    cdef extent_t done = 0
    while done + HALVES <= count:
        convert_vector(out + after * done, src + before * done, widens)
        done += HALVES
    if done < count:
        memset(rest, 0, CACHE_LINE)
        memcpy(rest, src + before * done, before * (count - done))
        convert_vector(rest, rest, widens)
        memcpy(out + after * done, rest, after * (count - done))


cdef void widen_float16(
    char* out, const char* src, extent_t count, const Operands* _
) noexcept nogil:
    if HALVES:
        convert_halves(out, src, count, True)
    else:
        widen(out, <const uint16_t*>src, count, float16_format())


cdef void narrow_float16(
    char* out, const char* src, extent_t count, const Operands* _
) noexcept nogil:
    if HALVES:
        convert_halves(out, src, count, False)
    else:
        narrow(<uint16_t*>out, src, count, float16_format())


cdef void widen_bfloat16(
    char* out, const char* src, extent_t count, const Operands* _
) noexcept nogil:
    cdef uint16_t code
    cdef uint32_t bits
    cdef extent_t i
    for i in range(count):
        memcpy(&code, src + 2 * i, 2)
        bits = <uint32_t>code << 16
        memcpy(out + 4 * i, &bits, 4)


cdef void narrow_bfloat16(
    char* out, const char* src, extent_t count, const Operands* _
) noexcept nogil:
    cdef uint32_t bits, rounded
    cdef uint16_t code
    cdef extent_t i
    for i in range(count):
        memcpy(&bits, src + 4 * i, 4)
        rounded = bits + 0x7FFFU + (bits >> 16 & 1U)
        if <int32_t>(bits & FLOAT_MAGNITUDE) > FLOAT_INFINITY:
            rounded = bits | FLOAT_NAN
        code = rounded >> 16
        memcpy(out + 2 * i, &code, 2)


cdef void install_casts(Stage* casts, const source_t* _) noexcept:
    casts[<int>BOOL] = <Stage>to_bool[source_t]
    casts[<int>INT8] = <Stage>cast[int8_t, source_t]
    casts[<int>INT16] = <Stage>cast[int16_t, source_t]
    casts[<int>INT32] = <Stage>cast[int32_t, source_t]
    casts[<int>INT64] = <Stage>cast[int64_t, source_t]
    casts[<int>UINT8] = <Stage>cast[uint8_t, source_t]
    casts[<int>UINT16] = <Stage>cast[uint16_t, source_t]
    casts[<int>UINT32] = <Stage>cast[uint32_t, source_t]
    casts[<int>UINT64] = <Stage>cast[uint64_t, source_t]
    casts[<int>FLOAT32] = <Stage>cast[float, source_t]
    casts[<int>FLOAT64] = <Stage>cast[double, source_t]


def install():
    install_casts(kernels.cast[<int>INT8], <int8_t*>NULL)
    install_casts(kernels.cast[<int>INT16], <int16_t*>NULL)
    install_casts(kernels.cast[<int>INT32], <int32_t*>NULL)
    install_casts(kernels.cast[<int>INT64], <int64_t*>NULL)
    install_casts(kernels.cast[<int>UINT8], <uint8_t*>NULL)
    install_casts(kernels.cast[<int>UINT16], <uint16_t*>NULL)
    install_casts(kernels.cast[<int>UINT32], <uint32_t*>NULL)
    install_casts(kernels.cast[<int>UINT64], <uint64_t*>NULL)
    install_casts(kernels.cast[<int>FLOAT32], <float*>NULL)
    install_casts(kernels.cast[<int>FLOAT64], <double*>NULL)
    kernels.compute[<int>UINT8][<int>FLOAT32] = <Stage>compute[float, uint8_t]
    kernels.compute[<int>INT16][<int>FLOAT32] = <Stage>compute[float, int16_t]
    kernels.compute[<int>UINT16][<int>FLOAT32] = <Stage>compute[float, uint16_t]
    kernels.compute[<int>FLOAT32][<int>FLOAT32] = <Stage>compute[float, float]
    kernels.compute[<int>FLOAT64][<int>FLOAT64] = <Stage>compute[double, double]
    kernels.compute[<int>INT64][<int>INT64] = <Stage>clip[int64_t]
    kernels.compute[<int>UINT64][<int>UINT64] = <Stage>clip[uint64_t]
    kernels.swap_bytes[2] = <Stage>swap_bytes[uint16_t]
    kernels.swap_bytes[4] = <Stage>swap_bytes[uint32_t]
    kernels.swap_bytes[8] = <Stage>swap_bytes[uint64_t]
    kernels.negate[2] = <Stage>negate[uint16_t]
    kernels.negate[4] = <Stage>negate[uint32_t]
    kernels.negate[8] = <Stage>negate[uint64_t]
    kernels.to_complex[<int>FLOAT32] = <Stage>to_complex[float]
    kernels.to_complex[<int>FLOAT64] = <Stage>to_complex[double]
    kernels.to_odd[<int>INT64] = <Stage>long_to_odd[int64_t]
    kernels.to_odd[<int>UINT64] = <Stage>long_to_odd[uint64_t]
    kernels.to_odd[<int>FLOAT64] = double_to_odd
    kernels.widen_float16, kernels.narrow_float16 = widen_float16, narrow_float16
    kernels.widen_bfloat16, kernels.narrow_bfloat16 = widen_bfloat16, narrow_bfloat16
    kernels.widen_float8, kernels.narrow_float8 = widen_float8, narrow_float8
