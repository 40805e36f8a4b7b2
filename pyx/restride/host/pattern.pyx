"""Builds the byte-permute table for a shuffle.

The table covers one period: enough steps of the long axis to make whole 16-byte pieces of output.
Each piece is the union of a few permuted 16-byte loads, and no load leaves its segment: a stretch
of the source whose gaps are all shorter than a cache line.
"""

from libc.string cimport memset

from restride.host.kernels.table cimport LANE, MOST_PIECES, MOST_TERMS, Piece, Term
from restride.host.offsets cimport SOURCE, list_offsets
from restride.plan.move cimport Axis, plain_axis
from restride.plan.planner cimport extent_of
from restride.plan.sizes cimport CACHE_LINE, extent_t, gcd, magnitude


cdef enum:
    MOST_AXES = 12  # a cell of 256 bytes has at most 8
    MOST_PERIOD_ITEMS = 1024
    NO_SOURCE = 0x80

cdef struct Period:
    int rank
    Axis axes[MOST_AXES]  # the cell, the steps of one period, then the planes
    Axis segments[MOST_AXES]  # the same, with a stride of 0 on those that stay inside a segment
    stride_t segment_stop  # from the item at index 0 on all of those


cdef extent_t measure_segments(Period* period, extent_t item) noexcept nogil:
    """Returns the length of a segment."""
    cdef extent_t length = item
    cdef int position = 0
    cdef Axis* axis
    period.segment_stop = item
    period.segments = period.axes
    while position < period.rank:
        axis = &period.segments[position]
        position += 1
        if not axis.src_table and 0 < magnitude(axis.src) < length + CACHE_LINE:
            length += magnitude(axis.src) * (axis.extent - 1)
            period.segment_stop += max(axis.src, 0) * (axis.extent - 1)
            axis.src, position = 0, 0
    return length


cdef int cover(Term* terms, const stride_t* wanted, const stride_t* stops) noexcept nogil:
    """Choose loads that hold the 16 wanted bytes, lowest first. Returns how many."""
    cdef unsigned missing = (1 << LANE) - 1
    cdef int count = 0, byte, lowest
    cdef Term* term
    while missing:
        lowest = -1
        for byte in range(LANE):
            if missing >> byte & 1 and (lowest < 0 or wanted[byte] < wanted[lowest]):
                lowest = byte
        term = &terms[count]
        term.src = min(wanted[lowest], stops[lowest] - LANE)
        memset(term.sources, NO_SOURCE, LANE)
        for byte in range(LANE):
            if missing >> byte & 1 and wanted[byte] < term.src + LANE:
                term.sources[byte] = wanted[byte] - term.src
                missing ^= 1 << byte
        count += 1
    return count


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


cdef bint build_pattern(Pattern* pattern, const Plan* plan, const stride_t* planes) noexcept nogil:
    """`planes` says where each plane's output starts. False if copying items would do better."""
    cdef Period period
    cdef stride_t items[MOST_PERIOD_ITEMS]
    cdef stride_t segments[MOST_PERIOD_ITEMS]
    cdef stride_t wanted[LANE]
    cdef stride_t stops[LANE]
    cdef extent_t size = plan.src_item, cell_bytes = extent_of(plan.axes, plan.along - 1) * size
    cdef extent_t count, plane_bytes, plane, start, item, within
    cdef int byte, terms = 0
    cdef Piece* piece
    if not choose_period(&period, plan, cell_bytes):
        return False
    pattern.period, pattern.piece_count = period.axes[plan.along - 1].extent, 0
    pattern.src_step, pattern.out_step = plan.axes[plan.along - 1].src, cell_bytes
    count, plane_bytes = extent_of(period.axes, period.rank), pattern.period * cell_bytes
    list_offsets(items, period.axes, period.rank, SOURCE, 0, count)
    list_offsets(segments, period.segments, period.rank, SOURCE, 0, count)
    for plane in range(count * size // plane_bytes):
        start = 0
        while start < plane_bytes:
            if pattern.piece_count == MOST_PIECES or terms + LANE > MOST_TERMS:
                return False
            start = min(start, plane_bytes - LANE)
            item, within = (plane * plane_bytes + start) // size, start % size
            for byte in range(LANE):
                wanted[byte], stops[byte] = items[item] + within, segments[item] + period.segment_stop
                within += 1
                if within == size:
                    item, within = item + 1, 0
            piece = &pattern.pieces[pattern.piece_count]
            piece.out, piece.terms = planes[plane] + start, cover(
                pattern.terms + terms, wanted, stops
            )
            pattern.piece_count += 1
            terms += piece.terms
            start += LANE
    return terms <= 2 * count
