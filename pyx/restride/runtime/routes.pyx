"""The ways that a Move gets to, from and between devices. Every target shares them."""

cimport cython
from libc.string cimport memset

from restride.host.engine cimport run_move
from restride.plan.batch cimport Batch, new_batch
from restride.plan.element cimport UINT8, element_of
from restride.plan.move cimport Conversion, Side, copy_move, plain_axis, traffic_of
from restride.plan.sizes cimport extent_t
from restride.plan.view cimport HOST, DeviceId, Location, on_host, same_device
from restride.runtime cimport staging
from restride.runtime.devices cimport public_device
from restride.runtime.dispatch cimport allocate_at
from restride.runtime.legs cimport Cut, Relay, cut_move, is_constant, keeps_order, place_buffer
from restride.runtime.memory cimport Allocation, new_allocation
from restride.runtime.rows cimport copy_by_rows, count_calls, has_long_rows
from restride.runtime.staging cimport Ring, Slot, ring_of
from restride.runtime.streams cimport enter_device, leave_device


cdef enum Route:
    ROWS  # the target's dense or pitched copies, straight from source to destination
    KERNEL
    STAGED  # the host engine packs or unpacks, through the staging ring
    SCRATCH  # the dense form crosses the link, and a kernel does the device's side
    PEERS  # between two devices of a target with kernels
    THROUGH_HOST

cdef dict ROUTE_NAMES = {
    ROWS: "straight",
    KERNEL: "by a kernel",
    STAGED: "through the staging ring, with the host engine on the host's side",
    SCRATCH: "in dense form, with a kernel on the device's side",
    PEERS: "in dense form, from one device straight to the other",
    THROUGH_HOST: "through the host",
}

cdef enum:
    SLOTS_IN_SCRATCH = 8
    TRAFFIC_WORTH_A_CALL = 4 << 20  # where one kernel could do instead of them all
    FEW_CALLS = 256  # up to here it is better to stay on the device, where nothing blocks

cdef Cut PACKING = Cut(
    by_source=False, converts_first=True, broadcasts_last=False, spans_gaps=False
)
cdef Cut UNPACKING = Cut(
    by_source=True, converts_first=False, broadcasts_last=True, spans_gaps=True
)
cdef Cut AS_STORED = Cut(
    by_source=True, converts_first=False, broadcasts_last=True, spans_gaps=False
)


cdef bint runs_as_kernel(Lane lane, const Move* move) except -1:
    return lane.target.has_kernels and (
        same_device(move.dst.at.device, move.src.at.device) or is_constant(move)
    )


cdef Route route_between(Lane lane, const Move* move) except? ROWS:
    """For a Move with a device on both sides. The lane is the destination's."""
    cdef Move down, rest, packed, up
    cdef DeviceId dst = move.dst.at.device, src = move.src.at.device
    if not same_device(dst, src):
        return PEERS if dst.target == src.target and lane.target.has_kernels else THROUGH_HOST
    if lane.target.has_kernels:
        return KERNEL
    if move.conversion.active:
        return THROUGH_HOST
    cdef extent_t calls = count_calls(move, lane.stream)
    if calls <= FEW_CALLS or has_long_rows(move, lane.stream):
        return ROWS
    cut_move(move, UNPACKING, &down, &rest)
    cut_move(move, PACKING, &packed, &up)
    cdef extent_t detour = count_calls(&down, lane.stream) + count_calls(&up, lane.stream)
    return ROWS if calls <= 2 * detour else THROUGH_HOST


cdef bint suits_the_host(Lane lane, const Move* move) except -1:
    """Whether packing alone sends the dense, narrower form, with no transposition on the host."""
    cdef Move first, second
    cdef bint uploads = on_host(move.src.at.device)
    cdef extent_t growth = move.dst.element.size - move.src.element.size
    if (growth > 0 if uploads else growth < 0) or not keeps_order(move):
        return False
    cut_move(move, PACKING if uploads else AS_STORED, &first, &second)
    return has_long_rows(&second if uploads else &first, lane.stream)


cdef bint goes_straight(Lane lane, const Move* move, bint pinned) except -1:
    if not pinned and (lane.target.stages_pageable or is_constant(move)):
        return False
    return has_long_rows(move, lane.stream)


cdef bint takes_many_calls(Lane lane, const Move* move) except -1:
    cdef extent_t calls = count_calls(move, lane.stream)
    return calls > 1 and traffic_of(move) < calls * TRAFFIC_WORTH_A_CALL


cdef Route route_with_host(Lane lane, const Move* move, bint pinned) except? ROWS:
    if runs_as_kernel(lane, move):
        return KERNEL
    cdef bint straight = goes_straight(lane, move, pinned)
    if pinned and (not straight or takes_many_calls(lane, move)) and lane.target.wants_move(move):
        return KERNEL
    if straight:
        return ROWS
    if lane.target.has_kernels and (pinned or not suits_the_host(lane, move)):
        return SCRATCH
    return STAGED


