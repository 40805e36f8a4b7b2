"""Cuts a list of Moves into chunks of about equal size that any thread can run."""

from libc.stdlib cimport free
from libc.string cimport memset
from posix.stdlib cimport posix_memalign

from restride.host.bands cimport find_bands, run_bands
from restride.host.boxes cimport choose_boxes, run_boxes
from restride.host.kernels.lookahead cimport stop_fetching
from restride.host.nest cimport run_at_once, run_tiles
from restride.host.output cimport close_output
from restride.host.pthread cimport (
    pthread_getspecific, pthread_key_create, pthread_key_t, pthread_setspecific,
)
from restride.host.slabs cimport count_slabs, run_slabs
from restride.host.workspace cimport prepare_workspace
from restride.plan.move cimport traffic_of
from restride.plan.sizes cimport CACHE_LINE, ceil_div
from restride.plan.view cimport Span


cdef enum:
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


cdef extent_t total_traffic(Move** moves, Py_ssize_t count) noexcept nogil:
    cdef extent_t traffic = 0
    cdef Py_ssize_t position
    for position in range(count):
        traffic += traffic_of(moves[position])
    return traffic


cdef void bundle(Task* task, Py_ssize_t available, extent_t chunk_bytes) noexcept nogil:
    cdef extent_t traffic = traffic_of(task.moves[0])
    task.count = 1
    while task.count < available and traffic + traffic_of(task.moves[task.count]) <= chunk_bytes:
        traffic += traffic_of(task.moves[task.count])
        task.count += 1
    task.sharing, task.chunks = BUNDLED if task.count > 1 else SPLIT, ceil_div(traffic, chunk_bytes)


cdef Py_ssize_t make_tasks(
    Task* tasks, Move** moves, Py_ssize_t count, extent_t chunk_bytes, bint streams
) noexcept nogil:
    """Returns how many tasks it made: at most one for each Move."""
    cdef Py_ssize_t taken = 0, judged = 0
    cdef extent_t chunks = 0
    cdef Task* task = tasks
    while taken < count:
        task.moves, task.first_chunk, task.bands.count = moves + taken, chunks, 0
        if judged <= taken < count - 1:
            judged = taken + find_bands(&task.bands, task.moves, count - taken, streams)
        if task.bands.count > 1:
            task.sharing, task.count = BANDED, judged - taken
            task.chunks = ceil_div(total_traffic(task.moves, task.count), chunk_bytes)
            task.chunks = min(task.chunks, task.bands.count)
        else:
            bundle(task, count - taken, chunk_bytes)
        taken, chunks, task = taken + task.count, chunks + task.chunks, task + 1
    return task - tasks


cdef void make_task_in_place(Task* task, Move** move, extent_t chunk_bytes) noexcept nogil:
    task.sharing, task.moves, task.count, task.first_chunk = IN_PLACE, move, 1, 0
    task.chunks = min(ceil_div(traffic_of(move[0]), chunk_bytes), count_slabs(move[0]))


cdef void put_down(Worker* worker) noexcept nogil:
    """Finish the lines that were held back for the next chunk of the same Move."""
    if worker.prepared and not worker.boxed:
        close_output(&worker.space.output)
    worker.prepared = NULL
    stop_fetching(&worker.space.ahead)


cdef void run_whole(Worker* worker, const Move* move, bint streams) noexcept nogil:
    run_at_once(&worker.space, move, streams)
    put_down(worker)


cdef inline Span share_of(const Task* task, extent_t chunk, extent_t total) noexcept nogil:
    cdef extent_t size = total // task.chunks, spare = total % task.chunks
    return Span(size * chunk + min(spare, chunk), size * (chunk + 1) + min(spare, chunk + 1))


cdef void run_split(Worker* worker, const Task* task, extent_t chunk, bint streams) noexcept nogil:
    cdef Span share
    if not worker.prepared:
        worker.prepared = task.moves[0]
        prepare_workspace(&worker.space, worker.prepared, streams)
        worker.boxed = streams and choose_boxes(&worker.boxes, &worker.space)
    if worker.boxed:
        share = share_of(task, chunk, worker.boxes.boxing.count)
        run_boxes(&worker.boxes, &worker.space, worker.band, share.start, share.stop)
    else:
        share = share_of(task, chunk, worker.space.schedule.tiles)
        run_tiles(&worker.space, share.start, share.stop)


cdef void run_chunk(Worker* worker, const Task* task, extent_t chunk, bint streams) noexcept nogil:
    cdef Py_ssize_t position
    cdef Span share
    cdef bint large
    if worker.prepared != task.moves[0]:
        put_down(worker)
    if task.sharing == SPLIT:
        run_split(worker, task, chunk, streams)
    elif task.sharing == BUNDLED:
        for position in range(task.count):
            large = traffic_of(task.moves[position]) > LEAST_STREAMED_BYTES
            run_whole(worker, task.moves[position], streams and large)
    elif task.sharing == BANDED:
        share = share_of(task, chunk, task.bands.count)
        run_bands(
            &task.bands, task.moves, task.count, share.start, share.stop, &worker.space,
            &worker.band[0] if streams and task.bands.covered else NULL, &worker.band_sources,
        )
    else:
        share = share_of(task, chunk, count_slabs(task.moves[0]))
        run_slabs(task.moves[0], share.start, share.stop, &worker.space, worker.band)
