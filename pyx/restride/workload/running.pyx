"""Runs a plan: checks the arguments, allocates the results, and points the passes at them."""

from importlib import import_module

from restride.workload.steps import ArgumentView, Call, Tensor, map_leaves

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_Calloc, PyMem_Free

from restride.host.engine cimport run_passes
from restride.interop.array cimport ARRAYS, Array, new_array
from restride.interop.library cimport NUMPY, Library
from restride.interop.reading cimport asarray, device_use, library_of, mark_written
from restride.interop.recording cimport current_recorder
from restride.interop.results cimport Result, library_for, new_result
from restride.plan.sizes cimport MAX_RANK, extent_t
from restride.plan.view cimport (
    Location, View, copy_view, is_dense, on_host, set_dtype, set_shape, size_of, sort_axes,
)
from restride.runtime.devices cimport Device, public_device
from restride.runtime.dispatch cimport run_batches
from restride.workload.arguments cimport Arguments, suits
from restride.workload.moves cimport locate_constant
from restride.workload.passes cimport Pass
from restride.workload.scratch cimport Arena, arena_for
from restride.workload.tensors cimport TensorInfo, info_of, read_named

cnp.import_array()


cdef enum:
    MOST_PROGRAMS = 16


@cython.final
cdef class Output:
    """A result. Its library is the one that the eager calls would have arrived at."""

    cdef Location at
    cdef list lineage  # TensorInfos, from the first that was made to the result itself
    cdef Py_ssize_t origin  # the argument whose library the first is like, or -1
    cdef Library first
    cdef Library library
    cdef int order[MAX_RANK]

    def __cinit__(self, tensor):
        self.lineage, self.origin = [], -1
        sort_axes(&info_of(tensor).layout, self.order)
        while type(tensor) is Tensor and tensor.position is None:
            self.lineage.insert(0, info_of(tensor))
            tensor = tensor.like
        if type(tensor) is Tensor:
            self.origin = tensor.position
        elif tensor in ("numpy", "restride"):
            self.follow(NUMPY if tensor == "numpy" else ARRAYS)
        else:
            self.follow(import_module(tensor).LIBRARY)

    cdef int follow(self, Library first) except -1:
        cdef TensorInfo info
        cdef Library library = first
        for info in self.lineage:
            if info.layout.element.swapped and not library.keeps_byte_order:
                library = NUMPY
            library = library_for(&info.layout, library)
        self.first, self.library = first, library
        return 0

    cdef Result allocate(self, tuple arrays, object stream):
        cdef View view
        cdef TensorInfo info = self.lineage[len(self.lineage) - 1]
        if self.origin >= 0 and library_of(arrays[self.origin]) is not self.first:
            self.follow(library_of(arrays[self.origin]))
        copy_view(&view, &info.layout)
        result = new_result(&view, info.dtype, self.order, view.at.device, self.library, stream)
        self.at = view.at
        return result


@cython.final
cdef class Program:
    """A plan as Moves."""

    cdef list arenas
    cdef dict locations  # by tensor, the address of a Location
    cdef Location* own  # of the arenas, then of the constants
    cdef list on_devices  # the addresses of the Locations that are off the host, arenas aside
    cdef bint stays_on_host
    cdef list stages  # each a list of Passes, or a Call
    cdef list batches  # for the host, if there is one stage and nothing has moved since

    def __cinit__(self, plan, dict locations):
        cdef dict used = {
            access.tensor: None
            for steps in plan.passes for step in steps for access in (step.dst, *step.reads)
        }
        cdef list own = plan.arenas + [tensor for tensor in used if tensor.values is not None]
        cdef Py_ssize_t position
        self.arenas, self.locations = plan.arenas, locations.copy()
        self.own = <Location*>PyMem_Calloc(len(own), sizeof(Location))
        if not self.own:
            raise MemoryError(f"cannot allocate a list of {len(own)} tensors")
        for position, tensor in enumerate(own):
            self.locations[tensor] = <size_t>&self.own[position]
            if tensor.values is not None:
                locate_constant(&self.own[position], tensor)
        off_host = [tensor for tensor in used if not on_host((<Device>tensor.device).id)]
        self.on_devices = [self.locations[t] for t in off_host if t not in plan.arenas]
        self.stays_on_host, self.stages = not off_host, []
        for steps in plan.passes:
            self.add_stage(steps)

    def __dealloc__(self):
        PyMem_Free(self.own)

    cdef int add_stage(self, list steps) except -1:
        cdef Py_ssize_t count = len(self.stages)
        if type(steps[0]) is Call:
            self.stages.append(steps[0])
        elif count and type(self.stages[count - 1]) is list:
            self.stages[count - 1].append(Pass(steps, self.locations))
        else:
            self.stages.append([Pass(steps, self.locations)])
        return 0


