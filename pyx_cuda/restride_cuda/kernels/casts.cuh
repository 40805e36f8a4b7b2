// Casts between the real dtypes, giving the same bits as the host's kernels.
//
// A dtype is a C++ arithmetic type or one of the structs below. Its values are worked on in the
// narrowest arithmetic type that holds them all.

enum Specials { INFINITY_AND_NAN, NAN_ONLY, NAN_FOR_MINUS_ZERO };  // as in plan/element.pxd

constexpr i32 FLOAT_INFINITY = 0x7F800000, FLOAT_NAN = 0x7FC00000, FLOAT_MAGNITUDE = 0x7FFFFFFF;

DEVICE i32 bits_of(float value) { return value_of<i32>(bytes_of(value)); }
DEVICE float float_of(i32 bits) { return value_of<float>(bytes_of(bits)); }

struct Bool {
    u8 code;
};

struct Float16 {
    u16 code;

    DEVICE float widen() const { return widen_half(code); }
    static DEVICE Float16 narrow(float value) { return {narrow_half(value)}; }
};

struct BFloat16 {
    u16 code;

    DEVICE float widen() const { return float_of(u32(code) << 16); }
    static DEVICE BFloat16 narrow(float value) {
        u32 bits = bits_of(value);
        return {u16((value != value ? bits | FLOAT_NAN : bits + 0x7FFF + (bits >> 16 & 1)) >> 16)};
    }
};

template <int MANTISSA, int BIAS, int SPECIALS>
struct Float8 {
    u8 code;

    static constexpr i32 SIGN = 0x80, DROPPED = 23 - MANTISSA, REBIAS = (127 - BIAS) << 23;
    static constexpr i32 LARGEST =
        SIGN - 1 - (SPECIALS == INFINITY_AND_NAN ? 1 << MANTISSA : SPECIALS == NAN_ONLY);

    DEVICE float widen() const {
        i32 size = code & (SIGN - 1), bits = (size << DROPPED) + REBIAS;
        if (size < 1 << MANTISSA) bits = bits_of(size * float_of((128 - BIAS - MANTISSA) << 23));
        if (SPECIALS == NAN_FOR_MINUS_ZERO ? code == SIGN : size > LARGEST) bits = FLOAT_NAN;
        if (SPECIALS == INFINITY_AND_NAN && size == LARGEST + 1) bits = FLOAT_INFINITY;
        return float_of(bits | u32(code & SIGN) << 24);
    }

    static DEVICE Float8 narrow(float value) {
        // Adding the aligner leaves a subnormal's code, correctly rounded, in the sum's low bits.
        constexpr i32 NORMAL = (128 - BIAS) << 23, ALIGNER = NORMAL + (DROPPED << 23);
        i32 bits = bits_of(value), size = bits & FLOAT_MAGNITUDE;
        i32 code = (size - REBIAS + (1 << (DROPPED - 1)) - 1 + (size >> DROPPED & 1)) >> DROPPED;
        if (size < NORMAL) code = bits_of(float_of(size) + float_of(ALIGNER)) - ALIGNER;
        if (code > LARGEST) code = LARGEST + 1;
        if (size > FLOAT_INFINITY) code = SPECIALS == NAN_FOR_MINUS_ZERO ? SIGN : SIGN - 1;
        bool unsigned_zero = SPECIALS == NAN_FOR_MINUS_ZERO && code == 0;
        return {u8(unsigned_zero ? 0 : code | (bits >> 31 & SIGN))};
    }
};

template <class T>
constexpr bool is_real = same<T, float> || same<T, double>;
template <class T>
constexpr bool is_small_float = same<T, Float16> || same<T, BFloat16>;
template <int MANTISSA, int BIAS, int SPECIALS>
constexpr bool is_small_float<Float8<MANTISSA, BIAS, SPECIALS>> = true;

// Truncates into the range of `To`. NaN gives 0.
template <class To, class Real>
DEVICE To saturate(Real value) {
    constexpr bool SIGNED = To(-1) < 0;
    constexpr int BITS = 8 * sizeof(To) - SIGNED;
    constexpr To LARGEST = To(~0ULL >> (64 - BITS));
    constexpr Real LIMIT = 2 * Real(1ULL << (BITS - 1)), LOW = SIGNED ? -LIMIT : 0;
    if (value >= LIMIT) return LARGEST;
    return To(value > LOW ? value : value == value ? LOW : 0);
}

// A wide value reaches a small float through float32. Rounding to odd on the way (truncate, and
// set the last bit if anything was lost) makes the final rounding the only one that shows.

DEVICE float to_odd(double value) {
    i32 bits = bits_of(float(value));
    double size = value < 0 ? -value : value, nearest = float_of(bits & FLOAT_MAGNITUDE);
    return float_of((u32(bits) - (nearest > size)) | (nearest != size));
}

template <class Long>
DEVICE double long_to_odd(Long value) {
    bool exact = value >> 53 == 0 || value >> 53 == Long(-1);
    return double(exact ? value : (value | ((value & 0x7FF) + 0x7FF)) & ~Long(0x7FF));
}

template <class To, class From>
DEVICE To cast(From value) {
    // Of the small floats only bfloat16 reaches the integers that float32 has to round.
    constexpr bool LONG_TO_BFLOAT = same<To, BFloat16> && !is_real<From> && sizeof(From) >= 4;
    if constexpr (same<To, From>) return value;
    else if constexpr (is_small_float<From>) return cast<To>(value.widen());
    else if constexpr (same<From, Bool>) return cast<To>(u8(value.code != 0));
    else if constexpr (same<To, Bool>) return {value != 0};
    else if constexpr (LONG_TO_BFLOAT && sizeof(From) == 8) return cast<To>(long_to_odd(value));
    else if constexpr (LONG_TO_BFLOAT) return cast<To>(double(value));
    else if constexpr (is_small_float<To> && same<From, double>) return cast<To>(to_odd(value));
    else if constexpr (is_small_float<To>) return To::narrow(float(value));
    else if constexpr (is_real<From> && !is_real<To>) return saturate<To>(value);
    else return To(value);
}
