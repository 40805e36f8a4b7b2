from restride.plan.sizes cimport extent_t


cdef enum Scalar:
    OPAQUE  # plain bytes with no native cast: strings, datetimes, long double
    RECORD  # has fields, and perhaps bytes between them that belong to someone else
    BOXED  # holds references, so only NumPy may copy it
    BOOL
    INT8
    INT16
    INT32
    INT64
    UINT8
    UINT16
    UINT32
    UINT64
    FLOAT32
    FLOAT64
    FLOAT16
    BFLOAT16
    FLOAT8_E3M4  # the float8 formats follow DLPack's order
    FLOAT8_E4M3
    FLOAT8_E4M3B11FNUZ
    FLOAT8_E4M3FN
    FLOAT8_E4M3FNUZ
    FLOAT8_E5M2
    FLOAT8_E5M2FNUZ
    FLOAT8_E8M0FNU  # copied natively, cast by ml_dtypes
    COMPLEX64
    COMPLEX128
    SCALAR_COUNT

cdef struct Element:
    Scalar scalar
    bint swapped  # stored in the other byte order
    extent_t size

cdef enum Specials:
    INFINITY_AND_NAN  # as IEEE 754: the top exponent holds both
    NAN_ONLY  # "fn": all ones is NaN, and overflow gives it
    NAN_FOR_MINUS_ZERO  # "fnuz": the sign bit alone is NaN, and overflow gives it

cdef struct FloatFormat:
    int mantissa_bits
    int bias
    Specials specials

cdef int read_element(object dtype, Element* element) except -1
cdef Element element_of(Scalar scalar) noexcept nogil
cdef object dtype_of(Scalar scalar)
cdef FloatFormat float8_format(Scalar scalar) noexcept nogil
cpdef object as_dtype(object spelling)
cdef str dtype_name(object dtype)
cdef int check_cast(object source, object result, object casting) except -1


cdef inline bint is_integer(Scalar scalar) noexcept nogil:
    return INT8 <= scalar <= UINT64


cdef inline bint is_float(Scalar scalar) noexcept nogil:
    return FLOAT32 <= scalar <= FLOAT8_E5M2FNUZ


cdef inline bint is_float8(Scalar scalar) noexcept nogil:
    return FLOAT8_E3M4 <= scalar <= FLOAT8_E5M2FNUZ


cdef inline bint is_real(Scalar scalar) noexcept nogil:
    """Whether the kernels can convert it."""
    return BOOL <= scalar <= FLOAT8_E5M2FNUZ


cdef inline bint is_complex(Scalar scalar) noexcept nogil:
    return scalar >= COMPLEX64


cdef inline bint needs_ml_dtypes(Scalar scalar) noexcept nogil:
    return BFLOAT16 <= scalar <= FLOAT8_E8M0FNU
