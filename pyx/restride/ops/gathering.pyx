"""Copies through index lists: `take` and `copy_blocks`."""

import numpy as np

cimport cython
cimport numpy as cnp

from restride.host.pool cimport pool_size
from restride.interop.reading cimport (
    mark_written, overrides_numpy, read_destination, read_source,
)
from restride.interop.recording cimport current_recorder
from restride.interop.results cimport (
    Result, given_result, library_like, new_result, result_device,
)
from restride.ops.by_numpy cimport numpy_assignment, values_of
from restride.ops.copying cimport check_casting
from restride.ops.indices cimport (
    CLIP, RAISE, WRAP, Mode, first_shared, offsets_of, read_indices, table_of, unravel,
)
from restride.ops.job cimport DISJOINT, LAST_WINS, Job, new_job, transfer_knowing
from restride.ops.lowering cimport BY_NUMPY, Extras, clear_extras, way_to_copy
from restride.plan.overlap cimport may_overlap
from restride.plan.sizes cimport extent_t, magnitude, stride_t
from restride.plan.view cimport (
    View, copy_view, insert_axis, narrow, normalize_axis, on_host, remove_axis, reshape, shape_of,
    size_of, strides_of,
)
from restride.runtime.dispatch cimport await_stream

cnp.import_array()

cdef enum:
    INDICES_PER_THREAD = 32 << 10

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


cdef int gather_by_numpy(
    const View* result, const View* whole, cnp.ndarray positions, object axis, bint fresh,
    object stream,
) except -1:
    await_stream(stream)
    values = values_of(whole).take(positions, axis)
    cdef Job job = new_job(DISJOINT, stream, fresh)
    job.add_step(numpy_assignment(result, ..., values.reshape(shape_of(result))))
    return job.run()


cdef int gather(
    const View* result, const View* whole, cnp.ndarray indices, Mode mode, int first, int stop,
    bint fresh, object stream,
) except -1:
    """`indices` count through the source's axes `first` to `stop`."""
    cdef View dst, src
    cdef Extras extras
    cdef cnp.ndarray table
    copy_view(&dst, result)
    copy_view(&src, whole)
    cdef bint even = merge_axes(&src, first, stop)
    if way_to_copy(&dst, &src) == BY_NUMPY:
        table = offsets_of(indices, src.shape[first], 1, first, mode)
        axis = first if stop == first + 1 else None
        return gather_by_numpy(result, whole, table, axis, fresh, stream)
    table = offsets_of(indices, src.shape[first], src.strides[first] if even else 1, first, mode)
    if not even:
        unravel(table, whole, first, stop)
    clear_extras(&extras)
    extras.indexed_axis, extras.dst_table, places = first, NULL, None
    if not merge_axes(&dst, first, first + indices.ndim):
        places = unravel(np.arange(dst.shape[first]), result, first, first + indices.ndim)
        extras.dst_table = table_of(places)
    extras.src_table, src.shape[first] = table_of(table), dst.shape[first]
    overlaps = not fresh and may_overlap(result, whole)
    return transfer_knowing(&dst, &src, &extras, (table, places), fresh, overlaps, stream)


cdef bint table_would_show(const View* result, cnp.ndarray indices) except -1:
    """Whether a table of all these indices would leave the cache, and rival the items in size."""
    cdef extent_t count = cnp.PyArray_SIZE(indices)
    return (
        count > INDICES_PER_THREAD and size_of(result) // count * result.element.size <= 32
        and on_host(result.at.device) and current_recorder() is None
    )


