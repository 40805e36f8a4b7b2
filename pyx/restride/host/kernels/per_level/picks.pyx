"""The shuffle for CPUs that can permute a whole line at once, under a mask."""

from libc.stdint cimport uint64_t

from restride.host.kernels.lookahead cimport Lookahead, fetch_ahead, prefetch
from restride.host.kernels.per_level.vector cimport (
    MASKS, by_top_bit, load, load_some, pick, pick_of_two, store, store_some, stream, vector_t,
)
from restride.host.kernels.table cimport MOST_SHARED, Cell, Pattern, Picks, Rows, Window, kernels
from restride.plan.move cimport Axis, dst_offset, src_offset
from restride.plan.sizes cimport ceil_div, extent_t, stride_t


cdef extern from *:
    int count_bits "__builtin_popcountll"(uint64_t) noexcept nogil

cdef enum:
    CELLS_AHEAD = 64  # the hardware does not fetch ahead of masked loads
    TOGETHER = 4  # periods, which share each look at the tables

cdef struct Periods:
    char* out[TOGETHER]
    const char* src[TOGETHER]


cdef inline void pick_periods(
    const Periods* periods, const Picks* picks, Lookahead* ahead, extent_t piece_bytes
) noexcept nogil:
    cdef vector_t pieces[TOGETHER]
    cdef vector_t sources
    cdef const Window* window = picks.windows
    cdef const Window* stop
    cdef uint64_t written
    cdef stride_t start
    cdef int piece, i
    for piece in range(picks.count):
        if piece % 4 == 0:
            fetch_ahead(ahead, TOGETHER * min(picks.count - piece, 4) * piece_bytes)
        sources, stop = load(picks.sources[piece]), &picks.windows[picks.pieces[piece].stop]
        for i in range(TOGETHER):
            pieces[i] = sources
        while True:
            for i in range(TOGETHER):
                pieces[i] = pick(
                    pieces[i], window.taken, load_some(periods.src[i] + window.start, window.read),
                    sources,
                )
            window += 1
            if window == stop:
                break
        start, written = picks.pieces[piece].start, picks.pieces[piece].written
        for i in range(TOGETHER):
            store_some(periods.out[i] + start, pieces[i], written)


cdef void pick_listed(const Rows* rows, const Pattern* pattern, Lookahead* ahead) noexcept nogil:
    """The last period of a row steps back to end with it, and the very last may be repeated."""
    cdef Periods periods
    cdef char* out = rows.out
    cdef const char* src = rows.src
    cdef extent_t period = pattern.period, last = rows.steps - period, step = 0, left = rows.count
    cdef stride_t out_step = pattern.out_step, src_step = pattern.src_step
    cdef extent_t piece_bytes = ceil_div(pattern.picks.size, pattern.picks.count)
    cdef int i
    while left:
        for i in range(TOGETHER):
            periods.out[i], periods.src[i] = out + step * out_step, src + step * src_step
            if step < last:
                step = min(step + period, last)
            elif left > 1:
                out, src, step, left = out + rows.out_pitch, src + rows.src_pitch, 0, left - 1
            else:
                left = 0
        pick_periods(&periods, &pattern.picks, ahead, piece_bytes)


cdef inline void pick_shared_of(
    const Rows* rows, const Pattern* pattern, int windows, int pieces
) noexcept nogil:
    """So small a pattern stays in registers."""
    cdef const Picks* picks = &pattern.picks
    cdef vector_t sources[MOST_SHARED]
    cdef vector_t loaded[MOST_SHARED]
    cdef vector_t piece
    cdef Window window[MOST_SHARED]
    cdef stride_t starts[MOST_SHARED]
    cdef extent_t period = pattern.period, last = rows.steps - period, row, step
    cdef stride_t out_step = pattern.out_step, src_step = pattern.src_step
    cdef stride_t lead = rows.lead
    cdef bint streams = rows.streams
    cdef char* out
    cdef const char* src
    cdef int i
    for i in range(windows):
        window[i] = picks.windows[i]
    for i in range(pieces):
        sources[i] = load(picks.sources[i])
        starts[i] = picks.streamed_starts[i] if streams else picks.pieces[i].start
    for row in range(rows.count):
        out, src, step = rows.out + row * rows.out_pitch, rows.src + row * rows.src_pitch, 0
        while True:
            for i in range(windows):
                prefetch(src + step * src_step + window[i].start + lead)
                loaded[i] = load_some(src + step * src_step + window[i].start, window[i].read)
            for i in range(pieces):
                piece = pick_of_two(loaded[0], loaded[min(1, windows - 1)], sources[i])
                if windows > 2:
                    piece = by_top_bit(
                        piece, pick_of_two(loaded[2], loaded[windows - 1], sources[i]), sources[i]
                    )
                if streams:
                    stream(out + step * out_step + starts[i], piece)
                else:
                    store(out + step * out_step + starts[i], piece)
            if step == last:
                break
            step = min(step + period, last)


cdef inline void pick_shared(const Rows* rows, const Pattern* pattern, int windows) noexcept nogil:
    if pattern.picks.count == 1:
        pick_shared_of(rows, pattern, windows, 1)
    elif pattern.picks.count == 2:
        pick_shared_of(rows, pattern, windows, 2)
    elif pattern.picks.count == 3:
        pick_shared_of(rows, pattern, windows, 3)
    else:
        pick_shared_of(rows, pattern, windows, 4)


cdef void pick_rows(const Rows* rows, const Pattern* pattern, Lookahead* ahead) noexcept nogil:
    """A row needs at least one period."""
    cdef int windows = pattern.picks.shared
    if not MASKS:
        return
    if not windows:
        pick_listed(rows, pattern, ahead)
        return
    fetch_ahead(ahead, rows.count * rows.steps * pattern.picks.size // pattern.period)
    if windows == 1:
        pick_shared(rows, pattern, 1)
    elif windows == 2:
        pick_shared(rows, pattern, 2)
    elif windows == 3:
        pick_shared(rows, pattern, 3)
    else:
        pick_shared(rows, pattern, 4)


cdef void copy_cells(
    char* out, const char* src, const Axis* axes, const Cell* cell, Lookahead* ahead
) noexcept nogil:
    cdef Axis inner = axes[0], outer = axes[1]
    cdef uint64_t read = cell.read, written = cell.written
    cdef vector_t sources = load(cell.sources), items
    cdef stride_t lead = 0 if inner.src_table else CELLS_AHEAD * inner.src
    cdef extent_t row, step
    cdef char* to
    cdef const char* source
    for row in range(outer.extent if MASKS else 0):
        to, source = out + dst_offset(&outer, row), src + src_offset(&outer, row)
        fetch_ahead(ahead, inner.extent * count_bits(written))
        for step in range(inner.extent):
            prefetch(source + src_offset(&inner, step) + lead)
            items = load_some(source + src_offset(&inner, step), read)
            store_some(to + dst_offset(&inner, step), pick(items, -1, items, sources), written)


def install():
    kernels.copy_cells = copy_cells
    kernels.pick_rows = pick_rows
