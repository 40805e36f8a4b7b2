"""Points the Lookahead at the rest of a tile, and at the start of the next."""

from restride.host.cuts cimport cut_size, cut_start
from restride.host.fetching cimport Probes, aim_from_one_to_next, line_starts, probe
from restride.host.kernels.lookahead cimport Grid, Lookahead
from restride.host.kernels.table cimport Block
from restride.host.offsets cimport DESTINATION, SOURCE, Offsets, offset_at, seek
from restride.host.schedule cimport Tiling
from restride.plan.move cimport Axis
from restride.plan.planner cimport Plan
from restride.plan.sizes cimport CACHE_LINE, ceil_div, extent_t, magnitude, round_up, stride_t


cdef enum:
    SHORT_ROW_BYTES = 512  # a tile this narrow is fetched row by row
    LONG_ROW_BYTES = 1024  # and one this wide has room to stagger its rows
    STAGGERED_LEAD = 2 * CACHE_LINE


cdef inline extent_t work_of(const Workspace* space, const Tile* tile) noexcept nogil:
    """A buffered tile handles each item twice, and memory should be kept busy through both."""
    cdef const Plan* plan = &space.schedule.plan
    cdef extent_t item = plan.dst_item + (plan.src_item if tile.buffered else 0)
    return tile.block.rows * tile.block.columns * item


cdef Grid source_of(
    Workspace* space, const Block* block, const Offsets* rows, extent_t count, Probes* probes
) noexcept nogil:
    """The lines that a tile with these rows reads, in the order that it wants them."""
    cdef Probes* columns = &space.column_probes
    probe(columns, &space.src_columns, block.columns, block.item)
    cdef stride_t first = columns.at[0], last = columns.at[columns.count - 1]
    if magnitude(last - first) < min(columns.count * CACHE_LINE, SHORT_ROW_BYTES):
        probe(probes, rows, count, magnitude(last - first) + 1)
        return Grid(block.src + min(first, last), line_starts(), &probes.at[0], 1, probes.count)
    probe(probes, rows, count, 1)
    return Grid(block.src, &columns.at[0], &probes.at[0], columns.count, probes.count)


cdef inline bint staggers(const Workspace* space, const Block* block) noexcept nogil:
    return space.schedule.tiling.staggers and block.columns * block.item >= LONG_ROW_BYTES


cdef void aim_staggered(Lookahead* ahead, const Block* block, stride_t to_next) noexcept nogil:
    cdef const char* first = block.src + block.src_columns[0]
    cdef extent_t span = block.src_columns[block.columns - 1] + block.item - block.src_columns[0]
    span = round_up(span, CACHE_LINE)
    ahead.src.rate, ahead.lead = 0, STAGGERED_LEAD
    ahead.turn, ahead.wrap = first + span - ahead.lead, to_next + ahead.lead - span


cdef inline bint fetches_destination(const Tiling* tiling) noexcept nogil:
    """An ordinary store has to read its line first."""
    return tiling.dense_rows and not tiling.streams


cdef void aim_at_destination(Workspace* space, const Tile* tile, stride_t to_next) noexcept nogil:
    cdef const Block* block = &tile.block
    cdef Probes* joined = &space.dst_probes
    cdef extent_t size = block.rows * space.schedule.plan.dst_item
    cdef extent_t lines = ceil_div(size, CACHE_LINE) + (not space.schedule.tiling.in_phase)
    cdef Grid own = Grid(block.out, block.out_columns, line_starts(), block.columns, lines)
    if space.schedule.tiling.packed:
        probe(joined, &space.dst_columns, block.columns, size)
        own = Grid(block.out, line_starts(), &joined.at[0], 1, joined.count)
    cdef Grid next = own
    next.base += to_next
    aim_from_one_to_next(&space.ahead.dst, own, next, work_of(space, tile))


cdef void aim_at_tile(Workspace* space, const Tile* tile, const Position* next) noexcept nogil:
    """The next tile's columns are taken to lie as this one's do."""
    cdef const Tiling* tiling = &space.schedule.tiling
    cdef const Plan* plan = &space.schedule.plan
    cdef const Axis* across = plan.axes + plan.along
    cdef const Block* block = &tile.block
    cdef Offsets* rows = &space.next_src_rows
    cdef extent_t row = cut_start(&tiling.rows, next.row_tile)
    cdef extent_t count = cut_size(&tiling.rows, next.row_tile)
    cdef extent_t column = cut_start(&tiling.columns, next.column_tile)
    cdef const char* start
    cdef Grid own, then
    if fetches_destination(tiling):
        start = next.dst + row * plan.dst_item + offset_at(across, plan.across, DESTINATION, column)
        aim_at_destination(space, tile, start - (block.out + block.out_columns[0]))
    seek(rows, plan.axes, plan.along, SOURCE, row, count)
    start = next.src + rows.base + offset_at(across, plan.across, SOURCE, column)
    cdef stride_t to_next = start - (block.src + block.src_columns[0])
    if staggers(space, block):
        aim_staggered(&space.ahead, block, to_next + rows.at[0] - block.src_rows[0])
        return
    own = source_of(space, block, &space.src_rows, block.rows, &space.row_probes)
    then = source_of(space, block, rows, count, &space.next_row_probes)
    then.base, space.ahead.lead = then.base + to_next, 0
    aim_from_one_to_next(&space.ahead.src, own, then, work_of(space, tile))


cdef void aim_at_repeat(
    Workspace* space, const Tile* tile, const char* out, const char* src
) noexcept nogil:
    """The same tile comes again at `out` and `src`."""
    cdef const Block* block = &tile.block
    cdef Grid own, then
    if fetches_destination(&space.schedule.tiling):
        aim_at_destination(space, tile, out - block.out)
    if staggers(space, block):
        aim_staggered(&space.ahead, block, src - block.src)
        return
    own = then = source_of(space, block, &space.src_rows, block.rows, &space.row_probes)
    then.base, space.ahead.lead = then.base + (src - block.src), 0
    aim_from_one_to_next(&space.ahead.src, own, then, work_of(space, tile))
