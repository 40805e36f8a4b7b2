"""The way in to the CPU engine: decides on threads and streaming, and stays interruptible."""

from restride.host.kernels import table

from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport int64_t
from libc.string cimport memmove

from restride.host.atomics cimport atomic_add, atomic_get, atomic_set
from restride.host.boxes cimport choose_boxes
from restride.host.boxing cimport Boxing, cut_box
from restride.host.offsets cimport DESTINATION, SOURCE, is_dense
from restride.host.paging cimport choose_paging, page_in, page_out
from restride.host.pool cimport members_for, nanoseconds, run_together
from restride.host.schedule cimport PICKS
from restride.host.slabs cimport count_slabs, run_slabs
from restride.host.strided cimport copy_if_simple
from restride.host.tasks cimport (
    Task, Worker, make_task_in_place, make_tasks, own_worker, put_down, run_chunk, run_whole,
)
from restride.host.thresholds cimport effort_of, outgrows_cache, shares_for, thresholds
from restride.host.workspace cimport prepare_workspace
from restride.plan.move cimport simplify, traffic_of
from restride.plan.planner cimport describe_plan
from restride.plan.sizes cimport CACHE_LINE, extent_t


cdef enum:
    FEW_BYTES = 8 << 10  # brief, whatever the gaps between them
    GIL_BYTES = 64 << 10  # a smaller copy is over before another thread could use the GIL
    MOST_CHUNK_BYTES = 2 << 20
    CHUNKS_PER_THREAD = 8
    MOST_RANGES = 64
    MOST_SLID_BYTES = 1 << 30  # nothing interrupts that
    ROUND_NANOSECONDS = 100000000  # between looks for Ctrl-C

# Each thread starts in a range of its own, so that it reads on through memory and faults in its
# own pages, and then helps with the others.
cdef struct Range:
    int64_t next
    int64_t stop
    char padding[CACHE_LINE - 16]

cdef struct Job:
    const Task* tasks
    Py_ssize_t task_count
    bint streams
    extent_t shares
    int range_count
    int64_t deadline
    int64_t paused
    Range ranges[MOST_RANGES]

cdef struct Pass:  # an unordered Batch, as it can be read without the GIL
    Move** moves
    Py_ssize_t count
    extent_t traffic

table.use_default_level()


cdef inline int threads_for(const Move* move) noexcept nogil:
    return members_for(shares_for(<Move**>&move, 1))


cdef const Task* task_of(const Job* job, extent_t chunk) noexcept nogil:
    cdef Py_ssize_t low = 0, high = job.task_count, middle
    while high - low > 1:
        middle = (low + high) // 2
        if job.tasks[middle].first_chunk <= chunk:
            low = middle
        else:
            high = middle
    return &job.tasks[low]


cdef void work(void* context, int member) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Worker* worker = own_worker()
    cdef const Task* task
    cdef Range* chunks
    cdef extent_t chunk
    cdef int turn
    if not worker:  # the caller has one, and does this share too
        return
    for turn in range(job.range_count):
        chunks = &job.ranges[(member + turn) % job.range_count]
        while not atomic_get(&job.paused):
            chunk = atomic_add(&chunks.next, 1)
            if chunk >= chunks.stop:
                break
            task = task_of(job, chunk)
            run_chunk(worker, task, chunk - task.first_chunk, job.streams)
            if nanoseconds() > job.deadline:
                atomic_set(&job.paused, True)
    put_down(worker)


cdef Worker* callers_worker() except NULL:
    cdef Worker* worker = own_worker()
    if not worker:
        raise MemoryError(f"cannot allocate {sizeof(Worker)} bytes of workspace")
    return worker