cdef int cross(Lane lane, const Move* move) except -1:
    """Run a Move between the host and the lane's device, which is current."""
    cdef bint pinned = lane.target.is_pinned(move, on_host(move.dst.at.device))
    cdef Route route = route_with_host(lane, move, pinned)
    if route == KERNEL:
        return reach_into_pinned(lane, move) if pinned else run_kernel(lane, move)
    if route == SCRATCH:
        return start_scratch(lane, move, pinned).relay(move)
    return copy_or_stage(lane, move, pinned)


cdef int run_kernel(Lane lane, const Move* move) except -1:
    cdef Batch batch = new_batch(False)
    batch.add(move)
    batch.seal()
    return lane.target.run_batch(batch, lane.stream)


cdef int reach_into_pinned(Lane lane, const Move* move) except -1:
    lane.lend(move, True)
    return lane.target.take_move(move, lane.stream)


cdef int copy_or_stage(Lane lane, const Move* move, bint pinned) except -1:
    if goes_straight(lane, move, pinned):
        lane.lend(move, pinned)
        return copy_by_rows(move, lane.stream)
    if pinned and lane.target.wants_move(move):  # a chunk with short rows
        return reach_into_pinned(lane, move)
    lane.need_host()
    cdef Staged staged = Upload() if on_host(move.src.at.device) else Download()
    staged.lane, staged.ring, staged.limit = lane, ring_of(lane.stream), staging.slot_bytes
    return staged.run(move)


cdef class Staged(Relay):
    cdef Lane lane
    cdef Ring ring

    cdef int run(self, const Move* move) except -1:
        raise NotImplementedError("run")

    cdef int queue(self, const Move* leg, Slot slot, extent_t size) except -1:
        try:
            return copy_by_rows(leg, self.lane.stream)
        finally:
            slot.event, slot.used = self.lane.stream.mark(False), size


@cython.final
cdef class Upload(Staged):
    """Packs each chunk while the one before it travels."""

    cdef int run(self, const Move* move) except -1:
        if not is_constant(move):
            self.lane.settle()  # an earlier download may still be filling the source
        self.cut = PACKING
        return self.relay(move)

    cdef int carry(self, Move* first, Move* second, extent_t size) except -1:
        cdef Slot slot = self.ring.take(self.lane.stream, True)
        try:
            place_buffer(first, second, &slot.at)
            run_move(first)
            return self.queue(second, slot, size)
        finally:
            self.ring.give_back(slot)


@cython.final
cdef class Download(Staged):
    """Unpacks each chunk while the one after it travels."""

    cdef list held  # slots, oldest first; `unpacking` empties the first
    cdef Move unpacking

    cdef int run(self, const Move* move) except -1:
        self.cut, self.held = AS_STORED if self.lane.target.has_kernels else UNPACKING, []
        try:
            self.relay(move)
            self.unpack()
        finally:
            for slot in self.held:
                self.ring.give_back(slot)
        return 0

    cdef int carry(self, Move* first, Move* second, extent_t size) except -1:
        # Waiting for a second slot could deadlock with other threads that hold one each.
        cdef Slot slot = self.ring.take(self.lane.stream, not self.held)
        if slot is None:
            self.unpack()
            slot = self.ring.take(self.lane.stream, True)
        self.held.append(slot)
        place_buffer(first, second, &slot.at)
        self.queue(first, slot, size)
        if len(self.held) > 1:
            self.unpack()
        copy_move(&self.unpacking, second)
        return 0

    cdef int unpack(self) except -1:
        cdef Slot slot = self.held[0]
        slot.event.synchronize()
        self.lane.stream.raise_failure()
        run_move(&self.unpacking)
        return self.ring.give_back(self.held.pop(0))


cdef Allocation scratch_on(Lane lane, extent_t size):
    cdef Allocation buffer = new_allocation(size, lane.stream)
    if not lane.target.frees_in_order:
        lane.keep(buffer)
    return buffer


@cython.final
cdef class Scratch(Relay):
    """One buffer on the device serves every chunk, since the stream runs them in order."""

    cdef Lane lane
    cdef bint pinned
    cdef bint uploads
    cdef extent_t size
    cdef Allocation buffer

    cdef int carry(self, Move* first, Move* second, extent_t size) except -1:
        if self.buffer is None:
            self.buffer = scratch_on(self.lane, self.size)
        cdef Location at = self.buffer.location()
        place_buffer(first, second, &at)
        if self.uploads:
            copy_or_stage(self.lane, first, self.pinned)
            return run_kernel(self.lane, second)
        run_kernel(self.lane, first)
        return copy_or_stage(self.lane, second, self.pinned)


