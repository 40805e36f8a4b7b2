"""`pad`. Every part of the border comes straight from the source, so all can run at once."""

from functools import partial
from math import prod

import numpy as np

from restride.ops.borders import as_pairs, pad_widths, stretches_of

from restride.interop.reading cimport overrides_numpy, read_source
from restride.interop.recording cimport current_recorder
from restride.interop.results cimport (
    Result, given_result, library_like, new_result, result_device,
)
from restride.ops.by_numpy cimport values_of
from restride.ops.copying cimport check_casting
from restride.ops.fetching cimport on_the_host
from restride.ops.job cimport DISJOINT, Job, new_job
from restride.ops.scalars cimport constant_like
from restride.plan.overlap cimport may_overlap
from restride.plan.sizes cimport MAX_RANK
from restride.plan.view cimport (
    View, broadcast, copy_view, fortran_order, insert_axis, is_dense, narrow, set_shape, shape_of,
    size_of,
)
from restride.runtime.dispatch cimport await_stream

cdef int MOST_PIECES = 20000  # of a border; they multiply with each padded axis
# The modes that have kernels, and the keyword that each takes.
cdef dict NATIVE_MODES = {
    "constant": "constant_values", "edge": None, "reflect": "reflect_type",
    "symmetric": "reflect_type", "wrap": None,
}


cdef int add_constant(
    Job job, const View* region, int axis, object start, object count, object value, object dtype
) except -1:
    cdef View margin, filler
    if not count:
        return 0
    copy_view(&margin, region)
    narrow(&margin, axis, start, count)
    _owner = read_source(constant_like(value, dtype), &filler)
    broadcast(&filler, &margin)
    return job.add(&margin, &filler, NULL, False)


cdef int add_constant_border(
    Job job, const View* whole, const View* source, list widths, object values
) except -1:
    """As in NumPy, a corner takes the value of the later axis."""
    cdef View region
    cdef int axis
    dtype = <object>source.dtype
    pairs = as_pairs(on_the_host(values, job.stream), whole.rank, "constant_values")
    copy_view(&region, whole)
    for axis in reversed(range(whole.rank)):
        before, after = widths[axis]
        add_constant(job, &region, axis, 0, before, pairs[axis][0], dtype)
        add_constant(job, &region, axis, before + source.shape[axis], after, pairs[axis][1], dtype)
        narrow(&region, axis, before, source.shape[axis])
    return job.add(&region, source, NULL, not job.fresh and may_overlap(whole, source))


cdef int add_stretches(
    Job job, const View* dst, const View* src, list axes, list widths, int axis, bint overlaps
) except -1:
    """Add every combination of one stretch from each axis from `axis` on."""
    cdef View to, source
    if axis == len(axes):
        return job.add(dst, src, NULL, overlaps)
    for start, length, first, step, repeats, period in axes[axis]:
        copy_view(&to, dst)
        copy_view(&source, src)
        narrow(&to, axis, widths[axis][0] + start, length)
        narrow(&source, axis, first, length)
        source.strides[axis] *= step
        if repeats > 1:
            insert_axis(&to, to.rank, repeats, period * to.strides[axis])
            insert_axis(&source, source.rank, repeats, 0)
        add_stretches(job, &to, &source, axes, widths, axis + 1, overlaps)
    return 0


cdef list plan_border(object mode, dict keywords, tuple shape, list widths):
    """Each axis's stretches; none for a constant; None if the border is better left to NumPy."""
    if not isinstance(mode, str) or mode not in NATIVE_MODES:
        return None
    unknown = keywords.keys() - {NATIVE_MODES[mode]}
    if unknown:
        raise ValueError(f"unsupported keyword arguments for mode {mode!r}: {unknown}")
    if mode == "constant":
        return []
    if keywords.get("reflect_type") == "odd" or 2 * len(shape) > MAX_RANK and mode != "edge":
        return None
    for axis, extent in enumerate(shape):
        if not extent and any(widths[axis]):
            raise ValueError(f"axis {axis} is empty, so mode {mode!r} has nothing to extend")
    axes = [stretches_of(mode, extent, *pair) for extent, pair in zip(shape, widths)]
    return axes if prod(map(len, axes)) <= MOST_PIECES else None


def pad(array, pad_width, mode="constant", *, out=None, like=None, stream=None, **kwargs):
    """Pad an array, as `np.pad` does.

    The modes constant, edge, reflect, symmetric and wrap take one pass. NumPy does the others.
    """
    cdef View source, view, padded
    cdef Result result
    cdef int order[MAX_RANK]
    if overrides_numpy(array) and out is None:
        return np.pad(array, pad_width, mode, **kwargs)
    _owner = read_source(array, &source)
    cdef list widths = pad_widths(on_the_host(pad_width, stream), source.rank)
    cdef list axes = plan_border(mode, kwargs, shape_of(&source), widths)
    if axes is None and current_recorder() is None:
        await_stream(stream)
        _owner = read_source(np.pad(values_of(&source), widths, mode, **kwargs), &source)
        widths, mode = [(0, 0)] * source.rank, "constant"
    copy_view(&padded, &source)
    set_shape(&padded, [extent + sum(pair) for extent, pair in zip(shape_of(&source), widths)])
    if out is None:
        copy_view(&view, &padded)
        fortran = is_dense(&source, True) and not is_dense(&source, False)
        result = new_result(
            &view, <object>source.dtype, fortran_order(order, view.rank) if fortran else NULL,
            result_device(&source), library_like(like, array), stream,
        )
    else:
        result = given_result(out, &view, &padded)
        check_casting(&view, &source, "same_kind")
    cdef Job job = new_job(DISJOINT, stream, out is None)
    if axes is None and job.recorder is not None:
        job.recorder.add_call(partial(pad, pad_width=widths, mode=mode, **kwargs), &view, &source)
    elif mode == "constant":
        add_constant_border(job, &view, &source, widths, kwargs.get("constant_values", 0))
    elif size_of(&view):
        add_stretches(job, &view, &source, axes, widths, 0, may_overlap(&view, &source))
    job.run()
    return result.finish()
