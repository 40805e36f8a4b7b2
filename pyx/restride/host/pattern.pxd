from restride.host.kernels.table cimport Pattern
from restride.plan.planner cimport Plan
from restride.plan.sizes cimport stride_t


cdef bint build_pattern(Pattern* pattern, const Plan* plan, const stride_t* planes) noexcept nogil
