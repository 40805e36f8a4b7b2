from restride.plan.view cimport View


cdef int check_casting(const View* dst, const View* src, object casting) except -1
