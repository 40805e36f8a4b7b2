"""Builds the byte-permute table for a shuffle.

The table covers one period: enough steps of the long axis to make whole 16-byte pieces of output.
Each piece is the union of a few permuted 16-byte windows, and no window leaves its segment: a
stretch of the source whose gaps are all shorter than a cache line.
"""

from libc.string cimport memset

from restride.host.kernels.table cimport LANE, MOST_PIECES, MOST_WINDOWS
from restride.host.offsets cimport SOURCE, Stretch, list_offsets, stretch_of
from restride.plan.move cimport Axis, plain_axis
from restride.plan.planner cimport extent_of
from restride.plan.sizes cimport CACHE_LINE, ceil_div, extent_t, gcd, round_up


cdef enum:
    MOST_AXES = 12  # a cell and its planes, at most 256 bytes, have at most 8
    MOST_PERIOD_ITEMS = MOST_PIECES * LANE
    NO_SOURCE = 0x80

cdef struct Period:
    int rank
    Axis axes[MOST_AXES]  # the cell, the steps of one period, then the planes
    Axis segments[MOST_AXES]  # the same, with a stride of 0 on those that stay inside a segment
    stride_t segment_stop  # from the item at index 0 on all of those

cdef struct Wanted:
    stride_t sources[MOST_PIECES * LANE]  # of each byte of output
    stride_t stops[MOST_PIECES * LANE]  # where that source's segment ends
    stride_t windows[MOST_PIECES][MOST_WINDOWS]  # by group, ascending
    int counts[MOST_PIECES]

cdef stride_t FAR = <stride_t>1 << 62


cdef extent_t measure_segments(Period* period, extent_t item) noexcept nogil:
    """Returns the length of a segment."""
    cdef Stretch segment = stretch_of(period.axes, period.rank, SOURCE, item, CACHE_LINE)
    cdef int position
    period.segment_stop = segment.start + segment.size
    for position in range(period.rank):
        period.segments[position] = period.axes[position]
        if segment.axes >> position & 1:
            period.segments[position].src = 0
    return segment.size


cdef bint choose_period(Period* period, const Plan* plan, extent_t cell_bytes) noexcept nogil:
    cdef const Axis* long_axis = &plan.axes[plan.along - 1]
    cdef extent_t steps = 1 if cell_bytes >= LANE else LANE // gcd(cell_bytes, LANE)
    cdef int position
    period.rank = plan.along + plan.across
    for position in range(period.rank):
        period.axes[position] = plan.axes[position]
    while steps <= min(LANE, long_axis.extent):
        period.axes[plan.along - 1] = plain_axis(steps, 0, long_axis.src)
        if measure_segments(period, plan.src_item) >= LANE:
            return extent_of(period.axes, period.rank) <= MOST_PERIOD_ITEMS
        steps *= 2
    return False


