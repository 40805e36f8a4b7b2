from restride.host.kernels.table cimport Block
from restride.host.workspace cimport Workspace
from restride.plan.sizes cimport extent_t


cdef struct Tile:
    Block block  # from the source straight to the destination
    extent_t element  # the count at row 0, less the column's share
    bint buffered
    bint streams  # its columns are long enough for that
    bint whole_lines  # they are, or else the Output holds back their ends
    bint continues  # they go on from those that it holds

cdef void run_buffered(Workspace* space, const Tile* tile) noexcept nogil


cdef inline extent_t element_at(Workspace* space, const Tile* tile, extent_t column) noexcept nogil:
    return tile.element + space.column_elements.at[column] if space.output.varies else 0
