"""Prefetching that kernels do a little at a time, in proportion to their work.

A core reads memory at full speed only if it always has about a hundred lines on their way. Fetching
much further ahead than that, or in large bursts, is slower.
"""

from restride.plan.sizes cimport CACHE_LINE, extent_t, stride_t


cdef extern from *:
    void prefetch "__builtin_prefetch"(const void* address) noexcept nogil

cdef enum:
    LEAD_LINES = 128
    RATE_BITS = 16

cdef struct Grid:  # the addresses base + outer[i] + inner[j], with j moving fastest
    const char* base
    const stride_t* outer
    const stride_t* inner
    extent_t outers
    extent_t inners

cdef struct Cursor:
    extent_t rate  # addresses for each byte of work, in fixed point; 0 when there are none left
    extent_t credit
    extent_t done  # of the inner ones
    Grid grid
    Grid then

cdef struct Lookahead:
    Cursor src
    Cursor dst


cdef inline void start_cursor(Cursor* cursor, Grid grid, Grid then, extent_t work) noexcept nogil:
    """Spread the two grids over `work` bytes."""
    cdef extent_t count = grid.outers * grid.inners + then.outers * then.inners
    cursor[0] = Cursor((count << RATE_BITS) // work + 1, 0, 0, grid, then)


cdef inline Grid no_grid() noexcept nogil:
    return Grid(NULL, NULL, NULL, 0, 0)


cdef inline void fetch_lines(Cursor* cursor, extent_t count) noexcept nogil:
    cdef Grid* grid = &cursor.grid
    cdef extent_t stop, i
    cdef const char* base
    while count:
        if not grid.outers:
            cursor.grid, cursor.then.outers = cursor.then, 0
            if not grid.outers:
                cursor.rate = 0
                return
        base, stop = grid.base + grid.outer[0], min(cursor.done + count, grid.inners)
        for i in range(cursor.done, stop):
            prefetch(base + grid.inner[i])
        count, cursor.done = count - (stop - cursor.done), stop
        if stop == grid.inners:
            grid.outer, grid.outers, cursor.done = grid.outer + 1, grid.outers - 1, 0


cdef inline void advance(Cursor* cursor, extent_t work) noexcept nogil:
    cdef extent_t credit
    if cursor.rate:
        credit = cursor.credit + work * cursor.rate
        cursor.credit = credit & ((1 << RATE_BITS) - 1)
        fetch_lines(cursor, credit >> RATE_BITS)


cdef inline void fetch_ahead(Lookahead* ahead, extent_t work) noexcept nogil:
    advance(&ahead.src, work)
    advance(&ahead.dst, work)


cdef inline void fetch_range(const char* start, extent_t size) noexcept nogil:
    cdef const char* line = start - <size_t>start % CACHE_LINE
    while line < start + size:
        prefetch(line)
        line += CACHE_LINE
