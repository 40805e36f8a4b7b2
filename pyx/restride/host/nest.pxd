from restride.host.workspace cimport Workspace
from restride.plan.move cimport Move
from restride.plan.sizes cimport extent_t


cdef bint copy_if_simple(const Move* move) noexcept nogil
cdef void run_tiles(Workspace* space, extent_t first, extent_t stop) noexcept nogil
