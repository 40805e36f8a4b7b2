from restride.host.kernels.lookahead cimport Cursor, Grid, Lookahead
from restride.host.offsets cimport MOST_OFFSETS, Offsets
from restride.plan.move cimport Axis
from restride.plan.sizes cimport extent_t, stride_t


cdef struct Probes:  # offsets that between them touch each line of some runs of bytes
    extent_t count
    extent_t version  # of the Offsets that they were made from
    extent_t runs
    extent_t size
    stride_t at[MOST_OFFSETS]

cdef void add_stretch(Probes* probes, stride_t first, stride_t last) noexcept nogil
cdef void probe(Probes* probes, const Offsets* starts, extent_t runs, extent_t size) noexcept nogil
cdef void aim_along(
    Lookahead* ahead, const char* src, extent_t size, const char* next, extent_t work
) noexcept nogil
cdef const stride_t* line_starts() noexcept nogil
cdef Grid list_runs(
    Probes* starts, const char* base, const Axis* box, int rank, extent_t item, int walked
) noexcept nogil
cdef void aim_from_one_to_next(Cursor* cursor, Grid own, Grid next, extent_t work) noexcept nogil
