// From a block to its piece, and from flat indices to addresses.

template <int CAPACITY>
struct alignas(VECTOR_BYTES) Launch {
    char bytes[CAPACITY];
};

// Returns the remainder, and leaves the quotient in `number`.
DEVICE u32 divide(u32& number, const Divisor& by) {
    u32 quotient = (__umulhi(number, by.multiplier) + number) >> by.shift;
    u32 remainder = number - quotient * by.value;
    number = quotient;
    return remainder;
}

struct Place {
    i64 dst, src;
    u32 element;
};

struct Range {
    u32 first, count;
};

// Takes the next coordinate off a tile's number.
DEVICE Range take_tile(u32& tile, const Cut& cut) {
    u32 first = divide(tile, cut.tiles) * cut.size, left = cut.total - first;
    return {first, left < cut.size ? left : cut.size};
}

// What one block has to do.
struct Task {
    const Piece& piece;
    u32 block;  // counted from the piece's first

    DEVICE const Step& step(u32 index) const {
        return reinterpret_cast<const Step*>(&piece + 1)[index];
    }

    DEVICE const char* data(u32 position) const {
        const char* behind = reinterpret_cast<const char*>(&piece) + piece.data;
        return (piece.spilled ? piece.spilled : behind) + position;
    }

    DEVICE i64 offset(u32 index, i64 stride, u32 table) const {
        return table ? reinterpret_cast<const i64*>(data(table))[index] : index * stride;
    }

    // Adds the offsets of several indices, which it uses up. One that is too large wraps round.
    template <int N>
    DEVICE void advance(Place (&places)[N], Group group, u32 (&indices)[N]) const {
#pragma unroll 1
        for (u32 axis = 0; axis < group.count; ++axis) {
            const Step& along = step(group.first + axis);
            if (along.dst_table | along.src_table) {
#pragma unroll
                for (int i = 0; i < N; ++i) {
                    u32 index = divide(indices[i], along.extent);
                    places[i].dst += offset(index, along.dst, along.dst_table);
                    places[i].src += offset(index, along.src, along.src_table);
                    places[i].element += index * along.element;
                }
            } else {
#pragma unroll
                for (int i = 0; i < N; ++i) {
                    u32 index = divide(indices[i], along.extent);
                    places[i].dst += index * along.dst;
                    places[i].src += index * along.src;
                    places[i].element += index * along.element;
                }
            }
        }
    }

    DEVICE Place locate(Group group, u32 index) const {
        Place place[1] = {};
        u32 indices[1] = {index};
        advance(place, group, indices);
        return place[0];
    }

    // Whether [start, stop) may be read, given that [known, known_end) may.
    DEVICE bool may_read(
        const char* start, const char* stop, const char* known, const char* known_end
    ) const {
        return (start >= known && stop <= known_end)
            || (start >= piece.readable && stop <= piece.readable_end);
    }
};

DEVICE Task find_task(const char* launch) {
    const Header& header = *reinterpret_cast<const Header*>(launch);
    const Entry* entries = reinterpret_cast<const Entry*>(launch + header.entries);
    u32 first = 0;
    for (u32 count = header.pieces; count > 1; count -= count / 2)
        if (entries[first + count / 2].first_block <= blockIdx.x) first += count / 2;
    const Entry& entry = entries[first];
    const Piece& piece = *reinterpret_cast<const Piece*>(launch + entry.position);
    return {piece, blockIdx.x - entry.first_block};
}

// The elements of a dense run that lie in one aligned group of WIDTH in the destination.
template <int WIDTH, int SIZE>
DEVICE Range slot_of(const char* run, u32 length, u32 slot) {
    i32 first = slot * WIDTH - misalignment(run, WIDTH * SIZE) / SIZE, stop = first + WIDTH;
    first = first < 0 ? 0 : first;
    stop = stop < i32(length) ? stop : length;
    return {u32(first), u32(stop > first ? stop - first : 0)};
}
