from restride.plan.sizes cimport extent_t
from restride.runtime.target cimport Queue


cdef size_t allocate_on(extent_t size, Queue stream) except 0
cdef int release_on(size_t address, Queue stream) except -1
cdef size_t allocate_now(extent_t size) except 0
cdef int release_now(size_t address) except -1
cdef int trim_pools() except -1
cdef extent_t reserved_bytes() except -1
