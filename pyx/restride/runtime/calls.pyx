"""What `dispatch` does for a call that involves a device or a stream."""

from operator import index

from restride.runtime import registry

cimport cython

from restride.host.engine cimport run_batch, run_move
from restride.plan.batch cimport Batch, new_batch
from restride.plan.move cimport Move
from restride.plan.sizes cimport extent_t
from restride.plan.view cimport HOST, DeviceId, Location, Span, on_host, same_device
from restride.runtime.devices cimport CUDA, LEGACY_STREAM, UNORDERED, Device
from restride.runtime.dispatch cimport UNKNOWN_STREAM
from restride.runtime.lanes cimport Lane, new_lane
from restride.runtime.memory cimport Allocation, new_allocation, usage_of
from restride.runtime.routes cimport (
    cross, name_route, reach_into_pinned, run_between, runs_as_kernel,
)
from restride.runtime.staging cimport empty_rings, staging_bytes
from restride.runtime.streams cimport (
    Stream, as_stream, await_host_writes, borrow_stream, default_stream, enter_device,
    leave_device, release_finished, same_stream,
)
from restride.runtime.target cimport TargetWrapper


cdef inline bint stays_on_host(const Move* move) noexcept:
    return on_host(move.dst.at.device) and on_host(move.src.at.device)


cdef object ordering_stream(object owner, object current):
    """The Stream in whose order an array's memory is reused once it is dropped, or None."""
    if type(current) is Stream:
        return current
    if type(owner) is Allocation and (<Allocation>owner).stream.target.frees_in_order:
        return (<Allocation>owner).stream
    return None


cdef bint is_freed_in_order(Lane lane, object owner, object current) except -1:
    """Whether an array's memory cannot be reused before the lane's work is done."""
    cdef Stream order = ordering_stream(owner, current)
    if order is None:
        return False
    if order is not current:
        return same_stream(order, lane.stream)
    # Without `stream=` it is made to wait for the lane. But a library reuses memory on the stream
    # that allocated it, and a side stream often works on the default stream's arrays.
    return not lane.given and same_stream(order, default_stream(lane.stream.where))


@cython.final
@cython.freelist(4)
cdef class Call:
    cdef list lanes  # one for each device; that of `stream=` is first

    cdef Lane lane_of(self, DeviceId device):
        for lane in self.lanes:
            if same_device((<Lane>lane).stream.where, device):
                return <Lane>lane
        return None

    cdef int start(self, Stream given, list uses) except -1:
        cdef Lane lane
        cdef Device device
        self.lanes = []
        if given is not None:
            check_stream(given, uses)
            self.lanes.append(new_lane(given, True))
        for device, _, current, _ in uses:  # a library's own stream goes before the default one
            if type(current) is Stream and self.lane_of(device.id) is None:
                self.lanes.append(new_lane(current, False))
        for device, owner, current, lent in uses:
            lane = self.lane_of(device.id)
            if lane is None:
                lane = new_lane(default_stream(device.id), False)
                self.lanes.append(lane)
            lane.follow(current if type(current) is Stream else default_stream(device.id))
            lane.must_finish |= current is UNKNOWN_STREAM
            if lent is not None and lane.given and lane.stream.foreign is not None:
                lent(owner, lane.stream.foreign)
            lane.must_keep |= not is_freed_in_order(lane, owner, current)
        for lane in self.lanes:
            if lane.capturing:
                return 0
        release_finished()
        return 0

    cdef int finish(self, list batches, list uses, Py_ssize_t first) except -1:
        if first < len(self.lanes):
            try:
                (<Lane>self.lanes[first]).finish(batches, uses)
            finally:
                self.finish(batches, uses, first + 1)
        return 0

    cdef int settle(self) except -1:
        for lane in self.lanes:
            (<Lane>lane).settle()
        return 0

    cdef Lane kernel_lane(self, const Move* move):
        """The lane whose target runs this Move by itself, or None."""
        cdef Lane lane = None if on_host(move.dst.at.device) else self.lane_of(move.dst.at.device)
        return lane if lane is not None and runs_as_kernel(lane, move) else None

    cdef bint only_queues(self, const Move* move) except -1:
        """Whether a Move within the host is between pinned arrays, and was given a stream."""
        cdef Lane lane = self.lanes[0]
        cdef TargetWrapper target = lane.target
        return (
            lane.given
            and target.wants_move(move)
            and target.is_pinned(move, True)
            and target.is_pinned(move, False)
        )

    cdef bint is_for_the_host(self, Batch batch) except -1:
        cdef Py_ssize_t position
        for position in range(batch.count):
            if not stays_on_host(batch.moves[position]) or self.only_queues(batch.moves[position]):
                return False
        return True

    cdef int run(self, Batch batch) except -1:
        cdef Py_ssize_t start = 0, stop
        cdef Lane lane
        if self.is_for_the_host(batch):
            self.settle()
            return run_batch(batch)
        while start < batch.count:
            lane, stop = self.kernel_lane(batch.moves[start]), start + 1
            if lane is None:
                self.route(batch.moves[start])
            else:
                while stop < batch.count and self.kernel_lane(batch.moves[stop]) is lane:
                    stop += 1
                run_kernels(lane.stream, part_of(batch, start, stop))
            start = stop
        return 0

    cdef int route(self, const Move* move) except -1:
        cdef Lane to = self.lane_of(move.dst.at.device), source = self.lane_of(move.src.at.device)
        cdef Lane lane = self.lanes[0] if stays_on_host(move) else (
            source if on_host(move.dst.at.device) else to
        )
        cdef int previous = enter_device(lane.target, lane.stream.where.index)
        try:
            if stays_on_host(move):
                self.run_on_host(lane, move)
            elif on_host(move.dst.at.device) or on_host(move.src.at.device):
                cross(lane, move)
            else:
                run_between(to, source, move)
        finally:
            leave_device(lane.target, lane.stream.where.index, previous)
        if len(self.lanes) > 1 and (lane.lent_pageable or lane.lent_pinned):
            lane.settle()  # the next Move may reach the same host memory from another device
        return 0

    cdef int run_on_host(self, Lane lane, const Move* move) except -1:
        if self.only_queues(move):
            return reach_into_pinned(lane, move)
        self.settle()
        return run_move(move)


