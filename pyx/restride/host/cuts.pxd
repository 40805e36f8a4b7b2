from restride.plan.sizes cimport extent_t, stride_t


# A range cut into `count` tiles of `size`. The first also takes `head`, which aligns the others,
# and the last takes what is left: from half a tile to one and a half.
cdef struct Cuts:
    extent_t total
    extent_t size
    extent_t head
    extent_t count

cdef Cuts cut(extent_t total, extent_t size, extent_t head) noexcept nogil
cdef Cuts cut_at_lines(
    extent_t total, extent_t size, stride_t address, extent_t step
) noexcept nogil


cdef inline extent_t cut_start(const Cuts* cuts, extent_t tile) noexcept nogil:
    if tile == cuts.count:
        return cuts.total
    return cuts.head + tile * cuts.size if tile else 0


cdef inline extent_t cut_size(const Cuts* cuts, extent_t tile) noexcept nogil:
    return cut_start(cuts, tile + 1) - cut_start(cuts, tile)


cdef inline extent_t widest_cut(const Cuts* cuts) noexcept nogil:
    return max(cut_size(cuts, 0), cut_size(cuts, cuts.count - 1))
