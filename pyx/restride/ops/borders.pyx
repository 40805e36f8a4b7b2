"""The arguments of `pad`, and each padded axis as a few strided stretches of the source."""

import numpy as np

from restride.plan.view cimport normalize_axis

cdef extent_t WIDEST = <extent_t>1 << 60  # sums of a few such widths still fit in 64 bits


cdef list as_pairs(object given, int rank, str name):
    """One (before, after) for each axis, from any of NumPy's spellings."""
    values = np.asarray(given)
    if values.ndim == 0:
        return [(values[()],) * 2] * rank
    if values.ndim < 3 and values.size in (1, 2) and values.shape != (2, 1):
        return [(values.flat[0], values.flat[values.size - 1])] * rank
    try:
        return np.broadcast_to(values, (rank, 2)).tolist()
    except ValueError:
        raise ValueError(f"{name} {given!r} does not give a pair for each of {rank} axes") from None


cdef inline bint has_length(object given, int length) except -1:
    return (type(given) is tuple or type(given) is list) and len(given) == length


cdef bint is_plain_pair(object given) except -1:
    return has_length(given, 2) and type(given[0]) is int and type(given[1]) is int


cdef object width_pairs(object given, int rank):
    """The usual spellings come first: NumPy takes microseconds to read them."""
    if type(given) is int:
        given = (given, given)
    if is_plain_pair(given):
        return [given] * rank
    if has_length(given, rank) and all([is_plain_pair(pair) for pair in given]):
        return given
    if isinstance(given, dict):
        by_axis, given = given, [(0, 0)] * rank
        for axis, width in by_axis.items():
            given[normalize_axis(axis, rank)] = as_pairs(width, 1, "pad_width")[0]
    if np.asarray(given).dtype.kind != "i":
        raise TypeError(f"pad_width must hold integers, not {given!r}")
    return as_pairs(given, rank, "pad_width")


cdef int read_margins(Margins* margins, object given, int rank) except -1:
    cdef int axis
    pairs = width_pairs(given, rank)
    for axis in range(rank):
        before, after = pairs[axis]
        if before < 0 or after < 0:
            raise ValueError(f"pad_width cannot be negative: {given!r}")
        if before > WIDEST or after > WIDEST:
            raise ValueError(f"pad_width is too big: {given!r}")
        margins[axis] = Margins(before, after)
    return 0


cdef inline void add_stretch(Cover* cover, Stretch stretch) noexcept:
    if stretch.length > 0 and stretch.repeats:
        cover.stretches[cover.count] = stretch
        cover.count += 1


cdef void add_leg(Cover* cover, Stretch leg, extent_t low, extent_t high) noexcept:
    """A leg recurs without end. Add what lies from `low` to `high`: whole legs, and cut ones."""
    cdef extent_t start, begin
    cdef int end
    if low == high:
        return
    leg.start = low + ((leg.start - low) % leg.period + leg.period) % leg.period
    leg.repeats = max(high - leg.length - leg.start + leg.period, 0) // leg.period
    add_stretch(cover, leg)
    for end in range(2):
        start = leg.start + (leg.repeats if end else -1) * leg.period
        begin = max(start, low)
        add_stretch(cover, Stretch(
            begin, min(start + leg.length, high) - begin, leg.source + (begin - start) * leg.step,
            leg.step, 1, 0,
        ))


cdef void add_legs(Cover* cover, Stretch leg, extent_t extent, Margins margins) noexcept:
    add_leg(cover, leg, -margins.before, 0)
    add_leg(cover, leg, extent, extent + margins.after)


cdef int cover_axis(Cover* cover, str mode, extent_t extent, Margins margins) except -1:
    cdef extent_t length = extent - (mode == "reflect")
    cover.count = 0
    add_stretch(cover, Stretch(0, extent, 0, 1, 1, 0))
    if mode == "edge" or extent <= 1:
        add_stretch(cover, Stretch(-margins.before, margins.before, 0, 0, 1, 0))
        add_stretch(cover, Stretch(extent, margins.after, extent - 1, 0, 1, 0))
    elif mode == "wrap":
        add_legs(cover, Stretch(0, length, 0, 1, 0, length), extent, margins)
    else:
        add_legs(cover, Stretch(0, length, 0, 1, 0, 2 * length), extent, margins)
        add_legs(cover, Stretch(length, length, extent - 1, -1, 0, 2 * length), extent, margins)
    return 0
