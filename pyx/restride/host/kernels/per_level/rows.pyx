"""Kernels that keep bytes in order: items of any width, fills, and streaming stores."""

from libc.string cimport memcpy

from restride.host.kernels.per_level.vector cimport (
    VECTOR_BYTES, broadcast_lane, fence, load, store, stream, vector_t,
)
from restride.host.kernels.table cimport (
    LANE, Block, Lookahead, Seam, copy_ends, fetch_ahead, kernels,
)
from restride.plan.sizes cimport CACHE_LINE, extent_t, stride_t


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


cdef void stream_run(Seam* seam, char* dst, const char* src, extent_t size) noexcept nogil:
    """Write whole lines past the cache. A line shared with the next run waits in the seam."""
    cdef extent_t done = -<size_t>dst % CACHE_LINE
    if size < CACHE_LINE:
        close_seam(seam)
        memcpy(dst, src, size)
        return
    if dst != seam.end:
        close_seam(seam)
        if done:
            memcpy(dst, src, done)
    elif done:
        copy_line(seam.line + CACHE_LINE, src)
        stream_line(dst + done - CACHE_LINE, seam.line + done)
    while done + CACHE_LINE <= size:
        stream_line(dst + done, src + done)
        done += CACHE_LINE
    if done < size:
        copy_line(seam.line, src + size - CACHE_LINE)
    seam.end = dst + size


cdef void end_streaming(Seam* seam) noexcept nogil:
    close_seam(seam)
    fence()


def install():
    kernels.vector_bytes = VECTOR_BYTES
    kernels.copy_items = copy_items
    kernels.copy_run = copy_run
    kernels.fill = fill
    kernels.stream_run = stream_run
    kernels.end_streaming = end_streaming
