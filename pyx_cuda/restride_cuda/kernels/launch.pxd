"""The argument of a kernel. launch.h says what each field means."""

cdef extern from "restride_cuda/kernels/launch.h" nogil:
    enum:
        THREADS
        VECTOR_BYTES
        UNITS_EACH
        STAGED_BYTES
        LONGEST_PERIOD
        SWAPS_SOURCE
        NEGATES_SOURCE
        COMPUTES
        OPERANDS_VARY
        CLIPS
        ROUNDS
        NEGATES_RESULT
        SWAPS_RESULT
        ALIGNED
        RAGGED
        REPEATED

    ctypedef struct Divisor:
        unsigned value, multiplier, shift

    ctypedef struct Step:
        long long dst, src
        Divisor extent
        unsigned element, dst_table, src_table

    ctypedef struct Group:
        unsigned short first, count

    ctypedef struct Cut:
        Divisor tiles
        unsigned total, size

    ctypedef struct Operand:
        Group steps
        unsigned values, reach

    ctypedef union Limit:
        float single
        unsigned long long unsigned_integer

    ctypedef struct RowsShape:
        unsigned mode, width, units, run
        Divisor slots

    ctypedef struct TilesShape:
        Group along, across
        Cut rows, columns
        unsigned row_bits, column_bits

    ctypedef struct ShuffleShape:
        Group along, across, cell
        Cut strips, runs, repeats
        Divisor period, pitch, slots
        unsigned per_strip
        int advance, before, after

    ctypedef struct Piece:
        char* dst
        const char* src
        const char* spilled
        const char* readable
        const char* readable_end
        Limit low, high
        unsigned data, src_position, first_element
        Group outer
        Operand scale, shift
        RowsShape rows
        TilesShape tiles
        ShuffleShape shuffle

    ctypedef struct Entry:
        unsigned first_block, position

    ctypedef struct Header:
        unsigned pieces, entries

    ctypedef struct Deposit:
        char* dst
        unsigned long long words
