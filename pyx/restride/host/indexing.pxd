from libc.stdint cimport int64_t

from restride.host.kernels.table cimport Placing
from restride.plan.sizes cimport extent_t, stride_t


cdef bint place_indices(
    stride_t* offsets, const int64_t* indices, extent_t count, Placing placing
) noexcept
