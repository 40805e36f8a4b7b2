"""The finite set of kernels: their names in C++, and the ones that this process has loaded."""

from restride_cuda.kernels.compiler import cached_kernel

from libc.string cimport memcpy

from restride.plan.element cimport (
    FLOAT32, FLOAT64, FLOAT8_E3M4, OPAQUE, BOOL, FloatFormat, Scalar, float8_format,
)
from restride.plan.move cimport Conversion, Move
from restride_cuda.cudart cimport (
    api, check, cudaDevAttrComputeCapabilityMajor, cudaDevAttrComputeCapabilityMinor,
    device_attribute, relax_capture, restore_capture,
)
from restride_cuda.kernels.draft cimport DEPOSIT_KERNEL, ROWS_KERNEL
from restride_cuda.kernels.launch cimport (
    CLIPS, COMPUTES, NEGATES_RESULT, NEGATES_SOURCE, OPERANDS_VARY, ROUNDS, SWAPS_RESULT,
    SWAPS_SOURCE,
)

cdef tuple FAMILIES = ("rows", "tiles", "shuffle", "deposit")
cdef tuple TYPES = (  # from BOOL on
    "Bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "float", "double", "Float16",
    "BFloat16",
)
cdef dict by_device = {}  # for each device, its kernels by key


cdef Variant plain_variant(Family family, int size) noexcept:
    return Variant(family, size, 0, 0, 0, 0, 0)


cdef Variant variant_of(const Draft* draft) noexcept:
    """With no capacity yet."""
    cdef const Move* move = draft.plan.move
    cdef const Conversion* conversion = &move.conversion
    if not draft.converts:  # `rows` takes every width
        return plain_variant(draft.family, 1 if draft.family == ROWS_KERNEL else draft.src_size)
    cdef Scalar work = conversion.work
    if work == OPAQUE:
        work = FLOAT64 if move.src.element.scalar == FLOAT64 else FLOAT32
    cdef int steps = (
        SWAPS_SOURCE * (move.src.element.swapped != 0)
        | NEGATES_SOURCE * (conversion.negates_source != 0)
        | COMPUTES * (conversion.scale != NULL or conversion.shift != NULL)
        | OPERANDS_VARY * (draft.varies != 0)
        | CLIPS * (conversion.clips != 0)
        | ROUNDS * (conversion.rounds != 0)
        | NEGATES_RESULT * (conversion.negates_result != 0)
        | SWAPS_RESULT * (move.dst.element.swapped != 0)
    )
    return Variant(
        draft.family, 0, move.src.element.scalar, move.dst.element.scalar, work, steps, 0
    )


cdef unsigned long long key_of(Variant variant) noexcept:
    cdef unsigned long long key
    memcpy(&key, &variant, sizeof(key))
    return key


cpdef str type_name(int scalar):
    if scalar < FLOAT8_E3M4:
        return TYPES[scalar - BOOL]
    cdef FloatFormat format = float8_format(<Scalar>scalar)
    return f"Float8<{format.mantissa_bits}, {format.bias}, {<int>format.specials}>"


cdef str name_of(Variant variant):
    arguments = [str(variant.capacity)] if variant.capacity else []
    if variant.family != DEPOSIT_KERNEL and variant.size:
        arguments.insert(0, f"Copy<{variant.size}>")
    elif variant.family != DEPOSIT_KERNEL:
        types = [type_name(scalar) for scalar in (variant.source, variant.result, variant.work)]
        arguments.insert(0, f"Convert<{', '.join(types)}, {variant.steps}>")
    return f"{FAMILIES[variant.family]}<{', '.join(arguments)}>"


cdef size_t load_kernel(Variant variant, int device) except 0:
    """It stays loaded for good: a graph may launch it at any time."""
    architecture = 10 * device_attribute(cudaDevAttrComputeCapabilityMajor, device)
    architecture += device_attribute(cudaDevAttrComputeCapabilityMinor, device)
    compiled = cached_kernel(name_of(variant), architecture)
    cubin, symbol = compiled.cubin, compiled.symbol
    cdef const char* code = cubin
    cdef const char* name = symbol
    cdef void* library
    cdef void* kernel = NULL
    cdef int mode = relax_capture()
    try:
        with nogil:
            status = api.cudaLibraryLoadData(&library, code, NULL, NULL, 0, NULL, NULL, 0)
            check(status, "cudaLibraryLoadData")
            check(api.cudaLibraryGetKernel(&kernel, library, name), "cudaLibraryGetKernel")
    finally:
        restore_capture(mode)
    return <size_t>kernel


cdef void* kernel_for(Variant variant, int device) except NULL:
    cdef dict kernels = by_device.get(device) or by_device.setdefault(device, {})
    key = key_of(variant)
    kernel = kernels.get(key)
    if kernel is None:
        kernel = kernels.setdefault(key, load_kernel(variant, device))
    return <void*><size_t>kernel
