cimport cython

from restride.plan.sizes cimport extent_t
from restride.plan.view cimport Location
from restride.runtime.streams cimport Event, Stream
from restride.runtime.target cimport TargetWrapper


cdef extent_t slot_bytes


@cython.final
cdef class Slot:
    cdef object buffer
    cdef Location at
    cdef Event event  # after the last copy to or from it, or None
    cdef object stream  # a weak reference to the stream that made that copy
    cdef extent_t used  # bytes, by that copy

    cdef bint is_free(self, bint waits) except -1


@cython.final
cdef class Ring:
    cdef TargetWrapper target
    cdef object changed
    cdef list idle  # the slots that no thread holds, in the order they came back
    cdef int count

    cdef Slot take(self, Stream stream, bint insists)
    cdef Slot choose(self, Stream stream)
    cdef Slot new_slot(self)
    cdef int give_back(self, Slot slot) except -1
    cdef int shrink(self) except -1


cdef Ring ring_of(Stream stream)
cdef extent_t staging_bytes(int target) except -1
cdef int empty_rings() except -1
