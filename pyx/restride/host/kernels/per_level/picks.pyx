"""The shuffle for CPUs that can permute a whole line at once, under a mask."""

from libc.stdint cimport uint64_t

from restride.host.kernels.lookahead cimport Lookahead, fetch_ahead
from restride.host.kernels.per_level.vector cimport (
    MASKS, load, load_some, pick, store_some, vector_t,
)
from restride.host.kernels.table cimport Pattern, Picks, Rows, Window, kernels
from restride.plan.sizes cimport extent_t, stride_t


cdef enum:
    TOGETHER = 4  # periods, which share each look at the tables

cdef struct Periods:
    char* out[TOGETHER]
    const char* src[TOGETHER]


cdef inline void pick_periods(const Periods* periods, const Picks* picks) noexcept nogil:
    cdef vector_t pieces[TOGETHER]
    cdef vector_t sources
    cdef const Window* window = picks.windows
    cdef const Window* stop
    cdef uint64_t written
    cdef stride_t start
    cdef int piece, i
    for piece in range(picks.count):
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


cdef void pick_rows(const Rows* rows, const Pattern* pattern, Lookahead* ahead) noexcept nogil:
    """The last period of a row steps back to end with it, and the very last may be repeated."""
    cdef Periods periods
    cdef char* out = rows.out
    cdef const char* src = rows.src
    cdef extent_t period = pattern.period, last = rows.steps - period, step = 0, left = rows.count
    cdef stride_t out_step = pattern.out_step, src_step = pattern.src_step
    cdef int i
    while MASKS and left:
        for i in range(TOGETHER):
            periods.out[i], periods.src[i] = out + step * out_step, src + step * src_step
            if step < last:
                step = min(step + period, last)
            elif left > 1:
                out, src, step, left = out + rows.out_pitch, src + rows.src_pitch, 0, left - 1
            else:
                left = 0
        fetch_ahead(ahead, TOGETHER * pattern.picks.size)
        pick_periods(&periods, &pattern.picks)


def install():
    kernels.pick_rows = pick_rows
