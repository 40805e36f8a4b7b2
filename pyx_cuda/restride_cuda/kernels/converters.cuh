// What happens to elements on their way. A converter has the sizes of an element before and after,
// and converts either one element, or several that follow each other in the destination.

template <int SIZE>
struct Copy {
    static constexpr int SRC = SIZE, DST = SIZE;
    static constexpr bool CONVERTS = false, VARIES = false;

    DEVICE Copy(const Task&) {}
    DEVICE bool seek(u32, int) { return true; }
    DEVICE Bytes<SIZE> operator()(Bytes<SIZE> element, int) const { return element; }
};

// The values of a scale or a shift, from some element on.
template <class Work>
struct Cursor {
    const char* values;
    i32 stride;

    // False if the next `count` values are not evenly spaced. The first is right in any case.
    DEVICE bool seek(const Task& task, const Operand& operand, u32 element, int count) {
        const Step& inner = task.step(operand.steps.first);
        values = task.data(operand.values) + task.locate(operand.steps, element).src;
        stride = i32(inner.src);
        return divide(element, inner.extent) + count <= operand.reach;
    }

    DEVICE Work operator[](int index) const {
        return *reinterpret_cast<const Work*>(values + index * stride);
    }
};

template <int N>
DEVICE Bytes<N> swap_bytes(Bytes<N> bytes) {
    Bytes<N> swapped;
#pragma unroll
    for (int byte = 0; byte < N; ++byte) swapped.put(byte, bytes.template item<1>(N - 1 - byte));
    return swapped;
}

template <int N>
DEVICE Bytes<N> flip_sign(Bytes<N> bytes) {
    bytes.words[Bytes<N>::WORDS - 1] ^= 1u << (8 * N - 1) % 32;
    return bytes;
}

template <class Work>
DEVICE Work limit_as(const Limit& limit) {
    if constexpr (same<Work, float>) return limit.single;
    else if constexpr (same<Work, double>) return limit.real;
    else return Work(limit.unsigned_integer);
}

// The steps of a Conversion in plan/move.pxd. `Work` means nothing if there is no arithmetic.
template <class From, class To, class Work, int STEPS>
struct Convert {
    static constexpr int SRC = sizeof(From), DST = sizeof(To);
    static constexpr bool CONVERTS = true, VARIES = STEPS & OPERANDS_VARY;

    const Task& task;
    Cursor<Work> scales, shifts;
    Work scale, shift;

    DEVICE Convert(const Task& task) : task(task) {
        if constexpr (STEPS & COMPUTES && !VARIES) {
            scale = *reinterpret_cast<const Work*>(task.data(task.piece.scale.values));
            shift = *reinterpret_cast<const Work*>(task.data(task.piece.shift.values));
        }
    }

    // Makes `element` number 0. False if the following `count` cannot all be reached from there.
    DEVICE bool seek(u32 element, int count) {
        if constexpr (!VARIES) return true;
        return scales.seek(task, task.piece.scale, element, count)
            & shifts.seek(task, task.piece.shift, element, count);
    }

    DEVICE Work compute(Work value, int index) const {
        if constexpr (VARIES) value = value * scales[index] + shifts[index];
        else if constexpr (STEPS & COMPUTES) value = value * scale + shift;
        if constexpr (STEPS & CLIPS) {
            Work low = limit_as<Work>(task.piece.low), high = limit_as<Work>(task.piece.high);
            value = value < low ? low : value;
            value = value > high ? high : value;
        }
        if constexpr (STEPS & ROUNDS && same<Work, float>) value = rintf(value);
        if constexpr (STEPS & ROUNDS && same<Work, double>) value = rint(value);
        return value;
    }

    DEVICE Bytes<DST> operator()(Bytes<SRC> element, int index) const {
        if constexpr (STEPS & SWAPS_SOURCE) element = swap_bytes(element);
        if constexpr (STEPS & NEGATES_SOURCE) element = flip_sign(element);
        From value = value_of<From>(element);
        Bytes<DST> result;
        if constexpr (STEPS & (COMPUTES | CLIPS | ROUNDS))
            result = bytes_of(cast<To>(compute(cast<Work>(value), index)));
        else
            result = bytes_of(cast<To>(value));
        if constexpr (STEPS & NEGATES_RESULT) result = flip_sign(result);
        if constexpr (STEPS & SWAPS_RESULT) result = swap_bytes(result);
        return result;
    }
};

template <int COUNT, class Converter>
DEVICE Bytes<COUNT * Converter::DST> convert_all(
    const Converter& convert, Bytes<COUNT * Converter::SRC> elements
) {
    if constexpr (!Converter::CONVERTS) {
        return elements;
    } else {
        Bytes<COUNT * Converter::DST> results;
#pragma unroll
        for (int i = 0; i < COUNT; ++i)
            results.put(i, convert(elements.template item<Converter::SRC>(i), i));
        return results;
    }
}
