"""Roughly how many cycles a line of output takes by each method, where a vector is a line.

The figures were fitted to measurements. They serve only to tell when a shuffle of whole lines is
worth its tables.
"""

from restride.host.kernels.table cimport LANE, Pattern
from restride.host.offsets cimport readable_until
from restride.host.schedule cimport IN_ORDER, ITEMS, SHUFFLES, ZIPS, Tiling
from restride.host.tiling cimport span_across
from restride.plan.move cimport traffic_of
from restride.plan.planner cimport GENERIC, ROWS, Plan
from restride.plan.sizes cimport CACHE_LINE, ceil_div, extent_t, round_up


cdef enum:
    FAR_BYTES = 4 << 20
    TILE_CYCLES = 100
    COLUMN_CYCLES = 6
    SWEEP_CYCLES = 10  # for each row, and each few pieces of a pattern


cdef inline double padding(extent_t size, extent_t unit) noexcept nogil:
    return round_up(size, unit) / <double>size


cdef double cost_of_lanes(const Schedule* schedule) noexcept nogil:
    cdef const Pattern* pattern = &schedule.pattern
    cdef const Tiling* tiling = &schedule.tiling
    cdef extent_t size = pattern.period * pattern.out_step, together = min(pattern.group, 4)
    cdef double cost = pattern.windows * (0.8 + 2.8 / together) + (1 if size == LANE else 3)
    cdef double lines = tiling.rows.size * pattern.out_step * schedule.planes.count / 64.0
    cost *= padding(size, LANE) * padding(tiling.rows.size, pattern.period * CACHE_LINE // LANE)
    cost += ceil_div(pattern.pieces, together) * SWEEP_CYCLES / lines
    return cost + TILE_CYCLES / (lines * tiling.columns.size)


cdef double cost_of(const Schedule* schedule) noexcept nogil:
    """0 for the methods that copy long runs."""
    cdef const Tiling* tiling = &schedule.tiling
    cdef const Plan* plan = &schedule.plan
    cdef extent_t item = plan.src_item, size = tiling.rows.size * item
    cdef extent_t span = span_across(plan) if tiling.method == ZIPS else tiling.columns.total * item
    cdef double cost
    if tiling.method == SHUFFLES:
        return 0.85 * cost_of_lanes(schedule)
    if tiling.method == ZIPS:
        cost = 16 if LANE % item else 3 + 3 / <double>item
        cost *= padding(size, CACHE_LINE) * round_up(span, LANE) / (tiling.columns.total * item)
        cost *= 1.5 if min(span, size) < CACHE_LINE else 1
        cost += 3 if tiling.buffered and not tiling.streams else 0
        if tiling.narrow and not readable_until(plan.move):  # the rows are copied aside first
            cost += CACHE_LINE / <double>span
    elif tiling.method == ITEMS and plan.kind != ROWS:
        cost = (1.25 / item + COLUMN_CYCLES / <double>size) * CACHE_LINE
    elif tiling.method == IN_ORDER and plan.kind == GENERIC:
        return 1.25 / item * CACHE_LINE
    else:
        return 0
    cost += TILE_CYCLES * CACHE_LINE / <double>(size * tiling.columns.size)
    # Short columns and rows hinder the hardware's prefetching too.
    if traffic_of(plan.move) > FAR_BYTES and min(span, size) <= 2 * CACHE_LINE:
        cost *= 1.6
    return cost
