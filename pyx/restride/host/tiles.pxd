from restride.host.workspace cimport Position, Workspace
from restride.plan.move cimport Axis
from restride.plan.sizes cimport extent_t


cdef void run_tile(Workspace* space, const Position* at, const Position* next) noexcept nogil
cdef void run_repeated_tile(
    Workspace* space, const Position* at, const Axis* axis, extent_t first, extent_t stop
) noexcept nogil
