from restride.host.fetching cimport Probes
from restride.host.offsets cimport MOST_OFFSETS
from restride.host.workspace cimport Workspace
from restride.plan.move cimport Move
from restride.plan.sizes cimport MAX_RANK, extent_t, stride_t


cdef struct Boxes:
    const Move* whole
    extent_t sides[MAX_RANK + 2]  # of a box that no edge cuts short
    int by_source[MAX_RANK + 2]  # the axes, from the shortest source stride up
    int dst_axes  # how many axes make a dense run in the destination
    int src_axes  # and how many of `by_source` make a nearly dense one in the source
    extent_t count
    stride_t readable_until
    Move inner  # what the workspace is prepared for
    stride_t dst_runs[MOST_OFFSETS]
    Probes src_runs
    stride_t run_ends[2]

cdef bint choose_boxes(Boxes* boxes, const Workspace* space) noexcept nogil
cdef void run_boxes(
    Boxes* boxes, Workspace* space, char* buffer, extent_t first, extent_t stop
) noexcept nogil
