"""Accesses, kept so that those which share a byte with another are quick to find."""

from bisect import bisect_left, bisect_right

cimport cython

from restride.plan.overlap cimport may_overlap
from restride.plan.sizes cimport extent_t
from restride.plan.view cimport Span, View, span_of
from restride.workload.moves cimport fill_footprint


cdef enum:
    MOST_CANDIDATES = 256  # past this many, `meets` takes the safe answer


@cython.final
cdef class Entry:
    cdef object access
    cdef object note
    cdef extent_t stop


@cython.final
cdef class Page:
    """The entries of one tensor. They are sorted by where they start only once that is asked."""

    cdef list unsorted
    cdef list starts
    cdef list entries
    cdef extent_t longest

    def __cinit__(self):
        self.unsorted, self.starts, self.entries = [], [], []

    cdef int sort(self) except -1:
        cdef View view
        cdef Span span
        cdef Entry entry
        for entry in self.unsorted:
            fill_footprint(&view, entry.access)
            span = span_of(&view)
            entry.stop, self.longest = span.stop, max(self.longest, span.stop - span.start)
            place = bisect_right(self.starts, span.start)
            self.starts.insert(place, span.start)
            self.entries.insert(place, entry)
        self.unsorted = []
        return 0

    cdef list meeting(self, object access, bint first_will_do):
        cdef View view, other
        cdef Entry entry
        cdef Py_ssize_t position
        cdef list notes = []
        self.sort()
        fill_footprint(&view, access)
        cdef Span span = span_of(&view)
        cdef Py_ssize_t first = bisect_right(self.starts, span.start - self.longest), tried = 0
        for position in range(first, bisect_left(self.starts, span.stop)):
            entry = self.entries[position]
            if entry.stop <= span.start:
                continue
            fill_footprint(&other, entry.access)
            tried += first_will_do
            if tried > MOST_CANDIDATES or may_overlap(&view, &other):
                notes.append(entry.note)
                if first_will_do:
                    break
        return notes


@cython.final
cdef class Ledger:
    """`entangled` holds the arguments that overlap. Any two accesses to those may meet."""

    cdef frozenset entangled
    cdef dict pages
    cdef list tangle

    def __init__(self, frozenset entangled):
        self.entangled, self.pages, self.tangle = entangled, {}, []

    def add(self, access, note=None):
        tensor = access.tensor
        if tensor in self.entangled:
            self.tangle.append(note)
            return
        cdef Entry entry = Entry.__new__(Entry)
        entry.access, entry.note = access, note
        if tensor not in self.pages:
            self.pages[tensor] = Page.__new__(Page)
        (<Page>self.pages[tensor]).unsorted.append(entry)

    def forget(self, tensor):
        if tensor in self.entangled:
            self.tangle = []
        self.pages.pop(tensor, None)

    def meeting(self, access):
        """The notes of the entries that may share a byte with `access`."""
        cdef Page page = self.pages.get(access.tensor)
        if page is None:
            return self.tangle.copy() if access.tensor in self.entangled else []
        return page.meeting(access, False)

    def meets(self, access):
        cdef Page page = self.pages.get(access.tensor)
        if page is None:
            return bool(self.tangle) and access.tensor in self.entangled
        return bool(page.meeting(access, True))
