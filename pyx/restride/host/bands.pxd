from restride.host.fetching cimport Probes
from restride.host.workspace cimport Workspace
from restride.plan.move cimport Move
from restride.plan.sizes cimport extent_t, stride_t


cdef enum:
    BAND_BYTES = 128 << 10  # smaller ones were slower, even those that fit L1

cdef struct Bands:  # ranges of addresses that between them hold all that some Moves write
    stride_t start
    stride_t stop
    extent_t size  # of each
    extent_t count  # 0 if the Moves are better left apart
    bint covered  # the Moves write every byte, and no element lies in two bands

cdef Py_ssize_t find_bands(
    Bands* bands, Move** moves, Py_ssize_t available, bint streams
) noexcept nogil
cdef void run_bands(
    const Bands* bands, Move** moves, Py_ssize_t count, extent_t first, extent_t stop,
    Workspace* space, char* buffer, Probes* lines,
) noexcept nogil
