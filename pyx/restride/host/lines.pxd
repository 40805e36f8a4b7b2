from restride.host.workspace cimport Position, Workspace


cdef void run_piece(Workspace* space, const Position* at, const Position* next) noexcept nogil
cdef void run_in_order(Workspace* space, const Position* at, const Position* next) noexcept nogil
cdef void run_shuffle(Workspace* space, const Position* at, const Position* next) noexcept nogil
