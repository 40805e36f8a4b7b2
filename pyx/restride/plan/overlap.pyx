"""Whether views share a byte.

Both questions come down to one: does some sum of `stride * steps`, each with bounded steps, land
in a window? That is NP-hard in general, so the search has a budget in proportion to the copy and
answers "yes" when it runs out. Views made by slicing and transposing need a handful of steps.
"""

from libc.stdint cimport int64_t

from restride.plan.sizes cimport MAX_RANK, ceil_div, extent_t, gcd, magnitude, stride_t
from restride.plan.view cimport Span, same_memory, size_of, sort_axes, span_of


cdef enum:
    LEAST_BUDGET = 100000

cdef struct Term:
    stride_t stride
    extent_t steps  # from 0 to this, inclusive
    int64_t reach  # the largest sum of this term and all smaller ones
    int64_t divisor  # of this stride and all smaller ones

cdef struct Search:
    int64_t budget
    int count
    Term terms[2 * MAX_RANK]  # by ascending stride


cdef void add_term(Search* search, stride_t stride, extent_t steps) noexcept nogil:
    cdef int slot = 0, later
    if steps == 0 or stride == 0:
        return
    while slot < search.count and search.terms[slot].stride < stride:
        slot += 1
    if slot < search.count and search.terms[slot].stride == stride:
        search.terms[slot].steps += steps
        return
    for later in range(search.count, slot, -1):
        search.terms[later] = search.terms[later - 1]
    search.terms[slot].stride, search.terms[slot].steps = stride, steps
    search.count += 1


cdef bint lands(Search* search, int first, int last, int64_t low, int64_t high) noexcept nogil:
    """Whether terms[first:last] can sum to a value from `low` to `high`."""
    if last == first or high < 0:
        return low <= 0 <= high
    cdef const Term* term = &search.terms[last - 1]
    cdef int64_t rest = term.reach - term.stride * term.steps
    cdef extent_t steps
    if high // term.divisor * term.divisor < low:
        return False
    for steps in range(
        ceil_div(max(low - rest, 0), term.stride), min(term.steps, high // term.stride) + 1
    ):
        search.budget -= 1
        if search.budget < 0 or lands(
            search, first, last - 1, low - steps * term.stride, high - steps * term.stride
        ):
            return True
    return False


cdef bint solve(Search* search, int64_t low, int64_t high) noexcept nogil:
    cdef int first = 0, position
    cdef int64_t reach = 0, divisor = 0
    # A stride no wider than the window cannot jump over it, so it only widens the window.
    while first < search.count and search.terms[first].stride <= high - low + 1:
        low -= search.terms[first].stride * search.terms[first].steps
        first += 1
    for position in range(first, search.count):
        reach += search.terms[position].stride * search.terms[position].steps
        divisor = gcd(search.terms[position].stride, divisor)
        search.terms[position].reach, search.terms[position].divisor = reach, divisor
    return lands(search, first, search.count, low, high)


cdef bint may_overlap(const View* a, const View* b) noexcept nogil:
    if not same_memory(&a.at, &b.at):
        return False
    cdef Span first = span_of(a), second = span_of(b)
    if max(first.start, second.start) >= min(first.stop, second.stop):
        return False
    cdef Search search
    cdef int axis
    search.count, search.budget = 0, LEAST_BUDGET + min(size_of(a), size_of(b)) // 64
    for axis in range(a.rank):
        add_term(&search, magnitude(a.strides[axis]), a.shape[axis] - 1)
    for axis in range(b.rank):
        add_term(&search, magnitude(b.strides[axis]), b.shape[axis] - 1)
    # Walk up from the lowest byte of `a` and down from the highest of `b` until they meet.
    cdef int64_t distance = second.stop - 1 - first.start
    return solve(&search, distance - (a.element.size - 1) - (b.element.size - 1), distance)


cdef bint may_overlap_itself(const View* view) noexcept nogil:
    cdef int order[MAX_RANK]
    cdef int position, inner
    cdef extent_t size = view.element.size, steps
    cdef int64_t reach = 0, budget = LEAST_BUDGET + min(size_of(view), <int64_t>1 << 28)
    cdef stride_t stride
    cdef Search search
    if size == 0 or size_of(view) == 0:
        return False
    sort_axes(view, order)
    for position in reversed(range(view.rank)):
        stride, steps = magnitude(view.strides[order[position]]), view.shape[order[position]] - 1
        if steps and stride < reach + size:
            # One or more steps forward here, undone by steps either way on the inner axes.
            search.count, search.budget = 0, budget
            add_term(&search, stride, steps - 1)
            for inner in range(position + 1, view.rank):
                add_term(
                    &search,
                    magnitude(view.strides[order[inner]]),
                    2 * (view.shape[order[inner]] - 1),
                )
            if solve(&search, reach - stride - (size - 1), reach - stride + (size - 1)):
                return True
            budget = search.budget
        reach += stride * steps
    return False