cdef void start_job(
    Job* job, Task* tasks, Move** moves, Py_ssize_t count, extent_t traffic, bint in_place
) noexcept nogil:
    cdef int position
    cdef extent_t chunk_bytes = MOST_CHUNK_BYTES, chunks
    job.shares = shares_for(moves, count)
    cdef int threads = members_for(job.shares)
    if threads > 1:
        chunk_bytes = min(max(traffic // (threads * CHUNKS_PER_THREAD), 1), chunk_bytes)
    job.streams, job.range_count = outgrows_cache(moves, count), min(threads, MOST_RANGES)
    job.tasks, job.task_count = tasks, 1
    if in_place:
        make_task_in_place(tasks, moves, chunk_bytes)
    else:
        job.task_count = make_tasks(tasks, moves, count, chunk_bytes, job.streams)
    chunks = tasks[job.task_count - 1].first_chunk + tasks[job.task_count - 1].chunks
    for position in range(job.range_count):
        job.ranges[position].next = chunks * position // job.range_count
        job.ranges[position].stop = chunks * (position + 1) // job.range_count


cdef int finish_job(Job* job) except -1 nogil:
    """Takes the GIL only to look for Ctrl-C, each time that the deadline passes."""
    while True:
        job.paused = False
        run_together(work, job, job.shares)
        if not job.paused:
            return 0
        with gil:
            PyErr_CheckSignals()
        job.deadline = nanoseconds() + ROUND_NANOSECONDS


cdef int run_large(
    Task* tasks, Move** moves, Py_ssize_t count, extent_t traffic, bint in_place=False
) except -1:
    cdef Job job
    PyErr_CheckSignals()  # a call may be long by having many Moves, none of which ever pauses
    callers_worker()
    start_job(&job, tasks, moves, count, traffic, in_place)
    job.deadline = nanoseconds() + ROUND_NANOSECONDS
    with nogil:
        finish_job(&job)
    return 0


cdef int run_paged(const Boxing* boxing) except -1:
    cdef Move box
    cdef Move* moves = &box
    cdef Task task
    cdef extent_t number
    for number in range(boxing.count):
        cut_box(&box, boxing, number)
        simplify(&box)
        with nogil:
            page_in(&box)
        run_large(&task, &moves, 1, traffic_of(&box))
        with nogil:
            page_out(&box)
        PyErr_CheckSignals()
    return 0


cdef bint is_paged(Boxing* boxing, const Move* move) noexcept:
    if traffic_of(move) < thresholds.paging:
        return False
    with nogil:
        return choose_paging(boxing, move)


cdef bint any_is_paged(Batch batch) noexcept:
    cdef Boxing boxing
    cdef Py_ssize_t position
    for position in range(batch.count):
        if is_paged(&boxing, batch.moves[position]):
            return True
    return False


cdef inline bint is_small(extent_t traffic) noexcept nogil:
    return traffic < min(GIL_BYTES, thresholds.streaming, thresholds.per_thread)


cdef inline bint is_brief(extent_t traffic) noexcept nogil:
    """One thread does it, inside the cache."""
    return traffic < min(thresholds.streaming, 2 * thresholds.per_thread)


cdef int run_move(const Move* move) except -1:
    """Run a simplified Move whose two sides share no byte."""
    cdef extent_t traffic = traffic_of(move)
    cdef Task task
    cdef Boxing boxing
    if is_paged(&boxing, move):
        return run_paged(&boxing)
    if not is_brief(traffic if traffic < FEW_BYTES else effort_of(move)):
        return run_large(&task, <Move**>&move, 1, traffic)
    if not is_small(traffic):
        worker = callers_worker()
        with nogil:
            run_whole(worker, move, False)
    elif not copy_if_simple(move, NULL):
        run_whole(callers_worker(), move, False)
    return 0


cdef bint slide(const Move* move) noexcept:
    """Shift one run along itself, unless several threads and a temporary would be quicker."""
    cdef extent_t size = move.dst.element.size, traffic = traffic_of(move)
    if move.conversion.active or traffic > MOST_SLID_BYTES or threads_for(move) > 4:
        return False
    if not is_dense(move.axes, move.rank, DESTINATION, size):
        return False
    if not is_dense(move.axes, move.rank, SOURCE, size):
        return False
    if is_small(traffic):
        memmove(<void*>move.dst.at.offset, <void*>move.src.at.offset, traffic // 2)
    else:
        with nogil:
            memmove(<void*>move.dst.at.offset, <void*>move.src.at.offset, traffic // 2)
    return True


cdef bint run_in_place(const Move* move) except -1:
    """Run a Move that overlaps itself. False if its source has to be set aside first."""
    cdef Task task
    if slide(move):
        return True
    cdef extent_t slabs = count_slabs(move)
    if slabs == 1:
        worker = callers_worker()
        run_slabs(move, 0, 1, &worker.space, worker.band)
        put_down(worker)
    elif slabs:
        run_large(&task, <Move**>&move, 1, traffic_of(move), True)
    return slabs > 0


cdef int run_batch(Batch batch) except -1:
    """Run a sealed Batch."""
    cdef Batch free = None if is_small(batch.traffic) else batch.unordered()
    cdef Py_ssize_t position
    cdef Task* tasks
    if free is None or free.traffic >= thresholds.paging and any_is_paged(free):
        for position in range(batch.count):
            run_move(batch.moves[position])
        return 0
    tasks = <Task*>PyMem_Malloc(free.count * sizeof(Task))
    if not tasks:
        raise MemoryError(f"cannot allocate a list of {free.count} copies")
    try:
        return run_large(tasks, free.moves, free.count, free.traffic)
    finally:
        PyMem_Free(tasks)


cdef int run_each(const Pass* passes, Py_ssize_t count, Task* tasks) except -1:
    cdef Job job
    cdef Worker* worker = callers_worker()
    cdef const Pass* each
    cdef Py_ssize_t position, move
    job.deadline = nanoseconds() + ROUND_NANOSECONDS
    with nogil:
        for position in range(count):
            each = &passes[position]
            if is_brief(each.traffic):
                for move in range(each.count):
                    run_whole(worker, each.moves[move], False)
            else:
                start_job(&job, tasks, each.moves, each.count, each.traffic, False)
                finish_job(&job)
    return 0


cdef int run_passes(list batches) except -1:
    """Run sealed, unordered Batches one after the other, releasing the GIL once for them all."""
    cdef Batch batch
    cdef extent_t traffic = 0
    cdef Py_ssize_t position, count = len(batches), most = 0
    for batch in batches:
        traffic, most = traffic + batch.traffic, max(most, batch.count)
    if is_small(traffic):
        for batch in batches:
            run_batch(batch)
        return 0
    cdef Pass* passes = <Pass*>PyMem_Malloc(count * sizeof(Pass) + most * sizeof(Task))
    if not passes:
        raise MemoryError(f"cannot allocate a list of {most} copies")
    try:
        for position, batch in enumerate(batches):
            passes[position] = Pass(batch.moves, batch.count, batch.traffic)
        return run_each(passes, count, <Task*>(passes + count))
    finally:
        PyMem_Free(passes)


cdef str describe_move(const Move* move):
    cdef Worker* worker = callers_worker()
    cdef bint may_stream = outgrows_cache(<Move**>&move, 1)
    prepare_workspace(&worker.space, move, may_stream)
    cdef bint boxed = may_stream and choose_boxes(&worker.boxes, &worker.space)
    cdef bint streams = boxed or worker.space.schedule.tiling.streams
    cdef bint picks = not boxed and worker.space.schedule.tiling.method == PICKS
    cdef extent_t count = worker.boxes.boxing.count if boxed else worker.space.schedule.tiles
    return (
        f"{describe_plan(&worker.space.schedule.plan)}\n"
        f"{'boxes' if boxed else 'tiles'}: {count}{', permuted by the line' if picks else ''}\n"
        f"instructions: {table.current_level()}, {'streaming' if streams else 'ordinary'} stores\n"
        f"threads: {threads_for(move)}"
    )
