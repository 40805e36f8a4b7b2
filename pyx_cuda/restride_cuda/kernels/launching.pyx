"""Packs Moves into as few launches as their kernels allow, and queues those."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.string cimport memcpy

from restride.plan.planner cimport describe_plan
from restride.plan.sizes cimport ceil_div, extent_t, round_up
from restride.plan.view cimport HOST
from restride.runtime.legs cimport take_half
from restride_cuda.cudart cimport api, check, dim3
from restride_cuda.kernels cimport draft as drafts
from restride_cuda.kernels.draft cimport DEPOSIT_KERNEL, Draft, start_draft
from restride_cuda.kernels.launch cimport THREADS, VECTOR_BYTES, Deposit, Entry, Header, Piece, Step
from restride_cuda.kernels.shapes cimport shape_draft
from restride_cuda.kernels.variants cimport (
    Variant, kernel_for, key_of, name_of, plain_variant, variant_of,
)
from restride_cuda.memory cimport allocate_on, release_on


cdef enum:  # the sizes of a kernel's argument, all of which is copied for each launch
    SMALL = 1024
    MEDIUM = 4096
    LARGE = 32000  # CUDA allows 32764
    MOST_PIECES = 160  # more than fit
    MOST_IDLE_LAUNCHES = 4
    FIRST_PIECE = VECTOR_BYTES  # behind the Header


cdef int launch(Variant variant, extent_t blocks, void* argument, Queue stream) except -1:
    cdef void* kernel = kernel_for(variant, stream.where.index)
    cdef void* handle = <void*>stream.raw
    with nogil:
        check(
            api.cudaLaunchKernel(
                kernel, dim3(blocks, 1, 1), dim3(THREADS, 1, 1), &argument, 0, handle
            ),
            "cudaLaunchKernel",
        )
    return 0


cdef int deposit(char* dst, const char* data, extent_t size, Queue stream) except -1:
    """Queue a copy of host bytes, which are finished with on return."""
    cdef char[LARGE] argument
    cdef Variant variant = plain_variant(DEPOSIT_KERNEL, 0)
    cdef Deposit header
    cdef extent_t done = 0, part
    variant.capacity = LARGE
    while done < size:
        part = min(size - done, LARGE - <extent_t>sizeof(Deposit))
        header = Deposit(dst + done, part // 8)
        memcpy(argument, &header, sizeof(Deposit))
        memcpy(argument + sizeof(Deposit), data + done, part)
        launch(variant, ceil_div(header.words, THREADS), argument, stream)
        done += part
    return 0


cdef inline extent_t fixed_size(const Draft* draft) noexcept:
    return round_up(sizeof(Piece) + draft.step_count * sizeof(Step), VECTOR_BYTES)


@cython.final
cdef class Launch:
    """The argument of one kernel, as it fills up."""

    cdef Variant variant  # with no capacity yet
    cdef Launch next
    cdef char* argument
    cdef extent_t size
    cdef extent_t blocks
    cdef int pieces
    cdef Entry entries[MOST_PIECES]

    def __cinit__(self):
        self.argument, self.size = <char*>PyMem_Malloc(LARGE), FIRST_PIECE
        if not self.argument:
            raise MemoryError("cannot allocate the argument of a kernel")

    def __dealloc__(self):
        PyMem_Free(self.argument)

    cdef int add(self, Draft* draft, Queue stream) except -1:
        cdef extent_t fixed = fixed_size(draft)
        cdef extent_t data = 0 if draft.piece.spilled else draft.data_size
        if (
            self.size + fixed + data + (self.pieces + 1) * <extent_t>sizeof(Entry) > LARGE
            or self.blocks + draft.blocks > drafts.largest_count
        ):
            self.flush(stream)
        cdef char* record = self.argument + self.size
        draft.piece.data = fixed
        memcpy(record, &draft.piece, sizeof(Piece))
        memcpy(record + sizeof(Piece), draft.steps, draft.step_count * sizeof(Step))
        if data:
            memcpy(record + fixed, draft.data, data)
        self.entries[self.pieces] = Entry(self.blocks, self.size)
        self.size += fixed + data
        self.blocks += draft.blocks
        self.pieces += 1
        return 0

    cdef int flush(self, Queue stream) except -1:
        cdef extent_t size = self.size + self.pieces * sizeof(Entry), blocks = self.blocks
        if not self.pieces:
            return 0
        (<Header*>self.argument)[0] = Header(self.pieces, self.size)
        memcpy(self.argument + self.size, self.entries, self.pieces * sizeof(Entry))
        cdef Variant variant = self.variant
        variant.capacity = SMALL if size <= SMALL else MEDIUM if size <= MEDIUM else LARGE
        self.size, self.blocks, self.pieces = FIRST_PIECE, 0, 0
        return launch(variant, blocks, self.argument, stream)


cdef list idle_launches = []  # empty ones, which save the next call an allocation


@cython.final
@cython.freelist(4)
cdef class Launcher:
    cdef Queue stream
    cdef Launch first  # of those that are filling up, one for each kernel

    cdef Launch launch_for(self, Variant variant):
        cdef Launch pending = self.first
        while pending is not None and key_of(pending.variant) != key_of(variant):
            pending = pending.next
        if pending is None:
            pending = idle_launches.pop() if idle_launches else Launch.__new__(Launch)
            pending.variant, pending.next, self.first = variant, self.first, pending
        return pending

    cdef int add(self, const Move* move, Draft* draft) except -1:
        """`draft` is only room to work in."""
        start_draft(draft, move, reads_the_host(move))
        shape_draft(draft)
        if draft.oversized:
            return self.add_halves(move, draft)
        cdef Launch pending = self.launch_for(variant_of(draft))
        if FIRST_PIECE + fixed_size(draft) + draft.data_size + <extent_t>sizeof(Entry) <= LARGE:
            return pending.add(draft, self.stream)
        cdef size_t spilled = allocate_on(draft.data_size, self.stream)
        try:
            deposit(<char*>spilled, draft.data, draft.data_size, self.stream)
            draft.piece.spilled = <const char*>spilled
            pending.add(draft, self.stream)
            return pending.flush(self.stream)
        finally:
            release_on(spilled, self.stream)

    cdef int add_halves(self, const Move* move, Draft* draft) except -1:
        cdef Move half
        cdef int position, longest = 0
        for position in range(move.rank):
            if move.axes[position].extent >= move.axes[longest].extent:
                longest = position
        for which in range(2):
            take_half(&half, move, longest, which)
            self.add(&half, draft)
        return 0

    cdef int flush(self) except -1:
        cdef Launch pending
        while self.first is not None:
            pending = self.first
            self.first, pending.next = pending.next, None
            pending.flush(self.stream)
            if len(idle_launches) < MOST_IDLE_LAUNCHES:
                idle_launches.append(pending)
        return 0


cdef int launch_moves(Move** moves, Py_ssize_t count, bint ordered, Queue stream) except -1:
    """Queue Moves on the current device. A source on the HOST is a constant, and is read now."""
    cdef Launcher launcher = Launcher.__new__(Launcher)
    cdef Draft draft
    cdef Py_ssize_t position
    launcher.stream, draft.data, draft.data_capacity = stream, NULL, 0
    try:
        for position in range(count):
            launcher.add(moves[position], &draft)
            if ordered:
                launcher.flush()
        return launcher.flush()
    finally:
        PyMem_Free(draft.data)


cdef inline bint reads_the_host(const Move* move) noexcept:
    return move.src.at.device.target == HOST


cdef str describe_kernel(const Move* move):
    cdef Draft draft
    draft.data, draft.data_capacity = NULL, 0
    try:
        start_draft(&draft, move, reads_the_host(move))
        shape_draft(&draft)
        blocks = "in several parts" if draft.oversized else f"{draft.blocks} blocks"
        return f"{describe_plan(&draft.plan)}\nlaunch: {name_of(variant_of(&draft))}, {blocks}"
    finally:
        PyMem_Free(draft.data)
