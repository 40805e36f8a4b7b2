// Copies that keep their fastest axis, fills, gathers, and whatever no other kernel takes.
// Neighbouring threads write neighbouring bytes, and nothing goes through shared memory.

// The most elements that fit in a vector on both sides.
template <class Converter>
constexpr int LANES =
    VECTOR_BYTES / (Converter::SRC > Converter::DST ? Converter::SRC : Converter::DST);

DEVICE u32 unit_of(const Task& task, int turn) {
    return (task.block * UNITS_EACH + turn) * THREADS + threadIdx.x;
}

// A unit is COUNT elements, and the piece's innermost step goes from one unit to the next.
template <class Converter, int COUNT>
DEVICE void move_aligned(const Task& task) {
    const Piece& piece = task.piece;
    Converter convert(task);
    Place places[UNITS_EACH] = {};
    u32 units[UNITS_EACH];
    Bytes<COUNT * Converter::SRC> loaded[UNITS_EACH];
#pragma unroll
    for (int turn = 0; turn < UNITS_EACH; ++turn) units[turn] = unit_of(task, turn);
    task.advance(places, piece.outer, units);
#pragma unroll
    for (int turn = 0; turn < UNITS_EACH; ++turn)
        if (unit_of(task, turn) < piece.rows.units)
            loaded[turn] = load<COUNT * Converter::SRC>(global(piece.src + places[turn].src));
#pragma unroll
    for (int turn = 0; turn < UNITS_EACH; ++turn)
        if (unit_of(task, turn) < piece.rows.units)
            store(global(piece.dst + places[turn].dst), convert_all<COUNT>(convert, loaded[turn]));
}

// Loads a vector's worth of a row at any alignment. False if that would read outside the source.
template <int SIZE, bool REPEATS, int N>
DEVICE bool load_slot(const Task& task, const char* row, u32 first, Bytes<N>& loaded) {
    if constexpr (REPEATS) {
        Bytes<SIZE> item = load_unaligned<SIZE>(row);
#pragma unroll
        for (int i = 0; i < N / SIZE; ++i) loaded.put(i, item);
    } else {
        const char *start = row + u64(first) * SIZE, *end = row + u64(task.piece.rows.run) * SIZE;
        if (!misalignment(start, N)) loaded = load<N>(start);
        else if (task.may_read(start - 3, start + N + 3, row, end))
            loaded = load_through_words<N>(start);
        else return false;
    }
    return true;
}

// A unit is the part of a row that lies in one aligned vector of the destination.
template <class Converter, bool REPEATS>
DEVICE void move_ragged(const Task& task) {
    constexpr int SRC = Converter::SRC, DST = Converter::DST, COUNT = LANES<Converter>;
    const Piece& piece = task.piece;
    const char* source = piece.src ? piece.src : task.data(piece.src_position);
    Converter convert(task);
#pragma unroll 1
    for (int turn = 0; turn < UNITS_EACH; ++turn) {
        u32 row = unit_of(task, turn);
        if (row >= piece.rows.units) return;
        u32 slot = divide(row, piece.rows.slots);
        Place at = task.locate(piece.outer, row);
        Range part = slot_of<COUNT, DST>(piece.dst + at.dst, piece.rows.run, slot);
        if (!part.count) continue;
        char* dst = global(piece.dst + at.dst + u64(part.first) * DST);
        u32 element = piece.first_element + at.element + part.first;
        Bytes<COUNT * SRC> loaded;
        if (part.count == COUNT && !misalignment(dst, DST) && convert.seek(element, COUNT)
            && load_slot<SRC, REPEATS>(task, source + at.src, part.first, loaded)) {
            store(dst, convert_all<COUNT>(convert, loaded));
            continue;
        }
#pragma unroll 1
        for (u32 i = 0; i < part.count; ++i) {
            const char* src = source + at.src + (REPEATS ? 0 : u64(part.first + i) * SRC);
            convert.seek(element + i, 1);
            store_unaligned(dst + i * DST, convert(load_unaligned<SRC>(src), 0));
        }
    }
}

// Plain copies of every width share one kernel, so that a batch of them is one launch.
template <int WIDTH>
DEVICE void copy_by_width(const Task& task) {
    if (task.piece.rows.width == WIDTH) {
        if (task.piece.rows.mode == ALIGNED) move_aligned<Copy<WIDTH>, 1>(task);
        else move_ragged<Copy<WIDTH>, true>(task);
    } else if constexpr (WIDTH > 1) {
        copy_by_width<WIDTH / 2>(task);
    }
}

template <class Converter, int CAPACITY>
KERNEL rows(const __grid_constant__ Launch<CAPACITY> launch) {
    Task task = find_task(launch.bytes);
    const RowsShape& shape = task.piece.rows;
    if (shape.mode == RAGGED) {
        move_ragged<Converter, false>(task);
    } else if constexpr (!Converter::CONVERTS) {
        copy_by_width<VECTOR_BYTES>(task);
    } else if (shape.mode == REPEATED) {
        move_ragged<Converter, true>(task);
    } else if constexpr (!Converter::VARIES) {
        if (shape.width == Converter::DST) move_aligned<Converter, 1>(task);
        else move_aligned<Converter, LANES<Converter>>(task);
    }
}

// Stores its own argument. That brings long tables to the device with no staging memory, so it
// never waits and a graph can capture it.
template <int CAPACITY>
KERNEL deposit(const __grid_constant__ Launch<CAPACITY> launch) {
    const Deposit& header = *reinterpret_cast<const Deposit*>(launch.bytes);
    u32 word = blockIdx.x * THREADS + threadIdx.x;
    if (word < header.words)
        store(global(header.dst + 8 * word), load<8>(launch.bytes + sizeof(Deposit) + 8 * word));
}
