from restride.plan.sizes cimport extent_t


cdef extent_t check_size(object size) except -1
cdef void* address_in(object memory, object offset, object size, bint written) except? NULL
