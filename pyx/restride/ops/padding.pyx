"""`pad`. Every part of the border comes straight from the source, so all can run at once."""

from functools import partial

import numpy as np

from restride.interop.reading cimport overrides_numpy, read_source
from restride.interop.recording cimport current_recorder
from restride.interop.results cimport (
    Result, given_result, library_like, new_result, result_device,
)
from restride.ops.borders cimport Cover, Margins, Stretch, as_pairs, cover_axis, read_margins
from restride.ops.by_numpy cimport values_of
from restride.ops.copying cimport check_casting
from restride.ops.fetching cimport on_the_host
from restride.ops.job cimport DISJOINT, Job, new_job
from restride.ops.scalars cimport constant_like
from restride.plan.overlap cimport may_overlap
from restride.plan.sizes cimport MAX_RANK, add_overflows, extent_t
from restride.plan.view cimport (
    View, broadcast, copy_view, fortran_order, insert_axis, is_dense, narrow, size_of,
)
from restride.runtime.dispatch cimport await_stream

cdef int MOST_PIECES = 20000  # of a border; they multiply with each padded axis
# The modes that have kernels, and the keyword that each takes.
cdef dict NATIVE_MODES = {
    "constant": "constant_values", "edge": None, "reflect": "reflect_type",
    "symmetric": "reflect_type", "wrap": None,
}


cdef int add_constant(
    Job job, const View* region, int axis, extent_t start, extent_t count, object constant
) except -1:
    cdef View margin, filler
    copy_view(&margin, region)
    narrow(&margin, axis, start, count)
    read_source(constant, &filler)
    broadcast(&filler, &margin)
    return job.add(&margin, &filler, NULL, False)


cdef int add_constant_border(
    Job job, const View* whole, const View* source, const Margins* margins, object values
) except -1:
    """As in NumPy, a corner takes the value of the later axis."""
    cdef View region
    cdef int axis, side
    cdef extent_t start, count
    cdef list pairs = as_pairs(on_the_host(values, job.stream), whole.rank, "constant_values")
    value = constant = None
    copy_view(&region, whole)
    for axis in reversed(range(whole.rank)):
        for side in range(2):
            count = margins[axis].after if side else margins[axis].before
            start = region.shape[axis] - count if side else 0
            if not count:
                continue
            if constant is None or pairs[axis][side] is not value:
                value = pairs[axis][side]
                constant = constant_like(value, <object>source.dtype)
            add_constant(job, &region, axis, start, count, constant)
        narrow(&region, axis, margins[axis].before, source.shape[axis])
    return job.add(&region, source, NULL, not job.fresh and may_overlap(whole, source))


cdef int add_stretches(
    Job job, const View* dst, const View* src, str mode, const Margins* margins, int axes,
    bint overlaps,
) except -1:
    """Add every combination of one stretch from each of the first `axes`."""
    cdef View to, source
    cdef Cover cover
    cdef Stretch stretch
    cdef int axis = axes - 1
    if not axes:
        return job.add(dst, src, NULL, overlaps)
    cover_axis(&cover, mode, src.shape[axis], margins[axis])
    for stretch in cover.stretches[:cover.count]:
        copy_view(&to, dst)
        copy_view(&source, src)
        narrow(&to, axis, margins[axis].before + stretch.start, stretch.length)
        narrow(&source, axis, stretch.source, stretch.length)
        source.strides[axis] *= stretch.step
        if stretch.repeats > 1:
            insert_axis(&to, to.rank, stretch.repeats, stretch.period * to.strides[axis])
            insert_axis(&source, source.rank, stretch.repeats, 0)
        add_stretches(job, &to, &source, mode, margins, axis, overlaps)
    return 0


cdef bint has_kernel(
    object mode, dict keywords, const View* source, const Margins* margins
) except -1:
    """False if the border is better left to NumPy."""
    cdef Cover cover
    cdef double pieces = 1
    cdef int axis
    if not isinstance(mode, str) or mode not in NATIVE_MODES:
        return False
    unknown = keywords and keywords.keys() - {NATIVE_MODES[mode]}
    if unknown:
        raise ValueError(f"unsupported keyword arguments for mode {mode!r}: {unknown}")
    if mode == "constant":
        return True
    if keywords.get("reflect_type") == "odd" or 2 * source.rank > MAX_RANK and mode != "edge":
        return False
    for axis in range(source.rank):
        if not source.shape[axis] and (margins[axis].before or margins[axis].after):
            raise ValueError(f"axis {axis} is empty, so mode {mode!r} has nothing to extend")
        cover_axis(&cover, str(mode), source.shape[axis], margins[axis])
        pieces *= cover.count
    return pieces <= MOST_PIECES


cdef list widths_of(const Margins* margins, int rank):
    return [(margins[axis].before, margins[axis].after) for axis in range(rank)]


def pad(array, pad_width, mode="constant", *, out=None, like=None, stream=None, **kwargs):
    """Pad an array, as `np.pad` does.

    The modes constant, edge, reflect, symmetric and wrap take one pass. NumPy does the others.
    """
    cdef View source, view, padded
    cdef Result result
    cdef Margins margins[MAX_RANK]
    cdef int order[MAX_RANK]
    cdef int axis
    if overrides_numpy(array) and out is None:
        return np.pad(array, pad_width, mode, **kwargs)
    _owner = read_source(array, &source)
    read_margins(margins, on_the_host(pad_width, stream), source.rank)
    cdef bint native = has_kernel(mode, kwargs, &source, margins)
    if not native and current_recorder() is None:
        await_stream(stream)
        widths = widths_of(margins, source.rank)
        _owner = read_source(np.pad(values_of(&source), widths, mode, **kwargs), &source)
        read_margins(margins, 0, source.rank)
        native, mode, kwargs = True, "constant", {}
    copy_view(&padded, &source)
    for axis in range(source.rank):
        if add_overflows(
            source.shape[axis], margins[axis].before + margins[axis].after, &padded.shape[axis]
        ):
            raise ValueError("the padded array would be too big")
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
    job.expect(&view)
    if not native:
        again = partial(pad, pad_width=widths_of(margins, source.rank), mode=mode, **kwargs)
        job.recorder.add_call(again, &view, &source)
    elif mode == "constant":
        add_constant_border(job, &view, &source, margins, kwargs.get("constant_values", 0))
    elif size_of(&view):
        add_stretches(
            job, &view, &source, str(mode), margins, source.rank, may_overlap(&view, &source)
        )
    job.run()
    return result.finish()