cdef int gather_in_parts(
    const View* result, const View* whole, cnp.ndarray indices, Mode mode, int stop
) except -1:
    """A new result may be written before the last index is checked, so tables can stay cached."""
    cdef View rest, part
    cdef extent_t start, count = INDICES_PER_THREAD * pool_size()
    copy_view(&rest, result)
    merge_axes(&rest, 0, indices.ndim)
    flat = indices.reshape(-1)
    for start in range(0, rest.shape[0], count):
        copy_view(&part, &rest)
        narrow(&part, 0, start, min(count, rest.shape[0] - start))
        gather(&part, whole, flat[start:start + count], mode, 0, stop, True, None)
    return 0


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
    if checks and not size_of(&expected):
        offsets_of(positions, extent, 1, first, RAISE)
    if out is None:
        copy_view(&view, &expected)
        result = new_result(
            &view, <object>source.dtype, NULL, result_device(&source), library_like(like, a), stream
        )
    else:
        result = given_result(out, &view, &expected)
        if not np.can_cast(<object>view.dtype, <object>source.dtype):  # which NumPy accepts
            check_casting(&view, &source, "same_kind")
    if not size_of(&view):
        new_job(DISJOINT, stream, out is None).run()  # which checks the stream
    elif first == 0 and out is None and stream is None and table_would_show(&view, positions):
        gather_in_parts(&view, &source, positions, MODES[mode], stop)
    else:
        gather(&view, &source, positions, MODES[mode], first, stop, out is None, stream)
    taken = result.finish()
    return taken[()] if out is None and view.rank == 0 and type(taken) is cnp.ndarray else taken


@cython.final
cdef class Blocks:
    """One side's index list, checked and turned into offsets once for each extent and stride."""

    cdef cnp.ndarray indices
    cdef bint written
    cdef dict tables

    cdef cnp.ndarray offsets(self, extent_t extent, stride_t stride, int axis):
        key = extent, stride
        table = self.tables.get(key)
        if table is not None:
            return table
        cdef cnp.ndarray listed = self.indices
        if self.written and stride != 1:  # from the very positions that were found distinct
            listed = self.offsets(extent, 1, axis)
        table = offsets_of(listed, extent, stride, axis, RAISE)
        if self.written and stride == 1:
            repeated = first_shared(table, None, extent)
            if repeated is not None:
                raise ValueError(f"dst_index names block {repeated} more than once")
        self.tables[key] = table
        return table

    cdef cnp.ndarray positions(self, const View* view, int axis):
        return self.offsets(view.shape[axis], 1, axis)

    cdef const stride_t* table(self, const View* view, int axis) except? NULL:
        return table_of(self.offsets(view.shape[axis], view.strides[axis], axis))


cdef Blocks read_blocks(object indices, str name, bint written, object stream):
    cdef Blocks blocks = Blocks.__new__(Blocks)
    blocks.indices = read_indices(indices, False, stream)
    blocks.written, blocks.tables = written, {}
    if blocks.indices.ndim > 1:
        raise ValueError(f"{name} must be one list of indices, not of shape {np.shape(indices)}")
    return blocks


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
    shared = first_shared(written.positions(dst, axis), read.positions(src, axis), dst.shape[axis])
    return shared is not None


cdef int add_blocks(
    Job job, object dst, object src, Blocks written, Blocks read, object axis, bint entangled
) except -1:
    cdef View to, source
    cdef Extras extras
    _dst_owner = read_destination(dst, &to)
    _src_owner = read_source(src, &source)
    cdef int along = normalize_axis(axis, to.rank)
    cdef int other
    for other in range(to.rank):
        if source.rank != to.rank or other != along and source.shape[other] != to.shape[other]:
            raise ValueError(
                f"shapes {shape_of(&to)} and {shape_of(&source)} differ outside axis {along}"
            )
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
    to.shape[along] = source.shape[along] = cnp.PyArray_SIZE(written.indices)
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
    cdef Blocks written = read_blocks(dst_index, "dst_index", True, stream)
    cdef Blocks read = read_blocks(src_index, "src_index", False, stream)
    if cnp.PyArray_SIZE(written.indices) != cnp.PyArray_SIZE(read.indices):
        raise ValueError(
            f"dst_index has {written.indices.size} entries but src_index has {read.indices.size}"
        )
    cdef Job job = block_job(dsts, srcs, written, read, axis, stream, False)
    if len(dsts) > 1 and not job.untangle():  # one pair may write what another reads
        job = block_job(dsts, srcs, written, read, axis, stream, True)
    job.run()
    for array in dsts:
        mark_written(array)
