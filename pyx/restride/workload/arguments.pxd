cimport cython
from cpython.object cimport PyObject

from restride.plan.sizes cimport extent_t, stride_t
from restride.plan.view cimport DeviceId, Location, Span, View


cdef struct Argument:
    Location at
    PyObject* root  # the ndarray that owns its memory, or NULL if that is not known
    PyObject* dtype
    DeviceId device  # that it was built for
    int rank
    int negated
    bint written
    bint known  # its strides have been checked
    extent_t width
    Span reach  # from its first element
    extent_t* shape
    stride_t* strides

cdef struct Start:
    stride_t address
    const Argument* argument


@cython.final
cdef class Arguments:
    cdef list tensors
    cdef list parameters
    cdef str name
    cdef Py_ssize_t count
    cdef Argument* each
    cdef Start* by_address  # and as many again, for sorting
    cdef const Argument** by_root  # a hash table of 2 ** `root_bits` places
    cdef int root_bits
    cdef extent_t* numbers  # the shapes and strides
    cdef frozenset entangled
    cdef bint moved  # an address has changed; whoever acts on that clears it
    cdef bint rearranged  # the same for strides, and for which arguments overlap
    cdef bint unsorted  # `entangled` is out of date
    cdef tuple arrays  # for the length of a run, like the next two
    cdef list owners
    cdef list to_mark

    cdef int take(self, tuple given) except -1
    cdef int read(self, Py_ssize_t position, object array) except -1
    cdef bint may_share_roots(self) noexcept
    cdef list overlapping(self)
    cdef int find_overlaps(self) except -1
    cdef int refuse_overlap(self, const View* view, str name) except -1
    cdef dict layouts(self)
    cdef int mark_destinations(self) except -1
    cdef void release(self) noexcept


cdef bint suits(DeviceId given, DeviceId wanted) noexcept
