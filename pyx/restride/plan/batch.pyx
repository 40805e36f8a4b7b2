"""The Moves of one operation, stored compactly, with look-alikes merged through a table."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from libc.string cimport memcmp

from restride.plan.hazards cimport are_independent
from restride.plan.move cimport (
    Axis, Conversion, Side, copy_move, plain_axis, simplify, stored_size, traffic_of,
)
from restride.plan.sizes cimport MAX_RANK
from restride.plan.view cimport same_device

# Separate allocations sort as the outermost axis, wherever they happen to lie.
cdef stride_t FAR_APART = <stride_t>1 << 60


cdef void* resize(void* block, size_t size) except NULL:
    block = PyMem_Realloc(block, size)
    if not block:
        raise MemoryError(f"cannot allocate {size} bytes to describe a copy")
    return block


cdef inline bint sides_alike(const Side* a, const Side* b) noexcept:
    return (
        a.element.scalar == b.element.scalar
        and a.element.size == b.element.size
        and a.element.swapped == b.element.swapped
        and a.at.handle == b.at.handle
        and same_device(a.at.device, b.at.device)
    )


cdef bint alike(const Move* a, const Move* b) noexcept:
    """Whether two Moves differ only in where they start."""
    return (
        a.rank == b.rank
        and a.rank < MAX_RANK
        and sides_alike(&a.dst, &b.dst)
        and sides_alike(&a.src, &b.src)
        and memcmp(a.axes, b.axes, a.rank * sizeof(Axis)) == 0
        and memcmp(&a.conversion, &b.conversion, sizeof(Conversion)) == 0
    )


cdef bint evenly_spaced(const stride_t* offsets, Py_ssize_t count) noexcept:
    cdef Py_ssize_t step
    for step in range(2, count):
        if offsets[step] - offsets[step - 1] != offsets[1]:
            return False
    return True


@cython.final
cdef class Batch:
    """Unless the Batch is ordered, no Move writes a byte that another reads or writes.

    Merging turns a stack of planes into one transposition, and thousands of rows into one Move.
    """

    def __dealloc__(self):
        cdef Py_ssize_t position
        for position in range(self.count):
            PyMem_Free(self.moves[position])
        PyMem_Free(self.moves)
        PyMem_Free(self.dst_repeats)
        PyMem_Free(self.src_repeats)

    cdef int add(self, const Move* move) except -1:
        """Take a copy of a simplified Move."""
        self.traffic += traffic_of(move)
        if self.repeats and alike(self.moves[self.count - 1], move):
            return self.add_repeat(move)
        self.seal()
        if self.count == self.capacity:
            self.moves = <Move**>resize(self.moves, (2 * self.capacity + 8) * sizeof(Move*))
            self.capacity = 2 * self.capacity + 8
        self.moves[self.count] = <Move*>resize(NULL, stored_size(move.rank + 1))
        copy_move(self.moves[self.count], move)
        self.count += 1
        self.one_destination = self.one_source = True
        return 0 if self.ordered else self.add_repeat(move)

    cdef int repeat(self, stride_t dst_step, stride_t src_step) except -1:
        """The last Move added, once more: further on in its destination, from another source."""
        cdef Py_ssize_t last = self.repeats - 1
        self.traffic += traffic_of(self.moves[self.count - 1])
        self.one_source = False
        return self.add_offsets(
            self.dst_repeats[last] + dst_step, self.src_repeats[last] + src_step
        )

    cdef int add_repeat(self, const Move* move) except -1:
        cdef const Move* first = self.moves[self.count - 1]
        self.one_destination &= move.dst.at.owner == first.dst.at.owner
        self.one_source &= move.src.at.owner == first.src.at.owner
        return self.add_offsets(
            move.dst.at.offset - first.dst.at.offset, move.src.at.offset - first.src.at.offset
        )

    cdef int add_offsets(self, stride_t dst, stride_t src) except -1:
        cdef Py_ssize_t capacity = 2 * self.repeats + 16
        if self.repeats == self.repeat_capacity:
            self.dst_repeats = <stride_t*>resize(self.dst_repeats, capacity * sizeof(stride_t))
            self.src_repeats = <stride_t*>resize(self.src_repeats, capacity * sizeof(stride_t))
            self.repeat_capacity = capacity
        self.dst_repeats[self.repeats], self.src_repeats[self.repeats] = dst, src
        self.repeats += 1
        return 0

    cdef const stride_t* table_of_repeats(self, const stride_t* offsets) except NULL:
        table = PyBytes_FromStringAndSize(<const char*>offsets, self.repeats * sizeof(stride_t))
        self.kept.append(table)
        return <const stride_t*>PyBytes_AS_STRING(table)

    cdef int seal(self) except -1:
        """Fold the pending repeats into the last Move."""
        cdef Move* move
        cdef Axis axis
        if self.repeats > 1:
            # A stride never spans two arrays: a device may refuse a copy that does.
            axis = plain_axis(self.repeats, self.dst_repeats[1], self.src_repeats[1])
            if not (self.one_destination and evenly_spaced(self.dst_repeats, self.repeats)):
                axis.dst, axis.dst_table = FAR_APART, self.table_of_repeats(self.dst_repeats)
            if not (self.one_source and evenly_spaced(self.src_repeats, self.repeats)):
                axis.src, axis.src_table = FAR_APART, self.table_of_repeats(self.src_repeats)
            move = self.moves[self.count - 1]
            move.axes[move.rank] = axis
            move.rank += 1
            simplify(move)
        self.repeats = 0
        return 0

    cdef Batch unordered(self):
        """The same work free to run in any order, or None if the order may matter."""
        cdef Batch batch
        cdef Py_ssize_t position
        if not self.ordered:
            return self
        if not are_independent(self.moves, self.count):
            return None
        batch = new_batch(False)
        batch.kept = self.kept.copy()
        for position in range(self.count):
            batch.add(self.moves[position])
        batch.seal()
        return batch


cdef Batch new_batch(bint ordered):
    cdef Batch batch = Batch.__new__(Batch)
    batch.ordered, batch.kept = ordered, []
    return batch
