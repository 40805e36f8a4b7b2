"""Builds the tables for a shuffle that permutes whole lines.

They cover one period of the long axis. A piece is up to 64 bytes of output, picked from a few
windows of 64 bytes. Masks keep reads and writes to the very bytes that are wanted.
"""

from libc.stdint cimport INT64_MAX, uint64_t

from restride.host.costs cimport cost_of_picks
from restride.host.kernels.table cimport (
    MOST_PICKED_WINDOWS, MOST_PIECES, Picks, Piece, Window, first_bytes,
)
from restride.host.offsets cimport SOURCE, list_offsets
from restride.plan.move cimport Axis, plain_axis
from restride.plan.planner cimport extent_of
from restride.plan.sizes cimport CACHE_LINE, MAX_RANK, ceil_div, round_up


cdef extern from *:
    int lowest_bit "__builtin_ctzll"(uint64_t bits) noexcept nogil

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


cdef int add_windows(Picks* picks, int count, const stride_t* wanted, int size) noexcept nogil:
    """Cover the bytes that the next piece wants, lowest first. Returns the new count of windows."""
    cdef uint64_t left = first_bytes(size), bytes
    cdef stride_t lowest = INT64_MAX, start, within
    cdef Window window
    cdef int byte
    for byte in range(size):
        lowest = min(lowest, wanted[byte])
    while left and count < MOST_PICKED_WINDOWS:
        start, lowest, bytes = lowest, INT64_MAX, left
        window = Window(start, 0, 0)
        while bytes:
            byte, bytes = lowest_bit(bytes), bytes & (bytes - 1)
            within = wanted[byte] - start
            if within < CACHE_LINE:
                window.read |= 1ULL << within
                window.taken |= 1ULL << byte
                picks.sources[picks.count][byte] = within
            else:
                lowest = min(lowest, wanted[byte])
        picks.windows[count] = window
        left, count = left & ~window.taken, count + 1
    return count + (left != 0)


cdef bint build_picks(
    Pattern* pattern, const Plan* plan, const stride_t* planes, double rival
) noexcept nogil:
    """`planes` says where each one's output starts. False if `rival` is the lower cost."""
    cdef Picks* picks = &pattern.picks
    cdef Axis axes[MAX_RANK + 2]
    cdef stride_t items[MOST_PIECES * CACHE_LINE]
    cdef stride_t wanted[CACHE_LINE]
    cdef int rank = plan.along + plan.across, position, windows = 0, byte, size
    cdef extent_t item = plan.src_item, listed = 0, within = 0, start, plane
    for position in range(rank):
        axes[position] = plan.axes[position]
    pattern.src_step = axes[plan.along - 1].src
    pattern.out_step = extent_of(axes, plan.along - 1) * item
    axes[plan.along - 1] = plain_axis(pattern.period, 0, pattern.src_step)
    list_offsets(items, axes, rank, SOURCE, 0, extent_of(axes, rank))
    picks.count, picks.size = 0, extent_of(axes, rank) * item
    cdef extent_t plane_bytes = pattern.period * pattern.out_step
    cdef double allowed = rival * plane_bytes / round_up(plane_bytes, CACHE_LINE)  # for a piece
    for plane in range(picks.size // plane_bytes):
        for start in range(0, plane_bytes, 64):
            size = min(plane_bytes - start, CACHE_LINE)
            for byte in range(size):
                wanted[byte], within = items[listed] + within, within + 1
                if within == item:
                    listed, within = listed + 1, 0
            windows = add_windows(picks, windows, wanted, size)
            picks.pieces[picks.count] = Piece(planes[plane] + start, first_bytes(size), windows)
            picks.count += 1
            if windows > MOST_PICKED_WINDOWS:
                return False
            if cost_of_picks(windows / (picks.count + 0.5)) > allowed:  # the rest will not save it
                return False
    return cost_of_picks(windows / <double>picks.count) <= allowed
