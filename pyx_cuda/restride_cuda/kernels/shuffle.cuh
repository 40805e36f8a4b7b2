// Rearranges elements through shared memory: a few channels that are interleaved, split, flipped or
// dropped, and the transpositions that convert or that are not aligned.
//
// A block loads some strips of the source in aligned vectors, wherever they start. It then writes
// some dense runs of the destination in aligned vectors, picking each element by a pattern. The
// pattern gives the places of the first `period` elements of a run; each repeat of it lies
// `advance` bytes further along the strips.

template <int SIZE>
struct Stage {
    // A gap after every 128 bytes spreads strided reads over the banks.
    static constexpr int GAP = SIZE < 4 ? 4 : SIZE;

    alignas(VECTOR_BYTES) char bytes[STAGED_BYTES / 128 * (128 + GAP)];
    i32 pattern[LONGEST_PERIOD + VECTOR_BYTES];

    DEVICE char* at(u32 position) { return bytes + position + position / 128 * GAP; }

    DEVICE void keep(u32 position, Vector vector) {
#pragma unroll
        for (int i = 0; i < VECTOR_BYTES / GAP; ++i)
            store(at(position) + i * GAP, vector.item<GAP>(i));
    }
};

// One block's share of a shuffle.
struct Patch {
    Range strips, runs, repeats;
    Place corner;      // of the outer axes
    const char* start; // of a strip, but for the strip's own offset
    u32 length;        // of a strip, in bytes
    i64 origin;        // `start` as an offset along the runs' axes

    DEVICE Patch(const Task& task) {
        const ShuffleShape& shape = task.piece.shuffle;
        u32 number = task.block;
        repeats = take_tile(number, shape.repeats);
        strips = take_tile(number, shape.strips);
        runs = take_tile(number, shape.runs);
        corner = task.locate(task.piece.outer, number);
        Place ends[2] = {};
        u32 indices[2] = {runs.first, runs.first + runs.count - 1};
        task.advance(ends, shape.across, indices);
        i32 sweep = i32(repeats.count - 1) * shape.advance;
        origin = ends[0].src + shape.before + (sweep < 0 ? sweep : 0);
        length = u32(ends[1].src + shape.after + (sweep < 0 ? 0 : sweep) - origin);
        start = task.piece.src + corner.src + i64(repeats.first) * shape.advance + origin;
    }
};

template <int SIZE>
DEVICE void load_strips(const Task& task, const Patch& patch, Stage<SIZE>& stage) {
    const ShuffleShape& shape = task.piece.shuffle;
    Place places[STAGED_EACH] = {};
    u32 indices[STAGED_EACH], slots[STAGED_EACH], whole = 0, partial = 0;
    Vector loaded[STAGED_EACH];
#pragma unroll
    for (int turn = 0; turn < STAGED_EACH; ++turn) {
        u32 strip = turn * THREADS + threadIdx.x;
        slots[turn] = divide(strip, shape.pitch);
        indices[turn] = patch.strips.first + strip;
    }
    task.advance(places, shape.along, indices);
#pragma unroll
    for (int turn = 0; turn < STAGED_EACH; ++turn) {
        const char *start = patch.start + places[turn].src, *end = start + patch.length;
        const char* src = start - misalignment(start, VECTOR_BYTES) + slots[turn] * VECTOR_BYTES;
        if (turn * THREADS + threadIdx.x >= patch.strips.count * shape.pitch.value || src >= end)
            continue;
        if (task.may_read(src, src + VECTOR_BYTES, start, end)) {
            loaded[turn] = load<VECTOR_BYTES>(global(src));
            whole |= 1 << turn;
        } else {
            partial |= 1 << turn;
        }
    }
#pragma unroll
    for (int turn = 0; turn < STAGED_EACH; ++turn)
        if (whole >> turn & 1)
            stage.keep((turn * THREADS + threadIdx.x) * VECTOR_BYTES, loaded[turn]);
#pragma unroll 1
    for (u32 vector = threadIdx.x; partial; partial >>= 1, vector += THREADS) {
        if (!(partial & 1)) continue;
        u32 strip = vector, slot = divide(strip, shape.pitch);
        const char* start = patch.start + task.locate(shape.along, patch.strips.first + strip).src;
        Range part = slot_of<VECTOR_BYTES, 1>(start, patch.length, slot);
        u32 position = strip * shape.pitch.value * VECTOR_BYTES + misalignment(start, VECTOR_BYTES);
#pragma unroll 1
        for (u32 byte = part.first; byte < part.first + part.count; byte += SIZE)
            store(stage.at(position + byte), load<SIZE>(global(start + byte)));
    }
}

