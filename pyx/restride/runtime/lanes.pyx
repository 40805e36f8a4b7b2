"""A Lane: one call's use of one device. It orders the call with other streams and with the host."""

from restride.runtime.errors import DeviceError

cimport cython

from restride.plan.move cimport footprint
from restride.plan.view cimport View, on_host, span_of
from restride.runtime.devices cimport public_device
from restride.runtime.streams cimport enter_device, leave_device, same_stream


@cython.final
@cython.freelist(4)
cdef class Lane:
    cdef int keep(self, object temporary) except -1:
        self.temporaries = (self.temporaries or []) + [temporary]
        return 0

    cdef int follow(self, Stream current) except -1:
        """Come after the work on an array's current stream."""
        if same_stream(current, self.stream) or self.others is not None and current in self.others:
            return 0
        if self.capturing and not self.target.is_capturing(current):
            return 0
        self.stream.wait(current)
        self.others = (self.others or []) + [current]
        return 0

    cdef int need_host(self) except -1:
        if self.capturing:
            raise DeviceError(
                f"this copy needs the host, but the stream on {public_device(self.stream.where)} "
                "is capturing a graph: use only device and pinned memory"
            )
        return 0

    cdef int settle(self) except -1:
        """Wait until the host may touch the caller's arrays."""
        if not self.settled:
            self.need_host()
            self.stream.drain()
            self.settled, self.lent_pageable, self.lent_pinned = True, False, False
            self.written = Span(0, 0)
        return 0

    cdef int lend(self, const Move* move, bint pinned) except -1:
        """Note that the device itself is about to read or write the Move's host side."""
        cdef View view
        cdef Span span
        if not pinned:
            self.need_host()
        self.settled = False
        self.lent_pinned |= pinned
        self.lent_pageable |= not pinned
        if pinned and on_host(move.dst.at.device):
            footprint(move, True, &view)
            span = span_of(&view)
            self.written.start = min(span.start, self.written.start or span.start)
            self.written.stop = max(span.stop, self.written.stop)
        return 0

    cdef int finish(self, list batches, list uses) except -1:
        """Make it safe to return to the caller, even after a failure."""
        try:
            if self.must_finish:
                self.settled = False
            if self.lent_pageable or (
                (self.lent_pinned or self.must_finish) and not (self.given or self.capturing)
            ):
                self.settle()
                self.must_keep = False
        finally:
            if self.lent_pinned or self.lent_pageable:
                self.stream.kept.append(batches)
            if self.temporaries is not None:
                self.stream.kept.append(self.temporaries)
            if self.must_keep:
                self.stream.kept.append(uses)
            if self.capturing or not self.target.has_streams:
                self.stream.kept.clear()  # a graph's arrays are its owner's to keep
            elif self.stream.kept:
                self.stream.keep_until_done(self.written)
        if self.others is not None and not self.given:
            for other in self.others:
                other.wait(self.stream)
        return 0


cdef Lane new_lane(Stream stream, bint given):
    cdef Lane lane = Lane.__new__(Lane)
    lane.target, lane.stream, lane.given = stream.target, stream, given
    cdef int previous = enter_device(lane.target, stream.where.index)
    try:
        lane.capturing = lane.target.is_capturing(stream)
    finally:
        leave_device(lane.target, stream.where.index, previous)
    return lane
