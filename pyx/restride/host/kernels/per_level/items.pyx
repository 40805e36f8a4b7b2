"""Kernels that go item by item: copies of any width, fills, and the offsets of indexed items."""

from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from restride.host.kernels.lookahead cimport Lookahead, fetch_ahead, is_fetching
from restride.host.kernels.per_level.vector cimport (
    MASKS, VECTOR_BYTES, broadcast_lane, broadcast_word, copy_line, store, store_some, vector_t,
)
from restride.host.kernels.table cimport LANE, Placing, copy_ends, first_bytes, kernels
from restride.plan.move cimport Axis, dst_offset, src_offset
from restride.plan.sizes cimport CACHE_LINE, extent_t, stride_t


cdef enum:
    STRING_BYTES = 24 << 10
    LONG = 0  # as a unit: an item that takes a loop

cdef enum:  # the sides of an axis that have tables
    SCATTERS = 1
    GATHERS = 2


cdef inline void copy_lines(char* out, const char* src, extent_t size) noexcept nogil:
    """At least a line. Between the first and the last, no store straddles two lines."""
    cdef extent_t done = CACHE_LINE - <size_t>out % CACHE_LINE
    copy_line(out, src)
    while done < size - CACHE_LINE:
        copy_line(out + done, src + done)
        done += CACHE_LINE
    copy_line(out + size - CACHE_LINE, src + size - CACHE_LINE)


cdef void copy_run(char* dst, const char* src, extent_t size) noexcept nogil:
    """The string instruction that memcpy turns to is slow to start, but is the faster past L1."""
    if size < CACHE_LINE or size >= STRING_BYTES:
        memcpy(dst, src, size)
    else:
        copy_lines(dst, src, size)


cdef inline void copy_item(char* out, const char* src, extent_t size, int unit) noexcept nogil:
    """`unit` is a constant: the item's size, or minus that of two overlapping moves, or LONG."""
    if unit == LONG:
        copy_lines(out, src, size)
    elif unit > 0:
        memcpy(out, src, unit)
    elif unit > -CACHE_LINE:
        copy_ends(out, src, size, -unit)
    else:
        copy_line(out, src)
        copy_line(out + size - CACHE_LINE, src + size - CACHE_LINE)


cdef inline void copy_step(
    char** out, const char** src, const Axis* axis, extent_t step, extent_t size, int unit,
    int tables,
) noexcept nogil:
    """A side with no table moves on."""
    copy_item(
        out[0] + (axis.dst_table[step] if tables & SCATTERS else 0),
        src[0] + (axis.src_table[step] if tables & GATHERS else 0), size, unit,
    )
    if not tables & SCATTERS:
        out[0] += axis.dst
    if not tables & GATHERS:
        src[0] = src[0] + axis.src


cdef inline void copy_along(
    char* out, const char* src, const Axis* axis, extent_t size, int unit, int tables
) noexcept nogil:
    cdef extent_t step = 0
    cdef int together = 4 if unit != LONG and unit > -CACHE_LINE else 1  # or the loop would show
    while step + together <= axis.extent:
        for _ in range(together):
            copy_step(&out, &src, axis, step, size, unit, tables)
            step += 1
    while together > 1 and step < axis.extent:
        copy_step(&out, &src, axis, step, size, unit, tables)
        step += 1


cdef inline void copy_items_of(
    char* out, const char* src, const Axis* axes, extent_t size, Lookahead* ahead, int unit,
    int tables,
) noexcept nogil:
    cdef Axis inner = axes[0]  # a copy cannot be changed by the stores
    cdef const Axis* outer = &axes[1]
    cdef extent_t step, count = outer.extent
    cdef const stride_t* dst_table = outer.dst_table
    cdef const stride_t* src_table = outer.src_table
    if tables == GATHERS and dst_table and src_table and not is_fetching(ahead):
        for step in range(count):  # a tile, whose columns may be so short that any test shows
            copy_along(out + dst_table[step], src + src_table[step], &inner, size, unit, tables)
        return
    for step in range(count):
        fetch_ahead(ahead, inner.extent * size)
        copy_along(
            out + dst_offset(outer, step), src + src_offset(outer, step), &inner, size, unit, tables
        )


