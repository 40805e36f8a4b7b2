from restride.host.kernels.table cimport CONVERTED_AT_ONCE, Operands, Stage
from restride.host.offsets cimport Field
from restride.plan.move cimport Axis, Move
from restride.plan.sizes cimport MAX_RANK, extent_t


cdef enum:
    SHORT_PERIOD = 1024

# A scale or a shift, laid out with a value for each element of the run being converted.
cdef struct Operand:
    const char* data
    extent_t size  # of a value
    extent_t period  # elements until the values repeat
    extent_t elements  # in the Move
    extent_t laid_first  # what `values` holds. A short period has enough repeats for any run
    extent_t laid_count
    int rank
    Axis axes[MAX_RANK + 2]  # strides in `src`
    double values[CONVERTED_AT_ONCE + SHORT_PERIOD]

cdef struct Converter:
    extent_t src_size  # of an element
    extent_t dst_size
    int count
    Stage stages[12]
    Operands operands[12]
    int computing  # the stage that takes the scale and shift, or -1
    extent_t row  # if not 0, no part goes past a multiple of this many elements
    Operand scale
    Operand shift
    char between[2][8 * CONVERTED_AT_ONCE]

cdef void prepare_converter(Converter* converter, const Move* move) noexcept nogil
cdef void convert(
    Converter* converter, char* out, const char* src, extent_t count, extent_t first_element
) noexcept nogil
