"""Cuts a list of Moves into chunks of about equal size that any thread can run."""

from libc.stdlib cimport free
from posix.stdlib cimport posix_memalign

from restride.host.kernels.table cimport Seam, kernels
from restride.host.nest cimport copy_if_simple, run_tiles
from restride.host.pthread cimport (
    pthread_getspecific, pthread_key_create, pthread_key_t, pthread_setspecific,
)
from restride.host.tiles cimport prepare_workspace
from restride.plan.move cimport (
    Axis, copy_move, element_count, footprint, narrow_move, simplify, traffic_of,
)
from restride.plan.sizes cimport CACHE_LINE, ceil_div
from restride.plan.view cimport Span, View, span_of

cdef pthread_key_t worker_key
if pthread_key_create(&worker_key, free):
    raise OSError("cannot create a thread-local key")


cdef Worker* own_worker() noexcept nogil:
    """Too large for a small stack, so it is kept until the thread ends. NULL without memory."""
    cdef void* worker = pthread_getspecific(worker_key)
    if not worker and posix_memalign(&worker, CACHE_LINE, sizeof(Worker)) == 0:
        pthread_setspecific(worker_key, worker)
    return <Worker*>worker


cdef inline const Axis* outermost(const Move* move) noexcept nogil:
    return &move.axes[move.rank - 1]


cdef Span first_step(const Move* move) noexcept nogil:
    """What the first step of the outermost axis writes."""
    cdef Move step
    cdef View view
    copy_move(&step, move)
    step.rank -= 1
    footprint(&step, True, &view)
    return span_of(&view)


cdef void find_bands(Task* task, Py_ssize_t available) noexcept nogil:
    """Count the leading Moves that share an outermost axis and lie within one step of it."""
    cdef const Axis* shared = outermost(task.moves[0])
    cdef const Move* move
    cdef Span hull = Span(0, 0), span
    cdef extent_t written = 0
    task.count = 0
    while task.count < available:
        move = task.moves[task.count]
        if move.rank == 0 or outermost(move).dst_table or not 0 < outermost(move).dst <= BAND_BYTES:
            break
        if outermost(move).dst != shared.dst or outermost(move).extent != shared.extent:
            break
        span = first_step(move)
        if task.count:
            span = Span(min(hull.start, span.start), max(hull.stop, span.stop))
        if span.stop - span.start > shared.dst:
            break
        hull = span
        written += element_count(move) // shared.extent * move.dst.element.size
        task.count += 1
    task.start, task.covers = hull.start, task.count and written == shared.dst


cdef inline extent_t band_steps(const Task* task) noexcept nogil:
    return BAND_BYTES // outermost(task.moves[0]).dst


cdef inline extent_t band_count(const Task* task) noexcept nogil:
    return ceil_div(outermost(task.moves[0]).extent, band_steps(task))


cdef void make_task(Task* task, Py_ssize_t available, extent_t chunk_bytes) noexcept nogil:
    cdef extent_t traffic = 0
    cdef Py_ssize_t position
    cdef const Move* first = task.moves[0]
    if available > 1 and first.rank and outermost(first).dst > BAND_BYTES // outermost(first).extent:
        find_bands(task, available)
        if task.count > 1:
            for position in range(task.count):
                traffic += traffic_of(task.moves[position])
            task.sharing, task.chunks = BANDED, min(
                ceil_div(traffic, chunk_bytes), band_count(task)
            )
            return
    task.count, traffic = 1, traffic_of(first)
    while task.count < available and traffic + traffic_of(task.moves[task.count]) <= chunk_bytes:
        traffic += traffic_of(task.moves[task.count])
        task.count += 1
    task.sharing, task.chunks = BUNDLED if task.count > 1 else SPLIT, ceil_div(traffic, chunk_bytes)


cdef Py_ssize_t make_tasks(
    Task* tasks, Move** moves, Py_ssize_t count, extent_t chunk_bytes
) noexcept nogil:
    """Returns how many tasks it made: at most one for each Move."""
    cdef Py_ssize_t made = 0, taken = 0
    cdef extent_t chunks = 0
    while taken < count:
        tasks[made].moves, tasks[made].first_chunk = moves + taken, chunks
        make_task(&tasks[made], count - taken, chunk_bytes)
        taken += tasks[made].count
        chunks += tasks[made].chunks
        made += 1
    return made


cdef void run_whole(Worker* worker, const Move* move, bint streams) noexcept nogil:
    if streams or not copy_if_simple(move):
        worker.prepared = NULL
        prepare_workspace(&worker.space, move, streams)
        run_tiles(&worker.space, 0, worker.space.schedule.tiles)


cdef void run_bands(
    Worker* worker, const Task* task, extent_t first, extent_t stop, bint streams
) noexcept nogil:
    """When streaming, each band is put together in the cache and written once."""
    cdef const Axis* shared = outermost(task.moves[0])
    cdef extent_t band, start, steps
    cdef Py_ssize_t position
    cdef stride_t address
    cdef Move part
    cdef Seam seam
    seam.end = NULL
    for band in range(first, stop):
        start = band * band_steps(task)
        steps, address = min(band_steps(task), shared.extent - start), task.start + start * shared.dst
        for position in range(task.count):
            copy_move(&part, task.moves[position])
            narrow_move(&part, part.rank - 1, start, steps)
            simplify(&part)
            if streams:
                part.dst.at.offset += <stride_t>worker.band - address
            run_whole(worker, &part, False)
        if streams:
            kernels.stream_run(&seam, <char*>address, worker.band, steps * shared.dst)
    kernels.end_streaming(&seam)


cdef inline extent_t share(extent_t total, extent_t chunk, extent_t chunks) noexcept nogil:
    return total // chunks * chunk + min(total % chunks, chunk)


cdef void run_chunk(Worker* worker, const Task* task, extent_t chunk, bint streams) noexcept nogil:
    cdef Py_ssize_t position
    cdef extent_t total
    if task.sharing == BUNDLED:
        for position in range(task.count):
            run_whole(
                worker, task.moves[position], streams and traffic_of(task.moves[position]) > 8192
            )
    elif task.sharing == BANDED:
        total = band_count(task)
        run_bands(
            worker, task, share(total, chunk, task.chunks), share(total, chunk + 1, task.chunks),
            streams and task.covers,
        )
    else:
        if worker.prepared != task.moves[0]:
            worker.prepared = task.moves[0]
            prepare_workspace(&worker.space, worker.prepared, streams)
        total = worker.space.schedule.tiles
        run_tiles(
            &worker.space, share(total, chunk, task.chunks), share(total, chunk + 1, task.chunks)
        )
