from restride.host.fetching cimport Probes
from restride.host.kernels.lookahead cimport Lookahead
from restride.host.offsets cimport MOST_OFFSETS, Offsets
from restride.host.output cimport Output
from restride.host.schedule cimport Schedule
from restride.plan.move cimport Axis, Move
from restride.plan.sizes cimport CACHE_LINE, MAX_RANK, extent_t, stride_t


cdef enum:
    BUFFER_BYTES = 144 << 10  # the largest strip has 80 columns of 1,600 bytes and padding

cdef struct Position:  # of a tile
    char* dst  # where the outer loops have got to
    const char* src
    extent_t element
    extent_t row_tile
    extent_t column_tile
    extent_t first_step  # of the first outer axis, if the tile repeats along it
    extent_t stop_step

# With the axes, all that a schedule may depend on: threads that share a Move number its tiles by
# their own schedules, and have to agree.
cdef struct Layout:
    extent_t rank
    extent_t dst_size
    extent_t src_size
    extent_t dst_phase
    extent_t converts
    extent_t streams
    extent_t vector_bytes

# All that one thread needs to run a Move. The buffers come first to be aligned.
cdef struct Workspace:
    char before[CACHE_LINE]  # `stream_columns` reads this far back
    char buffer[BUFFER_BYTES]
    Output output
    Lookahead ahead
    Offsets src_rows
    Offsets next_src_rows
    Offsets dst_rows
    Offsets src_columns
    Offsets dst_columns
    Offsets column_elements
    Probes row_probes
    Probes next_row_probes
    Probes column_probes
    extent_t held_tile  # the column tile whose ends the Output may hold
    stride_t buffer_pitch  # what `in_buffer` was listed for
    extent_t buffer_version
    stride_t in_buffer[MOST_OFFSETS]  # where each column would be, if the tile were one strip
    stride_t in_converted[MOST_OFFSETS]
    stride_t in_staging[MOST_OFFSETS]  # and each row
    stride_t readable_until  # narrow rows that end before this address may be read past
    Layout layout
    Axis axes[MAX_RANK + 2]
    Schedule schedule

cdef void prepare_workspace(Workspace* space, const Move* move, bint streams) noexcept nogil
