from restride.host.boxing cimport Boxing
from restride.plan.move cimport Move


cdef bint choose_paging(Boxing* boxing, const Move* move) noexcept nogil
cdef void page_in(const Move* box) noexcept nogil
cdef void page_out(const Move* box) noexcept nogil
