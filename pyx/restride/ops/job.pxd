cimport cython

from restride.interop.recording cimport Recorder
from restride.ops.lowering cimport Extras
from restride.plan.batch cimport Batch
from restride.plan.move cimport Move
from restride.plan.sizes cimport extent_t
from restride.plan.view cimport Location, View


cdef enum Order:
    DISJOINT  # no two copies write the same byte; every source is read first
    LAST_WINS  # the same, but where two destinations meet the later copy shows
    IN_TURN  # each copy sees what the earlier ones wrote


@cython.final
cdef class Job:
    cdef Order order
    cdef object stream
    cdef bint fresh  # the destination is new, so the bytes between a record's fields are ours too
    cdef bint eager  # some copies may run as they are added
    cdef extent_t eager_bytes  # in all
    cdef list steps  # Batches and NumPy's steps, before `batch`
    cdef Batch batch
    cdef Batch snapshots  # sources set aside before anything is written, or None
    cdef list kept
    cdef list uses  # of arrays on devices, or None
    cdef Recorder recorder  # takes the copies while a workload is built, or None

    cdef int keep(self, object owner) except -1
    cdef int use(self, const Location* at) except -1
    cdef inline bint runs_on_host(self, const View* dst, const View* src) noexcept
    cdef void expect(self, const View* result) noexcept
    cdef inline bint runs_now(self, const Move* move) noexcept
    cdef int add(
        self, const View* dst, const View* src, const Extras* extras, bint overlaps
    ) except -1
    cdef int add_parts(
        self, const View* dst, const View* src, const Extras* extras, bint overlaps
    ) except -1
    cdef int add_fields(
        self, const View* dst, const View* src, const Extras* extras, bint overlaps
    ) except -1
    cdef int add_move(
        self, const View* dst, const View* src, const Extras* extras, bint overlaps
    ) except -1
    cdef int set_aside(self, Move* move) except -1
    cdef int add_numpy_copy(
        self, const View* dst, const View* src, bint overlaps, object where
    ) except -1
    cdef int add_step(self, object step) except -1
    cdef int end_batch(self) except -1
    cdef bint untangle(self) except -1
    cdef list close(self)
    cdef int record(self) except -1
    cdef int run(self) except -1


cdef Job new_job(Order order, object stream, bint fresh)
cdef int transfer(
    const View* dst, const View* src, const Extras* extras, object extras_owner, bint fresh,
    object stream,
) except -1
cdef int transfer_knowing(
    const View* dst, const View* src, const Extras* extras, object extras_owner, bint fresh,
    bint overlaps, object stream,
) except -1
