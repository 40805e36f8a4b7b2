"""Python numbers and fill values, as arrays of rank 0 under NumPy 2's rules."""

import numpy as np

from restride.plan.element cimport Element, needs_ml_dtypes, read_element

cdef dict KINDS_OF = {int: "iufc", float: "fc", complex: "c"}


cdef bint is_python_scalar(object value) noexcept:
    return type(value) is int or type(value) is float or type(value) is complex


cdef object carrier_for(object dtype):
    """NumPy may not know the small floats, so their values travel as float64."""
    cdef Element element
    read_element(dtype, &element)
    return np.float64 if needs_ml_dtypes(element.scalar) else dtype


cdef object scalar_like(object value, object dtype, object casting):
    """A Python number as `np.copyto` would store it."""
    if type(value) is float and dtype.kind in "iu" and casting == "unsafe":
        return np.array(value)  # the kernels saturate it
    if casting == "same_kind" and dtype.kind in KINDS_OF[type(value)]:
        return np.array(value, carrier_for(dtype))  # the same, sooner
    scalar = np.empty((), carrier_for(dtype))
    np.copyto(scalar, value, casting)
    return scalar


cdef object constant_like(object value, object dtype):
    """A fill value as assigning it to an array would store it."""
    scalar = np.empty(1, carrier_for(dtype))
    scalar[:] = value
    return scalar.reshape(())
