"""Checks each run's arguments, and notices what has changed since the run before."""

from restride.workload.planning import layout_of

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.object cimport Py_SIZE
from cpython.ref cimport Py_INCREF
from cpython.sequence cimport PySequence_Fast_ITEMS
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from libc.string cimport memset

from restride.interop.reading cimport mark_written
from restride.plan.element cimport dtype_name
from restride.plan.overlap cimport may_overlap
from restride.plan.view cimport HOST, PINNED, same_device, shape_of, span_of
from restride.runtime.devices cimport Device, public_device
from restride.workload.tensors cimport read_named

cnp.import_array()

cdef size_t SCATTER = 0x9E3779B97F4A7C15ULL  # for Fibonacci hashing


cdef bint suits(DeviceId given, DeviceId wanted) noexcept:
    return same_device(given, wanted) or given.target == PINNED and wanted.target == HOST


cdef inline bint is_as_before(const Argument* argument, PyObject* given) noexcept:
    """Whether this is a plain ndarray that differs from the last run's in its address at most."""
    cdef int axis
    if type(<object>given) is not cnp.ndarray or not argument.known:
        return False
    cdef PyObject* base = cnp.PyArray_BASE(<cnp.ndarray>given)
    if base and (type(<object>base) is not cnp.ndarray or cnp.PyArray_BASE(<cnp.ndarray>base)):
        return False  # it may have come from `as_strided`
    if (
        <PyObject*>cnp.PyArray_DESCR(<cnp.ndarray>given) != argument.dtype
        or cnp.PyArray_NDIM(<cnp.ndarray>given) != argument.rank
        or argument.written and not cnp.PyArray_ISWRITEABLE(<cnp.ndarray>given)
        or argument.at.device.target != HOST
        or argument.negated
    ):
        return False
    cdef const cnp.npy_intp* shape = cnp.PyArray_DIMS(<cnp.ndarray>given)
    cdef const cnp.npy_intp* strides = cnp.PyArray_STRIDES(<cnp.ndarray>given)
    for axis in range(argument.rank):
        if shape[axis] != argument.shape[axis] or strides[axis] != argument.strides[axis]:
            return False
    return True


cdef inline PyObject* root_of(PyObject* array) noexcept:
    """For an array that `is_as_before`."""
    cdef PyObject* base = cnp.PyArray_BASE(<cnp.ndarray>array)
    cdef PyObject* root = base if base else array
    return root if cnp.PyArray_CHKFLAGS(<cnp.ndarray>root, cnp.NPY_ARRAY_OWNDATA) else NULL


cdef Py_ssize_t flatten(
    tuple arrays, Py_ssize_t filled, object given, list parameters, str name
) except -1:
    """Put the arrays among `given` into a new tuple. Returns how many it then has."""
    if not isinstance(given, (list, tuple)):
        raise TypeError(f"{name} must be a list or a tuple, not a {type(given).__name__}")
    if Py_SIZE(given) != len(parameters):
        raise ValueError(
            f"{name} has {len(given)} arrays, but the workload was built for {len(parameters)}"
        )
    cdef PyObject** members = PySequence_Fast_ITEMS(given)
    cdef PyObject** names = PySequence_Fast_ITEMS(parameters)
    cdef Py_ssize_t position
    for position in range(len(parameters)):
        if type(<object>names[position]) is tuple:
            inner_name, inner = <tuple>parameters[position]
            filled = flatten(arrays, filled, <object>members[position], inner, inner_name)
        else:
            Py_INCREF(<object>members[position])
            PyTuple_SET_ITEM(arrays, filled, <object>members[position])
            filled += 1
    return filled


cdef int refuse_description(const View* view, object tensor) except -1:
    if shape_of(view) != tensor.shape:
        raise ValueError(
            f"{tensor.name} has shape {shape_of(view)}, but the workload was built for "
            f"{tensor.shape}"
        )
    if <object>view.dtype != tensor.dtype:
        raise TypeError(
            f"{tensor.name} has dtype {dtype_name(<object>view.dtype)}, but the workload was "
            f"built for {dtype_name(tensor.dtype)}"
        )
    raise ValueError(
        f"{tensor.name} is on {public_device(view.at.device)}, but the workload was built for "
        f"{tensor.device}"
    )


