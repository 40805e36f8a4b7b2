"""Copies through index lists: `take` and `copy_blocks`."""

import numpy as np

cimport numpy as cnp

from restride.interop.reading cimport (
    mark_written, overrides_numpy, read_destination, read_source,
)
from restride.interop.results cimport (
    Result, given_result, library_like, new_result, result_device,
)
from restride.ops.by_numpy cimport numpy_assignment, values_of
from restride.ops.copying cimport check_casting
from restride.ops.indices cimport (
    CLIP, RAISE, WRAP, read_indices, resolve_indices, table_of, to_offsets,
)
from restride.ops.job cimport DISJOINT, LAST_WINS, Job, new_job, transfer_knowing
from restride.ops.lowering cimport BY_NUMPY, Extras, clear_extras, way_to_copy
from restride.plan.overlap cimport may_overlap
from restride.plan.sizes cimport extent_t, magnitude, stride_t
from restride.plan.view cimport (
    View, copy_view, insert_axis, normalize_axis, remove_axis, reshape, shape_of, size_of,
    strides_of,
)
from restride.runtime.dispatch cimport await_stream

cnp.import_array()

cdef dict MODES = {"raise": RAISE, "wrap": WRAP, "clip": CLIP}


cdef bint merge_axes(View* view, int first, int stop) except -1:
    """Make axes `first` to `stop` one. If no stride can say it, False, and a table must."""
    cdef View part
    cdef stride_t shortest = 0
    part.element, part.rank = view.element, 0
    for _ in range(first, stop):
        insert_axis(&part, part.rank, view.shape[first], view.strides[first])
        if view.shape[first] > 1 and (not shortest or magnitude(view.strides[first]) < shortest):
            shortest = magnitude(view.strides[first])
        remove_axis(view, first)
    cdef extent_t extent = size_of(&part)
    cdef bint even = reshape(&part, &extent, 1)
    insert_axis(view, first, extent, part.strides[0] if even else shortest)
    return even


cdef int gather(
    const View* result, const View* whole, cnp.ndarray positions, int first, int stop, bint fresh,
    object stream,
) except -1:
    """`positions` count through the source's axes `first` to `stop`, and become a table."""
    cdef View dst, src
    cdef Extras extras
    cdef Job job
    copy_view(&dst, result)
    copy_view(&src, whole)
    if way_to_copy(&dst, &src) == BY_NUMPY:
        await_stream(stream)
        values = values_of(whole).take(positions.ravel(), first if stop == first + 1 else None)
        job = new_job(DISJOINT, stream, fresh)
        job.add_step(numpy_assignment(result, ..., values.reshape(shape_of(result))))
        return job.run()
    clear_extras(&extras)
    extras.indexed_axis, extras.dst_table, places = first, NULL, None
    if not merge_axes(&dst, first, first + positions.ndim):
        places = to_offsets(np.arange(dst.shape[first]), result, first, first + positions.ndim)
        extras.dst_table = table_of(places)
    if merge_axes(&src, first, stop):
        to_offsets(positions, &src, first, first + 1)
    else:
        to_offsets(positions, whole, first, stop)
    extras.src_table, src.shape[first] = table_of(positions), dst.shape[first]
    overlaps = not fresh and may_overlap(result, whole)
    return transfer_knowing(&dst, &src, &extras, (positions, places), fresh, overlaps, stream)


def take(a, indices, axis=None, out=None, mode="raise", *, like=None, stream=None):
    """Take elements along an axis, as `np.take` does."""
    cdef View source, view, expected
    cdef Result result
    if overrides_numpy(a):
        return np.take(a, indices, axis, out, mode)
    _owner = read_source(a, &source)
    if source.rank == 0:
        insert_axis(&source, 0, 1, 0)
    if mode not in MODES:
        raise ValueError(f"mode must be one of {', '.join(MODES)}, not {mode!r}")
    cdef int along
    cdef int first = 0 if axis is None else normalize_axis(axis, source.rank)
    cdef int stop = source.rank if axis is None else first + 1
    cdef cnp.ndarray positions = read_indices(indices, True, stream)
    copy_view(&expected, &source)
    merge_axes(&expected, first, stop)
    cdef extent_t extent = expected.shape[first]
    cdef bint checks = MODES[mode] == <int>RAISE  # NumPy does so even for some empty results
    remove_axis(&expected, first)
    for along in range(first):
        checks &= expected.shape[along] != 0
    for along in range(positions.ndim):
        insert_axis(&expected, first + along, positions.shape[along], 0)
    if checks or size_of(&expected):
        resolve_indices(positions, extent, first, MODES[mode])
    if out is None:
        copy_view(&view, &expected)
        result = new_result(
            &view, <object>source.dtype, NULL, result_device(&source), library_like(like, a), stream
        )
    else:
        result = given_result(out, &view, &expected)
        if not np.can_cast(<object>view.dtype, <object>source.dtype):  # which NumPy accepts
            check_casting(&view, &source, "same_kind")
    if size_of(&view):
        gather(&view, &source, positions, first, stop, out is None, stream)
    else:
        new_job(DISJOINT, stream, out is None).run()  # which checks the stream
    taken = result.finish()
    return taken[()] if out is None and view.rank == 0 and type(taken) is cnp.ndarray else taken


