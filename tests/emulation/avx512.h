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
/* The real instruction faults on an address that is not a multiple of 64. */
#define _mm512_stream_si512(p, v) ((uintptr_t)(p) % 64 ? abort() : simde_mm512_storeu_si512(p, v))
