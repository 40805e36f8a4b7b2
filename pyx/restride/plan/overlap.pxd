from restride.plan.view cimport View


cdef bint may_overlap(const View* a, const View* b) noexcept nogil
cdef bint may_overlap_itself(const View* view) noexcept nogil
