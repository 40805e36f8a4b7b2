"""Collects the copies of one call, then runs them. No argument is written until all pass."""

import warnings

import numpy as np

cimport cython

from restride.host.engine cimport run_in_place, run_move
from restride.interop.array cimport Array, new_array
from restride.interop.ndarrays cimport read_ndarray
from restride.interop.reading cimport device_use
from restride.interop.recording cimport builds, current_recorder
from restride.ops.by_numpy cimport later_numpy_copy, numpy_copy
from restride.ops.lowering cimport (
    BY_FIELDS, BY_PARTS, ONE_MOVE, clear_extras, field_runs, lower, take_part, way_to_copy,
)
from restride.plan.batch cimport new_batch
from restride.plan.element cimport OPAQUE, Element, is_complex, is_real
from restride.plan.move cimport Axis, simplify
from restride.plan.overlap cimport may_overlap
from restride.plan.packing cimport pack_source
from restride.plan.view cimport HOST, broadcast, copy_view, on_host, same_memory, size_of
from restride.runtime.dispatch cimport allocate_at, await_stream, run_batches


cdef enum:
    CACHED_BYTES = 16 << 10
    ONE_THREAD_BYTES = 256 << 10

cdef object ZERO = np.zeros((), np.float32)


cdef bint changes_nothing(const Move* move) noexcept:
    cdef int position
    cdef const Axis* axis
    for position in range(move.rank):
        axis = &move.axes[position]
        if axis.dst != axis.src or axis.dst_table != axis.src_table:
            return False
    return (
        not move.conversion.active
        and same_memory(&move.dst.at, &move.src.at)
        and move.dst.at.offset == move.src.at.offset
    )


