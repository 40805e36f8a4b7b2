/* Forced in ahead of the kernels, this lets their AVX-512 branch run on any x86-64 CPU. */
#include <Python.h>
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512/setzero.h>
#include <simde/x86/avx512/broadcast.h>
#include <simde/x86/avx512/cast.h>
#include <simde/x86/avx512/extract.h>
#include <simde/x86/avx512/insert.h>
#include <simde/x86/avx512/loadu.h>
#include <simde/x86/avx512/shuffle.h>
#include <simde/x86/avx512/storeu.h>
#include <simde/x86/avx512/unpackhi.h>
#include <simde/x86/avx512/unpacklo.h>
#include <immintrin.h>

#define __AVX512BW__ 1
/* The real instruction faults on an address that is not a multiple of 64. */
#define _mm512_stream_si512(p, v) ((uintptr_t)(p) % 64 ? abort() : simde_mm512_storeu_si512(p, v))
