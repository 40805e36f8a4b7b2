from restride.ops.lowering cimport Extras
from restride.plan.view cimport View


cdef object read_operand(
    object operand, str name, const View* result, object channel_axis, object stream
)
cdef tuple read_clip(object clip, object stream)
cdef bint has_kernel(const View* dst, const View* src, object scale, object shift) except -1
cdef list prepare_arithmetic(
    Extras* extras, const View* dst, const View* src, object scale, object shift, tuple clip
)
cdef object compute_by_numpy(
    const View* dst, const View* src, object scale, object shift, tuple clip
)
