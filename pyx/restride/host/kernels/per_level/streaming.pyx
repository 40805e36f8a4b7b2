"""Kernels that write whole lines past the cache, and hold back the ends that do not fill one."""

from libc.string cimport memcpy, memset

from restride.host.kernels.lookahead cimport Lookahead, fetch_ahead, prefetch
from restride.host.kernels.per_level.vector cimport (
    MASKS, VECTOR_BYTES, blend, copy_line, fence, load, load_some, store_some, stream,
)
from restride.host.kernels.table cimport Block, Columns, Seam, first_bytes, kernels
from restride.plan.sizes cimport CACHE_LINE, extent_t, stride_t


cdef enum:
    FETCH_EVERY = 512  # bytes of work
    ENDS_AHEAD = 32  # columns

cdef char SECOND_LINE[2 * CACHE_LINE]  # a mask that slides: a line of zeros, then one of ones
memset(SECOND_LINE + CACHE_LINE, 0xFF, CACHE_LINE)


cdef inline void stream_line(char* out, const char* src) noexcept nogil:
    cdef int part
    for part in range(CACHE_LINE // VECTOR_BYTES):
        stream(out + part * VECTOR_BYTES, load(src + part * VECTOR_BYTES))


cdef inline void copy_part(char* out, const char* src, extent_t size) noexcept nogil:
    """From 1 to 64 bytes."""
    if MASKS:
        store_some(out, load_some(src, first_bytes(size)), first_bytes(size))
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


cdef inline void stream_joint(
    char* line, const char* last, const char* data, extent_t back
) noexcept nogil:
    """A line of the last `back` bytes of one run, and then of the next, whose data is given."""
    cdef extent_t part, at
    for part in range(CACHE_LINE // VECTOR_BYTES):
        at = part * VECTOR_BYTES - back
        stream(line + part * VECTOR_BYTES, blend(
            load(last + CACHE_LINE + at), load(data + at), load(SECOND_LINE + CACHE_LINE + at)
        ))


cdef inline void stream_columns_of(
    const Block* block, char* lasts, char* firsts, extent_t size
) noexcept nogil:
    cdef char* out = block.out
    cdef const char* src = block.src
    cdef const stride_t* out_at = block.out_columns
    cdef const stride_t* src_at = block.src_columns
    cdef extent_t column, back = 0, done
    cdef char* dst
    cdef const char* data
    for column in range(block.columns):
        dst, data = out + out_at[column], src + src_at[column]
        if lasts:
            back = <size_t>dst % CACHE_LINE
            if firsts:
                copy_line(firsts + column * CACHE_LINE, data)
            else:
                stream_joint(dst - back, lasts + column * CACHE_LINE, data, back)
            copy_line(lasts + column * CACHE_LINE, data + size - CACHE_LINE)
        else:
            stream_line(dst, data)
        done = CACHE_LINE - back
        while size > CACHE_LINE and done + CACHE_LINE <= size:
            stream_line(dst + done, data + done)
            done += CACHE_LINE


cdef void stream_columns(const Block* block, char* lasts, char* firsts) noexcept nogil:
    """Stream columns of a line or more from a buffer, leaving the last 64 bytes of each in `lasts`.

    They go on from what was there, unless their first 64 bytes are to be left in `firsts`. Columns
    of whole lines need neither. The kernels read up to a line to either side of all three.
    """
    cdef extent_t size = block.rows * block.item
    if not lasts:
        stream_columns_of(block, NULL, NULL, size)
    elif size == CACHE_LINE and not firsts:
        stream_columns_of(block, lasts, NULL, CACHE_LINE)
    else:
        stream_columns_of(block, lasts, firsts, size)


cdef inline bint adjoin(const Columns* columns, extent_t column, extent_t next) noexcept nogil:
    return column >= 0 and next < columns.count and (
        columns.end + columns.offsets[column] == columns.start + columns.offsets[next]
    )


cdef inline void fetch_ends(const Columns* columns, extent_t column) noexcept nogil:
    """A line that is only partly written has to be read first."""
    if not adjoin(columns, column - columns.next, column):
        prefetch(columns.start + columns.offsets[column])
    if not adjoin(columns, column, column + columns.next):
        prefetch(columns.end + columns.offsets[column] - 1)


cdef void end_columns(const Columns* columns) noexcept nogil:
    cdef extent_t column, back
    cdef const char* first
    cdef char* start
    for column in range(min(ENDS_AHEAD, columns.count)):
        fetch_ends(columns, column)
    for column in range(columns.count):
        if column + ENDS_AHEAD < columns.count:
            fetch_ends(columns, column + ENDS_AHEAD)
        start, first = columns.start + columns.offsets[column], columns.firsts + column * CACHE_LINE
        back = <size_t>start % CACHE_LINE
        if adjoin(columns, column - columns.next, column):
            stream_joint(
                start - back, columns.lasts + (column - columns.next) * CACHE_LINE, first, back
            )
        else:
            copy_part(start, first, CACHE_LINE - back)
        if not adjoin(columns, column, column + columns.next):
            write_held(columns.end + columns.offsets[column], columns.lasts + column * CACHE_LINE)


cdef void end_streaming(Seam* seams, extent_t count) noexcept nogil:
    cdef extent_t seam
    for seam in range(count):
        close_seam(seams + seam)
    fence()


def install():
    kernels.stream_run = stream_run
    kernels.stream_columns = stream_columns
    kernels.end_columns = end_columns
    kernels.end_streaming = end_streaming
