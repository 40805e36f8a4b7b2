from libc.stdint cimport uint64_t

from restride.plan.sizes cimport CACHE_LINE, stride_t


cdef extern from "restride/host/kernels/per_level/vector.h" nogil:
    ctypedef struct vector_t:
        pass

    enum:
        VECTOR_BYTES
        LANES
        MASKS
        HALVES
        PIXELS

    vector_t load(const char* p)
    void store(char* p, vector_t v)
    void stream(char* p, vector_t v)  # past the cache; `p` is aligned
    void fence()  # streamed stores are visible to other threads after this
    vector_t broadcast_lane(const char* p)
    vector_t broadcast_word(uint64_t word)
    vector_t load_lanes(const char* p, const stride_t* at, int step)  # lane i: p + at[i * step]
    void store_lanes(char* p, const stride_t* at, vector_t v)  # lane i: p + at[i], in order
    vector_t zip_low(vector_t a, vector_t b, int width)
    vector_t zip_high(vector_t a, vector_t b, int width)
    vector_t permute(vector_t v, vector_t sources)  # a source of 0x80 gives 0
    vector_t either(vector_t a, vector_t b)
    vector_t blend(vector_t a, vector_t b, vector_t takes_b)
    void* opaque(const void* p)
    void scale_pixels(char* out, const char* p, float scale, float shift)
    void widen_halves(char* out, const char* p)
    void narrow_halves(char* out, const char* p)

    # These need MASKS. `bytes` has a bit for each byte to take, and the picks cross lanes.
    vector_t load_some(const char* p, uint64_t bytes)
    void store_some(char* p, vector_t v, uint64_t bytes)
    vector_t pick(vector_t into, uint64_t bytes, vector_t v, vector_t sources)
    vector_t pick_of_two(vector_t a, vector_t b, vector_t sources)
    vector_t by_top_bit(vector_t a, vector_t b, vector_t sources)  # `b` where it is set


cdef inline void copy_line(char* out, const char* src) noexcept nogil:
    cdef int part
    for part in range(CACHE_LINE // VECTOR_BYTES):
        store(out + part * VECTOR_BYTES, load(src + part * VECTOR_BYTES))
