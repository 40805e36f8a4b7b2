"""Moves that interleave in one destination take turns at each band of it, while it is in the cache.

Run one after the other, joined columns or a padded image would fetch each line once for each Move.
"""

from restride.host.fetching cimport add_stretch, line_starts
from restride.host.kernels.lookahead cimport Grid, no_grid, start_cursor
from restride.host.kernels.table cimport Seam, kernels
from restride.host.nest cimport run_at_once
from restride.plan.move cimport (
    Axis, copy_move, element_count, narrow_move, simplify, src_offset,
)
from restride.plan.sizes cimport MAX_RANK, ceil_div, magnitude
from restride.plan.view cimport Span


cdef enum:
    MOST_MOVES = 256
    SPARSEST = 16  # bytes in the bands, for each that is written
    # Runs this long on average share too few lines to repay bands, or a buffer to stream them from.
    LONG_RUN_BYTES = 16 << 10
    LONG_STREAMED_RUN_BYTES = 2 << 10

cdef struct Cutting:  # of one Move
    const Move* move
    Span band
    stride_t to_buffer
    Workspace* space
    extent_t steps[MAX_RANK + 2]  # that the outer axes have taken


cdef inline stride_t reach_of(const Move* move, int rank) noexcept nogil:
    """From the first element of these inner axes to their last."""
    cdef stride_t reach = 0
    cdef int axis
    for axis in range(rank):
        reach += move.axes[axis].dst * (move.axes[axis].extent - 1)
    return reach


cdef bint has_strides(const Move* move) noexcept nogil:
    """Whether its destination only steps forward, and evenly."""
    cdef int axis
    for axis in range(move.rank):
        if move.axes[axis].dst_table or move.axes[axis].dst <= 0:
            return False
    return True


cdef extent_t run_of(const Move* move) noexcept nogil:
    cdef extent_t run = move.dst.element.size
    cdef int axis
    for axis in range(move.rank):
        if move.axes[axis].dst != run:
            break
        run *= move.axes[axis].extent
    return run


cdef bint is_near(const Move* move, const Move* first) noexcept nogil:
    return move.dst.at.owner == first.dst.at.owner or (
        magnitude(move.dst.at.offset - first.dst.at.offset) < BAND_BYTES
    )


cdef Py_ssize_t find_bands(
    Bands* bands, Move** moves, Py_ssize_t available, bint streams
) noexcept nogil:
    """Returns how many of the leading Moves it has judged together: at least one."""
    cdef extent_t element = moves[0].dst.element.size
    cdef extent_t written = 0, spanned = 0, runs = 0, size, span
    cdef bint uniform = True
    cdef Py_ssize_t count = 0
    cdef const Move* move
    bands.start = bands.stop = moves[0].dst.at.offset
    while count < min(available, MOST_MOVES):
        move = moves[count]
        if not (is_near(move, moves[0]) and has_strides(move)):
            break
        size = element_count(move) * move.dst.element.size
        span = reach_of(move, move.rank) + move.dst.element.size
        bands.start = min(bands.start, move.dst.at.offset)
        bands.stop = max(bands.stop, move.dst.at.offset + span)
        written, spanned, runs = written + size, spanned + span, runs + size // run_of(move)
        uniform &= move.dst.element.size == element
        count += 1
    span, bands.count = bands.stop - bands.start, 0
    if 2 * spanned > 3 * span and span <= SPARSEST * written and element <= BAND_BYTES and (
        written < runs * (LONG_STREAMED_RUN_BYTES if streams else LONG_RUN_BYTES)
    ):
        bands.size = BAND_BYTES // element * element
        bands.count, bands.covered = ceil_div(span, bands.size), uniform and written == span
    return max(count, 1)


cdef void run_part(const Cutting* cutting, int axis, extent_t first, extent_t stop) noexcept nogil:
    cdef Move part
    cdef int outer
    copy_move(&part, cutting.move)
    for outer in range(axis + 1, part.rank):
        narrow_move(&part, outer, cutting.steps[outer], 1)
    if part.rank:
        narrow_move(&part, axis, first, stop - first)
    simplify(&part)
    part.dst.at.offset += cutting.to_buffer
    run_at_once(cutting.space, &part, False)


