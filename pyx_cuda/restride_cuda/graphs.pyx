"""Keeps objects alive for as long as a captured graph may run."""

from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free

from restride.host.atomics cimport atomic_get, atomic_set
from restride_cuda.cudart cimport (
    api, check, cudaGraphUserObjectMove, cudaStreamCaptureStatusNone,
    cudaUserObjectNoDestructorSync,
)

cdef dict held = {}  # objects, by the address of a flag that is raised once their graph is gone


cdef bint is_capturing(Queue stream) except -1:
    cdef int status = cudaStreamCaptureStatusNone
    if stream.raw:  # the legacy stream cannot capture
        check(api.cudaStreamIsCapturing(<void*>stream.raw, &status), "cudaStreamIsCapturing")
    return status != cudaStreamCaptureStatusNone


cdef void raise_flag(void* flag) noexcept nogil:
    """CUDA calls this on a thread of its own, where neither Python nor CUDA may be used."""
    atomic_set(<int64_t*>flag, 1)


cdef int keep_for_graph(object kept, Queue stream) except -1:
    """Tie an object to the graph that the stream is capturing, and to all that is made from it."""
    cdef void* graph = NULL
    cdef void* token
    cdef int status
    cdef void* flag = calloc(1, sizeof(int64_t))
    if not flag:
        raise MemoryError("cannot allocate a flag")
    held[<size_t>flag] = kept
    try:
        check(
            api.cudaStreamGetCaptureInfo(
                <void*>stream.raw, &status, NULL, &graph, NULL, NULL, NULL
            ),
            "cudaStreamGetCaptureInfo",
        )
        if graph:  # a capture that has failed has none
            check(
                api.cudaUserObjectCreate(
                    &token, flag, raise_flag, 1, cudaUserObjectNoDestructorSync
                ),
                "cudaUserObjectCreate",
            )
            check(
                api.cudaGraphRetainUserObject(graph, token, 1, cudaGraphUserObjectMove),
                "cudaGraphRetainUserObject",
            )
    finally:
        if not graph:
            raise_flag(flag)
    return 0


cdef list take_unused():
    """The objects whose graphs are gone, each given out once."""
    cdef list unused = []
    cdef size_t flag
    for key in list(held) if held else ():
        flag = key
        if key in held and atomic_get(<int64_t*>flag):
            unused.append(held.pop(key))
            free(<void*>flag)
    return unused
