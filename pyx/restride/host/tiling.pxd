from restride.host.schedule cimport Tiling
from restride.plan.planner cimport Plan


cdef void tile_groups(Tiling* tiling, Plan* plan) noexcept nogil
