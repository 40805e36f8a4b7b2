/* The argument of a kernel. The host fills it in and the kernels read it, both through this file.

   A launch holds one or more pieces, each a Move. A piece is followed by its steps, then by its
   data (offset tables, operands, a fill value) unless those were spilled to device memory. */

#ifndef RESTRIDE_LAUNCH_H
#define RESTRIDE_LAUNCH_H

enum {
    THREADS = 256,       /* in a block */
    VECTOR_BYTES = 16,
    UNITS_EACH = 4,      /* vectors or items that a thread of `rows` or `tiles` has in flight */
    STAGED_EACH = 5,     /* the same for `shuffle` */
    STAGED_BYTES = THREADS * STAGED_EACH * VECTOR_BYTES,
    LONGEST_PERIOD = 1024 /* elements, after which a shuffle's pattern must repeat */
};

enum { /* the steps of a conversion */
    SWAPS_SOURCE = 1,
    NEGATES_SOURCE = 2,
    COMPUTES = 4,
    OPERANDS_VARY = 8,
    CLIPS = 16,
    ROUNDS = 32,
    NEGATES_RESULT = 64,
    SWAPS_RESULT = 128
};

enum { /* how `rows` moves a piece */
    ALIGNED, /* in units of `width` destination bytes, aligned on both sides */
    RAGGED,  /* in the destination's aligned vectors, wherever a row starts and ends */
    REPEATED /* the same, with one item of `width` bytes all along each row */
};

/* Divides any number below 2^31 with a multiplication and a shift. */
typedef struct {
    unsigned value, multiplier, shift;
} Divisor;

/* An axis. Its tables are given as positions in the piece's data, or 0 for an even side. */
typedef struct {
    long long dst, src;
    Divisor extent;
    unsigned element; /* its stride in the count of elements that locates the operands */
    unsigned dst_table, src_table;
} Step;

/* Some of a piece's steps, innermost first, that share one flat index. */
typedef struct {
    unsigned short first, count;
} Group;

/* A flat index, cut into tiles. */
typedef struct {
    Divisor tiles;
    unsigned total, size;
} Cut;

/* A scale or a shift. Its steps take an element's number to a byte offset, in `src`. */
typedef struct {
    Group steps;
    unsigned values; /* a position in the data */
    unsigned reach;  /* how far the innermost step goes on evenly */
} Operand;

typedef union {
    double real;
    float single;
    long long signed_integer;
    unsigned long long unsigned_integer;
} Limit;

typedef struct {
    unsigned mode, width;
    unsigned units; /* in all */
    unsigned run;   /* elements in a row */
    Divisor slots;  /* the most vectors that a row touches */
} RowsShape;

typedef struct {
    Group along, across;
    Cut rows, columns;
    unsigned row_bits, column_bits; /* log2 of a tile's sides, counted in vectors */
} TilesShape;

typedef struct {
    Group along, across; /* the strips of the source, and the runs of the destination */
    Group cell;          /* an element of the period to its strip (`dst`) and offset (`src`) */
    Cut strips, runs, repeats;
    Divisor period;      /* the elements of a run that one repeat makes */
    Divisor pitch;       /* the vectors set aside for a strip */
    Divisor slots;       /* the most vectors that a run touches */
    unsigned per_strip;  /* the period's elements that come from each strip */
    int advance;         /* source bytes from one repeat to the next */
    int before, after;   /* a strip's ends, from its first run's offset and from its last's */
} ShuffleShape;

typedef struct {
    char* dst;
    const char* src;      /* null if the source is in the data, at `src_position` */
    const char* spilled;  /* the data, if it does not follow the steps */
    const char* readable; /* bytes known to be the source's or to lie between its elements */
    const char* readable_end;
    Limit low, high;
    unsigned data;        /* or else how far from the start of the piece it is */
    unsigned src_position, first_element;
    Group outer;
    Operand scale, shift;
    union {
        RowsShape rows;
        TilesShape tiles;
        ShuffleShape shuffle;
    };
} Piece;

/* One for each piece, in order. Positions count bytes from the start of the launch. */
typedef struct {
    unsigned first_block, position;
} Entry;

typedef struct {
    unsigned pieces, entries; /* their number, and the position of the first Entry */
} Header;

/* Heads the argument of `deposit`, and is followed by the words to store. */
typedef struct {
    char* dst;
    unsigned long long words;
} Deposit;

#endif
