"""Turns indices into byte offsets, checking each, on as many threads as the list is worth."""

from restride.host.atomics cimport atomic_add, atomic_get, atomic_set
from restride.host.kernels.table cimport kernels
from restride.host.pool cimport run_together
from restride.host.thresholds cimport thresholds


cdef enum:
    CHUNK = 8192

cdef struct Job:
    stride_t* offsets
    const int64_t* indices
    extent_t count
    Placing placing
    int64_t next
    int64_t failed


cdef void work(void* context, int _) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef extent_t first
    while not atomic_get(&job.failed):
        first = atomic_add(&job.next, CHUNK)
        if first >= job.count:
            return
        if not kernels.place(
            job.offsets + first, job.indices + first, min(job.count - first, CHUNK), job.placing
        ):
            atomic_set(&job.failed, True)


cdef bint place_indices(
    stride_t* offsets, const int64_t* indices, extent_t count, Placing placing
) noexcept:
    """False if one is out of bounds."""
    cdef Job job = Job(offsets, indices, count, placing, 0, False)
    if count <= CHUNK:
        return kernels.place(offsets, indices, count, placing)
    with nogil:
        run_together(work, &job, 2 * count * sizeof(int64_t) // thresholds.per_thread)
    return not job.failed
