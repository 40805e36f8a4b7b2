from restride.plan.move cimport Move
from restride.runtime.lanes cimport Lane


cdef bint runs_as_kernel(Lane lane, const Move* move) except -1
cdef int cross(Lane lane, const Move* move) except -1
cdef int reach_into_pinned(Lane lane, const Move* move) except -1
cdef int run_between(Lane to, Lane source, const Move* move) except -1
cdef str name_route(Lane lane, const Move* move)
