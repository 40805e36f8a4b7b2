"""Points the Lookahead at the rest of a tile, and at the start of the next."""

from restride.host.cuts cimport cut_size, cut_start
from restride.host.fetching cimport Probes, aim_from_one_to_next, line_starts, probe
from restride.host.kernels.lookahead cimport Grid, Leading, no_grid, start_cursor
from restride.host.kernels.table cimport Block
from restride.host.offsets cimport SOURCE, Offsets, offset_at, seek
from restride.host.schedule cimport ZIPS, Tiling
from restride.host.strided cimport MOST_STREAMS
from restride.plan.planner cimport Plan
from restride.plan.sizes cimport CACHE_LINE, extent_t, magnitude, round_up, stride_t


cdef enum:
    SHORT_ROW_BYTES = 512  # a tile this narrow is fetched row by row
    LONG_ROW_BYTES = 1024  # and one this wide by its kernel
    SHORT_LEAD = 2 * CACHE_LINE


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


cdef void lead_along_rows(Workspace* space) noexcept nogil:
    """That is enough in the last-level cache, where a cursor would cost more than it saves."""
    space.ahead.leading = Leading(SHORT_LEAD, 0, NULL)


cdef bint lead_to(Workspace* space, const Block* block, stride_t to_next) noexcept nogil:
    """Leave the fetching to the kernel, if it can do that and the tile is wide."""
    cdef const Tiling* tiling = &space.schedule.tiling
    cdef const char* first = block.src + block.src_columns[0]
    cdef extent_t span = block.src_columns[block.columns - 1] + block.item - block.src_columns[0]
    if not tiling.leads or span < LONG_ROW_BYTES or not (tiling.staggers or block.item == 1):
        return False
    span, space.ahead.src.rate = round_up(span, CACHE_LINE), 0
    space.ahead.leading = Leading(to_next, 0, NULL)
    if tiling.staggers:
        space.ahead.leading = Leading(
            SHORT_LEAD, to_next + SHORT_LEAD - span, first + span - SHORT_LEAD
        )
    return True


cdef void aim_across(
    Workspace* space, const Tile* tile, const Offsets* rows, extent_t count, stride_t to_next
) noexcept nogil:
    """The next tile has these rows, and columns that are taken to lie as this one's do."""
    cdef const Block* block = &tile.block
    cdef bint same_rows = rows.phase == space.src_rows.phase
    if (same_rows or space.schedule.tiling.staggers) and lead_to(
        space, block, to_next + rows.at[0] - block.src_rows[0]
    ):
        return
    cdef Grid own = source_of(space, block, &space.src_rows, block.rows, &space.row_probes)
    cdef Grid then = own
    if rows != &space.src_rows:
        then = source_of(space, block, rows, count, &space.next_row_probes)
    then.base, space.ahead.leading.lead = then.base + to_next, 0
    if own.outers == 1 and space.schedule.tiling.method == ZIPS and block.rows > MOST_STREAMS:
        # Listed row by row, though its first strip wants them all: so a whole tile ahead.
        start_cursor(&space.ahead.src, then, no_grid(), work_of(space, tile))
    else:
        aim_from_one_to_next(&space.ahead.src, own, then, work_of(space, tile))


cdef void aim_at_tile(Workspace* space, const Tile* tile, const Position* next) noexcept nogil:
    cdef const Tiling* tiling = &space.schedule.tiling
    cdef const Plan* plan = &space.schedule.plan
    cdef Offsets* rows = &space.next_src_rows
    cdef extent_t count = cut_size(&tiling.rows, next.row_tile)
    cdef extent_t column = cut_start(&tiling.columns, next.column_tile)
    seek(rows, plan.axes, plan.along, SOURCE, cut_start(&tiling.rows, next.row_tile), count)
    cdef const char* start = next.src + rows.base
    start += offset_at(plan.axes + plan.along, plan.across, SOURCE, column)
    aim_across(space, tile, rows, count, start - (tile.block.src + tile.block.src_columns[0]))


cdef void aim_at_repeat(Workspace* space, const Tile* tile, const char* src) noexcept nogil:
    """The same tile comes again at `src`."""
    aim_across(space, tile, &space.src_rows, tile.block.rows, src - tile.block.src)
