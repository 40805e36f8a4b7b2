// Transposes items of 1 to 16 bytes between two groups of axes, with everything 16-byte aligned.
//
// A row of a tile is made of vectors of the source, and a column is dense in the destination.
// Each thread loads one vector from each of four rows and transposes them in registers, so that
// even bytes reach shared memory packed in words. Shared memory holds the tile column by column.

// Where the tile's vector number `vector` is kept. The lanes of a warp write columns that lie a
// multiple of 128 bytes apart; the twist sends them to different banks.
DEVICE u32 twisted(u32 vector, u32 column_vector) { return vector ^ (column_vector & 7); }

template <int SIZE>
DEVICE void keep_transposed(
    Vector* tile, const Vector (&loaded)[UNITS_EACH], u32 first_row, u32 column_vector, u32 row_bits
) {
    constexpr int ITEMS = VECTOR_BYTES / SIZE, PACKED = ITEMS < UNITS_EACH ? ITEMS : UNITS_EACH;
#pragma unroll
    for (int column = 0; column < ITEMS; ++column) {
#pragma unroll
        for (int row = 0; row < UNITS_EACH; row += PACKED) {
            Bytes<PACKED * SIZE> packed;
#pragma unroll
            for (int i = 0; i < PACKED; ++i)
                packed.put(i, loaded[row + i].template item<SIZE>(column));
            u32 vector = ((column_vector * ITEMS + column) << row_bits) + (first_row + row) / ITEMS;
            char* kept = reinterpret_cast<char*>(tile + twisted(vector, column_vector));
            store(kept + (first_row + row) % ITEMS * SIZE, packed);
        }
    }
}

template <class Converter, int CAPACITY>
KERNEL tiles(const __grid_constant__ Launch<CAPACITY> launch) {
    constexpr int SIZE = Converter::SRC, ITEMS = VECTOR_BYTES / SIZE;
    __shared__ Vector tile[THREADS * UNITS_EACH];
    Task task = find_task(launch.bytes);
    const TilesShape& shape = task.piece.tiles;
    u32 number = task.block, indices[UNITS_EACH];
    Range rows = take_tile(number, shape.rows), columns = take_tile(number, shape.columns);
    Place corner = task.locate(task.piece.outer, number);

    u32 column_vector = threadIdx.x & ((1 << shape.column_bits) - 1);
    u32 first_row = (threadIdx.x >> shape.column_bits) * UNITS_EACH;
    if (column_vector * ITEMS < columns.count && first_row < rows.count) {
        Place column = task.locate(shape.across, columns.first + column_vector * ITEMS);
        const char* src = task.piece.src + corner.src + column.src;
        Place places[UNITS_EACH] = {};
        Vector loaded[UNITS_EACH] = {};
#pragma unroll
        for (int row = 0; row < UNITS_EACH; ++row) indices[row] = rows.first + first_row + row;
        task.advance(places, shape.along, indices);
#pragma unroll
        for (int row = 0; row < UNITS_EACH; ++row)
            if (ITEMS >= UNITS_EACH || first_row + row < rows.count)
                loaded[row] = load<VECTOR_BYTES>(global(src + places[row].src));
        keep_transposed<SIZE>(tile, loaded, first_row, column_vector, shape.row_bits);
    }

    char* dst = task.piece.dst + corner.dst + u64(rows.first) * SIZE;
    Place places[UNITS_EACH] = {};
#pragma unroll
    for (int turn = 0; turn < UNITS_EACH; ++turn)
        indices[turn] = columns.first + ((turn * THREADS + threadIdx.x) >> shape.row_bits);
    task.advance(places, shape.across, indices);
    __syncthreads();
#pragma unroll
    for (int turn = 0; turn < UNITS_EACH; ++turn) {
        u32 vector = turn * THREADS + threadIdx.x, column = vector >> shape.row_bits;
        u32 row_vector = vector & ((1 << shape.row_bits) - 1);
        if (column < columns.count && row_vector * ITEMS < rows.count)
            store(
                global(dst + places[turn].dst + row_vector * VECTOR_BYTES),
                tile[twisted(vector, column / ITEMS)]
            );
    }
}
