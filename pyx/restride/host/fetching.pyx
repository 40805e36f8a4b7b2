"""Lists the cache lines that a Lookahead should fetch."""

from restride.host.kernels.lookahead cimport LEAD_LINES, start_cursor
from restride.host.offsets cimport SOURCE, Stretch, list_offsets, stretch_of
from restride.plan.planner cimport extent_of
from restride.plan.sizes cimport CACHE_LINE, MAX_RANK, ceil_div, magnitude


cdef enum:
    SELDOM_STRADDLES = 16  # a run this short is taken to lie in one line

cdef stride_t LINE_STARTS[MOST_OFFSETS]
cdef stride_t LINES_BACK[MOST_OFFSETS]
cdef extent_t line
for line in range(MOST_OFFSETS):
    LINE_STARTS[line], LINES_BACK[line] = line * CACHE_LINE, -line * CACHE_LINE


cdef const stride_t* line_starts() noexcept nogil:
    """0, 64, 128 and so on, MOST_OFFSETS of them."""
    return LINE_STARTS


cdef inline extent_t lines_of(extent_t size) noexcept nogil:
    """How many lines a run may touch."""
    return ceil_div(size - 1, CACHE_LINE) + 1 if size > SELDOM_STRADDLES else 1


cdef void add_stretch(Probes* probes, stride_t first, stride_t last) noexcept nogil:
    """From `first` up or down to `last`. Those that do not fit are left to the hardware."""
    cdef stride_t step = CACHE_LINE if last >= first else -CACHE_LINE
    cdef extent_t count = min(lines_of(magnitude(last - first) + 1), MOST_OFFSETS - probes.count), i
    cdef stride_t* at = probes.at + probes.count
    for i in range(count):
        at[i] = first + i * step
    probes.count += count
    probes.at[probes.count - 1] = last


cdef void list_probes(
    Probes* probes, const stride_t* starts, extent_t runs, extent_t size
) noexcept nogil:
    """Runs that follow each other closely, upward or downward, make one stretch."""
    cdef extent_t run = 0, first
    cdef stride_t low, high
    probes.count = probes.version = 0
    while run < runs:
        first, low, high = run, starts[run], starts[run] + size - 1
        run += 1
        while run < runs and low - size - CACHE_LINE < starts[run] <= high + CACHE_LINE:
            low, high = min(low, starts[run]), max(high, starts[run] + size - 1)
            run += 1
        if starts[run - 1] < starts[first]:
            add_stretch(probes, high, low)
        else:
            add_stretch(probes, low, high)


cdef void probe(Probes* probes, const Offsets* starts, extent_t runs, extent_t size) noexcept nogil:
    """As `list_probes`, unless they are listed already, perhaps with a few more."""
    cdef bint enough = runs <= probes.runs <= runs + runs // 2
    if not enough or probes.version != starts.version or probes.size != size:
        list_probes(probes, starts.at, runs, size)
        probes.version, probes.runs, probes.size = starts.version, runs, size


cdef void aim_along(
    Lookahead* ahead, const char* src, extent_t size, const char* next, extent_t work
) noexcept nogil:
    """Stay ahead of a walk through `size` bytes, and then through as many at `next`."""
    cdef extent_t lines = min(size // CACHE_LINE + 1, MOST_OFFSETS)
    cdef Grid own = Grid(src, line_starts(), line_starts(), 1, lines), then = own
    then.base = next
    aim_from_one_to_next(&ahead.src, own, then, work)


cdef Grid list_runs(
    Probes* starts, const char* base, const Axis* box, int rank, extent_t item, int walked
) noexcept nogil:
    """The lines that a box reads, in the order of a walk along one of its axes."""
    cdef Axis others[MAX_RANK + 2]
    cdef Stretch run = stretch_of(box, rank, SOURCE, item, CACHE_LINE)
    cdef extent_t lines = min(lines_of(run.size), MOST_OFFSETS)
    cdef const stride_t* along = &LINE_STARTS[0]
    cdef int position, count = 0
    for position in range(rank):
        if not run.axes >> position & 1:
            others[count], count = box[position], count + 1
    starts.count, starts.version = min(extent_of(others, count), MOST_OFFSETS), 0
    list_offsets(starts.at, others, count, SOURCE, 0, starts.count)
    base += run.start
    if box[walked].src < 0:
        base, along = base + run.size - 1, &LINES_BACK[0]
    if starts.count == 1 or not run.axes >> walked & 1:
        return Grid(base, &starts.at[0], along, starts.count, lines)
    return Grid(base, along, &starts.at[0], lines, starts.count)


cdef void aim_from_one_to_next(Cursor* cursor, Grid own, Grid next, extent_t work) noexcept nogil:
    """The start of this grid was fetched during the last, and the next one's is fetched now."""
    cdef extent_t lead = LEAD_LINES
    if own.outers == 1 == next.outers:
        next.inners = min(lead, next.inners)
        lead = min(lead, own.inners)
        own.inner, own.inners = own.inner + lead, own.inners - lead
    else:
        next.outers = min(ceil_div(lead, max(next.inners, 1)) + 1, next.outers)
        lead = min(ceil_div(lead, max(own.inners, 1)) + 1, own.outers)
        own.outer, own.outers = own.outer + lead, own.outers - lead
    start_cursor(cursor, own, next, work)