cdef bint list_pieces(
    Pattern* pattern, Wanted* wanted, const Period* period, extent_t size, const stride_t* planes
) noexcept nogil:
    """Cut each plane's output into pieces, the last stepping back, and find their sources."""
    cdef stride_t items[MOST_PERIOD_ITEMS]
    cdef stride_t segments[MOST_PERIOD_ITEMS]
    cdef extent_t count = extent_of(period.axes, period.rank)
    cdef extent_t plane_bytes = pattern.period * pattern.out_step, plane, start, item, within
    cdef extent_t plane_count = count * size // plane_bytes
    cdef int byte = 0
    if plane_count * ceil_div(plane_bytes, LANE) > MOST_PIECES:
        return False
    list_offsets(items, period.axes, period.rank, SOURCE, 0, count)
    list_offsets(segments, period.segments, period.rank, SOURCE, 0, count)
    for plane in range(plane_count):
        for start in range(0, plane_bytes, 16):
            start = min(start, plane_bytes - LANE)
            pattern.piece_starts[byte // LANE] = planes[plane] + start
            item, within = (plane * plane_bytes + start) // size, start % size
            for _ in range(LANE):
                wanted.sources[byte] = items[item] + within
                wanted.stops[byte] = segments[item] + period.segment_stop
                byte, within = byte + 1, within + 1
                if within == size:
                    item, within = item + 1, 0
    pattern.pieces = byte // LANE
    return True


cdef int cover(stride_t* starts, Wanted* wanted, int first, int stop) noexcept nogil:
    """Choose windows that hold the bytes `first` to `stop`, lowest first. Returns how many."""
    cdef stride_t covered = -FAR, lowest
    cdef int count = 0, byte, chosen
    while count <= MOST_WINDOWS:
        lowest, chosen = FAR, -1
        for byte in range(first, stop):
            if covered <= wanted.sources[byte] < lowest:
                lowest, chosen = wanted.sources[byte], byte
        if chosen < 0:
            break
        if count < MOST_WINDOWS:
            starts[count] = min(lowest, wanted.stops[chosen] - LANE)
            covered = starts[count] + LANE
        count += 1
    return count


cdef inline int kernel_windows(int needed) noexcept nogil:
    """The next count that there is a kernel for."""
    return needed if needed <= 4 else round_up(needed, 2 if needed <= 8 else 4)


cdef void choose_windows(Pattern* pattern, Wanted* wanted) noexcept nogil:
    """All pieces share one set of windows, unless each would use too few of them."""
    cdef int piece, alone = 1
    cdef int shared = MOST_WINDOWS + 1
    if pattern.pieces <= MOST_WINDOWS:
        shared = cover(wanted.windows[0], wanted, 0, pattern.pieces * LANE)
    if shared > 4:
        for piece in range(pattern.pieces):
            wanted.counts[piece] = cover(
                wanted.windows[piece], wanted, piece * LANE, (piece + 1) * LANE
            )
            alone = max(alone, wanted.counts[piece])
        if shared > min(2 * alone, MOST_WINDOWS):
            pattern.group, pattern.windows = 1, kernel_windows(alone)
            return
        cover(wanted.windows[0], wanted, 0, pattern.pieces * LANE)
    pattern.group, pattern.windows = pattern.pieces, kernel_windows(shared)
    wanted.counts[0] = shared


cdef void write_masks(Pattern* pattern, const Wanted* wanted) noexcept nogil:
    cdef int windows = pattern.windows, piece, group, window, byte
    cdef stride_t* starts
    cdef stride_t source
    memset(pattern.masks, NO_SOURCE, pattern.pieces * windows * LANE)
    for piece in range(pattern.pieces):
        group = piece if pattern.group == 1 else 0
        starts = &pattern.window_starts[group * windows]
        for window in range(windows):
            starts[window] = wanted.windows[group][min(window, wanted.counts[group] - 1)]
        for byte in range(LANE):
            source, window = wanted.sources[piece * LANE + byte], 0
            while source >= starts[window] + LANE:
                window += 1
            pattern.masks[(piece * windows + window) * LANE + byte] = source - starts[window]


cdef bint build_pattern(Pattern* pattern, const Plan* plan, const stride_t* planes) noexcept nogil:
    """`planes` says where each plane's output starts. False if copying items would do better."""
    cdef Period period
    cdef Wanted wanted
    pattern.src_step = plan.axes[plan.along - 1].src
    pattern.out_step = extent_of(plan.axes, plan.along - 1) * plan.src_item
    if not choose_period(&period, plan, pattern.out_step):
        return False
    pattern.period = period.axes[plan.along - 1].extent
    if not list_pieces(pattern, &wanted, &period, plan.src_item, planes):
        return False
    choose_windows(pattern, &wanted)
    if pattern.pieces * pattern.windows > 2 * extent_of(period.axes, period.rank):
        return False
    write_masks(pattern, &wanted)
    return True
