"""The table-driven byte permute: channel swaps, flips, steps, splits and merges are one loop."""

from restride.host.kernels.per_level.vector cimport (
    LANES, VECTOR_BYTES, broadcast_lane, either, load_lanes, permute, store, store_lanes, vector_t,
)
from restride.host.kernels.table cimport LANE, Pattern, Piece, Term, kernels
from restride.plan.sizes cimport extent_t, stride_t


cdef enum:
    PERIODS = 8  # handled together, one in each lane, to share the cost of walking the pattern


cdef inline void shuffle_periods(
    char* out,
    const char* src,
    const Pattern* pattern,
    const stride_t* out_at,
    const stride_t* src_at,
    int vectors,
    bint adjacent,
) noexcept nogil:
    cdef vector_t gathered[PERIODS]
    cdef vector_t sources
    cdef const Term* term = pattern.terms
    cdef const Term* stop
    cdef const Piece* piece = pattern.pieces
    cdef const Piece* end = piece + pattern.piece_count
    cdef char* target
    cdef int i
    while piece < end:
        stop, target = term + piece.terms, out + piece.out
        sources = broadcast_lane(<const char*>term.sources)
        for i in range(vectors):
            gathered[i] = permute(load_lanes(src + term.src, src_at + i * LANES, 1), sources)
        term += 1
        while term < stop:
            sources = broadcast_lane(<const char*>term.sources)
            for i in range(vectors):
                gathered[i] = either(
                    gathered[i], permute(load_lanes(src + term.src, src_at + i * LANES, 1), sources)
                )
            term += 1
        for i in range(vectors):
            if adjacent:
                store(target + i * VECTOR_BYTES, gathered[i])
            else:
                store_lanes(target, out_at + i * LANES, gathered[i])
        piece += 1


cdef void shuffle(
    char* out, const char* src, const Pattern* pattern, extent_t steps
) noexcept nogil:
    """Needs at least one period. The last one steps back to end with the run."""
    cdef stride_t out_at[PERIODS]
    cdef stride_t src_at[PERIODS]
    cdef stride_t out_step = pattern.out_step, src_step = pattern.src_step
    cdef extent_t period = pattern.period, done = 0, start
    cdef int i
    for i in range(PERIODS):
        out_at[i], src_at[i] = i * period * out_step, i * period * src_step
    if period * out_step == LANE:
        while done + PERIODS * period <= steps:
            shuffle_periods(
                out + done * out_step, src + done * src_step, pattern, out_at, src_at,
                PERIODS // LANES, True,
            )
            done += PERIODS * period
    else:
        while done + PERIODS * period <= steps:
            shuffle_periods(
                out + done * out_step, src + done * src_step, pattern, out_at, src_at,
                PERIODS // LANES, False,
            )
            done += PERIODS * period
    while done < steps:
        for i in range(LANES):
            start = min(done + i * period, steps - period)
            out_at[i], src_at[i] = start * out_step, start * src_step
        shuffle_periods(out, src, pattern, out_at, src_at, 1, False)
        done += LANES * period


def install():
    kernels.shuffle = shuffle
