from restride.host.schedule cimport Tiling
from restride.plan.planner cimport Plan
from restride.plan.sizes cimport extent_t


cdef extent_t span_across(const Plan* plan) noexcept nogil
cdef void tile_groups(Tiling* tiling, Plan* plan) noexcept nogil
