from restride.plan.sizes cimport extent_t


cdef struct Margins:  # of one axis
    extent_t before
    extent_t after

# `length` positions from `start`, and again every `period` for `repeats` times in all.
cdef struct Stretch:
    extent_t start  # from where the source begins in the padded axis
    extent_t length
    extent_t source
    extent_t step  # through the source: 1, -1 or 0
    extent_t repeats
    extent_t period

cdef struct Cover:  # of a padded axis
    int count
    Stretch stretches[13]  # the source, and on each side two legs: whole, and cut at either end

cdef list as_pairs(object given, int rank, str name)
cdef int read_margins(Margins* margins, object given, int rank) except -1
cdef int cover_axis(Cover* cover, str mode, extent_t extent, Margins margins) except -1
