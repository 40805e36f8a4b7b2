from restride.plan.move cimport Move
from restride.plan.view cimport Location, View


cdef object tensor_of(const Location* at)
cdef object access_of(const View* view)
cdef object step_of(const Move* move)
cdef int fill_move(Move* move, object step) except -1
cdef int fill_footprint(View* view, object access) except -1
cdef int locate_constant(Location* at, object tensor) except -1