@cython.final
cdef class Runner:
    """All that a run changes. Runs that go on at the same time have one each."""

    cdef Arguments arguments
    cdef dict outputs
    cdef dict locations
    cdef dict programs
    cdef Program program
    cdef list arenas

    def __cinit__(self, recording, written):
        cdef Py_ssize_t position
        self.arguments = Arguments(recording, written)
        self.outputs = {tensor: Output(tensor) for tensor in recording.results}
        self.locations, self.programs, self.arenas = {}, {}, []
        for position, tensor in enumerate(recording.arguments):
            self.locations[tensor] = <size_t>&self.arguments.each[position].at
        for tensor, output in self.outputs.items():
            self.locations[tensor] = <size_t>&(<Output>output).at

    cdef int choose_program(self, Executable workload) except -1:
        key = tuple(self.arguments.layouts().items()), self.arguments.entangled
        self.program = self.programs.pop(key, None) or Program(workload._plan(*key), self.locations)
        self.programs[key] = self.program
        if len(self.programs) > MOST_PROGRAMS:
            del self.programs[next(iter(self.programs))]
        self.program.batches, self.arguments.rearranged = None, False
        return 0

    cdef object run(self, Executable workload, tuple given, object stream, object scratch):
        cdef View lent
        cdef dict results = None
        self.arguments.take(given)
        if self.arguments.rearranged:
            self.choose_program(workload)
        cdef Program program = self.program
        lender = None if scratch is None else self.read_scratch(workload, scratch, &lent)
        if self.outputs:
            results = {
                tensor: (<Output>output).allocate(self.arguments.arrays, stream)
                for tensor, output in self.outputs.items()
            }
        if self.arguments.moved or results:
            program.batches, self.arguments.moved = None, False
        uses = None if program.stays_on_host else [
            device_use(<const Location*><size_t>at) for at in program.on_devices
        ]
        owners = self.place_arenas(NULL if scratch is None else &lent, stream, uses)
        if program.stays_on_host and stream is None and program.batches is not None:
            run_passes(program.batches)
        else:
            kept = self.arguments.arrays, self.arguments.owners, results, owners, lender
            self.run_stages(stream, uses, kept)
        self.arguments.mark_destinations()
        if scratch is not None:
            mark_written(scratch)
        return give_back(workload.returned, self.arguments.arrays, results)

    cdef object read_scratch(self, Executable workload, object scratch, View* view):
        owner = read_named(scratch, view, True, "scratch")
        if not is_dense(view, False):
            raise ValueError("scratch must be contiguous")
        cdef extent_t size = size_of(view) * view.element.size
        needs = [n for d, n in workload._needs.items() if suits(view.at.device, (<Device>d).id)]
        if not needs:
            raise ValueError(
                f"scratch is on {public_device(view.at.device)}, but the workload's is on "
                f"{' and '.join([str(device) for device in workload._needs])}"
            )
        if size < max(needs):
            raise ValueError(f"scratch has {size} bytes, but the workload needs {max(needs)}")
        self.arguments.refuse_overlap(view, "scratch")
        return owner

    cdef list place_arenas(self, const View* lent, object stream, list uses):
        """Returns their owners. Other strides may need more than the caller was told to lend."""
        cdef Program program = self.program
        cdef Location at
        cdef Py_ssize_t position
        cdef list owners = [] if program.arenas else None
        for position, tensor in enumerate(program.arenas):
            device = (<Device>tensor.device).id
            if lent != NULL and suits(lent.at.device, device) and (
                size_of(lent) * lent.element.size >= tensor.size
            ):
                at, lent = lent.at, NULL
            else:
                arena = arena_for(self.arenas, device, tensor.size, stream, uses)
                at = (<Arena>arena).at
            owners.append(<object>at.owner)
            if at.offset != program.own[position].offset:
                program.batches = None
            program.own[position] = at
            if not on_host(device):
                uses.append(device_use(&at))
        return owners

    cdef int run_stages(self, object stream, list uses, tuple kept) except -1:
        cdef Program program = self.program
        cdef list batches
        for stage in program.stages:
            if type(stage) is not list:
                dst, *sources = map(self.operand, (stage.dst, *stage.reads), stage.dtypes)
                stage.function(*sources, out=dst, stream=stream)
            elif program.stays_on_host and stream is None:
                batches = [(<Pass>each).for_the_host() for each in stage]
                program.batches = batches if len(program.stages) == 1 else None
                run_passes(batches)
            else:
                run_batches([(<Pass>each).merged(kept) for each in stage], stream, uses or None)
        return 0

    def operand(self, access, dtype):
        """An Access as an Array, for a Call."""
        cdef View view
        view.at = (<const Location*><size_t>self.program.locations[access.tensor])[0]
        view.at.offset += <extent_t>access.offset
        position = access.tensor.position
        view.writable = True
        view.negated = 0 if position is None else self.arguments.each[<Py_ssize_t>position].negated
        set_dtype(&view, dtype)
        set_shape(&view, access.shape)
        for axis, stride in enumerate(access.strides):
            view.strides[axis] = stride
        return new_array(&view)


