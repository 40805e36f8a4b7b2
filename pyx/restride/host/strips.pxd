from restride.host.kernels.table cimport Block, Lookahead
from restride.host.workspace cimport Workspace
from restride.plan.sizes cimport extent_t


cdef struct Tile:
    Block block  # from the source straight to the destination
    extent_t element  # the count at row 0, less the column's share
    extent_t own_rows  # the block's other rows are shared with the next tile
    bint follows  # a tile that has finished this one's first lines
    bint may_read_on  # a lane past the end of each row: later rows follow closely
    Lookahead ahead

cdef void run_buffered(Workspace* space, Tile* tile) noexcept nogil


cdef inline extent_t element_at(Workspace* space, const Tile* tile, extent_t column) noexcept nogil:
    return tile.element + space.column_elements.at[column] if space.output.converts else 0
