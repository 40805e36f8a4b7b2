from restride.interop.array cimport Array
from restride.interop.library cimport Library
from restride.plan.view cimport Location, View


cdef dict libraries  # by type, for those that have one

cdef Library library_of(object array)
cdef object read_source(object array, View* view)
cdef object read_destination(object array, View* view)
cdef int mark_written(object array) except -1
cdef tuple device_use(const Location* at)
cdef bint is_array(object value) except -1
cdef bint overrides_numpy(object array) except -1
cdef object hold(object array)
cpdef Array asarray(object a)
