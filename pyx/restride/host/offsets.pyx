"""Offset tables, which let a kernel treat a group of axes as one."""

from restride.plan.planner cimport extent_of
from restride.plan.sizes cimport MAX_RANK, magnitude


cdef enum:
    BLOCK = 64
    SHORT_BLOCK = 8
    LEAST_PAGE_BYTES = 4096


cdef inline stride_t offset_in(const Axis* axis, Field field, extent_t step) noexcept nogil:
    cdef const stride_t* table = table_in(axis, field)
    return table[step] if table else stride_in(axis, field) * step


cdef Stretch stretch_of(
    const Axis* axes, int rank, Field field, extent_t item, extent_t gap
) noexcept nogil:
    """Take in every axis that leaves a gap of less than `gap`."""
    cdef Stretch stretch = Stretch(0, item, 0)
    cdef stride_t stride
    cdef int axis = 0
    while axis < rank:
        stride = stride_in(&axes[axis], field)
        if stretch.axes >> axis & 1 or table_in(&axes[axis], field):
            axis += 1
        elif magnitude(stride) >= stretch.size + gap:
            axis += 1
        else:
            stretch.start += min(stride, 0) * (axes[axis].extent - 1)
            stretch.size += magnitude(stride) * (axes[axis].extent - 1)
            stretch.axes, axis = stretch.axes | 1ULL << axis, 0
    return stretch


cdef stride_t readable_until(const Move* move) noexcept nogil:
    """The end of the source, if none of its gaps could hold a page that is not there; else 0."""
    cdef Stretch all = stretch_of(
        move.axes, move.rank, SOURCE, move.src.element.size, LEAST_PAGE_BYTES
    )
    return move.src.at.offset + all.start + all.size if all.axes + 1 == 1ULL << move.rank else 0


cdef bint is_dense(const Axis* axes, int rank, Field field, extent_t item) noexcept nogil:
    """Whether the items lie end to end, in this order."""
    cdef int axis
    for axis in range(rank):
        if stride_in(&axes[axis], field) != item or table_in(&axes[axis], field):
            return False
        item *= axes[axis].extent
    return True


cdef extent_t list_block(stride_t* block, const Axis* axes, int rank, Field field) noexcept nogil:
    """List every position of a few short axes. Returns how many there are."""
    cdef extent_t size = 1, step, i
    cdef stride_t offset
    cdef int axis
    block[0] = 0
    for axis in range(rank):
        for step in reversed(range(axes[axis].extent)):
            offset = offset_in(&axes[axis], field, step)
            for i in range(size):
                block[step * size + i] = block[i] + offset
        size *= axes[axis].extent
    return size


cdef inline void list_steps(
    stride_t* out, extent_t pitch, stride_t base, const Axis* axis, Field field, extent_t first,
    extent_t count,
) noexcept nogil:
    cdef const stride_t* table = table_in(axis, field)
    cdef stride_t stride = stride_in(axis, field)
    cdef extent_t i
    if table:
        for i in range(count):
            out[i * pitch] = base + table[first + i]
    else:
        for i in range(count):
            out[i * pitch] = base + stride * (first + i)


cdef inline stride_t carry(extent_t* steps, const Axis* axes, int rank, Field field) noexcept nogil:
    """Take one step of the axes after the first, as an odometer does. Returns how far that is."""
    cdef stride_t moved = 0
    cdef int axis
    for axis in range(1, rank):
        moved -= offset_in(&axes[axis], field, steps[axis])
        steps[axis] = steps[axis] + 1 if steps[axis] + 1 < axes[axis].extent else 0
        moved += offset_in(&axes[axis], field, steps[axis])
        if steps[axis]:
            break
    return moved


cdef void list_offsets(
    stride_t* out, const Axis* axes, int rank, Field field, extent_t first, extent_t count
) noexcept nogil:
    """The offsets of `count` positions from `first` on, with axis 0 moving fastest.

    Short leading axes are listed once as a block, which each step of the next axis repeats.
    """
    cdef stride_t block[BLOCK]
    cdef extent_t steps[MAX_RANK + 2]
    cdef extent_t size, within = 0, run, i
    cdef stride_t base = 0
    cdef int axis, lead = 0
    if rank == 0:
        out[0] = 0
        return
    while lead < rank - 1 and extent_of(axes, lead + 1) <= min(BLOCK, count):
        lead += 1
    size, axes, rank = list_block(block, axes, lead, field), axes + lead, rank - lead
    if first:
        within, first = first % size, first // size
    for axis in range(rank):
        steps[axis] = 0
        if first:
            steps[axis], first = first % axes[axis].extent, first // axes[axis].extent
        if axis:
            base += offset_in(&axes[axis], field, steps[axis])
    while True:
        if size == 1:
            run = min(count, axes.extent - steps[0])
            list_steps(out, 1, base + block[0], axes, field, steps[0], run)
            steps[0] += run
        elif within or size >= SHORT_BLOCK or count < size:
            run = min(count, size - within)
            for i in range(run):
                out[i] = base + offset_in(axes, field, steps[0]) + block[within + i]
            within, steps[0] = 0, steps[0] + 1
        else:
            run = min(count // size, axes.extent - steps[0])
            for i in range(size):
                list_steps(out + i, size, base + block[i], axes, field, steps[0], run)
            run, steps[0] = run * size, steps[0] + run
        out, count = out + run, count - run
        if count == 0:
            return
        if steps[0] == axes.extent:
            steps[0] = 0
            base += carry(steps, axes, rank, field)


cdef stride_t offset_at(const Axis* axes, int rank, Field field, extent_t position) noexcept nogil:
    cdef stride_t offset = 0
    cdef int axis
    for axis in range(rank - 1):
        offset += offset_in(&axes[axis], field, position % axes[axis].extent)
        position //= axes[axis].extent
    return offset + offset_in(&axes[rank - 1], field, position) if rank else 0


cdef void seek(
    Offsets* offsets, const Axis* axes, int rank, Field field, extent_t first, extent_t count
) noexcept nogil:
    """Only the axes that the range moves along are listed, and the steps of the last of those go
    into the base, so the same list often serves again."""
    cdef extent_t inner = 1, phase = first
    cdef int listed = min(rank, 1)
    while listed < rank and first % (inner * axes[listed - 1].extent) + count > (
        inner * axes[listed - 1].extent
    ):
        inner *= axes[listed - 1].extent
        listed += 1
    cdef bint indexed = rank and table_in(&axes[listed - 1], field)
    cdef int based = listed if indexed or not rank else listed - 1
    if based < rank:
        inner = extent_of(axes, based)
        first, phase = first // inner, first % inner
    offsets.base = offset_at(axes + based, rank - based, field, first)
    if offsets.phase == phase and offsets.rank == listed and offsets.count >= count:
        return
    offsets.phase, offsets.count, offsets.rank = phase, count, listed
    offsets.version += 1
    if indexed and listed == 1:
        offsets.at = table_in(axes, field) + phase
    else:
        offsets.at = &offsets.listed[0]
        list_offsets(offsets.listed, axes, listed, field, phase, count)


cdef stride_t highest_offset(Offsets* offsets) noexcept nogil:
    cdef extent_t i
    if offsets.highest_version != offsets.version:
        offsets.highest_version, offsets.highest = offsets.version, offsets.at[0]
        for i in range(offsets.count):
            offsets.highest = max(offsets.highest, offsets.at[i])
    return offsets.highest
