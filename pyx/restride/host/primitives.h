/* Atomics, CPU queries and a system constant, which Cython has no syntax for. */
#include <stdint.h>

#define atomic_get(p) __atomic_load_n(p, __ATOMIC_SEQ_CST)
#define atomic_set(p, value) __atomic_store_n(p, value, __ATOMIC_SEQ_CST)
#define atomic_add(p, value) __atomic_fetch_add(p, value, __ATOMIC_SEQ_CST)
#define atomic_swap(p, value) __atomic_exchange_n(p, value, __ATOMIC_SEQ_CST)
#define atomic_replace(p, old, value) __sync_bool_compare_and_swap(p, old, value)

#if defined(__linux__)
#define ADVICE_EVICT_FIRST 20 /* MADV_COLD, which older headers lack and older kernels refuse */
#else
#define ADVICE_EVICT_FIRST 0 /* MADV_NORMAL */
#endif

#if defined(__x86_64__)
#define cpu_relax() __builtin_ia32_pause()
#define CPU_HAS(feature) __builtin_cpu_supports(feature)
/* Every CPU with AVX2 has F16C, which older compilers cannot ask about. */
#define cpu_level() \
    (CPU_HAS("avx512vbmi") && CPU_HAS("avx512bw") && CPU_HAS("avx512dq") && CPU_HAS("avx512vl") ? 2 : CPU_HAS("avx2") ? 1 : CPU_HAS("sse4.1") ? 0 : -1)
#elif defined(__aarch64__)
#define cpu_relax() __asm__ volatile("yield")
#define cpu_level() 0
#else
#define cpu_relax() ((void)0)
#define cpu_level() 0
#endif
