cimport cython

from restride.interop.library cimport Library
from restride.plan.view cimport DeviceId, View


@cython.final
cdef class Result:
    cdef Library library  # None when the caller gave the array
    cdef object array
    cdef object owner

    cdef object finish(self)


cdef DeviceId result_device(const View* source) noexcept
cdef Library library_like(object like, object source)
cdef bint can_stand_for(object array, Library library) except -1
cdef Library library_for(const View* view, Library wanted)
cdef Result new_result(
    View* view, object dtype, const int* order, DeviceId device, Library library, object stream
)
cdef Result given_result(object out, View* view, const View* expected)
