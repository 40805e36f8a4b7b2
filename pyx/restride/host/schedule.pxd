from restride.host.kernels.table cimport Pattern
from restride.plan.move cimport Axis, Move
from restride.plan.planner cimport Plan
from restride.plan.sizes cimport MAX_RANK, extent_t, stride_t


cdef enum:
    BUFFER_BYTES = 192 << 10
    MOST_PLANES = 256

cdef enum Method:  # how one tile is done
    RUNS  # a piece of one long item, written straight from the source
    FILLS
    SHUFFLES
    ZIPS  # the transposition kernels
    STREAMED_ZIPS  # the one that writes whole lines straight past the cache
    ITEMS
    WIDE_ITEMS  # each written straight from the source

# A range cut into `count` tiles of `size`. The first also takes `head`, which aligns the others,
# and the last takes what is left: from half a tile to one and a half.
cdef struct Cuts:
    extent_t total
    extent_t size
    extent_t head
    extent_t count

cdef struct Loop:
    Axis axis
    extent_t row_tiles  # how far one step moves in the grid of tiles
    extent_t column_tiles
    extent_t tiles  # in one step

# A Plan fitted to this machine. Rows count positions along, or the steps of the long axis, or the
# elements of a long item; columns count positions across.
cdef struct Schedule:
    Plan plan
    Method method
    bint streams
    bint buffered  # tiles are gathered into the buffer, then written out
    bint dense_rows  # `along` is dense in the destination
    bint gapped  # `across` skips source items
    bint looks_ahead
    extent_t shared_rows  # also gathered from the next tile, to finish each column's last line
    Cuts rows
    Cuts columns
    extent_t strip_bytes  # of each source row, transposed into the buffer at once
    bint packed  # consecutive columns may adjoin in the destination, so they do in the buffer
    extent_t burst  # steps of a long axis that pass through the buffer at once
    extent_t cost
    extent_t cell_elements
    extent_t plane_count
    stride_t plane_pitch  # in the buffer
    stride_t planes[MOST_PLANES]  # destination offsets
    stride_t plane_elements[MOST_PLANES]
    extent_t tiles
    int depth
    Loop loops[MAX_RANK + 6]  # innermost first
    Pattern pattern

cdef void make_schedule(Schedule* schedule, const Move* move, bint streams) noexcept nogil


cdef inline extent_t cut_start(const Cuts* cuts, extent_t tile) noexcept nogil:
    if tile == cuts.count:
        return cuts.total
    return cuts.head + tile * cuts.size if tile else 0
