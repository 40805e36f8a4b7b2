"""Copies by the copy engines, and the choice between them and a kernel."""

from restride.plan.move cimport Axis, has_table, traffic_of
from restride.plan.sizes cimport magnitude
from restride.plan.view cimport HOST, Location, on_host
from restride_cuda.cudart cimport api, check, cudaMemcpyDefault


cdef enum:
    SMALL_TRAFFIC = 256 << 10  # one launch beats a buffer, a copy and a launch


cdef int copy_dense(void* dst, const void* src, extent_t size, void* stream) except -1:
    with nogil:
        check(api.cudaMemcpyAsync(dst, src, size, cudaMemcpyDefault, stream), "cudaMemcpyAsync")
    return 0


cdef int copy_pitched(void* dst, const void* src, Rows rows, void* stream) except -1:
    with nogil:
        check(
            api.cudaMemcpy2DAsync(
                dst, rows.dst_pitch, src, rows.src_pitch, rows.width, rows.height,
                cudaMemcpyDefault, stream,
            ),
            "cudaMemcpy2DAsync",
        )
    return 0


cdef bint is_one_run(const Move* move) noexcept:
    """Whether the Move copies one run of bytes, and not from a constant."""
    cdef const Axis* axis = &move.axes[0]
    if move.conversion.active or move.rank > 1 or move.src.at.device.target == HOST:
        return False
    return move.rank == 0 or axis.dst == axis.src == move.dst.element.size and not has_table(axis)


cdef bint is_dense(const Move* move, bint written) noexcept:
    """Whether one side is a block with no gaps, in any order of its axes."""
    cdef extent_t size = move.dst.element.size if written else move.src.element.size
    cdef int position, unplaced = move.rank
    cdef const Axis* axis
    for position in range(move.rank):
        axis = &move.axes[position]
        if axis.dst_table if written else axis.src_table:
            return False
        unplaced -= not (axis.dst if written else axis.src)
    while unplaced:
        for position in range(move.rank):
            axis = &move.axes[position]
            if magnitude(axis.dst if written else axis.src) == size:
                break
        else:
            return False
        size, unplaced = size * axis.extent, unplaced - 1
    return True


cdef bint suits_a_kernel(const Move* move) noexcept:
    """Whether a kernel should reach into the Move's pinned memory itself.

    A large dense block does better to cross the link by a copy engine, which leaves the
    multiprocessors free. Anything else would need many copies, or the host's help.
    """
    cdef bint downloads = on_host(move.dst.at.device)
    if downloads and on_host(move.src.at.device):
        return True
    return traffic_of(move) < SMALL_TRAFFIC or not is_dense(move, downloads)


cdef int copy_from_peer(const Move* move, Queue stream) except -1:
    """One run of bytes. This needs no peer access, which would be a setting for the process."""
    cdef const Location* dst = &move.dst.at
    cdef const Location* src = &move.src.at
    cdef size_t size = traffic_of(move) // 2
    with nogil:
        check(
            api.cudaMemcpyPeerAsync(
                <void*>dst.offset, dst.device.index, <void*>src.offset, src.device.index, size,
                <void*>stream.raw,
            ),
            "cudaMemcpyPeerAsync",
        )
    return 0
