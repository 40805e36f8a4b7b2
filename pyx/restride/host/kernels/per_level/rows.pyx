"""Kernels that keep bytes in order: items of any width, fills, and streaming stores."""

from libc.string cimport memcpy, memset

from restride.host.kernels.lookahead cimport Lookahead, fetch_ahead
from restride.host.kernels.per_level.vector cimport (
    MASKS, VECTOR_BYTES, blend, broadcast_lane, fence, load, load_first, store, store_first,
    stream, vector_t,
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


cdef inline void copy_part(char* out, const char* src, extent_t size) noexcept nogil:
    """From 1 to 64 bytes."""
    if MASKS:
        store_first(out, load_first(src, size), size)
    else:
        memcpy(out, src, size)


cdef inline void write_held(char* end, const char* last_line) noexcept nogil:
    cdef size_t held = <size_t>end % CACHE_LINE
    if held:
        copy_part(end - held, last_line + CACHE_LINE - held, held)


cdef inline void close_seam(Seam* seam) noexcept nogil:
    write_held(seam.end, seam.line)
    seam.end = NULL


cdef void stream_run(
    Seam* seam, char* dst, const char* src, extent_t size, Lookahead* ahead
) noexcept nogil:
    """Write whole lines past the cache. A line shared with the next run waits in the seam."""
    cdef char joint[2 * CACHE_LINE]
    cdef extent_t done = -<size_t>dst % CACHE_LINE, stop
    if size < CACHE_LINE:
        memcpy(dst, src, size)
        return
    if done and dst == seam.end:
        copy_line(joint, seam.line)
        copy_line(joint + CACHE_LINE, src)
        stream_line(dst + done - CACHE_LINE, joint + done)
    else:
        close_seam(seam)
        if done:
            copy_part(dst, src, done)
    fetch_ahead(ahead, done)
    while done + CACHE_LINE <= size:
        stop = min(done + FETCH_EVERY, size)
        fetch_ahead(ahead, stop - done)
        while done + CACHE_LINE <= stop:
            stream_line(dst + done, src + done)
            done += CACHE_LINE
    copy_line(seam.line, src + size - CACHE_LINE)
    seam.end = dst + size


cdef inline void stream_columns_of(
    const Block* block, char* held, extent_t size, bint continues, bint aligned
) noexcept nogil:
    cdef char* out = block.out
    cdef const char* src = block.src
    cdef const stride_t* out_at = block.out_columns
    cdef const stride_t* src_at = block.src_columns
    cdef extent_t column, back = 0, done, part
    cdef char* line
    cdef const char* data
    for column in range(block.columns):
        line, data = out + out_at[column], src + src_at[column]
        if aligned:
            stream_line(line, data)
        else:
            back = <size_t>line % CACHE_LINE
            line, data = line - back, data - back
            if not continues:
                copy_part(line + back, data + back, CACHE_LINE - back)
            for part in range(CACHE_LINE // VECTOR_BYTES if continues else 0):
                done = CACHE_LINE - back + part * VECTOR_BYTES
                stream(line + part * VECTOR_BYTES, blend(
                    load(held + done), load(data + part * VECTOR_BYTES), load(SECOND_LINE + done)
                ))
            copy_line(held, data + back + size - CACHE_LINE)
            held += CACHE_LINE
        done = CACHE_LINE
        while size > CACHE_LINE and done + CACHE_LINE <= back + size:
            stream_line(line + done, data + done)
            done += CACHE_LINE


cdef void stream_columns(const Block* block, char* held, bint continues) noexcept nogil:
    """Stream each column, a line or more in a buffer, but for the line that it ends in.

    `held` has a line for each column: its last 64 bytes so far. It is NULL if all are whole lines.
    The kernel reads a line before the buffer and a line past `held`.
    """
    cdef extent_t size = block.rows * block.item
    if not held:
        stream_columns_of(block, held, size, True, True)
    elif not continues:
        stream_columns_of(block, held, size, False, False)
    elif size == CACHE_LINE:
        stream_columns_of(block, held, CACHE_LINE, True, False)
    else:
        stream_columns_of(block, held, size, True, False)


cdef void end_columns(
    char* out, const stride_t* ends, const char* held, extent_t count
) noexcept nogil:
    cdef extent_t column
    for column in range(count):
        write_held(out + ends[column], held + column * CACHE_LINE)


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
    kernels.end_columns = end_columns
    kernels.end_streaming = end_streaming
