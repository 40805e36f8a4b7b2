"""Cuts a list of Moves into chunks of about equal size that any thread can run."""

from libc.stdint cimport INT64_MAX
from libc.stdlib cimport free
from libc.string cimport memset
from posix.stdlib cimport posix_memalign

from restride.host.boxes cimport choose_boxes, run_boxes
from restride.host.fetching cimport Probes, add_stretch, line_starts
from restride.host.kernels.lookahead cimport Grid, Lookahead, no_grid, start_cursor, stop_fetching
from restride.host.kernels.table cimport Seam, kernels
from restride.host.nest cimport copy_if_simple, run_tiles
from restride.host.output cimport close_output
from restride.host.pthread cimport (
    pthread_getspecific, pthread_key_create, pthread_key_t, pthread_setspecific,
)
from restride.host.workspace cimport prepare_workspace
from restride.plan.move cimport (
    Axis, copy_move, element_count, footprint, narrow_move, simplify, traffic_of,
)
from restride.plan.sizes cimport CACHE_LINE, ceil_div, magnitude
from restride.plan.view cimport Span, View, span_of


cdef enum:
    MOST_BANDED = 256
    LEAST_STREAMED_BYTES = 8192  # of a small Move among many

cdef pthread_key_t worker_key
if pthread_key_create(&worker_key, free):
    raise OSError("cannot create a thread-local key")


cdef Worker* own_worker() noexcept nogil:
    """Too large for a small stack, so it is kept until the thread ends. NULL without memory."""
    cdef void* worker = pthread_getspecific(worker_key)
    if not worker and posix_memalign(&worker, CACHE_LINE, sizeof(Worker)) == 0:
        memset(worker, 0, sizeof(Worker))
        pthread_setspecific(worker_key, worker)
    return <Worker*>worker


cdef inline const Axis* outermost(const Move* move) noexcept nogil:
    return &move.axes[move.rank - 1]


cdef inline extent_t reach_of(const Move* move) noexcept nogil:
    return outermost(move).dst * outermost(move).extent


cdef inline bint can_share_bands(const Move* move, const Move* first) noexcept nogil:
    return (
        move.rank
        and not outermost(move).dst_table
        and 0 < outermost(move).dst <= BAND_BYTES
        and reach_of(move) == reach_of(first) > BAND_BYTES
        and magnitude(move.dst.at.offset - first.dst.at.offset) < BAND_BYTES
    )


