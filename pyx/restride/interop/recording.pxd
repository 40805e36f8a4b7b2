from restride.interop.library cimport Library
from restride.plan.move cimport Move
from restride.plan.view cimport View


cdef class Recorder:
    cdef int admit(self, object tensor) except -1
    cdef Library library_like(self, object array)
    cdef bint has_fixed_strides(self, object array) except -1
    cdef object allocate(self, View* view, const int* order, Library library)
    cdef int check_readable(self, const View* view) except -1
    cdef int add_move(self, const Move* move) except -1
    cdef int end_operation(self, bint disjoint) except -1
    cdef int add_call(self, object function, const View* dst, const View* src) except -1
    cdef int add_numpy_copy(self, const View* dst, const View* src, object where) except -1


cdef int builds  # under way, on any thread; while it is 0 no call looks for a Recorder

cdef Recorder own_recorder()
cdef Recorder swap_recorder(Recorder recorder)


cdef inline Recorder current_recorder():
    return own_recorder() if builds else None
