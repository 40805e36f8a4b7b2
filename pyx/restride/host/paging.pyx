"""Transposing arrays that are on disk, such as memmaps larger than memory.

The system reads far around each page that is missing, so a sweep over thousands of rows would evict
its own pages before it had used them. Instead the Move is run a large box at a time, and each box
asks for just its own pages beforehand.
"""

from posix.mman cimport MADV_WILLNEED, MS_SYNC, madvise, msync
from posix.resource cimport RUSAGE_SELF, getrusage, rusage
from posix.unistd cimport _SC_PAGESIZE, sysconf

from restride.host.atomics cimport atomic_add_byte
from restride.host.boxing cimport fit_boxes
from restride.host.offsets cimport DESTINATION, SOURCE, Field, Stretch, stretch_of, stride_in
from restride.plan.move cimport Axis, footprint, traffic_of
from restride.plan.sizes cimport extent_t, stride_t
from restride.plan.view cimport Span, View, span_of


cdef extern from "restride/host/primitives.h":
    int ADVICE_EVICT_FIRST

cdef enum:
    MOST_BOX_BYTES = 64 << 20
    LEAST_BOXES = 24  # a box takes up whole pages on both sides
    FEW_RUNS = 64  # reading around this many places at once does no harm
    SAMPLES = 3

cdef extent_t PAGE_BYTES = sysconf(_SC_PAGESIZE)


cdef long pages_read() noexcept nogil:
    cdef rusage usage
    getrusage(RUSAGE_SELF, &usage)
    return usage.ru_majflt


cdef bint is_on_disk(const Move* move) noexcept nogil:
    """Touch a few elements on both sides, and see whether that has to read a page.

    Adding 0 writes the destination without reading it first, which would cost it a huge page.
    """
    cdef long before = pages_read()
    cdef extent_t step
    cdef stride_t dst, src
    cdef volatile char nothing = 0
    cdef int sample, position
    for sample in range(SAMPLES):
        dst, src = move.dst.at.offset, move.src.at.offset
        for position in range(move.rank):
            step = move.axes[position].extent * (2 * sample + 1) // (2 * SAMPLES)
            dst, src = dst + step * move.axes[position].dst, src + step * move.axes[position].src
        atomic_add_byte(<char*>dst, (<const char*>src)[0] & nothing)
    return pages_read() > before


cdef bint choose_paging(Boxing* boxing, const Move* move) noexcept nogil:
    if not fit_boxes(boxing, move, min(traffic_of(move) // (2 * LEAST_BOXES), MOST_BOX_BYTES)):
        return False
    cdef extent_t run = min(boxing.runs.dst, boxing.runs.src)
    return PAGE_BYTES // 4 <= run < boxing.size // FEW_RUNS and is_on_disk(move)


cdef void ask_for(
    stride_t start, const Stretch* run, const Axis* axes, int rank, Field field
) noexcept nogil:
    cdef const Axis* axis = axes + rank - 1
    cdef extent_t step
    if rank == 0:
        step = start % PAGE_BYTES
        madvise(<void*>(start - step), run.size + step, MADV_WILLNEED)
        return
    for step in range(1 if run.axes >> (rank - 1) & 1 else axis.extent):
        ask_for(start + step * stride_in(axis, field), run, axes, rank - 1, field)


cdef void page_in(const Move* box) noexcept nogil:
    """Start reading the pages on both sides, without waiting for them."""
    cdef Stretch run = stretch_of(box.axes, box.rank, SOURCE, box.src.element.size, PAGE_BYTES)
    ask_for(box.src.at.offset + run.start, &run, box.axes, box.rank, SOURCE)
    run = stretch_of(box.axes, box.rank, DESTINATION, box.dst.element.size, PAGE_BYTES)
    ask_for(box.dst.at.offset + run.start, &run, box.axes, box.rank, DESTINATION)


cdef void page_out(const Move* box) noexcept nogil:
    """Have its pages evicted before the next box's. Written ones must reach the disk first."""
    cdef View view
    cdef Span span
    cdef int written
    for written in range(2):
        footprint(box, written, &view)
        span = span_of(&view)
        span.start -= span.start % PAGE_BYTES
        if written:
            msync(<void*>span.start, span.stop - span.start, MS_SYNC)
        madvise(<void*>span.start, span.stop - span.start, ADVICE_EVICT_FIRST)
