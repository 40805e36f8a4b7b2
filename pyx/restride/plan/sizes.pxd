"""Integer types named by role, and the arithmetic on them."""

from libc.stdint cimport int64_t

ctypedef int64_t extent_t  # a count of items or of bytes
ctypedef int64_t stride_t  # a signed distance in bytes

cdef enum:
    MAX_RANK = 64
    CACHE_LINE = 64

cdef extern from *:
    bint add_overflows "__builtin_add_overflow"(int64_t, int64_t, int64_t* total) noexcept nogil
    bint mul_overflows "__builtin_mul_overflow"(int64_t, int64_t, int64_t* product) noexcept nogil


cdef inline int64_t magnitude(int64_t value) noexcept nogil:
    return -value if value < 0 else value


cdef inline int64_t ceil_div(int64_t value, int64_t divisor) noexcept nogil:
    return (value + divisor - 1) // divisor


cdef inline int64_t round_up(int64_t value, int64_t multiple) noexcept nogil:
    return ceil_div(value, multiple) * multiple


cdef inline int64_t gcd(int64_t a, int64_t b) noexcept nogil:
    while b:
        a, b = b, a % b
    return a
