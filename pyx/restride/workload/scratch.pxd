cimport cython

from restride.plan.sizes cimport extent_t
from restride.plan.view cimport DeviceId, Location


@cython.final
cdef class Arena:
    cdef Location at
    cdef object owner
    cdef extent_t size
    cdef object stream


cdef Arena arena_for(list kept, DeviceId device, extent_t size, object stream, list uses)
