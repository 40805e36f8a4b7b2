/* One-line vector primitives. A vector is one or more lanes of 16 bytes; zips and permutes stay
 * inside a lane. The compiler's flags pick the instruction set. */
#include <stdint.h>
#include <string.h>

#define PRIMITIVE static inline __attribute__((always_inline))

#if defined(__SSE4_1__)
#include <immintrin.h>
#define LANE(p) _mm_loadu_si128((const __m128i *)(p))
#define PUT_LANE(p, lane) _mm_storeu_si128((__m128i *)(p), lane)
#define ZIP(half, a, b, width) \
    ((width) == 1 ? X86(unpack##half##_epi8)(a, b) : (width) == 2 ? X86(unpack##half##_epi16)(a, b) \
     : (width) == 4 ? X86(unpack##half##_epi32)(a, b) : X86(unpack##half##_epi64)(a, b))

#if defined(__AVX512BW__)
typedef __m512i vector_t;
#define X86(name) _mm512_##name
#define WHOLE(name) _mm512_##name##_si512
PRIMITIVE vector_t broadcast_lane(const char *p) { return _mm512_broadcast_i32x4(LANE(p)); }
PRIMITIVE vector_t load_lanes(const char *p, const int64_t *at, int step) { return _mm512_inserti32x4(_mm512_inserti32x4(_mm512_inserti32x4(_mm512_castsi128_si512(LANE(p + at[0])), LANE(p + at[step]), 1), LANE(p + at[2 * step]), 2), LANE(p + at[3 * step]), 3); }
PRIMITIVE void store_lanes(char *p, const int64_t *at, vector_t v) { PUT_LANE(p + at[0], _mm512_castsi512_si128(v)); PUT_LANE(p + at[1], _mm512_extracti32x4_epi32(v, 1)); PUT_LANE(p + at[2], _mm512_extracti32x4_epi32(v, 2)); PUT_LANE(p + at[3], _mm512_extracti32x4_epi32(v, 3)); }
#define MASKS 1
PRIMITIVE vector_t load_some(const char *p, uint64_t bytes) { return _mm512_maskz_loadu_epi8(bytes, p); }
PRIMITIVE void store_some(char *p, vector_t v, uint64_t bytes) { _mm512_mask_storeu_epi8(p, bytes, v); }
PRIMITIVE vector_t pick(vector_t into, uint64_t bytes, vector_t v, vector_t from) { return _mm512_mask_permutexvar_epi8(into, bytes, from, v); }
PRIMITIVE vector_t pick_of_two(vector_t a, vector_t b, vector_t from) { return _mm512_permutex2var_epi8(a, from, b); }
PRIMITIVE vector_t by_top_bit(vector_t a, vector_t b, vector_t from) { return _mm512_mask_blend_epi8(_mm512_movepi8_mask(from), a, b); }
#elif defined(__AVX2__)
typedef __m256i vector_t;
#define X86(name) _mm256_##name
#define WHOLE(name) _mm256_##name##_si256
PRIMITIVE vector_t broadcast_lane(const char *p) { return _mm256_broadcastsi128_si256(LANE(p)); }
PRIMITIVE vector_t load_lanes(const char *p, const int64_t *at, int step) { return _mm256_inserti128_si256(_mm256_castsi128_si256(LANE(p + at[0])), LANE(p + at[step]), 1); }
PRIMITIVE void store_lanes(char *p, const int64_t *at, vector_t v) { PUT_LANE(p + at[0], _mm256_castsi256_si128(v)); PUT_LANE(p + at[1], _mm256_extracti128_si256(v, 1)); }
#else
typedef __m128i vector_t;
#define X86(name) _mm_##name
#define WHOLE(name) _mm_##name##_si128
PRIMITIVE vector_t broadcast_lane(const char *p) { return LANE(p); }
PRIMITIVE vector_t load_lanes(const char *p, const int64_t *at, int step) { return LANE(p + at[0]); }
PRIMITIVE void store_lanes(char *p, const int64_t *at, vector_t v) { PUT_LANE(p + at[0], v); }
#endif

PRIMITIVE vector_t load(const char *p) { return WHOLE(loadu)((const vector_t *)p); }
PRIMITIVE void store(char *p, vector_t v) { WHOLE(storeu)((vector_t *)p, v); }
PRIMITIVE void stream(char *p, vector_t v) { WHOLE(stream)((vector_t *)p, v); }
PRIMITIVE void fence(void) { _mm_sfence(); }
PRIMITIVE vector_t zip_low(vector_t a, vector_t b, int width) { return ZIP(lo, a, b, width); }
PRIMITIVE vector_t zip_high(vector_t a, vector_t b, int width) { return ZIP(hi, a, b, width); }
PRIMITIVE vector_t permute(vector_t v, vector_t from) { return X86(shuffle_epi8)(v, from); }

#else /* NEON, or whatever the compiler makes of its generic vectors */
typedef uint8_t vector_t __attribute__((vector_size(16)));
typedef uint16_t pairs_t __attribute__((vector_size(16)));
typedef uint32_t quads_t __attribute__((vector_size(16)));
typedef uint64_t octets_t __attribute__((vector_size(16)));
#define PICK(type, a, b, ...) (vector_t)__builtin_shufflevector((type)(a), (type)(b), __VA_ARGS__)
PRIMITIVE vector_t load(const char *p) { vector_t v; memcpy(&v, p, 16); return v; }
PRIMITIVE void store(char *p, vector_t v) { memcpy(p, &v, 16); }
PRIMITIVE void stream(char *p, vector_t v) { store(p, v); } /* Arm cores spot whole-line writes */
PRIMITIVE void fence(void) {}
PRIMITIVE vector_t broadcast_lane(const char *p) { return load(p); }
PRIMITIVE vector_t load_lanes(const char *p, const int64_t *at, int step) { return load(p + at[0]); }
PRIMITIVE void store_lanes(char *p, const int64_t *at, vector_t v) { store(p + at[0], v); }
PRIMITIVE vector_t zip_low(vector_t a, vector_t b, int width) { return width == 1 ? PICK(vector_t, a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23) : width == 2 ? PICK(pairs_t, a, b, 0, 8, 1, 9, 2, 10, 3, 11) : width == 4 ? PICK(quads_t, a, b, 0, 4, 1, 5) : PICK(octets_t, a, b, 0, 2); }
PRIMITIVE vector_t zip_high(vector_t a, vector_t b, int width) { return width == 1 ? PICK(vector_t, a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31) : width == 2 ? PICK(pairs_t, a, b, 4, 12, 5, 13, 6, 14, 7, 15) : width == 4 ? PICK(quads_t, a, b, 2, 6, 3, 7) : PICK(octets_t, a, b, 1, 3); }
#if defined(__aarch64__)
#include <arm_neon.h>
PRIMITIVE vector_t permute(vector_t v, vector_t from) { return (vector_t)vqtbl1q_u8((uint8x16_t)v, (uint8x16_t)from); }
#else
PRIMITIVE vector_t permute(vector_t v, vector_t from) { vector_t out; for (int i = 0; i < 16; i++) out[i] = from[i] < 16 ? v[from[i]] : 0; return out; }
#endif
#endif

#ifndef MASKS /* then these serve only for whole vectors, and the picks not at all */
#define MASKS 0
#define load_some(p, bytes) load(p)
#define store_some(p, v, bytes) ((void)(bytes), store(p, v))
#define pick(into, bytes, v, from) (into)
#define pick_of_two(a, b, from) (a)
#define by_top_bit(a, b, from) (a)
#endif
#define VECTOR_BYTES ((int)sizeof(vector_t))
#define LANES (VECTOR_BYTES / 16)
/* Keeps a pointer stepping in a register, where the compiler would spill one for each step. */
PRIMITIVE void *opaque(const void *p) { __asm__("" : "+r"(p)); return (void *)p; }
PRIMITIVE vector_t broadcast_word(uint64_t word) { typedef uint64_t words_t __attribute__((vector_size(VECTOR_BYTES))); return (vector_t)((words_t){0} + word); }
PRIMITIVE vector_t either(vector_t a, vector_t b) { return a | b; }
PRIMITIVE vector_t blend(vector_t a, vector_t b, vector_t takes_b) { return (a & ~takes_b) | (b & takes_b); }

/* HALVES float16 values to or from float32, where the hardware can; else HALVES is 0. */
#if defined(__AVX512F__)
#define HALVES 16
PRIMITIVE void widen_halves(char *out, const char *p) { _mm512_storeu_ps(out, _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)p))); }
PRIMITIVE void narrow_halves(char *out, const char *p) { _mm256_storeu_si256((__m256i *)out, _mm512_cvtps_ph(_mm512_loadu_ps(p), 0)); }
#elif defined(__F16C__)
#define HALVES 8
PRIMITIVE void widen_halves(char *out, const char *p) { _mm256_storeu_ps((float *)out, _mm256_cvtph_ps(LANE(p))); }
PRIMITIVE void narrow_halves(char *out, const char *p) { PUT_LANE(out, _mm256_cvtps_ph(_mm256_loadu_ps((const float *)p), 0)); }
#elif defined(__aarch64__)
#define HALVES 4
PRIMITIVE void widen_halves(char *out, const char *p) { store(out, (vector_t)vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8((const uint8_t *)p)))); }
PRIMITIVE void narrow_halves(char *out, const char *p) { vst1_u8((uint8_t *)out, vreinterpret_u8_f16(vcvt_f16_f32((float32x4_t)load(p)))); }
#else
#define HALVES 0
#define widen_halves(out, p) ((void)0)
#define narrow_halves(out, p) ((void)0)
#endif

/* PIXELS bytes as float32, times a scale plus a shift, where compilers do it badly; else 0. */
#if defined(__AVX512F__)
#define PIXELS 16
PRIMITIVE void scale_pixels(char *out, const char *p, float scale, float shift) { _mm512_storeu_ps(out, _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(LANE(p))) * scale + shift); }
#elif defined(__AVX2__)
#define PIXELS 8
PRIMITIVE void scale_pixels(char *out, const char *p, float scale, float shift) { _mm256_storeu_ps((float *)out, _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)p))) * scale + shift); }
#else
#define PIXELS 0
#define scale_pixels(out, p, scale, shift) ((void)0)
#endif
