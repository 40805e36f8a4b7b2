cdef bint is_python_scalar(object value) noexcept
cdef object scalar_like(object value, object dtype, object casting)
cdef object constant_like(object value, object dtype)
