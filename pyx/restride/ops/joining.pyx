"""`concatenate`, `stack` and `split_copy`."""

from operator import index

import numpy as np

cimport numpy as cnp
from cpython.sequence cimport PySequence_Check

from restride.interop.reading cimport hold, overrides_numpy, read_source
from restride.interop.results cimport (
    Result, given_result, library_like, new_result, result_device,
)
from restride.ops.by_numpy cimport host_values, is_concrete
from restride.ops.copying cimport check_casting
from restride.ops.fetching cimport fetch, on_the_host
from restride.ops.inputs cimport END_TO_END, FLATTENED, STACKED, Inputs, Joint
from restride.ops.job cimport DISJOINT, LAST_WINS, Job, new_job
from restride.ops.lowering cimport ONE_MOVE, way_to_copy
from restride.ops.scalars cimport constant_like, is_python_scalar, scalar_like
from restride.plan.element cimport as_dtype
from restride.plan.overlap cimport may_overlap
from restride.plan.sizes cimport MAX_RANK, extent_t, stride_t
from restride.plan.view cimport (
    HOST, View, broadcast, copy_view, narrow, normalize_axis, reshape, shape_of, size_of,
)
from restride.runtime.devices cimport public_device

cnp.import_array()


cdef int add_margins(Job job, Inputs inputs, const View* whole, object fill) except -1:
    """Fill what each of a ragged stack's inputs leaves of its slot."""
    cdef View source, slot, margin, value
    cdef Py_ssize_t position
    cdef int axis
    constant = constant_like(on_the_host(fill, job.stream), <object>whole.dtype)
    for position in range(len(inputs.held)):
        inputs.read(position, &source)
        copy_view(&slot, whole)
        narrow(&slot, inputs.axis, position, 1)
        for axis in range(slot.rank):
            if source.shape[axis] < slot.shape[axis]:
                copy_view(&margin, &slot)
                narrow(&margin, axis, source.shape[axis], slot.shape[axis] - source.shape[axis])
                read_source(constant, &value)
                broadcast(&value, &margin)
                job.add(&margin, &value, NULL, False)
                slot.shape[axis] = source.shape[axis]
    return 0


cdef int add_inputs(Job job, Inputs inputs, const View* whole, object casting) except -1:
    cdef View source, slot
    cdef Py_ssize_t position
    cdef extent_t start = 0, traffic
    cdef int axis
    cdef stride_t address
    cdef bint repeatable = False  # the input before became the Batch's last Move, as it was
    job.keep(inputs.held)
    for position in range(len(inputs.held)):
        if repeatable and inputs.repeats(position):
            address = <stride_t>cnp.PyArray_DATA(inputs.held[position])
            job.batch.repeat(
                inputs.length(&source) * whole.strides[inputs.axis], address - source.at.offset
            )
            source.at.offset = address
            start += inputs.length(&source)
            continue
        inputs.read(position, &source)
        if inputs.joint == FLATTENED and is_python_scalar(inputs.given[position]):
            scalar = scalar_like(inputs.given[position], <object>whole.dtype, casting)
            read_source(scalar, &source)
        else:
            check_casting(whole, &source, casting)
        copy_view(&slot, whole)
        if inputs.joint == FLATTENED:
            narrow(&slot, 0, start, size_of(&source))
            reshape(&slot, source.shape, source.rank)
        else:
            for axis in range(slot.rank):
                narrow(&slot, axis, start if axis == inputs.axis else 0, source.shape[axis])
        start += inputs.length(&source)
        traffic = job.batch.traffic
        job.add(&slot, &source, NULL, not job.fresh and may_overlap(whole, &source))
        repeatable = (
            job.fresh and job.batch.repeats and whole.at.device.target == HOST
            and job.batch.traffic > traffic and way_to_copy(&slot, &source) == ONE_MOVE
        )
    return 0


cdef int check_room(const View* out, Inputs inputs) except -1:
    cdef int axis
    cdef bint fits = out.rank == inputs.result.rank
    for axis in range(out.rank if fits else 0):
        fits &= out.shape[axis] >= inputs.result.shape[axis]
    if not fits or out.shape[inputs.axis] != len(inputs.held):
        raise ValueError(
            f"out has shape {shape_of(out)}, but the inputs need {shape_of(&inputs.result)}"
        )
    return 0


cdef object numpys(Joint joint):
    return np.stack if joint == STACKED else np.concatenate