cdef inline extent_t steps_below(const Axis* axis, stride_t distance) noexcept nogil:
    if distance <= 0 or distance > axis.dst * (axis.extent - 1):
        return axis.extent if distance > 0 else 0
    return ceil_div(distance, axis.dst)


cdef void run_inside(Cutting* cutting, int position, stride_t origin) noexcept nogil:
    """Run the elements that start in the band: whole steps of this axis, and parts of others."""
    cdef const Axis* axis = &cutting.move.axes[position]
    cdef stride_t reach = reach_of(cutting.move, position)
    cdef stride_t low = cutting.band.start - origin, high = cutting.band.stop - origin
    cdef extent_t step = steps_below(axis, low - reach), stop = steps_below(axis, high)
    cdef extent_t whole = steps_below(axis, low), after_whole = steps_below(axis, high - reach)
    while step < stop:
        if step == whole < after_whole:
            run_part(cutting, position, whole, after_whole)
            step = after_whole
        else:
            cutting.steps[position] = step
            run_inside(cutting, position - 1, origin + step * axis.dst)
            step += 1


cdef stride_t source_at(const Move* move, stride_t address) noexcept nogil:
    """Of the element that goes there, or of one near it. Tables are left out."""
    cdef stride_t left = max(address - move.dst.at.offset, 0), source = move.src.at.offset
    cdef const Axis* axis
    cdef extent_t step
    cdef int position
    for position in reversed(range(move.rank)):
        axis = &move.axes[position]
        step = min(left // axis.dst, axis.extent - 1)
        left, source = left - step * axis.dst, source + (0 if axis.src_table else step * axis.src)
    return source


cdef void list_sources(Probes* lines, const Move* move, Span band, stride_t base) noexcept nogil:
    """What a Move reads for a band, if that is nearly dense."""
    cdef stride_t first = source_at(move, band.start) - base
    cdef stride_t last = source_at(move, band.stop) - base
    cdef const Axis* arrays = NULL
    cdef extent_t step
    cdef int position
    if not 0 < magnitude(last - first) <= 2 * (band.stop - band.start):
        return
    for position in range(move.rank):
        if move.axes[position].src_table:
            arrays = &move.axes[position]
    if not arrays:
        add_stretch(lines, first, last)
    elif arrays.dst * arrays.extent < band.stop - band.start:
        for step in range(arrays.extent):
            add_stretch(lines, first + src_offset(arrays, step), last + src_offset(arrays, step))


cdef inline Span band_at(const Bands* bands, extent_t number) noexcept nogil:
    cdef stride_t start = bands.start + number * bands.size
    return Span(start, min(start + bands.size, bands.stop))


cdef void run_bands(
    const Bands* bands, Move** moves, Py_ssize_t count, extent_t first, extent_t stop,
    Workspace* space, char* buffer, Probes* lines,
) noexcept nogil:
    """Given a `buffer`, each band is put together there and streamed, as the next is fetched."""
    cdef Cutting cutting
    cdef extent_t number, size
    cdef Py_ssize_t position
    cdef const Move* move
    cdef Seam seam
    cutting.space, cutting.to_buffer, seam.end = space, 0, NULL
    for number in range(first, stop):
        cutting.band = band_at(bands, number)
        size = cutting.band.stop - cutting.band.start
        if buffer:
            cutting.to_buffer, lines.count = <stride_t>buffer - cutting.band.start, 0
            for position in range(count if number + 1 < bands.count else 0):
                list_sources(lines, moves[position], band_at(bands, number + 1), bands.start)
            start_cursor(
                &space.ahead.src,
                Grid(<const char*>bands.start, line_starts(), &lines.at[0], 1, lines.count),
                no_grid(), 2 * size,
            )
        for position in range(count):
            cutting.move = move = moves[position]
            if move.rank:
                run_inside(&cutting, move.rank - 1, move.dst.at.offset)
            elif cutting.band.start <= move.dst.at.offset < cutting.band.stop:
                run_part(&cutting, 0, 0, 1)
        if buffer:
            kernels.stream_run(&seam, <char*>cutting.band.start, buffer, size, &space.ahead)
    kernels.end_streaming(&seam, 1)
