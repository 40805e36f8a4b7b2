// A few bytes in registers, and aligned access to them.

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;

template <class A, class B>
constexpr bool same = false;
template <class A>
constexpr bool same<A, A> = true;

// N is a power of two. Fewer than four bytes sit at the bottom of a word that is otherwise zero.
template <int N>
struct alignas(N < 4 ? 4 : N < VECTOR_BYTES ? N : VECTOR_BYTES) Bytes {
    static constexpr int WORDS = (N + 3) / 4;
    u32 words[WORDS];

    template <int SIZE>
    DEVICE Bytes<SIZE> item(int index) const {
        Bytes<SIZE> part;
        if constexpr (SIZE < 4) {
            part.words[0] = words[index * SIZE / 4] >> index * SIZE % 4 * 8 & ((1 << 8 * SIZE) - 1);
        } else {
#pragma unroll
            for (int word = 0; word < SIZE / 4; ++word)
                part.words[word] = words[index * SIZE / 4 + word];
        }
        return part;
    }

    // Items must be put in order, from the first.
    template <int SIZE>
    DEVICE void put(int index, Bytes<SIZE> part) {
        if constexpr (SIZE < 4) {
            u32& word = words[index * SIZE / 4];
            int offset = index * SIZE % 4;
            word = offset ? word | part.words[0] << 8 * offset : part.words[0];
        } else {
#pragma unroll
            for (int word = 0; word < SIZE / 4; ++word)
                words[index * SIZE / 4 + word] = part.words[word];
        }
    }
};

using Vector = Bytes<VECTOR_BYTES>;

DEVICE u32 misalignment(const char* address, u32 alignment) {
    return u32(reinterpret_cast<u64>(address)) & (alignment - 1);
}

template <int N>
DEVICE Bytes<N> load(const char* address) {
    if constexpr (N == 1) return {{*reinterpret_cast<const u8*>(address)}};
    else if constexpr (N == 2) return {{*reinterpret_cast<const u16*>(address)}};
    else return *reinterpret_cast<const Bytes<N>*>(address);
}

template <int N>
DEVICE void store(char* address, Bytes<N> bytes) {
    if constexpr (N == 1) *reinterpret_cast<u8*>(address) = u8(bytes.words[0]);
    else if constexpr (N == 2) *reinterpret_cast<u16*>(address) = u16(bytes.words[0]);
    else *reinterpret_cast<Bytes<N>*>(address) = bytes;
}

template <int N>
DEVICE Bytes<N> load_unaligned(const char* address) {
    if (!misalignment(address, N)) return load<N>(address);
    Bytes<N> bytes;
#pragma unroll
    for (int byte = 0; byte < N; ++byte) bytes.put(byte, load<1>(address + byte));
    return bytes;
}

template <int N>
DEVICE void store_unaligned(char* address, Bytes<N> bytes) {
    if (!misalignment(address, N)) return store(address, bytes);
#pragma unroll
    for (int byte = 0; byte < N; ++byte) store(address + byte, bytes.template item<1>(byte));
}

// Reads the aligned words that hold the N bytes, so up to three bytes more at each end.
template <int N>
DEVICE Bytes<N> load_through_words(const char* address) {
    constexpr int WORDS = Bytes<N>::WORDS;
    u32 skew = misalignment(address, 4), words[WORDS + 1];
#pragma unroll
    for (int word = 0; word <= WORDS; ++word)
        words[word] = 4 * word < N + skew ? load<4>(address - skew + 4 * word).words[0] : 0;
    Bytes<4 * WORDS> bytes;
#pragma unroll
    for (int word = 0; word < WORDS; ++word)
        bytes.words[word] = __funnelshift_r(words[word], words[word + 1], 8 * skew);
    return bytes.template item<N>(0);
}

template <class T, int N>
DEVICE T value_of(Bytes<N> bytes) {
    T value;
    memcpy(&value, &bytes, sizeof(T));
    return value;
}

template <class T>
DEVICE Bytes<sizeof(T)> bytes_of(T value) {
    Bytes<sizeof(T)> bytes{};
    memcpy(&bytes, &value, sizeof(T));
    return bytes;
}
