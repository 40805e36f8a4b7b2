"""The worker threads. They start on first need, and sleep soon after the last job."""

from operator import index

from restride.host.machine import MOST_THREADS, default_threads
from restride.host.threadpool_control import show_to_threadpoolctl

from libc.signal cimport SIGBUS, SIGSEGV
from posix.signal cimport SIG_SETMASK, sigdelset, sigfillset, sigset_t
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, nanosleep, timespec

from restride.host.atomics cimport (
    atomic_add, atomic_get, atomic_replace, atomic_set, atomic_swap, cpu_relax,
)
from restride.host.pthread cimport (
    pthread_atfork, pthread_cond_init, pthread_cond_signal, pthread_cond_t, pthread_cond_wait,
    pthread_create, pthread_detach, pthread_mutex_init, pthread_mutex_lock, pthread_mutex_t,
    pthread_mutex_unlock, pthread_sigmask, pthread_t,
)
from restride.plan.sizes cimport CACHE_LINE


cdef extern from "<fenv.h>" nogil:
    const void* FE_DFL_ENV
    int fesetenv(const void* environment)

cdef extern from *:
    """
    /* threadpoolctl knows a library by its file's name and by a symbol. */
    __attribute__((visibility("default"))) const char restride_pool = 0;
    """

cdef enum:
    SPIN_NANOSECONDS = 50000  # about what going to sleep and being woken costs
    SHARES_PER_WAKE = 8  # of work, to repay that

cdef struct Pool:
    int64_t size  # counts the caller
    int64_t taken  # by a caller, who then owns the next three, `work` and `context`
    int workers
    int64_t streak  # shares of work in the jobs that have followed each other closely
    int64_t last_end
    char apart[CACHE_LINE]  # from what idle workers keep reading
    Work work
    void* context
    int64_t seats  # still open in the current job
    int64_t finished
    int64_t sleepers
    int64_t to_wake
    pthread_mutex_t mutex
    pthread_cond_t seats_opened

cdef Pool pool


cdef int64_t nanoseconds() noexcept nogil:
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC, &now)
    return <int64_t>now.tv_sec * 1000000000 + now.tv_nsec


cdef void wake_some() noexcept nogil:
    """Each woken worker wakes two more, so the caller never pays for all of them."""
    if atomic_get(&pool.to_wake) <= 0:
        return
    cdef int64_t wanted = min(atomic_add(&pool.to_wake, -2), atomic_get(&pool.seats), 2)
    if wanted > 0:
        # A worker about to sleep holds the mutex from its last look until it is waiting.
        pthread_mutex_lock(&pool.mutex)
        pthread_mutex_unlock(&pool.mutex)
        for _ in range(wanted):
            pthread_cond_signal(&pool.seats_opened)


cdef int take_seat() noexcept nogil:
    cdef int64_t seat, patience = nanoseconds() + SPIN_NANOSECONDS
    while True:
        seat = atomic_get(&pool.seats)
        if seat and atomic_replace(&pool.seats, seat, seat - 1):
            return seat
        cpu_relax()
        if nanoseconds() > patience:
            pthread_mutex_lock(&pool.mutex)
            atomic_add(&pool.sleepers, 1)
            if not atomic_get(&pool.seats):
                pthread_cond_wait(&pool.seats_opened, &pool.mutex)
            atomic_add(&pool.sleepers, -1)
            pthread_mutex_unlock(&pool.mutex)
            patience = nanoseconds() + SPIN_NANOSECONDS


cdef void* serve(void* _) noexcept nogil:
    cdef int seat
    fesetenv(FE_DFL_ENV)  # or a flush-to-zero mode that the creator had then would stay for good
    while True:
        seat = take_seat()
        wake_some()
        pool.work(pool.context, seat)
        atomic_add(&pool.finished, 1)


cdef void start_workers(int wanted) noexcept nogil:
    """If the system refuses a thread, the job goes on with those there are."""
    cdef pthread_t thread
    cdef sigset_t blocked, before
    sigfillset(&blocked)  # signals are for Python's threads
    sigdelset(&blocked, SIGSEGV)
    sigdelset(&blocked, SIGBUS)
    pthread_sigmask(SIG_SETMASK, &blocked, &before)
    while pool.workers < wanted and pthread_create(&thread, NULL, serve, NULL) == 0:
        pthread_detach(thread)
        pool.workers += 1
    pthread_sigmask(SIG_SETMASK, &before, NULL)


cdef inline int count_awake() noexcept nogil:
    return pool.workers - atomic_get(&pool.sleepers)


cdef int count_helpers(int64_t shares) noexcept nogil:
    """A worker that is awake helps with one share. Waking one takes a larger job, or a streak."""
    if nanoseconds() - pool.last_end > SPIN_NANOSECONDS:
        pool.streak = 0
    pool.streak += shares
    cdef int64_t willing = max(count_awake(), pool.streak // SHARES_PER_WAKE - 1)
    return min(willing, members_for(shares) - 1)


cdef void run_together(Work work, void* context, int64_t shares) noexcept nogil:
    """A caller that finds the pool taken works alone, so member 0 must be able to do it all."""
    cdef timespec nap = timespec(0, SPIN_NANOSECONDS)
    cdef int64_t seated, patience
    if members_for(shares) < 2 or not atomic_replace(&pool.taken, 0, 1):
        work(context, 0)
        return
    cdef int helpers = count_helpers(shares)
    if pool.workers < helpers:
        start_workers(helpers)
    pool.work, pool.context = work, context
    atomic_set(&pool.finished, 0)
    atomic_set(&pool.seats, helpers)
    if helpers > count_awake():
        atomic_set(&pool.to_wake, helpers - count_awake())
        wake_some()
    work(context, 0)
    seated = helpers - atomic_swap(&pool.seats, 0)
    patience = nanoseconds() + 10 * SPIN_NANOSECONDS
    while atomic_get(&pool.finished) < seated:
        cpu_relax()
        if nanoseconds() > patience:
            nanosleep(&nap, NULL)
    pool.last_end = nanoseconds()
    atomic_set(&pool.taken, 0)


cdef int pool_size() noexcept nogil:
    return atomic_get(&pool.size)


cdef int members_for(int64_t shares) noexcept nogil:
    """The most threads that a job of so many shares is given."""
    return max(min(shares, pool_size()), 1)


cdef void reset() noexcept nogil:
    """Also runs in a forked child: it has no workers, and usually siblings on the other cores."""
    pool.size = 1
    pool.taken = pool.workers = pool.seats = pool.sleepers = pool.to_wake = 0
    pthread_mutex_init(&pool.mutex, NULL)
    pthread_cond_init(&pool.seats_opened, NULL)


def get_num_threads():
    """The most threads that one host copy uses, the calling thread included."""
    return pool_size()


def set_num_threads(count):
    """Set the most threads that one host copy uses, for the whole process."""
    count = index(count)
    if not 1 <= count <= MOST_THREADS:
        raise ValueError(f"the number of threads must be from 1 to {MOST_THREADS}, not {count}")
    atomic_set(&pool.size, count)


reset()
pthread_atfork(NULL, NULL, reset)
set_num_threads(default_threads())
show_to_threadpoolctl()
