"""Each target's ring of host buffers, in which the host packs while the device copies."""

import os
import threading
import weakref

import numpy as np

cimport cython

from restride.host.allocator cimport new_ndarray
from restride.plan.element cimport UINT8, dtype_of
from restride.plan.view cimport HOST, PINNED, DeviceId
from restride.runtime.target cimport provides


cdef enum:
    SLOT_BYTES = 4 << 20
    MOST_SLOTS = 12
    # Once a stream has this much under way, more would only push the slots out of the cache.
    MOST_BYTES_AHEAD = 2 * SLOT_BYTES

slot_bytes = SLOT_BYTES
cdef dict rings = {}  # by target number


def swap_slot_bytes(size):
    """Use less of each slot, so that small copies take many chunks. Returns the old size."""
    global slot_bytes
    previous, slot_bytes = slot_bytes, min(size, SLOT_BYTES)
    return previous


@cython.final
cdef class Slot:
    cdef bint is_free(self, bint waits) except -1:
        """A copy that failed has let go of the slot too. Its own stream reports the failure."""
        cdef Stream stream
        if self.event is None:
            return True
        try:
            if waits:
                self.event.target.sync_event(self.event.handle)
            elif not self.event.target.query_event(self.event.handle):
                return False
        except Exception as error:
            stream = self.stream()
            if stream is not None:
                stream.failure = stream.failure or error
        self.event = None
        return True


@cython.final
cdef class Ring:
    cdef Slot take(self, Stream stream, bint insists):
        """A slot that no copy is using. None if threads hold them all, unless it `insists`."""
        cdef Slot slot
        with self.changed:
            while not self.idle and self.count == MOST_SLOTS:
                if not insists:
                    return None
                self.changed.wait()
            slot = self.choose(stream)
            if slot is None:
                slot = self.new_slot()
            else:
                self.idle.remove(slot)
        try:
            slot.is_free(True)
        except BaseException:
            self.give_back(slot)
            raise
        slot.stream = weakref.ref(stream)
        return slot

    cdef Slot choose(self, Stream stream):
        """A free slot, else the one to wait for, else None to have a new one."""
        cdef Slot slot, oldest = None
        cdef extent_t ahead = 0
        for slot in reversed(self.idle):  # the latest is the likeliest to be in the cache
            if slot.is_free(False):
                return slot
            if slot.stream() is stream:
                oldest, ahead = slot, ahead + slot.used
        if ahead >= MOST_BYTES_AHEAD or self.count == MOST_SLOTS:
            return oldest or self.idle[0]
        return None

    cdef Slot new_slot(self):
        cdef Slot slot = Slot()
        cdef extent_t size = SLOT_BYTES
        cdef bint pinned = provides(self.target, "malloc_pinned")
        if pinned:
            slot.buffer = self.target.malloc_pinned(size)
        else:
            slot.buffer = new_ndarray(dtype_of(UINT8), 1, &size, NULL, True)
        address = np.frombuffer(slot.buffer, np.uint8, size).ctypes.data
        slot.at = Location(DeviceId(PINNED if pinned else HOST, 0), NULL, address, NULL)
        self.count += 1
        return slot

    cdef int give_back(self, Slot slot) except -1:
        with self.changed:
            self.idle.append(slot)
            self.changed.notify()
        return 0

    cdef int shrink(self) except -1:
        cdef Slot slot
        with self.changed:
            for slot in self.idle.copy():
                if slot.is_free(False):
                    self.idle.remove(slot)
                    self.count -= 1
                    if slot.at.device.target == PINNED:
                        self.target.free_pinned(slot.buffer)
        return 0


cdef Ring ring_of(Stream stream):
    cdef Ring ring = rings.get(stream.where.target)
    if ring is None:
        ring = Ring()
        ring.target, ring.changed, ring.idle = stream.target, threading.Condition(), []
        ring = rings.setdefault(stream.where.target, ring)
    return ring


cdef extent_t staging_bytes(int target) except -1:
    return (<Ring>rings[target]).count * SLOT_BYTES if target in rings else 0


cdef int empty_rings() except -1:
    for ring in list(rings.values()):
        (<Ring>ring).shrink()
    return 0


os.register_at_fork(after_in_child=rings.clear)
