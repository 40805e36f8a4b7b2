from restride.host.workspace cimport Workspace
from restride.plan.move cimport Move
from restride.plan.sizes cimport extent_t


cdef void run_tiles(Workspace* space, extent_t first, extent_t stop) noexcept nogil
cdef void run_at_once(Workspace* space, const Move* move, bint streams) noexcept nogil
