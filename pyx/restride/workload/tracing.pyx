"""Calls a function on traced tensors, and records what restride's operations would do."""

from copy import deepcopy
from functools import partial

import numpy as np

from restride.ops.converting import to
from restride.ops.creating import copy, empty
from restride.workload.planning import copy_into
from restride.workload.steps import (
    ArgumentView, Call, MemoryType, Operation, Recording, Tensor, map_leaves,
)

cimport cython

from restride.interop.array cimport ARRAYS, new_array
from restride.interop.library cimport Library
from restride.interop.reading cimport library_of, read_source
from restride.interop.recording cimport Recorder, swap_recorder
from restride.plan.move cimport Move
from restride.plan.view cimport View, copy_view, on_host, shape_of, size_of, strides_of
from restride.runtime.devices cimport public_device
from restride.workload.moves cimport access_of, step_of, tensor_of
from restride.workload.tensors cimport TensorInfo, info_of, new_tensor, refuse_reading


@cython.final
cdef class Like(Library):
    """Stands for the library that a traced tensor will have in each run."""

    cdef object tensor

    cdef bint holds(self, const View* view) except -1:
        return True


cdef str name_of(Library library):
    """As `restride.workload.running` looks it up again, perhaps in another process."""
    if library is ARRAYS:
        return "restride"
    return "numpy" if library.keeps_byte_order else type(library).__module__


@cython.final
cdef class Trace(Recorder):
    cdef object context
    cdef dict likes  # by tensor, for each that this build may use
    cdef list temporaries
    cdef list operations
    cdef list steps  # of the operation under way
    cdef dict results

    cdef int admit(self, object tensor) except -1:
        if tensor in self.likes:
            return 0
        subject = "a TensorInfo" if tensor.id is None else f"tensor {tensor.id}"
        if tensor.position is not None:
            subject += f" ({tensor.name})"
        if tensor.context is not None and tensor.context is not self.context:
            raise ValueError(f"{subject} belongs to another WorkloadContext")
        if tensor.memory_type in (None, MemoryType.USER):
            raise ValueError(f"{subject} is not an argument of the function that is being built")
        if not tensor.declared:
            raise ValueError(f"{subject} belongs to another workload")
        return self.adopt(tensor)

    cdef int adopt(self, object tensor) except -1:
        self.likes[tensor] = None
        self.temporaries.append(tensor)
        return 0

    cdef Library library_like(self, object array):
        cdef Like like
        if type(array) is not TensorInfo:
            return library_of(array)
        tensor = (<TensorInfo>array)._tensor
        self.admit(tensor)
        if self.likes[tensor] is None:
            like = self.likes[tensor] = Like(keeps_byte_order=True)
            like.tensor = tensor
        return self.likes[tensor]

    cdef bint has_fixed_strides(self, object array) except -1:
        return type(array) is not TensorInfo or (<TensorInfo>array)._tensor.position is None

    cdef object allocate(self, View* view, const int* order, Library library):
        tensor = new_tensor(view)
        tensor.like = (<Like>library).tensor if type(library) is Like else name_of(library)
        self.adopt(tensor)
        cdef TensorInfo info = info_of(tensor)
        copy_view(view, &info.layout)
        return info

    cdef int check_readable(self, const View* view) except -1:
        tensor = tensor_of(&view.at)
        return 0 if tensor is None else refuse_reading(tensor)

    cdef int add_move(self, const Move* move) except -1:
        if tensor_of(&move.dst.at) is None:
            refuse_captured_destination()
        self.steps.append(step_of(move))
        return 0

    cdef int end_operation(self, bint disjoint) except -1:
        if self.steps:
            self.operations.append(Operation(self.steps, disjoint))
            self.steps = []
        return 0

    cdef int add_call(self, object function, const View* dst, const View* src) except -1:
        keywords = {
            name: value if callable(value) else deepcopy(value)
            for name, value in function.keywords.items()
        }
        self.add_function(partial(function.func, **keywords), dst, src, NULL)
        return self.end_operation(True)

    cdef int add_numpy_copy(self, const View* dst, const View* src, object where) except -1:
        cdef View mask
        if where is True:
            return self.add_function(copy_into, dst, src, NULL)
        _owner = read_source(where, &mask)
        return self.add_function(copy_into, dst, src, &mask)

    cdef int add_function(
        self, object function, const View* dst, const View* src, const View* mask
    ) except -1:
        """It is tried once on blank arrays, so that what it refuses is refused by the build."""
        if tensor_of(&dst.at) is None:
            refuse_captured_destination()
        swap_recorder(None)
        try:
            reads = [call_source(src)] + ([call_source(mask)] if mask else [])
            accesses, samples = zip(*reads)
            with np.errstate(all="ignore"):
                function(*samples, out=blank_like(dst))
        finally:
            swap_recorder(self)
        if size_of(dst):
            dtypes = (<object>dst.dtype, *[sample.dtype for sample in samples])
            self.steps.append(Call(access_of(dst), accesses, dtypes, function))
        return 0

    def as_result(self, value):
        if type(value) is not TensorInfo:
            is_array = isinstance(value, np.ndarray) or hasattr(value, "__dlpack__")
            return self.as_result(copy(value)) if is_array else value
        cdef TensorInfo info = value
        tensor = info._tensor
        self.admit(tensor)
        if tensor.position is not None:
            return ArgumentView(tensor.position, info._path)
        if info._path or info.shape != tensor.shape or tensor.declared:  # a result owns its memory
            tensor = (<TensorInfo>copy(info))._tensor
        return self.results.setdefault(tensor, tensor)


cdef int refuse_captured_destination() except -1:
    raise ValueError(
        "a workload cannot write to an array that its function captures: pass it as an argument, "
        "or make it with restride.empty inside the function"
    )


cdef object blank_like(const View* view):
    dtype = <object>view.dtype
    if not on_host(view.at.device):
        return empty(shape_of(view), dtype, device=public_device(view.at.device))
    return np.full(shape_of(view), "0", dtype) if dtype.kind in "SU" else np.zeros(
        shape_of(view), dtype
    )


cdef tuple call_source(const View* view):
    """An Access, to a constant if the view is real, and an array to try the call on."""
    cdef View stored
    if tensor_of(&view.at) is not None:
        return access_of(view), blank_like(view)
    values = to(new_array(view), "cpu", like=np.empty(0))
    read_source(values, &stored)
    tensor = Tensor(
        shape_of(&stored), strides_of(&stored), values.dtype, public_device(stored.at.device)
    )
    tensor.values = values
    return access_of(&stored)._replace(tensor=tensor, offset=0), values


def record(function, context, name, parameters, arguments, traced):
    """Call `function(*traced)`, whose arrays are the tensors in `arguments`."""
    cdef Trace trace = Trace()
    trace.context, trace.likes = context, dict.fromkeys(arguments)
    trace.temporaries, trace.operations, trace.steps, trace.results = [], [], [], {}
    previous = swap_recorder(trace)
    try:
        returned = map_leaves(trace.as_result, function(*traced))
    finally:
        swap_recorder(previous)
    return Recording(
        name, parameters, arguments, trace.temporaries, trace.operations, list(trace.results),
        returned,
    )
