from restride_cuda.kernels.draft cimport Draft


cdef int shape_draft(Draft* draft) except -1