cdef object view_of(object array, tuple path):
    if path and not isinstance(array, (cnp.ndarray, Array)):
        array = asarray(array)
    for method, arguments in path:
        array = getattr(array, method)(*arguments)
    return array


cdef object give_back(object returned, tuple arrays, dict results):
    """What the function returned, with this run's arrays in it."""
    if returned is None:
        return None
    if type(returned) is Tensor:
        return (<Result>results[returned]).finish()
    if type(returned) is ArgumentView:
        return view_of(arrays[returned.position], returned.path)
    return give_back_nested(returned, arrays, results or {})


cdef object give_back_nested(object returned, tuple arrays, dict results):
    finished = {tensor: (<Result>result).finish() for tensor, result in results.items()}

    def fill(leaf):
        if type(leaf) is ArgumentView:
            return view_of(arrays[leaf.position], leaf.path)
        return finished[leaf] if type(leaf) is Tensor else leaf

    return map_leaves(fill, returned)


cdef class Executable:
    """The part of a Workload that runs. Its subclass makes the plans."""

    cdef readonly object _recording
    cdef readonly dict _needs  # the bytes of scratch, by device
    cdef object returned
    cdef set written
    cdef list idle  # Runners

    def __init__(self, recording, dict needs):
        self._recording, self._needs, self.returned = recording, needs, recording.returned
        self.written = {step.dst.tensor for each in recording.operations for step in each.steps}
        self.idle = []

    def __call__(self, *arguments, stream=None, scratch=None):
        """Run on these arrays, and return what the function would.

        `scratch` is a contiguous array of `scratch_bytes` to use instead of the workload's own.
        """
        if current_recorder() is not None:
            raise TypeError("a workload cannot run inside a build: call its function instead")
        cdef Runner runner = self.idle.pop() if self.idle else Runner(self._recording, self.written)
        try:
            return runner.run(self, arguments, stream, scratch)
        finally:
            runner.arguments.release()
            self.idle.append(runner)
