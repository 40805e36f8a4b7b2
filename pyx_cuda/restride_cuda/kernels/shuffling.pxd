from restride_cuda.kernels.draft cimport Draft


cdef bint shape_shuffle(Draft* draft) except -1
