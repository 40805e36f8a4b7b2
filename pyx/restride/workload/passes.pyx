"""A pass's Moves, made once and pointed at each run's memory."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc

from restride.plan.batch cimport new_batch
from restride.plan.move cimport Move, simplify
from restride.workload.moves cimport fill_move


@cython.final
cdef class Pass:
    def __cinit__(self, list steps, dict locations):
        """`locations` has, for each tensor, the address of the Location that a run fills in."""
        cdef Move move
        cdef Py_ssize_t position
        self.steps, self.moves, self.merges = steps, new_batch(True), True
        self.links = <Link*>PyMem_Malloc(len(steps) * sizeof(Link))
        if not self.links:
            raise MemoryError(f"cannot allocate a list of {len(steps)} copies")
        for position, step in enumerate(steps):
            fill_move(&move, step)
            simplify(&move)
            self.moves.add(&move)
            self.links[position] = Link(
                <const Location*><size_t>locations[step.dst.tensor],
                <const Location*><size_t>locations[step.src.tensor],
                move.dst.at.offset, move.src.at.offset,
            )
        self.moves.ordered = False  # it was so only to keep the Moves apart

    def __dealloc__(self):
        PyMem_Free(self.links)

    cdef void relocate(self) noexcept:
        cdef Py_ssize_t position
        cdef const Link* link
        cdef Move* move
        for position in range(self.moves.count):
            link, move = &self.links[position], self.moves.moves[position]
            move.dst.at, move.src.at = link.dst[0], link.src[0]
            move.dst.at.offset += link.dst_offset
            move.src.at.offset += link.src_offset

    cdef Batch for_the_host(self):
        """Good until the next run, and a new Batch only if some Moves are alike."""
        if not self.merges:
            self.relocate()
            return self.moves
        cdef Batch batch = self.merged(None)
        self.merges = batch.count < self.moves.count
        return batch

    cdef Batch merged(self, object kept):
        """A Batch of its own, which a stream may hold on to."""
        cdef Batch batch = new_batch(False)
        cdef Py_ssize_t position
        self.relocate()
        batch.kept += (self.steps, kept)
        for position in range(self.moves.count):
            batch.add(self.moves.moves[position])
        batch.seal()
        return batch
