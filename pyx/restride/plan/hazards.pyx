"""Whether the Moves of a batch can run in any order."""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport int64_t
from libc.stdlib cimport qsort

from restride.plan.move cimport footprint, traffic_of
from restride.plan.overlap cimport may_overlap
from restride.plan.view cimport Span, View, on_host, span_of


cdef struct Access:
    size_t memory  # tells apart most memories whose offsets are unrelated
    Span span
    const Move* move
    bint writes


cdef int by_start(const void* left, const void* right) noexcept nogil:
    cdef const Access* a = <const Access*>left
    cdef const Access* b = <const Access*>right
    if a.memory != b.memory:
        return 1 if a.memory > b.memory else -1
    return (a.span.start > b.span.start) - (a.span.start < b.span.start)


cdef Access access_of(const Move* move, bint writes) noexcept:
    cdef View view
    footprint(move, writes, &view)
    cdef size_t memory = 0 if on_host(view.at.device) else <size_t>view.at.handle + 1
    return Access(memory, span_of(&view), move, writes)


cdef bint conflict(const Access* a, const Access* b) noexcept:
    cdef View first, second
    footprint(a.move, a.writes, &first)
    footprint(b.move, b.writes, &second)
    return may_overlap(&first, &second)


cdef bint sweep(const Access* accesses, Py_ssize_t count, int64_t budget) noexcept:
    cdef Py_ssize_t position, later
    cdef const Access* a
    cdef const Access* b
    for position in range(count):
        a = &accesses[position]
        for later in range(position + 1, count):
            b = &accesses[later]
            if b.memory != a.memory or b.span.start >= a.span.stop:
                break
            budget -= 1
            if a.move != b.move and (a.writes or b.writes):
                budget -= 32
                if conflict(a, b):
                    return False
            if budget < 0:
                return False
    return True


cdef bint are_independent(Move** moves, Py_ssize_t count) except -1:
    """False if one writes what another touches, or if finding out would outlast the copies."""
    cdef Access* accesses = <Access*>PyMem_Malloc(2 * count * sizeof(Access))
    cdef Py_ssize_t position
    cdef int64_t budget = 10000
    if not accesses:
        raise MemoryError(f"cannot allocate a list of {count} copies")
    for position in range(count):
        accesses[2 * position] = access_of(moves[position], True)
        accesses[2 * position + 1] = access_of(moves[position], False)
        budget += 64 + traffic_of(moves[position]) // 256
    qsort(accesses, 2 * count, sizeof(Access), by_start)
    cdef bint independent = sweep(accesses, 2 * count, budget)
    PyMem_Free(accesses)
    return independent