@cython.final
@cython.freelist(8)
cdef class Job:
    cdef int keep(self, object owner) except -1:
        self.kept.append(owner)
        return 0

    cdef int use(self, const Location* at) except -1:
        """Keep an array alive, and have the copies follow its current stream."""
        if not on_host(at.device):
            if self.uses is None:
                self.uses = []
            self.uses.append(device_use(at))
        return self.keep(<object>at.owner)

    cdef inline bint runs_on_host(self, const View* dst, const View* src) noexcept:
        return (
            self.stream is None and self.recorder is None
            and on_host(dst.at.device) and on_host(src.at.device)
        )

    cdef void expect(self, const View* result) noexcept:
        """An error throws a new result away, so a small one on the host can be written at once."""
        self.eager_bytes = size_of(result) * result.element.size
        self.eager = self.fresh and self.runs_on_host(result, result)
        self.eager &= self.eager_bytes <= ONE_THREAD_BYTES

    cdef inline bint runs_now(self, const Move* move) noexcept:
        """Parts that interleave are worth merging sooner than runs are."""
        return self.eager and on_host(move.src.at.device) and (
            self.eager_bytes <= CACHED_BYTES
            or move.rank == 1 and move.axes.dst == move.dst.element.size
        )

    cdef int add(
        self, const View* dst, const View* src, const Extras* extras, bint overlaps
    ) except -1:
        """Add a copy between views of one shape. `overlaps`: the Job may write to the source."""
        if not size_of(dst) or not dst.element.size:
            return 0
        self.use(&dst.at)
        self.use(&src.at)
        if self.order == IN_TURN and (overlaps or self.recorder is not None):
            self.end_batch()
        overlaps &= self.recorder is None  # each run's arguments decide that
        way = way_to_copy(dst, src)
        if way == ONE_MOVE or way == BY_FIELDS and self.fresh:
            return self.add_move(dst, src, extras, overlaps)
        if way == BY_PARTS:
            return self.add_parts(dst, src, extras, overlaps)
        if way == BY_FIELDS:
            return self.add_fields(dst, src, extras, overlaps)
        await_stream(self.stream)
        return self.add_numpy_copy(dst, src, overlaps, True)

    cdef int add_parts(
        self, const View* dst, const View* src, const Extras* extras, bint overlaps
    ) except -1:
        cdef View dst_part, src_part
        cdef Extras indexed
        if self.runs_on_host(dst, src) and is_real(src.element.scalar):
            if not (dst.element.swapped or dst.negated):  # the host's engine adds the zeros itself
                return self.add_move(dst, src, extras, overlaps)
        take_part(&dst_part, dst, 0)
        take_part(&src_part, src, 0)
        self.add_move(&dst_part, &src_part, extras, overlaps)
        if not is_complex(dst.element.scalar):
            warnings.warn(
                "Casting complex values to real discards the imaginary part",
                np.exceptions.ComplexWarning,
            )
            return 0
        take_part(&dst_part, dst, 1)
        if is_complex(src.element.scalar):
            take_part(&src_part, src, 1)
            return self.add_move(&dst_part, &src_part, extras, overlaps)
        read_ndarray(ZERO, &src_part)
        broadcast(&src_part, dst)
        clear_extras(&indexed)
        if extras and extras.indexed_axis >= 0:
            indexed.indexed_axis, indexed.dst_table = extras.indexed_axis, extras.dst_table
            indexed.src_table = NULL
        return self.add_move(&dst_part, &src_part, &indexed, False)

    cdef int add_fields(
        self, const View* dst, const View* src, const Extras* extras, bint overlaps
    ) except -1:
        cdef View dst_field, src_field
        copy_view(&dst_field, dst)
        copy_view(&src_field, src)
        for start, stop in field_runs(<object>dst.dtype):
            dst_field.element = src_field.element = Element(OPAQUE, False, stop - start)
            dst_field.at.offset, src_field.at.offset = dst.at.offset + start, src.at.offset + start
            self.add_move(&dst_field, &src_field, extras, overlaps)
        return 0

    cdef int add_move(
        self, const View* dst, const View* src, const Extras* extras, bint overlaps
    ) except -1:
        cdef Move move
        lower(&move, dst, src, extras)
        if self.runs_now(&move):
            return run_move(&move)
        if overlaps:
            if self.order != LAST_WINS and changes_nothing(&move):
                return 0
            self.set_aside(&move)
        return self.batch.add(&move)

    cdef int set_aside(self, Move* move) except -1:
        """Copy what the Move reads to a temporary, and have it read that instead."""
        cdef Move snapshot
        cdef extent_t size = pack_source(&snapshot, move.src, move.axes, move.rank)
        if on_host(move.src.at.device):  # a temporary is not worth pinning
            move.src.at.device.target = HOST
        _owner = allocate_at(&move.src.at, size, self.stream)
        self.use(&move.src.at)
        snapshot.dst = move.src
        simplify(&snapshot)
        simplify(move)
        if self.snapshots is None:
            self.snapshots = new_batch(False)
        return self.snapshots.add(&snapshot)

    cdef int add_numpy_copy(
        self, const View* dst, const View* src, bint overlaps, object where
    ) except -1:
        if self.recorder is not None:
            return self.add_step((new_array(dst), new_array(src), where))
        if self.order == IN_TURN:
            return self.add_step(later_numpy_copy(dst, src, overlaps))
        return self.add_step(numpy_copy(dst, src, overlaps, where))

    cdef int add_step(self, object step) except -1:
        """Add a callable that does part of the work on the host."""
        if self.order != DISJOINT:
            self.end_batch()
        self.steps.append(step)
        return 0

    cdef int end_batch(self) except -1:
        """Later copies start only after those so far are done."""
        if self.snapshots is not None and self.order == IN_TURN:
            self.steps.append(self.snapshots)
            self.snapshots = None
        if self.batch.count:
            self.steps.append(self.batch)
            self.batch = new_batch(self.batch.ordered)
        return 0

    cdef bint untangle(self) except -1:
        """Free the copies to run in any order, if that is sure to give the same result."""
        if self.recorder is not None:
            return True
        cdef Batch free = None if self.steps else self.batch.unordered()
        if free is not None:
            self.batch = free
        return free is not None

    cdef list close(self):
        """Returns every step, sealed and in order. Nothing can be added afterwards."""
        cdef list steps = self.steps
        if self.snapshots is not None:
            steps.insert(len(steps) if self.order == IN_TURN else 0, self.snapshots)
        if self.batch.count:
            steps.append(self.batch)
        for step in steps:
            if type(step) is Batch:
                (<Batch>step).seal()
                (<Batch>step).kept.append(self.kept)
        return steps

    cdef int record(self) except -1:
        """Hand over the Moves, which are not merged, and the copies that are NumPy's."""
        cdef Array dst, src
        cdef Py_ssize_t position
        for step in self.close():
            if type(step) is Batch:
                for position in range((<Batch>step).count):
                    self.recorder.add_move((<Batch>step).moves[position])
            elif type(step) is tuple:
                dst, src, where = step
                self.recorder.add_numpy_copy(&dst.layout, &src.layout, where)
            else:
                raise ValueError("a workload cannot write to an array that its function captures")
            if self.order == IN_TURN:
                self.recorder.end_operation(True)
        return self.recorder.end_operation(self.order == DISJOINT or self.fresh)

    cdef int run(self) except -1:
        if self.recorder is not None:
            return self.record()
        cdef list steps = self.close()
        cdef Py_ssize_t position, start = 0
        for position in range(len(steps)):
            if type(steps[position]) is not Batch:
                run_batches(steps[start:position], self.stream, self.uses)
                await_stream(self.stream)
                steps[position]()
                start = position + 1
        return run_batches(steps[start:] if start else steps, self.stream, self.uses)


cdef Job new_job(Order order, object stream, bint fresh):
    cdef Job job = Job.__new__(Job)
    job.order, job.stream, job.fresh, job.recorder = order, stream, fresh, current_recorder()
    job.steps, job.kept = [], []
    job.batch = new_batch(order != DISJOINT or job.recorder is not None)
    return job


cdef int transfer(
    const View* dst, const View* src, const Extras* extras, object extras_owner, bint fresh,
    object stream,
) except -1:
    """Run one copy. The usual host copy makes no Python object on its way."""
    cdef bint overlaps = not fresh and may_overlap(dst, src)
    return transfer_knowing(dst, src, extras, extras_owner, fresh, overlaps, stream)


cdef int transfer_knowing(
    const View* dst, const View* src, const Extras* extras, object extras_owner, bint fresh,
    bint overlaps, object stream,
) except -1:
    """The same for views with tables, whose strides do not show whether they overlap."""
    cdef Move move
    if (
        stream is None and on_host(dst.at.device) and on_host(src.at.device)
        and way_to_copy(dst, src) == ONE_MOVE and size_of(dst) and dst.element.size
        and (not builds or current_recorder() is None)
    ):
        lower(&move, dst, src, extras)
        if not overlaps:
            return run_move(&move)
        if changes_nothing(&move) or run_in_place(&move):
            return 0
    cdef Job job = new_job(DISJOINT, stream, fresh)
    job.keep(extras_owner)
    job.add(dst, src, extras, overlaps)
    return job.run()
