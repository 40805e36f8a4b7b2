from libc.stdint cimport int64_t


# Runs on the caller as member 0, and on each worker that arrives before the caller is done.
ctypedef void (*Work)(void* context, int member) noexcept nogil

cdef int pool_size() noexcept nogil
cdef void run_together(Work work, void* context, int members) noexcept nogil
cdef int64_t nanoseconds() noexcept nogil
