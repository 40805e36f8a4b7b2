from restride.host.workspace cimport Workspace
from restride.plan.move cimport Move
from restride.plan.sizes cimport extent_t


cdef enum:
    SLAB_BYTES = 64 << 10

cdef extent_t count_slabs(const Move* move) noexcept nogil
cdef void run_slabs(
    const Move* move, extent_t first, extent_t stop, Workspace* space, char* buffer
) noexcept nogil
