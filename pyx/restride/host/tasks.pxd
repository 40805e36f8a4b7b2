from restride.host.bands cimport BAND_BYTES, Bands
from restride.host.boxes cimport Boxes
from restride.host.fetching cimport Probes
from restride.host.workspace cimport Workspace
from restride.plan.move cimport Move
from restride.plan.sizes cimport extent_t


cdef enum Sharing:
    SPLIT  # one Move, cut into chunks of tiles
    BUNDLED  # small Moves that make one chunk together
    BANDED  # Moves that interleave in one destination, cut into the same bands of it
    IN_PLACE  # one Move that overlaps itself, cut into slabs

cdef struct Task:
    Sharing sharing
    Move** moves
    Py_ssize_t count
    extent_t first_chunk
    extent_t chunks
    Bands bands

cdef struct Worker:  # one thread's memory
    char band[BAND_BYTES]  # or a box, or a slab
    Workspace space
    Boxes boxes
    Probes band_sources
    const Move* prepared  # what `space` or `boxes` is ready for
    bint boxed

cdef Worker* own_worker() noexcept nogil
cdef Py_ssize_t make_tasks(
    Task* tasks, Move** moves, Py_ssize_t count, extent_t chunk_bytes, bint streams
) noexcept nogil
cdef void make_task_in_place(Task* task, Move** move, extent_t chunk_bytes) noexcept nogil
cdef void put_down(Worker* worker) noexcept nogil
cdef void run_whole(Worker* worker, const Move* move, bint streams) noexcept nogil
cdef void run_chunk(Worker* worker, const Task* task, extent_t chunk, bint streams) noexcept nogil
