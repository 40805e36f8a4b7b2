cimport cython

from restride.plan.move cimport Move
from restride.plan.view cimport Span
from restride.runtime.streams cimport Stream
from restride.runtime.target cimport TargetWrapper


@cython.final
cdef class Lane:
    cdef TargetWrapper target
    cdef Stream stream
    cdef bint given  # as `stream=`
    cdef bint capturing
    cdef list others  # the arrays' current streams, where they differ from `stream`; or None
    cdef bint must_keep  # an array's memory could be reused before the stream is done with it
    cdef bint must_finish  # an array's library has streams that cannot be made to wait
    cdef list temporaries  # or None
    cdef bint settled  # nothing on the stream can touch the caller's host memory
    cdef bint lent_pageable
    cdef bint lent_pinned
    cdef Span written  # pinned addresses that queued copies may write

    cdef int keep(self, object temporary) except -1
    cdef int follow(self, Stream current) except -1
    cdef int need_host(self) except -1
    cdef int settle(self) except -1
    cdef int lend(self, const Move* move, bint pinned) except -1
    cdef int finish(self, list batches, list uses) except -1


cdef Lane new_lane(Stream stream, bint given)
