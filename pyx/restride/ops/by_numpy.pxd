from restride.plan.view cimport View


cdef object values_of(const View* view)
cdef object host_values(object array)
cdef object numpy_copy(const View* dst, const View* src, bint overlaps, object where)
cdef object later_numpy_copy(const View* dst, const View* src, bint overlaps)
cdef object numpy_assignment(const View* dst, object key, object values)
cdef bint is_concrete(object dtype) except -1