cdef bint fits(const Argument* argument, const View* view) except -1:
    cdef int axis
    if view.rank != argument.rank or not suits(view.at.device, argument.device):
        return False
    for axis in range(view.rank):
        if view.shape[axis] != argument.shape[axis]:
            return False
    return view.dtype == argument.dtype or <object>view.dtype == <object>argument.dtype


cdef void fill_view(View* view, const Argument* argument) noexcept:
    cdef int axis
    view.at, view.element.size, view.rank = argument.at, argument.width, argument.rank
    for axis in range(view.rank):
        view.shape[axis], view.strides[axis] = argument.shape[axis], argument.strides[axis]


cdef inline stride_t start_of(const Argument* argument) noexcept:
    """Its lowest address. The memory of each handle is put at a scattered one."""
    cdef size_t scattered = <size_t>argument.at.handle * SCATTER >> 2
    return scattered + argument.at.offset + argument.reach.start


cdef void sort_starts(Start* starts, Start* spare, Py_ssize_t count) noexcept:
    """A merge sort, which is several times as quick as `qsort` and skips what is in order."""
    cdef Py_ssize_t half = count // 2, left = 0, right = half
    cdef bint from_right
    if count < 2:
        return
    if count > 2:
        sort_starts(starts, spare, half)
        sort_starts(starts + half, spare, count - half)
    if starts[half - 1].address <= starts[half].address:
        return
    for left in range(half):
        spare[left] = starts[left]
    left = 0
    while left < half:
        from_right = right < count and starts[right].address < spare[left].address
        starts[left + right - half] = starts[right] if from_right else spare[left]
        left, right = left + (not from_right), right + from_right


cdef bint overlap(const Argument* a, const Argument* b) noexcept:
    cdef View first, second
    fill_view(&first, a)
    fill_view(&second, b)
    return may_overlap(&first, &second)


