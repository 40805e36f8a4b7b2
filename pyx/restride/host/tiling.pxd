from restride.host.schedule cimport Tiling
from restride.plan.move cimport Move
from restride.plan.planner cimport Plan
from restride.plan.sizes cimport stride_t


cdef stride_t readable_until(const Move* move) noexcept nogil
cdef double cost_of_tiles(const Tiling* tiling, const Plan* plan) noexcept nogil
cdef void tile_groups(Tiling* tiling, Plan* plan) noexcept nogil
