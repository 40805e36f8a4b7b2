from restride.runtime.target cimport Queue


cdef bint is_capturing(Queue stream) except -1
cdef int keep_for_graph(object kept, Queue stream) except -1
cdef list take_unused()
