"""Builds the tables for a shuffle that permutes whole lines.

They cover one period of the long axis. A piece is up to 64 bytes of output, picked from a few
windows of 64 bytes. Masks keep reads and writes to the very bytes that are wanted.
"""

from libc.stdint cimport INT64_MAX

from restride.host.costs cimport cost_of_picks
from restride.host.kernels.table cimport (
    MOST_PICKED_WINDOWS, MOST_PIECES, MOST_SHARED, Picks, Piece, Window, first_bytes,
)
from restride.host.offsets cimport SOURCE, list_offsets
from restride.plan.move cimport Axis, plain_axis
from restride.plan.planner cimport extent_of
from restride.plan.sizes cimport CACHE_LINE, MAX_RANK, ceil_div, gcd, round_up


cdef enum:
    ENOUGH_PIECES = 12  # a longer period takes longer to list than it saves


cdef extent_t choose_pick_period(const Plan* plan, extent_t most_bytes) noexcept nogil:
    """The steps that fill their pieces best, and that leave the least over at the end of a row."""
    cdef const Axis* long_axis = &plan.axes[plan.along - 1]
    cdef extent_t cell = extent_of(plan.axes, plan.along - 1) * plan.src_item
    cdef extent_t planes = extent_of(long_axis + 1, plan.across), best = 0, steps, pieces
    cdef extent_t least = ceil_div(cell, CACHE_LINE)
    cdef extent_t most = min(max(ENOUGH_PIECES // planes, least), MOST_PIECES // planes)
    cdef double cost, lowest = 0
    for pieces in range(least, most + 1):
        steps = min(pieces * CACHE_LINE // cell, long_axis.extent)
        if best and steps * cell * planes > most_bytes:
            break
        cost = ceil_div(steps * cell, CACHE_LINE) * planes + 0.5
        cost *= ceil_div(long_axis.extent, steps)
        if steps * cell % CACHE_LINE:  # stores would straddle lines
            cost *= 1.15
        if not best or cost < 0.95 * lowest:
            best, lowest = steps, cost
    return best


cdef extent_t shared_period(const Plan* plan) noexcept nogil:
    """The fewest steps that make whole lines, if those are few enough to share windows; else 0."""
    cdef const Axis* long_axis = &plan.axes[plan.along - 1]
    cdef extent_t cell = extent_of(plan.axes, plan.along - 1) * plan.src_item
    cdef extent_t steps = CACHE_LINE // gcd(cell, CACHE_LINE)
    cdef extent_t size = steps * cell * extent_of(long_axis + 1, plan.across)
    return steps if size <= MOST_SHARED * CACHE_LINE and steps <= long_axis.extent else 0


cdef void list_sources(stride_t* wanted, Pattern* pattern, const Plan* plan) noexcept nogil:
    """Where each byte of one period's output comes from."""
    cdef Axis axes[MAX_RANK + 3]
    cdef int rank = plan.along + plan.across, position
    axes[0] = plain_axis(plan.src_item, 0, 1)
    for position in range(rank):
        axes[position + 1] = plan.axes[position]
    pattern.src_step, pattern.out_step = axes[plan.along].src, extent_of(axes, plan.along)
    axes[plan.along].extent = pattern.period
    pattern.picks.size = extent_of(axes, rank + 1)
    list_offsets(wanted, axes, rank + 1, SOURCE, 0, pattern.picks.size)


cdef int cover(
    Window* windows, int most, char* sources, const stride_t* wanted, int count, bint numbered
) noexcept nogil:
    """Choose windows for these bytes, lowest first. Returns how many, or more than `most`."""
    cdef stride_t start = INT64_MAX, next, within
    cdef Window window
    cdef int made = 0, byte
    for byte in range(count):
        start = min(start, wanted[byte])
    while start != INT64_MAX and made < most:
        window, next = Window(start, 0, 0), INT64_MAX
        for byte in range(count):
            within = wanted[byte] - start
            if 0 <= within < CACHE_LINE:
                window.read |= 1ULL << within
                window.taken |= 1ULL << byte % CACHE_LINE
                sources[byte] = within + numbered * made * CACHE_LINE
            next = min(next, wanted[byte] if within >= CACHE_LINE else INT64_MAX)
        windows[made], made, start = window, made + 1, next
    return made + (start != INT64_MAX)


cdef bint build_shared_picks(
    Pattern* pattern, const Plan* plan, const stride_t* planes, const stride_t* dst_planes
) noexcept nogil:
    """`planes` says where each one's output starts. False if it takes too many windows."""
    cdef Picks* picks = &pattern.picks
    cdef stride_t wanted[MOST_SHARED * CACHE_LINE]
    cdef int piece
    list_sources(wanted, pattern, plan)
    cdef extent_t lines = pattern.period * pattern.out_step // CACHE_LINE
    picks.count = picks.size // CACHE_LINE
    for piece in range(picks.count):
        picks.pieces[piece].start = planes[piece // lines] + piece % lines * CACHE_LINE
        picks.streamed_starts[piece] = dst_planes[piece // lines] + piece % lines * CACHE_LINE
    picks.shared = cover(picks.windows, MOST_SHARED, <char*>picks.sources, wanted, picks.size, True)
    return picks.shared <= MOST_SHARED


cdef bint build_picks(
    Pattern* pattern, const Plan* plan, const stride_t* planes, double rival
) noexcept nogil:
    """The same, with windows for each piece. False if `rival` is the lower cost."""
    cdef Picks* picks = &pattern.picks
    cdef stride_t wanted[MOST_PIECES * CACHE_LINE]
    cdef int windows = 0, size
    cdef extent_t start, plane
    list_sources(wanted, pattern, plan)
    picks.count = picks.shared = 0
    cdef extent_t plane_bytes = pattern.period * pattern.out_step
    cdef double allowed = rival * plane_bytes / round_up(plane_bytes, CACHE_LINE)  # for a piece
    for plane in range(picks.size // plane_bytes):
        for start in range(0, plane_bytes, 64):
            size = min(plane_bytes - start, CACHE_LINE)
            windows += cover(
                picks.windows + windows, MOST_PICKED_WINDOWS - windows, picks.sources[picks.count],
                wanted + plane * plane_bytes + start, size, False,
            )
            picks.pieces[picks.count] = Piece(planes[plane] + start, first_bytes(size), windows)
            picks.count += 1
            if windows > MOST_PICKED_WINDOWS:
                return False
            if cost_of_picks(windows / (picks.count + 0.5)) > allowed:  # the rest will not save it
                return False
    return cost_of_picks(windows / <double>picks.count) <= allowed