// The pattern goes on past its period for as long as a vector, so that no vector has to wrap.
template <int SIZE>
DEVICE void make_pattern(const Task& task, const Patch& patch, Stage<SIZE>& stage) {
    const ShuffleShape& shape = task.piece.shuffle;
#pragma unroll 1
    for (u32 entry = threadIdx.x; entry < shape.period.value + VECTOR_BYTES; entry += THREADS) {
        u32 repeat = entry;
        Place within = task.locate(shape.cell, divide(repeat, shape.period));
        u32 strip = u32(within.dst);
        const char* start = patch.start + task.locate(shape.along, patch.strips.first + strip).src;
        stage.pattern[entry] = strip * shape.pitch.value * VECTOR_BYTES
            + misalignment(start, VECTOR_BYTES) + i32(within.src) + i32(repeat) * shape.advance;
    }
}

template <class Converter>
DEVICE void write_runs(const Task& task, const Patch& patch, Stage<Converter::SRC>& stage) {
    constexpr int SRC = Converter::SRC, DST = Converter::DST, COUNT = VECTOR_BYTES / DST;
    const ShuffleShape& shape = task.piece.shuffle;
    u64 first = u64(patch.strips.first) * shape.per_strip  // the patch's first element of each run
        + u64(patch.repeats.first) * shape.period.value;
    u32 first_element = task.piece.first_element + patch.corner.element + u32(first);
    u32 length = patch.strips.count * shape.per_strip * patch.repeats.count;
    Converter convert(task);
#pragma unroll 1
    for (u32 unit = threadIdx.x; unit < patch.runs.count * shape.slots.value; unit += THREADS) {
        u32 run = unit, slot = divide(run, shape.slots);
        Place at = task.locate(shape.across, patch.runs.first + run);
        char* dst = task.piece.dst + patch.corner.dst + at.dst + first * DST;
        Range part = slot_of<COUNT, DST>(dst, length, slot);
        if (!part.count) continue;
        dst = global(dst + part.first * DST);
        u32 element = first_element + at.element + part.first, repeat = part.first;
        const i32* pattern = stage.pattern + divide(repeat, shape.period);
        i32 base = i32(at.src - patch.origin) + i32(repeat) * shape.advance;
        if (part.count == COUNT && convert.seek(element, COUNT)) {
            Vector results{};
#pragma unroll
            for (int i = 0; i < COUNT; ++i)
                results.put(i, convert(load<SRC>(stage.at(base + pattern[i])), i));
            store(dst, results);
            continue;
        }
#pragma unroll 1
        for (u32 i = 0; i < part.count; ++i) {
            convert.seek(element + i, 1);
            store(dst + i * DST, convert(load<SRC>(stage.at(base + pattern[i])), 0));
        }
    }
}

template <class Converter, int CAPACITY>
KERNEL shuffle(const __grid_constant__ Launch<CAPACITY> launch) {
    __shared__ Stage<Converter::SRC> stage;
    Task task = find_task(launch.bytes);
    Patch patch(task);
    load_strips(task, patch, stage);
    make_pattern(task, patch, stage);
    __syncthreads();
    write_runs<Converter>(task, patch, stage);
}
