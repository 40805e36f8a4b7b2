"""The table-driven byte permute: channel swaps, flips, steps, splits and merges are one loop.

Each lane works on another period of the long axis, so nothing has to cross between lanes. The loop
is compiled for each count of windows and pieces, which keeps the whole pattern in registers.
"""

from restride.host.kernels.lookahead cimport prefetch
from restride.host.kernels.per_level.vector cimport (
    LANES, broadcast_lane, either, load_lanes, permute, store, store_lanes, vector_t,
)
from restride.host.kernels.table cimport LANE, MOST_SHARED, MOST_WINDOWS, Pattern, Rows, kernels
from restride.plan.sizes cimport extent_t, stride_t


cdef enum:
    PIECES_AT_ONCE = 4

cdef struct Sweep:  # a few pieces of one group, over all the rows
    Rows rows
    const Pattern* pattern
    int first_piece


cdef inline void sweep_with(
    const Sweep* sweep, int windows, int pieces, bint adjacent
) noexcept nogil:
    cdef const Pattern* pattern = sweep.pattern
    cdef vector_t masks[PIECES_AT_ONCE][MOST_WINDOWS]
    cdef vector_t loaded[MOST_WINDOWS]
    cdef vector_t piece
    cdef const char* sources[MOST_WINDOWS]
    cdef char* targets[PIECES_AT_ONCE]
    cdef stride_t src_at[LANES]
    cdef stride_t out_at[LANES]
    cdef stride_t out_step = pattern.out_step, src_step = pattern.src_step, src = 0, out = 0
    cdef extent_t stride = LANES * pattern.period, left = max(sweep.rows.steps - stride, 0), step
    cdef int group = 0 if pattern.group > 1 else sweep.first_piece, i, window
    for i in range(LANES):
        step = min(i * pattern.period, sweep.rows.steps - pattern.period) if i else 0
        src_at[i], out_at[i] = step * src_step, step * out_step
    for window in range(windows):
        sources[window] = sweep.rows.src + pattern.window_starts[group * windows + window]
    for i in range(pieces):
        targets[i] = sweep.rows.out + pattern.piece_starts[sweep.first_piece + i]
        for window in range(windows):
            masks[i][window] = broadcast_lane(
                pattern.masks + ((sweep.first_piece + i) * windows + window) * LANE
            )
    cdef stride_t src_stride = stride * src_step, out_stride = stride * out_step
    cdef stride_t src_reach = left * src_step, out_reach = left * out_step
    cdef stride_t last_src = src_reach, last_out = out_reach
    cdef stride_t src_pitch = sweep.rows.src_pitch, out_pitch = sweep.rows.out_pitch
    cdef stride_t lead = sweep.rows.lead
    cdef extent_t rows_left = sweep.rows.count - 1
    while True:
        for window in range(windows):
            if windows <= MOST_SHARED:  # each for another lane, so that all lines are met
                prefetch(sources[window] + src + src_at[window % LANES] + lead)
            loaded[window] = load_lanes(sources[window] + src, src_at, 1)
        for i in range(pieces):
            piece = permute(loaded[0], masks[i][0])
            for window in range(1, windows):
                piece = either(piece, permute(loaded[window], masks[i][window]))
            if adjacent:
                store(targets[i] + out, piece)
            else:
                store_lanes(targets[i] + out, out_at, piece)
        src, out = src + src_stride, out + out_stride
        if out > last_out:  # the last vector steps back to end with the row
            if out < last_out + out_stride:
                src, out = last_src, last_out
            elif rows_left:
                last_src, last_out = last_src + src_pitch, last_out + out_pitch
                src, out, rows_left = last_src - src_reach, last_out - out_reach, rows_left - 1
            else:
                return


cdef inline void sweep_pieces(const Sweep* sweep, int windows, int pieces) noexcept nogil:
    cdef const Pattern* pattern = sweep.pattern
    cdef bint fills_vectors = LANES > 1 and sweep.rows.steps >= LANES * pattern.period
    if fills_vectors and pattern.period * pattern.out_step == LANE:
        sweep_with(sweep, windows, pieces, True)
    else:
        sweep_with(sweep, windows, pieces, False)


cdef inline void sweep_windows(Sweep* sweep, int windows) noexcept nogil:
    cdef int pieces
    while sweep.first_piece < sweep.pattern.pieces:
        pieces = min(sweep.pattern.pieces - sweep.first_piece, sweep.pattern.group)
        if pieces >= 4 and windows <= 8:
            sweep_pieces(sweep, windows, 4)
            sweep.first_piece += 4
        elif pieces == 3 and windows <= 4:
            sweep_pieces(sweep, windows, 3)
            sweep.first_piece += 3
        elif pieces >= 2:
            sweep_pieces(sweep, windows, 2)
            sweep.first_piece += 2
        else:
            sweep_pieces(sweep, windows, 1)
            sweep.first_piece += 1


cdef void shuffle(const Rows* rows, const Pattern* pattern) noexcept nogil:
    """A row needs at least one period. It may sweep several times, so the rows should fit in L1."""
    cdef Sweep sweep = Sweep(rows[0], pattern, 0)
    if pattern.windows == 1:
        sweep_windows(&sweep, 1)
    elif pattern.windows == 2:
        sweep_windows(&sweep, 2)
    elif pattern.windows == 3:
        sweep_windows(&sweep, 3)
    elif pattern.windows == 4:
        sweep_windows(&sweep, 4)
    elif pattern.windows == 6:
        sweep_windows(&sweep, 6)
    elif pattern.windows == 8:
        sweep_windows(&sweep, 8)
    elif pattern.windows == 12:
        sweep_windows(&sweep, 12)
    else:
        sweep_windows(&sweep, 16)


def install():
    kernels.shuffle = shuffle