@cython.final
cdef class Arguments:
    """One run at a time uses it."""

    def __cinit__(self, recording, written):
        cdef Argument* argument
        cdef Py_ssize_t position, used = 0
        self.tensors, self.name, self.parameters = (
            recording.arguments, recording.name, recording.parameters
        )
        self.count, self.entangled = len(self.tensors), frozenset()
        self.moved = self.rearranged = True
        cdef Py_ssize_t axes = sum([len(tensor.shape) for tensor in self.tensors])
        self.each = <Argument*>PyMem_Calloc(self.count, sizeof(Argument))
        self.by_address = <Start*>PyMem_Calloc(2 * self.count, sizeof(Start))
        self.numbers = <extent_t*>PyMem_Calloc(2 * axes, sizeof(extent_t))
        self.root_bits = int(2 * len(self.tensors) + 1).bit_length()
        self.by_root = <const Argument**>PyMem_Calloc(1 << self.root_bits, sizeof(Argument*))
        if not (self.each and self.by_address and self.numbers and self.by_root):
            raise MemoryError(f"cannot allocate a list of {self.count} arguments")
        for position, tensor in enumerate(self.tensors):
            argument = &self.each[position]
            dtype = tensor.dtype
            argument.dtype, argument.width = <PyObject*>dtype, dtype.itemsize
            argument.device, argument.written = (<Device>tensor.device).id, tensor in written
            argument.rank, argument.shape = len(tensor.shape), self.numbers + used
            argument.strides = argument.shape + argument.rank
            for extent in tensor.shape:
                self.numbers[used] = extent
                used += 1
            used += argument.rank

    def __dealloc__(self):
        PyMem_Free(self.each)
        PyMem_Free(self.by_address)
        PyMem_Free(self.numbers)
        PyMem_Free(self.by_root)

    cdef int take(self, tuple given) except -1:
        cdef Argument* argument
        cdef Py_ssize_t position
        cdef stride_t address
        if len(given) != len(self.parameters):
            names = [each[0] if type(each) is tuple else each for each in self.parameters]
            raise TypeError(
                f"the workload {self.name} takes {len(names)} arguments ({', '.join(names)}), "
                f"not {len(given)}"
            )
        self.arrays = PyTuple_New(self.count)
        flatten(self.arrays, 0, given, self.parameters, self.name)
        cdef PyObject** arrays = PySequence_Fast_ITEMS(self.arrays)
        for position in range(self.count):
            argument = &self.each[position]
            if not is_as_before(argument, arrays[position]):
                self.read(position, <object>arrays[position])
                continue
            address = <size_t>cnp.PyArray_DATA(<cnp.ndarray>arrays[position])
            self.unsorted |= address != argument.at.offset
            argument.at.offset, argument.at.owner = address, arrays[position]
            argument.root = root_of(arrays[position])
        return self.find_overlaps() if self.unsorted else 0

    cdef int read(self, Py_ssize_t position, object array) except -1:
        cdef Argument* argument = &self.each[position]
        cdef View view
        cdef int axis
        owner = read_named(array, &view, argument.written, self.tensors[position].name)
        if not fits(argument, &view):
            refuse_description(&view, self.tensors[position])
        if owner is not array:
            self.owners = self.owners or []
            self.owners.append(owner)
        if argument.written:
            self.to_mark = self.to_mark or []
            self.to_mark.append(array)
        cdef bint same = argument.known and view.negated == argument.negated
        for axis in range(view.rank):
            same &= view.strides[axis] == argument.strides[axis]
            argument.strides[axis] = view.strides[axis]
        self.rearranged |= not same
        self.unsorted |= not (
            same and view.at.offset == argument.at.offset and view.at.handle == argument.at.handle
        )
        argument.at, argument.negated, argument.known = view.at, view.negated, True
        argument.root, view.at.offset = NULL, 0
        argument.reach = span_of(&view)
        return 0

    cdef bint may_share_roots(self) noexcept:
        """If not, the arguments lie in separate allocations, and need not be sorted."""
        cdef const Argument* argument
        cdef size_t place, places = <size_t>1 << self.root_bits
        cdef Py_ssize_t position
        memset(self.by_root, 0, places * sizeof(Argument*))
        for position in range(self.count):
            argument = &self.each[position]
            place = <size_t>argument.root * SCATTER >> (64 - self.root_bits)
            while self.by_root[place] and self.by_root[place].root != argument.root:
                place = (place + 1) & (places - 1)
            if self.by_root[place] or not argument.root:
                return True
            self.by_root[place] = argument
        return False

    cdef list overlapping(self):
        """The arguments that share a byte with another, where either is written."""
        cdef const Argument* a
        cdef const Argument* b
        cdef Py_ssize_t position, later
        cdef list found = []
        cdef Start* starts = self.by_address
        cdef stride_t stop
        for position in range(self.count):
            starts[position] = Start(start_of(&self.each[position]), &self.each[position])
        sort_starts(starts, starts + self.count, self.count)
        for position in range(self.count):
            a = starts[position].argument
            stop = starts[position].address + a.reach.stop - a.reach.start
            for later in range(position + 1, self.count):
                if starts[later].address >= stop:
                    break
                b = starts[later].argument
                if (a.written or b.written) and overlap(a, b):
                    found += (self.tensors[a - self.each], self.tensors[b - self.each])
        return found

    cdef int find_overlaps(self) except -1:
        found = self.overlapping() if self.may_share_roots() else ()
        if found or self.entangled:
            self.rearranged |= self.entangled != frozenset(found)
            self.entangled = frozenset(found)
        self.unsorted, self.moved = False, True
        return 0

    cdef int refuse_overlap(self, const View* view, str name) except -1:
        cdef View other
        cdef Py_ssize_t position
        for position in range(self.count):
            fill_view(&other, &self.each[position])
            if may_overlap(view, &other):
                raise ValueError(f"{name} overlaps {self.tensors[position].name}")
        return 0

    cdef dict layouts(self):
        """For each argument that is not laid out as it was traced."""
        cdef const Argument* argument
        cdef Py_ssize_t position
        cdef dict layouts = {}
        for position, tensor in enumerate(self.tensors):
            argument = &self.each[position]
            strides = tuple([argument.strides[axis] for axis in range(argument.rank)])
            if argument.negated or strides != tensor.strides:
                layouts.update(layout_of(tensor, strides, argument.negated != 0))
        return layouts

    cdef int mark_destinations(self) except -1:
        for array in self.to_mark or ():
            mark_written(array)
        return 0

    cdef void release(self) noexcept:
        self.arrays = self.owners = self.to_mark = None
