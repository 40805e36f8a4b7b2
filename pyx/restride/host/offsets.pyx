"""Offset tables, which let a kernel treat a group of axes as one."""

from restride.plan.planner cimport extent_of
from restride.plan.sizes cimport MAX_RANK


cdef inline const stride_t* table_in(const Axis* axis, Field field) noexcept nogil:
    return axis.src_table if field == SOURCE else axis.dst_table if field == DESTINATION else NULL


cdef inline stride_t offset_in(const Axis* axis, Field field, extent_t step) noexcept nogil:
    cdef const stride_t* table = table_in(axis, field)
    return table[step] if table else stride_in(axis, field) * step


cdef void list_offsets(
    stride_t* out, const Axis* axes, int rank, Field field, extent_t first, extent_t count
) noexcept nogil:
    """The offsets of `count` positions from `first` on, with axis 0 moving fastest."""
    cdef extent_t steps[MAX_RANK + 2]
    cdef extent_t run, i
    cdef stride_t base = 0, stride
    cdef const stride_t* table
    cdef int axis
    if rank == 0:
        out[0] = 0
        return
    for axis in range(rank):
        steps[axis] = 0
        if first:
            steps[axis], first = first % axes[axis].extent, first // axes[axis].extent
        if axis:
            base += offset_in(&axes[axis], field, steps[axis])
    stride, table = stride_in(axes, field), table_in(axes, field)
    while True:
        run = min(count, axes.extent - steps[0])
        if table:
            for i in range(run):
                out[i] = base + table[steps[0] + i]
        else:
            for i in range(run):
                out[i] = base + stride * (steps[0] + i)
        out, count, steps[0] = out + run, count - run, 0
        if count == 0:
            return
        for axis in range(1, rank):
            base -= offset_in(&axes[axis], field, steps[axis])
            steps[axis] = steps[axis] + 1 if steps[axis] + 1 < axes[axis].extent else 0
            base += offset_in(&axes[axis], field, steps[axis])
            if steps[axis]:
                break


cdef void seek(
    Offsets* offsets, const Axis* axes, int rank, Field field, extent_t first, extent_t count
) noexcept nogil:
    """Steps of the outermost axis go into the base, so the same list often serves again."""
    cdef extent_t inner
    offsets.base = 0
    if first and not table_in(&axes[rank - 1], field):
        inner = extent_of(axes, rank - 1)
        offsets.base, first = first // inner * stride_in(&axes[rank - 1], field), first % inner
    if offsets.phase != first or offsets.count < count:
        offsets.phase, offsets.count = first, count
        list_offsets(offsets.at, axes, rank, field, first, count)