cdef object join(
    Joint joint, object arrays, object axis, object out, object dtype, object casting, object fill,
    object like, object stream,
):
    cdef Inputs inputs = Inputs.__new__(Inputs)
    cdef View view
    cdef Result result
    cdef int order[MAX_RANK]
    cdef Py_ssize_t position
    if not PySequence_Check(arrays):
        raise TypeError(f"the arrays must come in a sequence, not a {type(arrays).__name__}")
    inputs.joint, inputs.ragged, inputs.given = joint, fill is not None, list(arrays)
    if not inputs.given:
        raise ValueError("need at least one array to join")
    if out is not None and dtype is not None:
        raise TypeError(f"give out or dtype, not both; dtype is {dtype!r}")
    inputs.held = inputs.given.copy()
    for position, array in enumerate(inputs.given):
        if type(array) is not cnp.ndarray:
            inputs.held[position] = hold(array)
            if overrides_numpy(array) and fill is None:
                return numpys(joint)(inputs.given, axis, out, dtype=dtype, casting=casting)
    inputs.survey(axis)
    if out is not None:
        result = given_result(out, &view, NULL if inputs.ragged else &inputs.result)
        if inputs.ragged:
            check_room(&view, inputs)
    else:
        if inputs.other_device is not None:
            raise ValueError(
                f"the arrays are on {public_device(inputs.device)} and {inputs.other_device}: "
                "pass out="
            )
        if dtype is not None and not is_concrete(as_dtype(dtype)) and fill is None:
            values = [host_values(array) for array in inputs.held]
            return numpys(joint)(values, axis, dtype=dtype, casting=casting)
        copy_view(&view, &inputs.result)
        inputs.memory_order(order)
        dtype = inputs.result_dtype() if dtype is None else as_dtype(dtype)
        result = new_result(
            &view, dtype, order, inputs.device, library_like(like, inputs.given[0]), stream
        )
    cdef Job job = new_job(DISJOINT, stream, out is None)
    job.expect(&view)
    add_inputs(job, inputs, &view, casting)
    if inputs.ragged:
        add_margins(job, inputs, &view, fill)
    job.run()
    return result.finish()


def concatenate(
    arrays, /, axis=0, out=None, *, dtype=None, casting="same_kind", like=None, stream=None
):
    """Join arrays along an existing axis, as `np.concatenate` does."""
    joint = FLATTENED if axis is None else END_TO_END
    return join(joint, arrays, axis, out, dtype, casting, None, like, stream)


def stack(
    arrays, axis=0, out=None, *, dtype=None, casting="same_kind", fill=None, like=None, stream=None
):
    """Join arrays along a new axis, as `np.stack` does.

    With `fill`, the inputs may differ in shape: each is padded at the end to the largest shape, or
    to that of `out`.
    """
    return join(STACKED, arrays, axis, out, dtype, casting, fill, like, stream)


cdef list cut_points(object indices_or_sections, object extent, object stream):
    given = fetch(indices_or_sections, stream)
    if given.ndim:
        return [0, *[index(point) for point in given.tolist()], extent]
    sections = index(given.item())
    if sections <= 0 or extent % sections:
        raise ValueError(f"an axis of size {extent} does not split into {sections} equal sections")
    return [extent // sections * section for section in range(sections + 1)]


def split_copy(a, indices_or_sections, axis=0, *, out=None, like=None, stream=None):
    """The pieces of `np.split`, as contiguous copies. A None in `out` skips that piece."""
    cdef View source, piece, view
    cdef Py_ssize_t position
    cdef bint overlaps = False
    cdef list results = []
    _owner = read_source(a, &source)
    cdef int along = normalize_axis(axis, source.rank)
    cdef list points = cut_points(indices_or_sections, source.shape[along], stream)
    cdef list outs = None if out is None else list(out)
    if outs is not None:
        if len(outs) != len(points) - 1:
            raise ValueError(f"out has {len(outs)} entries for {len(points) - 1} pieces")
        for array in outs:
            if array is not None:
                _out_owner = read_source(array, &view)
                overlaps |= may_overlap(&view, &source)
    library = library_like(like, a)
    whole_axis = range(source.shape[along])
    cdef Job job = new_job(DISJOINT if outs is None else LAST_WINS, stream, outs is None)
    job.expect(&source)
    for position in range(len(points) - 1):
        chosen = whole_axis[points[position]:points[position + 1]]
        copy_view(&piece, &source)
        narrow(&piece, along, chosen.start, len(chosen))
        if outs is None:
            copy_view(&view, &piece)
            results.append(
                new_result(
                    &view, <object>source.dtype, NULL, result_device(&source), library, stream
                )
            )
        elif outs[position] is None:
            results.append(None)
            continue
        else:
            results.append(given_result(outs[position], &view, &piece))
            check_casting(&view, &piece, "same_kind")
        job.add(&view, &piece, NULL, overlaps)
    job.run()
    return [None if result is None else (<Result>result).finish() for result in results]