cdef void cut_band(Move* part, const Move* move, extent_t start, extent_t size) noexcept nogil:
    """The steps of the outermost axis that fall in a range of bytes."""
    copy_move(part, move)
    narrow_move(part, part.rank - 1, start // outermost(move).dst, size // outermost(move).dst)
    simplify(part)


cdef bint find_bands(Task* task, Py_ssize_t available) noexcept nogil:
    """Whether the leading Moves repeat together at one pitch, all within one step of it."""
    cdef Span hull = Span(INT64_MAX, 0)
    cdef extent_t written = 0
    cdef Py_ssize_t position
    cdef Move part
    cdef View view
    task.count = task.pitch = 0
    available = min(available, MOST_BANDED)
    while task.count < available and can_share_bands(task.moves[task.count], task.moves[0]):
        task.pitch = max(task.pitch, outermost(task.moves[task.count]).dst)
        task.count += 1
    if task.count < 2:
        return False
    for position in range(task.count):
        if task.pitch % outermost(task.moves[position]).dst:
            return False
        cut_band(&part, task.moves[position], 0, task.pitch)
        footprint(&part, True, &view)
        hull = Span(min(hull.start, span_of(&view).start), max(hull.stop, span_of(&view).stop))
        written += element_count(&part) * part.dst.element.size
        if hull.stop - hull.start > task.pitch:
            return False
    task.start, task.covers = hull.start, written == task.pitch
    return True


cdef inline extent_t band_bytes(const Task* task) noexcept nogil:
    return BAND_BYTES // task.pitch * task.pitch


cdef inline extent_t band_count(const Task* task) noexcept nogil:
    return ceil_div(reach_of(task.moves[0]), band_bytes(task))


cdef void make_task(Task* task, Py_ssize_t available, extent_t chunk_bytes) noexcept nogil:
    cdef extent_t traffic = 0
    cdef Py_ssize_t position
    if find_bands(task, available):
        for position in range(task.count):
            traffic += traffic_of(task.moves[position])
        task.sharing, task.chunks = BANDED, min(ceil_div(traffic, chunk_bytes), band_count(task))
        return
    task.count, traffic = 1, traffic_of(task.moves[0])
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


cdef void put_down(Worker* worker) noexcept nogil:
    """Finish the lines that were held back for the next chunk of the same Move."""
    if worker.prepared and not worker.boxed:
        close_output(&worker.space.output)
    worker.prepared = NULL
    stop_fetching(&worker.space.ahead)


cdef void run_at_once(Worker* worker, const Move* move, bint streams) noexcept nogil:
    if streams or not copy_if_simple(move):
        prepare_workspace(&worker.space, move, streams)
        run_tiles(&worker.space, 0, worker.space.schedule.tiles)
        close_output(&worker.space.output)
        worker.space.ahead.lead = 0


cdef void run_whole(Worker* worker, const Move* move, bint streams) noexcept nogil:
    run_at_once(worker, move, streams)
    put_down(worker)


cdef void aim_at_band(
    Worker* worker, const Task* task, extent_t start, extent_t size
) noexcept nogil:
    """Fetch the nearly dense sources of a band, while the one before it is made and written."""
    cdef Probes* lines = &worker.boxes.src_runs  # bands and boxes take turns with it
    cdef Py_ssize_t position
    cdef Move part
    cdef View view
    cdef Span span
    lines.count = 0
    for position in range(task.count if size else 0):
        cut_band(&part, task.moves[position], start, size)
        footprint(&part, False, &view)
        span = span_of(&view)
        if span.stop - span.start <= traffic_of(&part):
            add_stretch(lines, span.start - task.start, span.stop - 1 - task.start)
    start_cursor(
        &worker.space.ahead.src,
        Grid(<const char*>task.start, line_starts(), &lines.at[0], 1, lines.count), no_grid(),
        2 * band_bytes(task),
    )


cdef void run_bands(
    Worker* worker, const Task* task, extent_t first, extent_t stop, bint streams
) noexcept nogil:
    """When streaming, each band is put together in the cache and written once."""
    cdef extent_t band, start, size, left
    cdef Py_ssize_t position
    cdef Move part
    cdef Lookahead* ahead = &worker.space.ahead
    cdef Seam seam
    seam.end = NULL
    for band in range(first, stop):
        start = band * band_bytes(task)
        size = min(band_bytes(task), reach_of(task.moves[0]) - start)
        if streams:
            left = reach_of(task.moves[0]) - start - size
            aim_at_band(worker, task, start + size, min(size, left))
        for position in range(task.count):
            cut_band(&part, task.moves[position], start, size)
            if streams:
                part.dst.at.offset += <stride_t>worker.band - (task.start + start)
            run_at_once(worker, &part, False)
        if streams:
            kernels.stream_run(&seam, <char*>task.start + start, worker.band, size, ahead)
    kernels.end_streaming(&seam, 1)
    put_down(worker)


cdef inline extent_t share(extent_t total, extent_t chunk, extent_t chunks) noexcept nogil:
    return total // chunks * chunk + min(total % chunks, chunk)


cdef void run_chunk(Worker* worker, const Task* task, extent_t chunk, bint streams) noexcept nogil:
    cdef Py_ssize_t position
    cdef extent_t total, first, stop
    cdef bint large
    if worker.prepared != task.moves[0]:
        put_down(worker)
    if task.sharing == BUNDLED:
        for position in range(task.count):
            large = traffic_of(task.moves[position]) > LEAST_STREAMED_BYTES
            run_whole(worker, task.moves[position], streams and large)
    elif task.sharing == BANDED:
        total = band_count(task)
        run_bands(
            worker, task, share(total, chunk, task.chunks), share(total, chunk + 1, task.chunks),
            streams and task.covers,
        )
    else:
        if not worker.prepared:
            worker.prepared = task.moves[0]
            prepare_workspace(&worker.space, worker.prepared, streams)
            worker.boxed = streams and choose_boxes(&worker.boxes, &worker.space)
        total = worker.boxes.boxing.count if worker.boxed else worker.space.schedule.tiles
        first, stop = share(total, chunk, task.chunks), share(total, chunk + 1, task.chunks)
        if worker.boxed:
            run_boxes(&worker.boxes, &worker.space, worker.band, first, stop)
        else:
            run_tiles(&worker.space, first, stop)