cdef int check_stream(Stream given, list uses) except -1:
    for use in uses:
        if same_device((<Device>(<tuple>use)[0]).id, given.where):
            return 0
    if uses:
        raise ValueError(f"the stream is on {given.device}, but the copy is on {uses[0][0]}")
    return 0


cdef Batch part_of(Batch batch, Py_ssize_t start, Py_ssize_t stop):
    cdef Py_ssize_t position
    if stop - start == batch.count:
        return batch
    cdef Batch part = new_batch(True)  # which merges nothing
    for position in range(start, stop):
        part.add(batch.moves[position])
    part.ordered, part.kept = batch.ordered, batch.kept
    return part


cdef int run_kernels(Stream stream, Batch batch) except -1:
    cdef int previous = enter_device(stream.target, stream.where.index)
    try:
        return stream.target.run_batch(batch, stream)
    finally:
        leave_device(stream.target, stream.where.index, previous)


cdef Stream sole_stream(Batch batch, list uses):
    """The default stream, if it alone orders every array and one kernel call does all the work."""
    cdef Py_ssize_t position
    cdef const Move* move
    cdef tuple use
    for position in range(batch.count):
        move = batch.moves[position]
        if on_host(move.dst.at.device) or on_host(move.src.at.device):
            return None
    cdef Stream stream = default_stream(batch.moves[0].dst.at.device)
    if not stream.target.has_kernels or stream.target.is_capturing(stream):
        return None
    for use in uses:
        if not same_device((<Device>use[0]).id, stream.where):
            return None
        order = ordering_stream(use[1], use[2])
        if order is None or not same_stream(<Stream>order, stream):
            return None
    return stream


def run(list batches, stream, list uses):
    cdef Stream sole = None
    if stream is None and len(batches) == 1 and (<Batch>batches[0]).count:
        sole = sole_stream(batches[0], uses)
    if sole is not None:  # the usual small call, which needs no lanes
        release_finished()
        return run_kernels(sole, batches[0])
    cdef Call call = Call.__new__(Call)
    call.start(None if stream is None else as_stream(stream), uses)
    try:
        for batch in batches:
            call.run(<Batch>batch)
    finally:
        call.finish(batches, uses, 0)


def allocate(Device device, extent_t size, stream):
    """The owner of new memory, and its address if it has one."""
    cdef Stream order = None if stream is None else as_stream(stream)
    if order is None or not same_device(order.where, device.id):
        order = default_stream(device.id)
    cdef Allocation block = new_allocation(size, order)
    cdef Location at = block.location()
    return block, None if at.handle else at.offset


def await_stream(stream):
    new_lane(as_stream(stream), True).settle()


def await_writes(extent_t start, extent_t stop):
    await_host_writes(Span(start, stop))


def borrow(Device device, size_t handle, foreign):
    return borrow_stream(device.id, 0 if handle == LEGACY_STREAM else handle, foreign)


def hand_to_consumer(tuple use, consumer):
    cdef Device device = use[0]
    cdef Stream current = use[2] if type(use[2]) is Stream else default_stream(device.id)
    cdef Allocation block = use[1] if type(use[1]) is Allocation else None
    if device.id.target != CUDA:  # DLPack says what a stream is only for CUDA
        return 0 if consumer == UNORDERED else new_lane(current, False).settle()
    cdef bint unknown = consumer is UNKNOWN_STREAM
    cdef Stream stream = current if unknown else consumer_stream(device, consumer)
    if block is not None:
        block.shared |= unknown or stream is None or not same_stream(stream, block.stream)
    if stream is None:
        return 0
    cdef Lane lane = new_lane(stream, True)
    lane.follow(current)
    if block is not None:
        lane.follow(block.stream)
    return stream.raw or LEGACY_STREAM


cdef Stream consumer_stream(Device device, object number):
    """None for a consumer that asks for no ordering."""
    if number is not None and (index(number) == 0 or number < UNORDERED):
        raise ValueError(f"{number} is not a CUDA stream in DLPack: the legacy stream is 1")
    return None if number == UNORDERED else borrow(device, number or LEGACY_STREAM, None)


def describe(Batch batch):
    """The route of a Batch's one Move."""
    cdef const Move* move = batch.moves[0]
    cdef DeviceId dst = move.dst.at.device, src = move.src.at.device
    return name_route(new_lane(default_stream(src if on_host(dst) else dst), False), move)


def empty_cache():
    release_finished()
    empty_rings()
    for _, target in registry.targets_in_use():
        target.empty_cache()


def memory_stats():
    release_finished()
    return {
        target.name: usage_of(number) | {"staging_bytes": staging_bytes(number)}
        | target.memory_stats()
        for number, target in registry.targets_in_use()
        if number != HOST
    }
