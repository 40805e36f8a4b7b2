/* Forced in ahead of the kernels, this lets their AVX-512 branch run on any x86-64 CPU. */
#include <Python.h>
#include <immintrin.h>
#include <simde/x86/avx512.h>

#define __AVX512BW__ 1
#undef _mm512_extracti32x4_epi32
#undef _mm512_inserti32x4
#define __m512i simde__m512i
#define _mm512_broadcast_i32x4 simde_mm512_broadcast_i32x4
#define _mm512_castsi128_si512 simde_mm512_castsi128_si512
#define _mm512_castsi512_si128 simde_mm512_castsi512_si128
#define _mm512_extracti32x4_epi32 simde_mm512_extracti32x4_epi32
#define _mm512_inserti32x4 simde_mm512_inserti32x4
#define _mm512_loadu_si512 simde_mm512_loadu_si512
#define _mm512_shuffle_epi8 simde_mm512_shuffle_epi8
#define _mm512_storeu_si512 simde_mm512_storeu_si512
#define _mm512_unpackhi_epi8 simde_mm512_unpackhi_epi8
#define _mm512_unpackhi_epi16 simde_mm512_unpackhi_epi16
#define _mm512_unpackhi_epi32 simde_mm512_unpackhi_epi32
#define _mm512_unpackhi_epi64 simde_mm512_unpackhi_epi64
#define _mm512_unpacklo_epi8 simde_mm512_unpacklo_epi8
#define _mm512_unpacklo_epi16 simde_mm512_unpacklo_epi16
#define _mm512_unpacklo_epi32 simde_mm512_unpacklo_epi32
#define _mm512_unpacklo_epi64 simde_mm512_unpacklo_epi64
/* SIMDe has no masked loads, and these must not touch the bytes that they leave out. */
#define EACH_BYTE(result, chosen, value) \
    for (int i = 0; i < 64; i++) if ((chosen) >> i & 1) ((char *)(result))[i] = (value)
#define BYTE(vector, at) ((const char *)&(vector))[(at) & 63]
static __m512i load_masked(uint64_t bytes, const char *p) {
    __m512i v = simde_mm512_setzero_si512();
    EACH_BYTE(&v, bytes, p[i]);
    return v;
}
static void store_masked(char *p, uint64_t bytes, __m512i v) { EACH_BYTE(p, bytes, BYTE(v, i)); }
static __m512i permute_masked(__m512i into, uint64_t bytes, __m512i from, __m512i v) {
    EACH_BYTE(&into, bytes, BYTE(v, BYTE(from, i)));
    return into;
}
static __m512i permute_two(__m512i a, __m512i from, __m512i b) {
    __m512i v;
    EACH_BYTE(&v, ~0ULL, BYTE(from, i) & 64 ? BYTE(b, BYTE(from, i)) : BYTE(a, BYTE(from, i)));
    return v;
}
#define _mm512_mask_blend_epi8 simde_mm512_mask_blend_epi8
#define _mm512_movepi8_mask simde_mm512_movepi8_mask
#define _mm512_maskz_loadu_epi8 load_masked
#define _mm512_mask_storeu_epi8 store_masked
#define _mm512_mask_permutexvar_epi8 permute_masked
#define _mm512_permutex2var_epi8 permute_two

/* The real instruction faults on an address that is not a multiple of 64. */
#define _mm512_stream_si512(p, v) ((uintptr_t)(p) % 64 ? abort() : simde_mm512_storeu_si512(p, v))
