"""Kernels that keep bytes in order: items of any width, fills, and streaming stores."""

from libc.string cimport memcpy, memset

from restride.host.kernels.lookahead cimport Lookahead, fetch_ahead
from restride.host.kernels.per_level.vector cimport (
    MASKS, VECTOR_BYTES, blend, broadcast_lane, fence, load, store, stream, vector_t,
)
from restride.host.kernels.table cimport LANE, Block, Seam, copy_ends, kernels
from restride.plan.sizes cimport CACHE_LINE, extent_t, stride_t


cdef enum:
    FETCH_EVERY = 1024  # bytes of work

cdef char SECOND_LINE[2 * CACHE_LINE]  # a mask that slides: a line of zeros, then one of ones
memset(SECOND_LINE + CACHE_LINE, 0xFF, CACHE_LINE)


cdef inline void copy_line(char* out, const char* src) noexcept nogil:
    cdef int part
    for part in range(CACHE_LINE // VECTOR_BYTES):
        store(out + part * VECTOR_BYTES, load(src + part * VECTOR_BYTES))


cdef inline void stream_line(char* out, const char* src) noexcept nogil:
    cdef int part
    for part in range(CACHE_LINE // VECTOR_BYTES):
        stream(out + part * VECTOR_BYTES, load(src + part * VECTOR_BYTES))


cdef inline void copy_lines(char* out, const char* src, extent_t size) noexcept nogil:
    """At least a line. Between the first and the last, no store straddles two lines."""
    cdef extent_t done = CACHE_LINE - <size_t>out % CACHE_LINE
    copy_line(out, src)
    while done < size - CACHE_LINE:
        copy_line(out + done, src + done)
        done += CACHE_LINE
    copy_line(out + size - CACHE_LINE, src + size - CACHE_LINE)


cdef void copy_run(char* dst, const char* src, extent_t size) noexcept nogil:
    """Inside the cache this beats the string instruction that memcpy turns to on long runs."""
    if size < CACHE_LINE:
        memcpy(dst, src, size)
    else:
        copy_lines(dst, src, size)


cdef inline void copy_item(char* out, const char* src, extent_t size, int unit) noexcept nogil:
    """`unit` is a constant: the item's size, or minus that of two overlapping moves."""
    if unit > 0:
        memcpy(out, src, unit)
    elif unit > -CACHE_LINE:
        copy_ends(out, src, size, -unit)
    else:
        copy_lines(out, src, size)


cdef inline void copy_items_of(const Block* block, Lookahead* ahead, int unit) noexcept nogil:
    cdef const stride_t* src_rows = block.src_rows
    cdef const stride_t* out_rows = block.out_rows
    cdef extent_t rows = block.rows, size = unit if unit > 0 else block.item, row, column
    cdef stride_t step = block.out_step
    cdef int i
    cdef const char* src
    cdef char* out
    for column in range(block.columns):
        src = block.src + block.src_columns[column]
        out = block.out + block.out_columns[column]
        fetch_ahead(ahead, rows * size)
        if out_rows:
            for row in range(rows):
                copy_item(out + out_rows[row], src + src_rows[row], size, unit)
            continue
        row = 0
        while unit > -CACHE_LINE and row + 4 <= rows:  # the loop itself would cost as much
            for i in range(4):
                copy_item(out, src + src_rows[row + i], size, unit)
                out += step
            row += 4
        for row in range(row, rows):
            copy_item(out, src + src_rows[row], size, unit)
            out += step


cdef void copy_items(const Block* block, Lookahead* ahead) noexcept nogil:
    cdef extent_t size = block.item
    if size == 1:
        copy_items_of(block, ahead, 1)
    elif size == 2:
        copy_items_of(block, ahead, 2)
    elif size == 3:
        copy_items_of(block, ahead, 3)
    elif size == 4:
        copy_items_of(block, ahead, 4)
    elif size < 8:
        copy_items_of(block, ahead, -4)
    elif size == 8:
        copy_items_of(block, ahead, 8)
    elif size < 16:
        copy_items_of(block, ahead, -8)
    elif size == 16:
        copy_items_of(block, ahead, 16)
    elif size <= 32:
        copy_items_of(block, ahead, -16)
    elif size <= 64:
        copy_items_of(block, ahead, -32)
    else:
        copy_items_of(block, ahead, -CACHE_LINE)


cdef void fill(char* out, const char* item, extent_t size, extent_t count) noexcept nogil:
    cdef char lane[LANE]
    cdef extent_t total = size * count, done = 0
    cdef int byte
    cdef vector_t repeated
    if LANE % size == 0 and total >= VECTOR_BYTES:
        for byte in range(LANE):
            lane[byte] = item[byte & (size - 1)]
        repeated = broadcast_lane(lane)
        while done < total - VECTOR_BYTES:
            store(out + done, repeated)
            done += VECTOR_BYTES
        store(out + total - VECTOR_BYTES, repeated)
    else:
        memcpy(out, item, size)
        done = size
        while done < total:
            memcpy(out + done, out, min(done, total - done))
            done *= 2


cdef inline void close_seam(Seam* seam) noexcept nogil:
    cdef size_t held = <size_t>seam.end % CACHE_LINE
    if held:
        memcpy(seam.end - held, seam.line + CACHE_LINE - held, held)
    seam.end = NULL


cdef inline void stream_joint(
    char* line, const Seam* seam, const char* src, extent_t head, bint reads_back
) noexcept nogil:
    """A line of what the seam holds and then `head` bytes of `src`."""
    cdef char both[2 * CACHE_LINE]
    cdef extent_t part, at
    if not reads_back:
        copy_line(both, seam.line)
        copy_line(both + CACHE_LINE, src)
        stream_line(line, both + head)
        return
    for part in range(CACHE_LINE // VECTOR_BYTES):
        at = head + part * VECTOR_BYTES
        stream(
            line + part * VECTOR_BYTES,
            blend(load(&seam.line[0] + at), load(src + at - CACHE_LINE), load(SECOND_LINE + at)),
        )


cdef inline void stream_onto(
    Seam* seam, char* dst, const char* src, extent_t size, Lookahead* ahead
) noexcept nogil:
    """Write whole lines past the cache. A line shared with the next run waits in the seam.

    With no `ahead`, the line before `src` and the line after the seam may be read.
    """
    cdef extent_t done = -<size_t>dst % CACHE_LINE, stop
    if done and size >= CACHE_LINE and dst == seam.end:
        stream_joint(dst + done - CACHE_LINE, seam, src, done, ahead == NULL)
        seam.end = NULL
    elif done:
        memcpy(dst, src, min(done, size))
    if ahead:
        fetch_ahead(ahead, done)
    while done + CACHE_LINE <= size:
        stop = min(done + FETCH_EVERY, size) if ahead else size
        if ahead:
            fetch_ahead(ahead, stop - done)
        while done + CACHE_LINE <= stop:
            stream_line(dst + done, src + done)
            done += CACHE_LINE
    if done < size and size < CACHE_LINE:
        memcpy(dst + done, src + done, size - done)
    elif done < size:
        close_seam(seam)
        copy_line(seam.line, src + size - CACHE_LINE)
        seam.end = dst + size


cdef void stream_run(
    Seam* seam, char* dst, const char* src, extent_t size, Lookahead* ahead
) noexcept nogil:
    stream_onto(seam, dst, src, size, ahead)


cdef void stream_columns(const Block* block, Seam* seams, Lookahead* ahead) noexcept nogil:
    """Each column is one run in a buffer, and has a seam of its own."""
    cdef extent_t size = block.rows * block.item, column = 0, stop, columns = block.columns
    cdef extent_t together = FETCH_EVERY // size + 1
    cdef char* out = block.out
    cdef const char* src = block.src
    cdef const stride_t* out_at = block.out_columns
    cdef const stride_t* src_at = block.src_columns
    while column < columns:
        stop = min(column + together, columns)
        fetch_ahead(ahead, (stop - column) * size)
        for column in range(column, stop):
            stream_onto(seams + column, out + out_at[column], src + src_at[column], size, NULL)
        column = stop


cdef void end_streaming(Seam* seams, extent_t count) noexcept nogil:
    cdef extent_t seam
    for seam in range(count):
        close_seam(seams + seam)
    fence()


def install():
    kernels.vector_bytes, kernels.has_masks = VECTOR_BYTES, MASKS
    kernels.copy_items = copy_items
    kernels.copy_run = copy_run
    kernels.fill = fill
    kernels.stream_run = stream_run
    kernels.stream_columns = stream_columns
    kernels.end_streaming = end_streaming
