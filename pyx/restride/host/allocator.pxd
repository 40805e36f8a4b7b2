from restride.plan.sizes cimport extent_t, stride_t


cdef void* allocate(size_t size) noexcept nogil
cdef void release(void* data) noexcept nogil
cdef void advise_huge_pages(void* data, size_t size) noexcept nogil
cdef object new_aligned_ndarray(
    object dtype, int rank, const extent_t* shape, const stride_t* strides
)
cdef object new_ndarray(
    object dtype, int rank, const extent_t* shape, const stride_t* strides, bint aligned
)