cdef inline void copy_items_with(
    char* out, const char* src, const Axis* axes, extent_t size, Lookahead* ahead, int tables
) noexcept nogil:
    if size == 1:
        copy_items_of(out, src, axes, 1, ahead, 1, tables)
    elif size == 2:
        copy_items_of(out, src, axes, 2, ahead, 2, tables)
    elif size == 3:
        copy_items_of(out, src, axes, 3, ahead, 3, tables)
    elif size == 4:
        copy_items_of(out, src, axes, 4, ahead, 4, tables)
    elif size < 8:
        copy_items_of(out, src, axes, size, ahead, -4, tables)
    elif size == 8:
        copy_items_of(out, src, axes, 8, ahead, 8, tables)
    elif size < 16:
        copy_items_of(out, src, axes, size, ahead, -8, tables)
    elif size == 16:
        copy_items_of(out, src, axes, 16, ahead, 16, tables)
    elif size == 32:
        copy_items_of(out, src, axes, 32, ahead, 32, tables)
    elif size < 32:
        copy_items_of(out, src, axes, size, ahead, -16, tables)
    elif size <= 64:
        copy_items_of(out, src, axes, size, ahead, -32, tables)
    elif size <= 128:
        copy_items_of(out, src, axes, size, ahead, -64, tables)
    else:
        copy_items_of(out, src, axes, size, ahead, LONG, tables)


cdef void copy_items(
    char* out, const char* src, const Axis* axes, extent_t size, Lookahead* ahead
) noexcept nogil:
    if axes.dst_table and axes.src_table:
        copy_items_with(out, src, axes, size, ahead, SCATTERS | GATHERS)
    elif axes.dst_table:
        copy_items_with(out, src, axes, size, ahead, SCATTERS)
    elif axes.src_table:
        copy_items_with(out, src, axes, size, ahead, GATHERS)
    else:
        copy_items_with(out, src, axes, size, ahead, 0)


cdef inline vector_t repeat(const char* item, extent_t size) noexcept nogil:
    """An item whose size divides a lane, all along a vector."""
    cdef uint64_t word = 0
    cdef uint32_t quad
    cdef uint16_t pair
    if size == LANE:
        return broadcast_lane(item)
    if size == 8:
        memcpy(&word, item, 8)
    elif size == 4:
        memcpy(&quad, item, 4)
        word = quad * 0x0000000100000001ULL
    elif size == 2:
        memcpy(&pair, item, 2)
        word = pair * 0x0001000100010001ULL
    else:
        word = <unsigned char>item[0] * 0x0101010101010101ULL
    return broadcast_word(word)


cdef inline void fill_row(
    char* out, vector_t repeated, extent_t size, extent_t total
) noexcept nogil:
    """Only a long row repays lining up its stores."""
    cdef extent_t done = VECTOR_BYTES
    if total < VECTOR_BYTES:
        store_some(out, repeated, first_bytes(total))
        return
    store(out, repeated)
    if total > 4 * CACHE_LINE:
        done = (VECTOR_BYTES - <size_t>out % VECTOR_BYTES) & -size
    while done < total - VECTOR_BYTES:
        store(out + done, repeated)
        done += VECTOR_BYTES
    store(out + total - VECTOR_BYTES, repeated)


cdef void fill_by_doubling(
    char* out, const char* item, extent_t size, extent_t total
) noexcept nogil:
    cdef extent_t done = size
    memcpy(out, item, size)
    while done < total:
        memcpy(out + done, out, min(done, total - done))
        done *= 2


cdef void fill(
    char* out, const char* src, const Axis* given, extent_t size, extent_t count
) noexcept nogil:
    """At each step, an item `count` times over."""
    cdef Axis rows = given[0]
    cdef extent_t total = size * count, row
    cdef const char* item
    for row in range(rows.extent):
        item = src + src_offset(&rows, row)
        if size & (size - 1) or size > LANE or total < VECTOR_BYTES and not MASKS:
            fill_by_doubling(out + dst_offset(&rows, row), item, size, total)
        else:
            fill_row(out + dst_offset(&rows, row), repeat(item, size), size, total)


cdef bint place(
    stride_t* out, const int64_t* indices, extent_t count, Placing placing
) noexcept nogil:
    """False if one is out of bounds. Each is read once: another thread may be changing them."""
    cdef uint64_t index, outside = 0, last = placing.extent - 1
    cdef extent_t i
    for i in range(count):
        index = indices[i]
        index += placing.wrap & -(index >> 63)
        outside |= index | (last - index)
        out[i] = index * placing.stride
    return not outside >> 63


def install():
    kernels.vector_bytes, kernels.has_masks = VECTOR_BYTES, MASKS
    kernels.copy_items = copy_items
    kernels.copy_run = copy_run
    kernels.fill = fill
    kernels.place = place
