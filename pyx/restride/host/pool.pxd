from libc.stdint cimport int64_t


# Runs on the caller as member 0, and on each worker that arrives before the caller is done.
ctypedef void (*Work)(void* context, int member) noexcept nogil

cdef int pool_size() noexcept nogil
cdef int members_for(int64_t shares) noexcept nogil  # a share is enough work for one thread
cdef void run_together(Work work, void* context, int64_t shares) noexcept nogil
cdef int64_t nanoseconds() noexcept nogil
