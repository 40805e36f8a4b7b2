from restride_cuda.kernels.draft cimport Draft, Family


cdef struct Variant:  # all that is fixed when a kernel is compiled
    unsigned char family
    unsigned char size  # of an element that is copied; 0 for one that is converted
    unsigned char source  # Scalars
    unsigned char result
    unsigned char work
    unsigned char steps
    unsigned short capacity  # bytes in the argument

cdef Variant variant_of(const Draft* draft) noexcept
cdef Variant plain_variant(Family family, int size) noexcept
cdef unsigned long long key_of(Variant variant) noexcept
cdef str name_of(Variant variant)
cdef void* kernel_for(Variant variant, int device) except NULL
