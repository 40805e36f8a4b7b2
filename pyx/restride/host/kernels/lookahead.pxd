"""Prefetching that kernels do a little at a time, in proportion to their work.

A core reads memory at full speed only if it always has about a hundred lines on their way. Fetching
much further ahead than that, or in large bursts, is slower.
"""

from restride.plan.sizes cimport CACHE_LINE, extent_t, stride_t


cdef extern from *:
    void prefetch "__builtin_prefetch"(const void* address) noexcept nogil

cdef enum:
    LEAD_LINES = 128
    STAGGER = 8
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

# A wide transposition needs no cursor for its source: with each line that it reads it fetches the
# one `lead` bytes on. Rows a power of two apart would all wait for the same bank, so given a `turn`
# they are staggered, and each goes `wrap` bytes on instead once it has passed that.
cdef struct Leading:
    stride_t lead  # 0 for none
    stride_t wrap
    const char* turn

cdef struct Lookahead:
    Cursor src
    Cursor dst
    Leading leading


cdef inline void start_cursor(Cursor* cursor, Grid grid, Grid then, extent_t work) noexcept nogil:
    """Spread the two grids over `work` bytes."""
    cdef extent_t count = grid.outers * grid.inners + then.outers * then.inners
    cursor[0] = Cursor((count << RATE_BITS) // work + 1, 0, 0, grid, then)


cdef inline Grid no_grid() noexcept nogil:
    return Grid(NULL, NULL, NULL, 0, 0)


cdef inline void fetch_each(const char* base, const stride_t* at, extent_t count) noexcept nogil:
    cdef extent_t i
    while count >= 4:
        for i in range(4):
            prefetch(base + at[i])
        at, count = at + 4, count - 4
    for i in range(count):
        prefetch(base + at[i])


cdef inline void fetch_lines(Cursor* cursor, extent_t count) noexcept nogil:
    cdef Grid* grid = &cursor.grid
    cdef extent_t stop
    cdef const char* base
    while count:
        if not grid.outers:
            cursor.grid, cursor.then.outers = cursor.then, 0
            if not grid.outers:
                cursor.rate = 0
                return
        base, stop = grid.base + grid.outer[0], min(cursor.done + count, grid.inners)
        fetch_each(base, grid.inner + cursor.done, stop - cursor.done)
        count, cursor.done = count - (stop - cursor.done), stop
        if stop == grid.inners:
            grid.outer, grid.outers, cursor.done = grid.outer + 1, grid.outers - 1, 0


cdef inline void advance(Cursor* cursor, extent_t work) noexcept nogil:
    cdef extent_t credit
    if cursor.rate:
        credit = cursor.credit + work * cursor.rate
        cursor.credit = credit & ((1 << RATE_BITS) - 1)
        fetch_lines(cursor, credit >> RATE_BITS)


cdef inline bint is_fetching(const Lookahead* ahead) noexcept nogil:
    return ahead.src.rate | ahead.dst.rate != 0


cdef inline void fetch_ahead(Lookahead* ahead, extent_t work) noexcept nogil:
    advance(&ahead.src, work)
    advance(&ahead.dst, work)


cdef inline void fetch_rows(
    const Leading* leading, const char* src, const stride_t* rows, extent_t first, int count
) noexcept nogil:
    """A line of each of these rows, ahead of `src`."""
    cdef const char* at
    cdef extent_t i
    if not leading.turn:
        for i in range(count):
            prefetch(src + leading.lead + rows[first + i])
        return
    if src + STAGGER * CACHE_LINE <= leading.turn:
        at = src + leading.lead + first % STAGGER * CACHE_LINE
        for i in range(count):
            prefetch(at + i % STAGGER * CACHE_LINE + rows[first + i])
        return
    for i in range(count):
        at = src + (first + i) % STAGGER * CACHE_LINE
        prefetch(at + (leading.lead if at < leading.turn else leading.wrap) + rows[first + i])


cdef inline void stop_fetching(Lookahead* ahead) noexcept nogil:
    ahead.src.rate = ahead.dst.rate = ahead.leading.lead = 0
