"""Setting the source of a Move aside, in a dense buffer."""

from libc.string cimport memset

from restride.plan.move cimport Axis, Conversion, Move, Side, plain_axis
from restride.plan.sizes cimport extent_t


cdef inline extent_t pack_source(Move* packing, Side source, Axis* axes, int rank) noexcept nogil:
    """Make the Move that fills the buffer, and have `axes` step through that. Returns its size.

    What the source repeats is stored once. `packing` still needs its `dst`, and simplifying.
    """
    cdef extent_t size = source.element.size
    cdef int position
    cdef bint repeats
    memset(&packing.conversion, 0, sizeof(Conversion))
    packing.src, packing.rank = source, rank
    for position in range(rank):
        repeats = not axes[position].src and not axes[position].src_table
        packing.axes[position] = plain_axis(
            1 if repeats else axes[position].extent, size, axes[position].src
        )
        packing.axes[position].src_table = axes[position].src_table
        axes[position].src, axes[position].src_table = 0 if repeats else size, NULL
        size *= packing.axes[position].extent
    return size
