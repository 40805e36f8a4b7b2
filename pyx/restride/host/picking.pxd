from restride.host.kernels.table cimport Pattern
from restride.plan.planner cimport Plan
from restride.plan.sizes cimport extent_t, stride_t


cdef extent_t choose_pick_period(const Plan* plan, extent_t most_bytes) noexcept nogil
cdef bint build_picks(
    Pattern* pattern, const Plan* plan, const stride_t* planes, double rival
) noexcept nogil
cdef extent_t shared_period(const Plan* plan) noexcept nogil
cdef bint build_shared_picks(
    Pattern* pattern, const Plan* plan, const stride_t* planes, const stride_t* dst_planes
) noexcept nogil
