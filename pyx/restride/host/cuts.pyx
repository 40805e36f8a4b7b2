"""Cutting a range into tiles."""

from restride.plan.sizes cimport CACHE_LINE, gcd


cdef Cuts cut(extent_t total, extent_t size, extent_t head) noexcept nogil:
    if total < head + size + size // 2:
        return Cuts(total, total, 0, 1)
    return Cuts(total, size, head, (total - head + size // 2) // size)


cdef Cuts cut_at_lines(
    extent_t total, extent_t size, stride_t address, extent_t step
) noexcept nogil:
    """Cut where a cache line starts, if steps of `step` bytes from `address` ever get there."""
    cdef extent_t head, period
    if total <= size:
        return Cuts(total, total, 0, 1)
    period = CACHE_LINE // gcd(step, CACHE_LINE)
    if size < period:
        return cut(total, size, 0)
    for head in range(period):
        if (address + head * step) % CACHE_LINE == 0:
            return cut(total, size // period * period, head)
    return cut(total, size, 0)
