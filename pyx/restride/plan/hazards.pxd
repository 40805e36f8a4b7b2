from restride.plan.move cimport Move


cdef bint are_independent(Move** moves, Py_ssize_t count) except -1
