"""The inputs of `concatenate` and `stack`, looked over together."""

import numpy as np

cimport cython
cimport numpy as cnp

from restride.interop.reading cimport read_source
from restride.interop.results cimport result_device
from restride.ops.scalars cimport is_python_scalar
from restride.plan.sizes cimport add_overflows, magnitude
from restride.plan.view cimport insert_axis, normalize_axis, same_device, size_of
from restride.runtime.devices cimport public_device

cnp.import_array()


cdef inline bint is_plain(object array) noexcept:
    """An ndarray whose memory is its own or another ndarray's, so its strides need no check."""
    if type(array) is not cnp.ndarray:
        return False
    base = cnp.PyArray_BASE(array)
    return not base or type(<object>base) is cnp.ndarray and not cnp.PyArray_BASE(<object>base)


cdef inline bint laid_out_alike(cnp.ndarray a, cnp.ndarray b) noexcept:
    cdef int axis
    if cnp.PyArray_DESCR(a) != cnp.PyArray_DESCR(b) or a.ndim != b.ndim:
        return False
    for axis in range(a.ndim):
        if a.shape[axis] != b.shape[axis] or a.strides[axis] != b.strides[axis]:
            return False
    return True


@cython.final
cdef class Inputs:
    """One look at every input: the result's shape, dtype, device and memory order."""

    cdef int read(self, Py_ssize_t position, View* view) except -1:
        read_source(self.held[position], view)
        return insert_axis(view, self.axis, 1, 0) if self.joint == STACKED else 0

    cdef bint repeats(self, Py_ssize_t position) noexcept:
        """Whether an input is like the one before it in all but its address."""
        return (
            position > 0
            and is_plain(self.held[position])
            and type(self.held[position - 1]) is cnp.ndarray
            and laid_out_alike(
                <cnp.ndarray>self.held[position], <cnp.ndarray>self.held[position - 1]
            )
        )

    cdef extent_t length(self, const View* view) noexcept:
        """What an input adds to the result's joined axis."""
        return size_of(view) if self.joint == FLATTENED else view.shape[self.axis]

    cdef int survey(self, object axis) except -1:
        cdef View view
        cdef Py_ssize_t position
        read_source(self.held[0], &view)
        if self.joint == END_TO_END and view.rank == 0:
            raise ValueError("zero-dimensional arrays cannot be concatenated")
        if self.joint != FLATTENED:
            self.axis = normalize_axis(axis, view.rank + (self.joint == STACKED))
        self.read(0, &self.result)
        if self.joint == FLATTENED:
            self.result.rank = 1
        cdef extent_t* total = &self.result.shape[self.axis]
        total[0], self.device = 0, result_device(&view)
        self.dtypes = [<object>view.dtype]
        for position in range(len(self.held)):
            if not self.repeats(position):
                read_source(self.held[position], &view)
                self.admit(position, &view)
            if add_overflows(total[0], self.length(&view), total):
                raise ValueError("the joined array would be too big")
        return 0

    cdef int admit(self, Py_ssize_t position, View* view) except -1:
        cdef int rank = view.rank + (self.joint == STACKED)
        cdef bint fits = self.joint == FLATTENED or rank == self.result.rank
        cdef int axis
        if fits and self.joint == STACKED:
            insert_axis(view, self.axis, 1, 0)
        for axis in range(view.rank if fits and self.joint != FLATTENED else 0):
            if axis != self.axis:
                fits &= self.ragged or view.shape[axis] == self.result.shape[axis]
                self.result.shape[axis] = max(self.result.shape[axis], view.shape[axis])
            self.compare_strides(view, axis)
        if not fits:
            raise ValueError(
                f"array {position} has shape {self.held[position].shape}, which does not go with "
                f"the first array's {self.held[0].shape}"
            )
        if <object>view.dtype is not self.dtypes[0] and <object>view.dtype not in self.dtypes:
            self.dtypes.append(<object>view.dtype)
        if not same_device(result_device(view), self.device):
            self.other_device = public_device(view.at.device)
        return 0

    cdef void compare_strides(self, const View* view, int axis) noexcept:
        cdef int other
        for other in range(axis if view.shape[axis] != 1 else 0):
            if view.shape[other] != 1:
                self.compared[axis] |= 1ULL << other
                if magnitude(view.strides[axis]) <= magnitude(view.strides[other]):
                    self.no_slower[axis] |= 1ULL << other

    cdef void memory_order(self, int* order) noexcept:
        """As NumPy: an axis moves outward past another only if all inputs that have both agree."""
        cdef int axis, slot, earlier
        for axis in range(self.result.rank):
            slot = axis
            for earlier in reversed(range(axis)):
                if self.no_slower[axis] >> order[earlier] & 1:
                    break
                if self.compared[axis] >> order[earlier] & 1:
                    slot = earlier
            for earlier in range(axis, slot, -1):
                order[earlier] = order[earlier - 1]
            order[slot] = axis

    cdef object result_dtype(self):
        if self.joint == FLATTENED:  # where Python numbers count as weakly typed
            pairs = zip(self.given, self.held)
            return np.result_type(*[a if is_python_scalar(a) else held.dtype for a, held in pairs])
        cdef cnp.dtype first = self.dtypes[0]
        if len(self.dtypes) == 1 and cnp.PyArray_ISNBO(first.byteorder) and first.kind != b"V":
            return first  # with nothing to promote, swap or pack
        return np.result_type(*self.dtypes)
