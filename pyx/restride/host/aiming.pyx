"""Points the Lookahead at the rest of a tile, and at the start of the next."""

from restride.host.cuts cimport cut_size, cut_start
from restride.host.fetching cimport Probes, aim_from_one_to_next, line_starts, probe
from restride.host.kernels.lookahead cimport Grid, Leading
from restride.host.kernels.table cimport Block
from restride.host.offsets cimport DESTINATION, SOURCE, Offsets, offset_at, seek
from restride.host.schedule cimport Tiling
from restride.plan.move cimport Axis
from restride.plan.planner cimport Plan
from restride.plan.sizes cimport CACHE_LINE, ceil_div, extent_t, magnitude, round_up, stride_t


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
    if (tiling.staggers or rows.phase == space.src_rows.phase) and lead_to(
        space, block, to_next + rows.at[0] - block.src_rows[0]
    ):
        return
    own = source_of(space, block, &space.src_rows, block.rows, &space.row_probes)
    then = source_of(space, block, rows, count, &space.next_row_probes)
    then.base, space.ahead.leading.lead = then.base + to_next, 0
    aim_from_one_to_next(&space.ahead.src, own, then, work_of(space, tile))


cdef void aim_at_repeat(
    Workspace* space, const Tile* tile, const char* out, const char* src
) noexcept nogil:
    """The same tile comes again at `out` and `src`."""
    cdef const Block* block = &tile.block
    cdef Grid own, then
    if fetches_destination(&space.schedule.tiling):
        aim_at_destination(space, tile, out - block.out)
    if lead_to(space, block, src - block.src):
        return
    own = then = source_of(space, block, &space.src_rows, block.rows, &space.row_probes)
    then.base, space.ahead.leading.lead = then.base + (src - block.src), 0
    aim_from_one_to_next(&space.ahead.src, own, then, work_of(space, tile))
