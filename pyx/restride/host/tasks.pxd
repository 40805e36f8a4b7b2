from restride.host.boxes cimport Boxes
from restride.host.workspace cimport Workspace
from restride.plan.move cimport Move
from restride.plan.sizes cimport extent_t, stride_t


cdef enum:
    BAND_BYTES = 128 << 10

cdef enum Sharing:
    SPLIT  # one Move, cut into chunks of tiles
    BUNDLED  # small Moves that make one chunk together
    BANDED  # Moves that interleave in one destination, cut into the same bands of it

cdef struct Task:
    Sharing sharing
    Move** moves
    Py_ssize_t count
    extent_t first_chunk
    extent_t chunks
    stride_t start  # for bands: the address of the first
    stride_t pitch  # for bands: they are cut at multiples of this
    bint covers  # for bands: the Moves write every byte

cdef struct Worker:  # one thread's memory
    char band[BAND_BYTES]  # or a box
    Workspace space
    Boxes boxes
    const Move* prepared  # what `space` or `boxes` is ready for
    bint boxed

cdef Worker* own_worker() noexcept nogil
cdef Py_ssize_t make_tasks(
    Task* tasks, Move** moves, Py_ssize_t count, extent_t chunk_bytes
) noexcept nogil
cdef void put_down(Worker* worker) noexcept nogil
cdef void run_whole(Worker* worker, const Move* move, bint streams) noexcept nogil
cdef void run_chunk(Worker* worker, const Task* task, extent_t chunk, bint streams) noexcept nogil
