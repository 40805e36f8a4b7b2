from restride.plan.move cimport Move
from restride.runtime.target cimport Queue


cdef int launch_moves(Move** moves, Py_ssize_t count, bint ordered, Queue stream) except -1
cdef str describe_kernel(const Move* move)
