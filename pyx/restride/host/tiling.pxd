from restride.host.schedule cimport Tiling
from restride.plan.move cimport Move
from restride.plan.planner cimport Plan
from restride.plan.sizes cimport extent_t, stride_t


cdef stride_t readable_until(const Move* move) noexcept nogil
cdef extent_t span_across(const Plan* plan) noexcept nogil
cdef void tile_groups(Tiling* tiling, Plan* plan) noexcept nogil
