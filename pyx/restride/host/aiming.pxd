from restride.host.strips cimport Tile
from restride.host.workspace cimport Position, Workspace


cdef void aim_at_tile(Workspace* space, const Tile* tile, const Position* next) noexcept nogil
cdef void aim_at_repeat(Workspace* space, const Tile* tile, const char* src) noexcept nogil
cdef void lead_along_rows(Workspace* space) noexcept nogil
