from restride.host.workspace cimport Position, Workspace
from restride.plan.move cimport Axis
from restride.plan.sizes cimport extent_t


cdef void run_piece(Workspace* space, const Position* at, const Position* next) noexcept nogil
cdef void run_fill(Workspace* space, const Position* at) noexcept nogil
cdef void run_shuffle(Workspace* space, const Position* at, const Position* next) noexcept nogil
cdef void run_repeated_shuffle(
    Workspace* space, const Position* at, const Axis* outer, extent_t first, extent_t stop
) noexcept nogil
