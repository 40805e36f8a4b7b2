from restride.host.boxing cimport Boxing
from restride.host.fetching cimport Probes
from restride.host.offsets cimport MOST_OFFSETS
from restride.host.workspace cimport Workspace
from restride.plan.sizes cimport extent_t, stride_t


cdef struct Boxes:
    Boxing boxing
    stride_t readable_until
    stride_t dst_runs[MOST_OFFSETS]
    Probes src_runs
    stride_t run_ends[2]

cdef bint choose_boxes(Boxes* boxes, const Workspace* space) noexcept nogil
cdef void run_boxes(
    Boxes* boxes, Workspace* space, char* buffer, extent_t first, extent_t stop
) noexcept nogil
