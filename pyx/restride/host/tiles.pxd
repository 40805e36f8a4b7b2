from restride.host.workspace cimport Position, Workspace


cdef void run_tile(Workspace* space, const Position* at, const Position* next) noexcept nogil
