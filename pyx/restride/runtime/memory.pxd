cimport cython

from restride.plan.sizes cimport extent_t
from restride.plan.view cimport Location
from restride.runtime.streams cimport Stream
from restride.runtime.target cimport Memory


@cython.final
cdef class Usage:
    cdef extent_t live_bytes
    cdef extent_t peak_bytes
    cdef extent_t allocations
    cdef bint has_addresses


@cython.final
cdef class Allocation(Memory):
    cdef Stream stream  # that it was allocated on, and is released on
    cdef Usage usage
    cdef extent_t size
    cdef bint shared  # with a library that may use it on streams that restride cannot follow

    cdef Location location(self) except *


cdef Allocation new_allocation(extent_t size, Stream stream)
cdef dict usage_of(int target)