cdef class Blocks:
    """One side's index list, checked and turned into offsets once for each extent and stride."""

    cdef cnp.ndarray indices
    cdef bint written
    cdef dict positions_by_extent
    cdef dict tables

    def __init__(self, indices, str name, bint written, object stream):
        self.indices, self.written = read_indices(indices, False, stream), written
        self.positions_by_extent, self.tables = {}, {}
        if self.indices.ndim > 1:
            raise ValueError(
                f"{name} must be one list of indices, not of shape {np.shape(indices)}"
            )
        self.indices = self.indices.reshape(-1)

    cdef cnp.ndarray positions(self, const View* view, int axis):
        extent = view.shape[axis]
        if extent not in self.positions_by_extent:
            positions = self.indices.copy()
            resolve_indices(positions, extent, axis, RAISE)
            if self.written:
                check_distinct(positions)
            self.positions_by_extent[extent] = positions
        return self.positions_by_extent[extent]

    cdef const stride_t* table(self, const View* view, int axis) except? NULL:
        key = view.shape[axis], view.strides[axis]
        if key not in self.tables:
            self.tables[key] = to_offsets(self.positions(view, axis).copy(), view, axis, axis + 1)
        return table_of(self.tables[key])


cdef int check_distinct(cnp.ndarray positions) except -1:
    cdef cnp.ndarray ordered = np.sort(positions)
    cdef const stride_t* values = table_of(ordered)
    cdef extent_t i
    for i in range(1, ordered.shape[0]):
        if values[i] == values[i - 1]:
            raise ValueError(f"dst_index names block {values[i]} more than once")
    return 0


cdef bint blocks_overlap(
    const View* dst, const View* src, int axis, Blocks written, Blocks read
) except -1:
    """Within one array, blocks that are only read or only written do not overlap."""
    if not may_overlap(dst, src):
        return False
    if dst.at.offset != src.at.offset or dst.element.size != src.element.size:
        return True
    if shape_of(dst) != shape_of(src) or strides_of(dst) != strides_of(src):
        return True
    return np.isin(read.positions(src, axis), written.positions(dst, axis)).any()


cdef int add_blocks(
    Job job, object dst, object src, Blocks written, Blocks read, object axis, bint entangled
) except -1:
    cdef View to, source
    cdef Extras extras
    _dst_owner = read_destination(dst, &to)
    _src_owner = read_source(src, &source)
    cdef int along = normalize_axis(axis, to.rank)
    cdef tuple dst_shape = shape_of(&to), src_shape = shape_of(&source)
    if source.rank != to.rank or (
        dst_shape[:along] + dst_shape[along + 1:] != src_shape[:along] + src_shape[along + 1:]
    ):
        raise ValueError(f"shapes {dst_shape} and {src_shape} differ outside axis {along}")
    check_casting(&to, &source, "same_kind")
    clear_extras(&extras)
    extras.indexed_axis = along
    extras.dst_table, extras.src_table = written.table(&to, along), read.table(&source, along)
    if way_to_copy(&to, &source) == BY_NUMPY:
        await_stream(job.stream)
        key = (slice(None),) * along + (written.positions(&to, along),)
        values = values_of(&source).take(read.positions(&source, along), along)
        return job.add_step(numpy_assignment(&to, key, values))
    cdef bint overlaps = entangled or blocks_overlap(&to, &source, along, written, read)
    to.shape[along] = source.shape[along] = written.indices.shape[0]
    return job.add(&to, &source, &extras, overlaps)


cdef Job block_job(
    list dsts, list srcs, Blocks written, Blocks read, object axis, object stream, bint entangled
):
    cdef Job job = new_job(LAST_WINS if len(dsts) > 1 else DISJOINT, stream, False)
    job.keep((written, read))
    for dst, src in zip(dsts, srcs):
        add_blocks(job, dst, src, written, read, axis, entangled)
    return job


def copy_blocks(dst, src, dst_index, src_index, axis=0, *, stream=None):
    """Copy block `src_index[i]` of `src` to block `dst_index[i]` of `dst`, along `axis`.

    `dst` and `src` may be lists of equal length, such as the layers of a cache.
    """
    cdef bint several = isinstance(dst, (list, tuple))
    cdef list dsts = list(dst) if several else [dst], srcs = list(src) if several else [src]
    if len(dsts) != len(srcs):
        raise ValueError(f"there are {len(dsts)} destinations but {len(srcs)} sources")
    cdef Blocks written = Blocks(dst_index, "dst_index", True, stream)
    cdef Blocks read = Blocks(src_index, "src_index", False, stream)
    if len(written.indices) != len(read.indices):
        raise ValueError(
            f"dst_index has {len(written.indices)} entries but src_index has {len(read.indices)}"
        )
    cdef Job job = block_job(dsts, srcs, written, read, axis, stream, False)
    if len(dsts) > 1 and not job.untangle():  # one pair may write what another reads
        job = block_job(dsts, srcs, written, read, axis, stream, True)
    job.run()
    for array in dsts:
        mark_written(array)