cdef Scratch start_scratch(Lane lane, const Move* move, bint pinned):
    cdef Scratch scratch = Scratch()
    cdef Move first, second
    cdef bint uploads = on_host(move.src.at.device)
    cdef extent_t growth = move.dst.element.size - move.src.element.size
    # The host converts only to narrow what crosses the link, and only if it must pack anyway.
    cdef bint host_converts = not pinned and (growth < 0 if uploads else growth > 0)
    if not pinned:
        lane.need_host()
    scratch.lane, scratch.pinned, scratch.uploads = lane, pinned, uploads
    scratch.cut = Cut(
        by_source=uploads, converts_first=host_converts == uploads, broadcasts_last=uploads,
        spans_gaps=False,
    )
    scratch.limit = SLOTS_IN_SCRATCH * staging.slot_bytes
    scratch.size = min(cut_move(move, scratch.cut, &first, &second), scratch.limit)
    return scratch


@cython.final
cdef class Bridge(Relay):
    """Packs each chunk on one device, sends it across, and unpacks it on the other."""

    cdef Lane to
    cdef Lane source
    cdef extent_t size
    cdef Allocation packed
    cdef Allocation arrived

    cdef int carry(self, Move* first, Move* second, extent_t size) except -1:
        cdef Move hop
        if self.packed is None:
            self.packed = scratch_on(self.source, self.size)
            self.arrived = scratch_on(self.to, self.size)
        hop.src = Side(self.packed.location(), element_of(UINT8))
        hop.dst = Side(self.arrived.location(), element_of(UINT8))
        hop.rank, hop.axes[0] = size > 1, plain_axis(size, 1, 1)
        memset(&hop.conversion, 0, sizeof(Conversion))
        cdef extent_t written = first.dst.at.offset
        place_buffer(first, second, &hop.dst.at)
        first.dst.at = hop.src.at
        first.dst.at.offset += written
        cdef int previous = enter_device(self.source.target, self.source.stream.where.index)
        try:
            run_kernel(self.source, first)
        finally:
            leave_device(self.source.target, self.source.stream.where.index, previous)
        send_to_peer(self.to, self.source, &hop)
        return run_kernel(self.to, second)


cdef int send_to_peer(Lane to, Lane source, const Move* move) except -1:
    to.stream.wait(source.stream)
    to.target.take_move(move, to.stream)
    source.stream.wait(to.stream)
    return 0


cdef int pass_between_peers(Lane to, Lane source, const Move* move) except -1:
    """The destination's device is current."""
    cdef Move first, second
    if to.target.wants_move(move):
        return send_to_peer(to, source, move)
    cdef Bridge bridge = Bridge()
    bridge.to, bridge.source = to, source
    bridge.cut, bridge.limit = AS_STORED, SLOTS_IN_SCRATCH * staging.slot_bytes
    bridge.cut.converts_first = move.dst.element.size < move.src.element.size
    bridge.size = min(cut_move(move, bridge.cut, &first, &second), bridge.limit)
    return bridge.relay(move)


@cython.final
cdef class Detour(Relay):
    """Down to a buffer on the host, and up again."""

    cdef Lane to
    cdef Lane source

    cdef int carry(self, Move* first, Move* second, extent_t size) except -1:
        cdef Location at
        at.device = DeviceId(HOST, 0)
        buffer = allocate_at(&at, size, None)
        place_buffer(first, second, &at)
        cross_and_wait(self.source, first, buffer)
        return cross_and_wait(self.to, second, buffer)


cdef int cross_and_wait(Lane lane, const Move* move, object buffer) except -1:
    cdef int previous = enter_device(lane.target, lane.stream.where.index)
    try:
        cross(lane, move)
        if lane.lent_pageable or lane.lent_pinned:
            lane.settle()
    except BaseException:
        lane.keep(buffer)
        raise
    finally:
        leave_device(lane.target, lane.stream.where.index, previous)
    return 0


cdef int pass_through_host(Lane to, Lane source, const Move* move) except -1:
    cdef Detour detour = Detour()
    to.need_host()
    detour.to, detour.source = to, source
    detour.cut, detour.limit = AS_STORED, 2 * staging.slot_bytes
    return detour.relay(move)


cdef int run_between(Lane to, Lane source, const Move* move) except -1:
    """Run a Move that has a device on both sides, and that no one kernel can run."""
    cdef Route route = route_between(to, move)
    if route == ROWS:
        return copy_by_rows(move, to.stream)
    if route == PEERS:
        return pass_between_peers(to, source, move)
    return pass_through_host(to, source, move)


cdef str name_route(Lane lane, const Move* move):
    """For `explain`. The lane is the destination's, unless that is on the host."""
    cdef DeviceId dst = move.dst.at.device, src = move.src.at.device
    cdef Route route
    if on_host(dst) or on_host(src):
        route = route_with_host(lane, move, lane.target.is_pinned(move, on_host(dst)))
    else:
        route = route_between(lane, move)
    lines = [f"route: {public_device(src)} to {public_device(dst)}, {ROUTE_NAMES[route]}"]
    if route == ROWS:
        lines.append(f"copies: {count_calls(move, lane.stream)}")
    elif route == KERNEL:
        lines.append(lane.target.describe_move(move))
    return "\n".join(lines)
