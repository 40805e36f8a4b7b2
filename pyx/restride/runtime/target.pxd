from restride.plan.batch cimport Batch
from restride.plan.move cimport Move
from restride.plan.sizes cimport extent_t, stride_t
from restride.plan.view cimport DeviceId, Location


cdef struct Rows:  # `height` runs of `width` bytes
    extent_t width
    extent_t height
    stride_t dst_pitch
    stride_t src_pitch


cdef class Queue:
    cdef DeviceId where
    cdef readonly object handle
    cdef size_t raw  # the handle, where that is an integer
    cdef list kept


cdef class Memory:
    cdef readonly object handle


cdef class TargetWrapper:
    cdef bint has_kernels
    cdef bint frees_in_order
    cdef bint stages_pageable
    cdef readonly bint lost_in_fork
    cdef bint has_streams
    cdef bint has_pitched
    cdef object current  # per thread, for targets with no current device of their own

    cpdef int get_device(self) except -1
    cpdef set_device(self, int device)
    cpdef create_event(self, int device)
    cpdef destroy_event(self, event)
    cpdef record_event(self, event, stream)
    cpdef bint query_event(self, event) except -1
    cpdef sync_event(self, event)
    cpdef stream_wait_event(self, stream, event)
    cpdef stream_sync(self, stream)

    cdef object default_stream(self, int device)
    cdef object create_marker(self, int device)
    cdef bint is_capturing(self, Queue stream) except -1
    cdef bint is_pinned(self, const Move* move, bint written) except -1
    cdef object allocate(self, extent_t size, Queue stream)
    cdef int await_device(self, int device) except -1
    cdef int release(self, object handle, Queue stream) except -1
    cdef int copy_bytes(
        self, const Location* dst, const Location* src, extent_t size, Queue stream
    ) except -1
    cdef bint can_pitch(self, const Rows* rows, int device) except -1
    cdef int copy_rows(
        self, const Location* dst, const Location* src, const Rows* rows, Queue stream
    ) except -1
    cdef int run_batch(self, Batch batch, Queue stream) except -1
    cdef bint wants_move(self, const Move* move) except -1
    cdef int take_move(self, const Move* move, Queue stream) except -1
    cdef str describe_move(self, const Move* move)


cpdef bint provides(TargetWrapper target, str method) except -1
