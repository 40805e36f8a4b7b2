from restride.plan.move cimport Move
from restride.plan.sizes cimport MAX_RANK, extent_t


cdef struct Runs:  # their lengths in bytes
    extent_t dst
    extent_t src

cdef struct Boxing:
    const Move* whole
    extent_t sides[MAX_RANK + 2]  # of a box that no edge cuts short
    int by_source[MAX_RANK + 2]  # the axes, from the shortest source stride up
    int dst_axes  # how many axes make a dense run in the destination
    Runs runs
    extent_t size  # in bytes, on the wider side
    extent_t count

cdef bint fit_boxes(Boxing* boxing, const Move* whole, extent_t most_bytes) noexcept nogil
cdef void cut_box(Move* box, const Boxing* boxing, extent_t number) noexcept nogil
