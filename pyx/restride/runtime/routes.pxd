from restride.plan.move cimport Move
from restride.runtime.lanes cimport Lane


cdef enum Route:
    ROWS  # the target's dense or pitched copies, straight from source to destination
    KERNEL
    STAGED  # the host engine packs or unpacks, through the staging ring
    SCRATCH  # the dense form crosses the link, and a kernel does the device's side
    PEERS  # between two devices of a target with kernels
    THROUGH_HOST

cdef bint runs_as_kernel(Lane lane, const Move* move) except -1
cdef Route route_on_device(Lane lane, const Move* move) except? ROWS
cdef Route route_with_host(Lane lane, const Move* move, bint pinned) except? ROWS
cdef int cross(Lane lane, const Move* move) except -1
cdef int reach_into_pinned(Lane lane, const Move* move) except -1
cdef int pass_between_peers(Lane to, Lane source, const Move* move) except -1
cdef int pass_through_host(Lane to, Lane source, const Move* move) except -1
