"""From a pair of Views to a Move, and how to cut up the pairs that need more than one."""

from cpython.object cimport PyObject
from libc.string cimport memcpy, memset

from restride.plan.element cimport (
    BOOL, BOXED, COMPLEX64, FLOAT32, FLOAT64, OPAQUE, RECORD, Element, dtype_of, is_complex,
    is_float, is_integer, is_real,
)
from restride.plan.move cimport simplify, start_move
from restride.plan.view cimport NEGATED_REAL, copy_view


cdef void clear_extras(Extras* extras) noexcept:
    memset(&extras.conversion, 0, sizeof(Conversion))
    extras.indexed_axis = -1


cdef inline bint same_bits(const Element* a, const Element* b) noexcept:
    """Whether casting between two named scalars leaves every byte as it is."""
    if a.size != b.size or a.swapped != b.swapped and a.size > 1:
        return False
    return a.scalar == b.scalar or is_integer(a.scalar) and is_integer(b.scalar)


cdef Way way_to_copy(const View* dst, const View* src) except? BY_NUMPY:
    cdef const Element* after = &dst.element
    cdef const Element* before = &src.element
    if is_real(after.scalar) and is_real(before.scalar):
        return ONE_MOVE
    if after.scalar < BOOL or before.scalar < BOOL:
        if after.scalar == BOXED or <object>dst.dtype != <object>src.dtype:
            return BY_NUMPY
        return BY_FIELDS if after.scalar == RECORD else ONE_MOVE
    if same_bits(after, before) and dst.negated == src.negated:
        return ONE_MOVE
    if (is_real(after.scalar) or is_complex(after.scalar)) and after.scalar != BOOL:
        if is_real(before.scalar) or is_complex(before.scalar):
            return BY_PARTS
    return BY_NUMPY


cdef void lower(Move* move, const View* dst, const View* src, const Extras* extras) noexcept:
    """Make the simplified Move for a non-empty pair that needs only one. `extras` may be NULL."""
    cdef Conversion* conversion = &move.conversion
    cdef int axis
    start_move(move, dst, src)
    if extras:
        memcpy(conversion, &extras.conversion, sizeof(Conversion))
        conversion.rounds &= is_integer(dst.element.scalar) and (
            is_float(src.element.scalar) or is_float(conversion.work)
        )
        for axis in range(move.rank):
            move.axes[axis].scale = extras.scale_strides[axis] if conversion.scale else 0
            move.axes[axis].shift = extras.shift_strides[axis] if conversion.shift else 0
        if extras.indexed_axis >= 0:
            move.axes[extras.indexed_axis].dst_table = extras.dst_table
            move.axes[extras.indexed_axis].src_table = extras.src_table
    conversion.active = conversion.work != OPAQUE or dst.negated != src.negated or (
        dst.element.scalar >= BOOL and not same_bits(&dst.element, &src.element)
    )
    if conversion.active:
        conversion.negates_source = src.negated & NEGATED_REAL
        conversion.negates_result = dst.negated & NEGATED_REAL
        move.dst.element.swapped &= dst.element.size > 1
        move.src.element.swapped &= src.element.size > 1
    simplify(move)


cdef void take_part(View* part, const View* whole, int which) except *:
    """The real (0) or imaginary (1) part of a complex view; a real view as it is."""
    copy_view(part, whole)
    if is_complex(whole.element.scalar):
        part.element.scalar = FLOAT32 if whole.element.scalar == COMPLEX64 else FLOAT64
        part.element.size //= 2
        dtype = dtype_of(part.element.scalar)
        part.dtype, part.negated = <PyObject*>dtype, whole.negated >> which & 1
        part.at.offset += which * part.element.size


cdef list field_runs(object dtype):
    """The (start, stop) of each stretch of a record that its fields cover."""
    cdef list spans = [], runs = []
    if dtype.names is None:
        inner = field_runs(dtype.base) if dtype.subdtype else None
        if inner is None or inner == [(0, dtype.base.itemsize)] or not dtype.itemsize:
            return [(0, dtype.itemsize)] if dtype.itemsize else []
        for offset in range(0, dtype.itemsize, dtype.base.itemsize):
            spans += [(offset + start, offset + stop) for start, stop in inner]
    else:
        for name in dtype.names:
            field, offset = dtype.fields[name][:2]
            spans += [(offset + start, offset + stop) for start, stop in field_runs(field)]
    for start, stop in sorted(spans):
        if runs and start <= runs[len(runs) - 1][1]:
            start, previous_stop = runs.pop()
            stop = max(stop, previous_stop)
        runs.append((start, stop))
    return runs
