"""Copies into arrays that exist: `copyto`, `copyto_many` and `explain`."""

import numpy as np

from restride.interop.reading cimport (
    mark_written, overrides_numpy, read_destination, read_source,
)
from restride.ops.job cimport DISJOINT, IN_TURN, Job, new_job, transfer
from restride.ops.scalars cimport is_python_scalar, scalar_like
from restride.plan.batch cimport Batch
from restride.plan.element cimport check_cast, dtype_name
from restride.plan.overlap cimport may_overlap
from restride.plan.view cimport broadcast, shape_of
from restride.runtime.dispatch cimport await_stream, describe_route

cdef str SAME_KIND = "same_kind"


cdef int check_casting(const View* dst, const View* src, object casting) except -1:
    if casting is SAME_KIND and dst.dtype == src.dtype:
        return 0
    return check_cast(<object>src.dtype, <object>dst.dtype, casting)


cdef object read_source_for(const View* dst, object src, View* view, object casting):
    """Read a source, check that it may be cast to `dst`, and broadcast it."""
    if is_python_scalar(src):
        owner = read_source(scalar_like(src, <object>dst.dtype, casting), view)
    else:
        is_string = type(src) is bytes and (<object>dst.dtype).kind in "OSTU"
        owner = read_source(np.array(src) if is_string else src, view)
        check_casting(dst, view, casting)
    broadcast(view, dst)
    return owner


def copyto(dst, src, casting=SAME_KIND, where=True, *, stream=None):
    """Copy `src` into `dst`, broadcasting and casting as `np.copyto` does.

    Either may have any strides, library and device. If they overlap, the source is read first.
    """
    cdef View to, source
    cdef Job job
    if overrides_numpy(dst) or overrides_numpy(src):
        return np.copyto(dst, src, casting, where)
    _dst_owner = read_destination(dst, &to)
    _src_owner = read_source_for(&to, src, &source, casting)
    if where is True:
        transfer(&to, &source, NULL, None, False, stream)
    else:
        await_stream(stream)
        job = new_job(DISJOINT, stream, False)
        job.add_numpy_copy(&to, &source, True, where)
        job.run()
    mark_written(dst)


cdef int add_pair(Job job, object dst, object src, object casting) except -1:
    cdef View to, source
    _dst_owner = read_destination(dst, &to)
    _src_owner = read_source_for(&to, src, &source, casting)
    return job.add(&to, &source, NULL, may_overlap(&to, &source))


def copyto_many(dsts, srcs, casting=SAME_KIND, *, stream=None):
    """`copyto` on each pair in order, with every pair checked before anything is written."""
    cdef list destinations = list(dsts), sources = list(srcs)
    cdef Job job = new_job(IN_TURN, stream, False)
    cdef Py_ssize_t pair
    if len(destinations) != len(sources):
        raise ValueError(f"there are {len(destinations)} destinations but {len(sources)} sources")
    for pair in range(len(sources)):
        try:
            add_pair(job, destinations[pair], sources[pair], casting)
        except Exception as error:
            error.add_note(f"in pair {pair} of copyto_many")
            raise
    job.run()
    for dst in destinations:
        mark_written(dst)


cdef str describe_step(object step):
    cdef Py_ssize_t position
    if type(step) is not Batch:
        return "route: by NumPy"
    return "\n".join(
        [describe_route((<Batch>step).moves[position]) for position in range((<Batch>step).count)]
    )


def explain(dst, src, casting=SAME_KIND):
    """Say what `copyto(dst, src)` would do: merged axes, kernel, threads and route."""
    cdef View to, source
    cdef Job job = new_job(DISJOINT, None, False)
    _dst_owner = read_destination(dst, &to)
    _src_owner = read_source_for(&to, src, &source, casting)
    job.add(&to, &source, NULL, may_overlap(&to, &source))
    lines = [
        f"copy: shape {shape_of(&to)}, {dtype_name(<object>source.dtype)} to "
        f"{dtype_name(<object>to.dtype)}"
    ]
    if job.snapshots is not None:
        lines.append("overlap: the source goes through a temporary")
    steps = [describe_step(step) for step in job.close()]
    if overrides_numpy(dst) or overrides_numpy(src):
        steps = [describe_step(np.copyto)]
    return "\n".join(lines + (steps or ["nothing to do"]))
