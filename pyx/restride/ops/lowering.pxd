from restride.plan.move cimport Conversion, Move
from restride.plan.sizes cimport MAX_RANK, stride_t
from restride.plan.view cimport View


# What a copy may have besides its two views.
cdef struct Extras:
    Conversion conversion  # its arithmetic and rounding; lowering works out the rest
    stride_t scale_strides[MAX_RANK]
    stride_t shift_strides[MAX_RANK]
    int indexed_axis  # or -1; the views have the tables' length there
    const stride_t* dst_table
    const stride_t* src_table

cdef enum Way:
    ONE_MOVE
    BY_PARTS  # real and imaginary
    BY_FIELDS
    BY_NUMPY

cdef void clear_extras(Extras* extras) noexcept
cdef Way way_to_copy(const View* dst, const View* src) except? BY_NUMPY
cdef void lower(Move* move, const View* dst, const View* src, const Extras* extras) noexcept
cdef void take_part(View* part, const View* whole, int which) except *
cdef list field_runs(object dtype)
