"""What one element is, in C, and its spelling as a NumPy dtype."""

import importlib
import importlib.util

import numpy as np

cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.ref cimport Py_DECREF

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    bint PyArray_CanCastTypeTo(cnp.dtype, cnp.dtype, cnp.NPY_CASTING)
    int PyArray_CastingConverter(object spelling, cnp.NPY_CASTING* rule) except 0
    int PyArray_DescrConverter(object spelling, void* address_of_dtype) except 0

cdef tuple NAMES = (
    None, None, None, "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32",
    "uint64", "float32", "float64", "float16", "bfloat16", "float8_e3m4", "float8_e4m3",
    "float8_e4m3b11fnuz", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz",
    "float8_e8m0fnu", "complex64", "complex128",
)
cdef dict SCALARS = {name: scalar for scalar, name in enumerate(NAMES) if name}
cdef extent_t[26] SIZES = [
    0, 0, 0, 1, 1, 2, 4, 8, 1, 2, 4, 8, 4, 8, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 8, 16
]
cdef FloatFormat[7] FLOAT8_FORMATS = [
    FloatFormat(4, 3, INFINITY_AND_NAN),
    FloatFormat(3, 7, INFINITY_AND_NAN),
    FloatFormat(3, 11, NAN_FOR_MINUS_ZERO),
    FloatFormat(3, 7, NAN_ONLY),
    FloatFormat(3, 8, NAN_FOR_MINUS_ZERO),
    FloatFormat(2, 15, INFINITY_AND_NAN),
    FloatFormat(2, 16, NAN_FOR_MINUS_ZERO),
]
cdef list dtypes = [None] * SCALAR_COUNT
cdef dict scalar_of_type = {}

# By NumPy's type number. Going by name makes long and long long the same int64.
cdef Scalar[24] BUILTIN_SCALARS
for _code in np.typecodes["All"]:
    BUILTIN_SCALARS[np.dtype(_code).num] = SCALARS.get(np.dtype(_code).name, OPAQUE)


cdef int read_element(object dtype, Element* element) except -1:
    cdef cnp.dtype descr = <cnp.dtype>dtype
    element.size = descr.itemsize
    element.swapped = not cnp.PyArray_ISNBO(descr.byteorder)
    if 0 <= descr.type_num < 24 and BUILTIN_SCALARS[descr.type_num] != OPAQUE:
        element.scalar = BUILTIN_SCALARS[descr.type_num]
    else:
        element.scalar = uncommon_scalar(descr)
    return 0


cdef Scalar uncommon_scalar(cnp.dtype dtype) except SCALAR_COUNT:
    cdef Scalar scalar
    # New-style dtypes are numbered from 2056 up if they are NumPy's own, and -1 if they are not.
    if dtype.hasobject or not 0 <= dtype.type_num < 2056:
        return BOXED
    if cnp.PyDataType_HASFIELDS(dtype):
        scalar = SCALARS.get(dtype.names[0], RECORD) if len(dtype.names) == 1 else RECORD
        return scalar if needs_ml_dtypes(scalar) and dtype == stand_in(scalar) else RECORD
    if dtype.type_num < 24:
        return OPAQUE
    kind = (<object>dtype).type
    if kind not in scalar_of_type:
        from_ml_dtypes = kind.__module__ == "ml_dtypes"
        scalar_of_type[kind] = SCALARS.get(kind.__name__, OPAQUE) if from_ml_dtypes else OPAQUE
    return scalar_of_type[kind]


cdef Element element_of(Scalar scalar) noexcept nogil:
    return Element(scalar, False, SIZES[<int>scalar])


cdef FloatFormat float8_format(Scalar scalar) noexcept nogil:
    return FLOAT8_FORMATS[scalar - FLOAT8_E3M4]


cdef object stand_in(Scalar scalar):
    """Without ml_dtypes NumPy has no bfloat16 or float8: a one-field record carries the format."""
    return np.dtype([(NAMES[scalar], f"V{SIZES[<int>scalar]}")])


cdef object dtype_of(Scalar scalar):
    """The dtype of a named scalar. It lives as long as the process, so Views may borrow it."""
    if dtypes[scalar] is None:
        if not needs_ml_dtypes(scalar):
            dtypes[scalar] = np.dtype(NAMES[scalar])
        elif importlib.util.find_spec("ml_dtypes"):
            dtypes[scalar] = np.dtype(getattr(importlib.import_module("ml_dtypes"), NAMES[scalar]))
        else:
            dtypes[scalar] = stand_in(scalar)
    return dtypes[scalar]


cpdef object as_dtype(object spelling):
    """A NumPy dtype from anything NumPy accepts, a PyTorch dtype, or a name like "bfloat16"."""
    cdef PyObject* converted
    if isinstance(spelling, cnp.dtype):
        return spelling
    if not isinstance(spelling, (str, type)) and type(spelling).__module__ == "torch":
        spelling = str(spelling).removeprefix("torch.")
    if isinstance(spelling, str) and spelling in SCALARS:
        return dtype_of(SCALARS[spelling])
    PyArray_DescrConverter(spelling, <void*>&converted)  # as np.dtype, in half the time
    dtype = <object>converted
    Py_DECREF(dtype)
    return dtype


cdef str dtype_name(object dtype):
    cdef Element element
    read_element(dtype, &element)
    return NAMES[element.scalar] if needs_ml_dtypes(element.scalar) else str(dtype)


cdef int check_cast(object source, object result, object casting) except -1:
    """Raise as NumPy does unless the rule `casting` allows the cast."""
    cdef Element before, after
    cdef cnp.NPY_CASTING rule
    PyArray_CastingConverter(casting, &rule)
    if PyArray_CanCastTypeTo(<cnp.dtype>source, <cnp.dtype>result, rule):
        return 0
    read_element(source, &before)
    read_element(result, &after)
    if casting in ("same_kind", "unsafe"):
        # The small floats are floats, whether or not ml_dtypes is there to say so.
        before_kind = np.float16 if needs_ml_dtypes(before.scalar) else source
        after_kind = np.float16 if needs_ml_dtypes(after.scalar) else result
        if np.can_cast(before_kind, after_kind, casting):
            return 0
    raise TypeError(
        f"Cannot cast array data from {source!r} to {result!r} according to the rule {casting!r}"
    )
