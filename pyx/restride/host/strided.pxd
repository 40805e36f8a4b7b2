from restride.host.kernels.lookahead cimport Lookahead
from restride.host.offsets cimport Field
from restride.plan.move cimport Axis, Move
from restride.plan.sizes cimport extent_t


cdef enum:
    MOST_STREAMS = 16  # that the hardware follows

# Axes come innermost first. `ahead` may be NULL.
cdef void copy_strided(
    char* dst, const char* src, const Axis* axes, int rank, extent_t item, Lookahead* ahead
) noexcept nogil
cdef void copy_buffered(
    char* dst, const char* src, const Axis* axes, int rank, extent_t item, Field buffer,
    Lookahead* ahead,
) noexcept nogil
cdef bint reads_in_order(const Move* move, extent_t most_streams) noexcept nogil
cdef bint copy_if_simple(const Move* move, Lookahead* ahead) noexcept nogil
