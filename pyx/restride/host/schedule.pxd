from restride.host.cuts cimport Cuts
from restride.host.kernels.table cimport Pattern
from restride.plan.move cimport Axis, Move
from restride.plan.planner cimport Plan
from restride.plan.sizes cimport MAX_RANK, extent_t, stride_t


cdef enum:
    MOST_PLANES = 256

cdef enum Method:  # how one tile is done
    RUNS  # a piece of one long item, written straight from the source
    IN_ORDER  # loops over the strides, in the destination's order
    SHUFFLES
    PICKS  # a shuffle of whole lines
    ZIPS  # the transposition kernels
    ITEMS
    WIDE_ITEMS  # each written straight from the source

cdef struct Loop:
    Axis axis
    extent_t row_tiles  # how far one step moves in the grid of tiles
    extent_t column_tiles
    extent_t tiles  # in one step

# Rows count positions along, or the steps of the long axis, or the elements of a long item.
# Columns count positions across, or the repeats of a shuffle.
cdef struct Tiling:
    Method method
    Cuts rows
    Cuts columns
    bint streams
    bint buffered  # tiles are gathered into the buffer, then written out
    bint looks_ahead  # the source is fetched before it is wanted
    bint leads  # the kernel can do that itself, a fixed distance ahead of what it reads
    bint repeats  # one tile takes its axes whole, so the first outer loop can go inside it
    bint dense_rows  # `along` is dense in the destination
    bint dense_source  # and in the source, for IN_ORDER
    bint packed  # neighbouring columns adjoin in the destination, so they do in the buffer
    bint gapped  # `across` skips source items
    bint narrow  # source rows are shorter than a lane
    bint aligns_source  # the source rows are long, and all start at the same place in a line
    extent_t next_column  # how many columns on the one is that starts where a column ends
    bint staggers  # source rows are so nearly a power of two apart that they are fetched unevenly
    bint stages  # and evict each other so soon that each line is copied aside before it is turned
    extent_t widened  # the bytes that are moved for each item, or 0 if none may spill
    extent_t group  # columns that are transposed together
    bint in_phase  # the columns, or streamed planes, all start at the same place in a line

cdef struct Planes:  # of a shuffle
    extent_t count
    extent_t cell_elements
    stride_t pitch  # in the buffer
    stride_t offsets[MOST_PLANES]  # in the destination
    stride_t elements[MOST_PLANES]

cdef struct Schedule:  # a Plan fitted to this machine
    Plan plan
    Tiling tiling
    extent_t burst  # steps of a long axis that are done at once
    Planes planes
    Pattern pattern
    extent_t tiles
    int depth
    Loop loops[MAX_RANK + 6]  # innermost first

cdef void make_schedule(Schedule* schedule, const Move* move, bint streams) noexcept nogil
