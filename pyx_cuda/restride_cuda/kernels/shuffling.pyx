"""Lays out the blocks of `shuffle`: which axes make its strips, its runs and its repeats.

A transposition can be cut into rectangles. A Plan with a short dense cell can instead repeat that
cell along the next axis. Each way gets a score, and the best is used.
"""

from restride.plan.move cimport Axis, has_table, plain_axis, traffic_of
from restride.plan.planner cimport TILES, Plan, extent_of
from restride.plan.sizes cimport MAX_RANK, ceil_div, extent_t, magnitude, round_up, stride_t
from restride_cuda.kernels.draft cimport (
    SHUFFLE_KERNEL, add_steps, cut_of, divisor_of, offset_bits, slots_for,
)
from restride_cuda.kernels.launch cimport LONGEST_PERIOD, STAGED_BYTES, VECTOR_BYTES, ShuffleShape


cdef enum:
    SECTOR_BYTES = 32  # about what each end of a strip or a run wastes
    BLOCK_OVERHEAD = 4096  # starting a block takes about as long as moving this many bytes
    MOST_PLANES = 256
    MOST_BLOCK_BYTES = 64 << 10  # written
    ENOUGH_BLOCKS = 512

cdef double LEAST_SCORE = 0.05  # below it, `rows` is no worse

cdef struct Axes:
    int count
    Axis axes[MAX_RANK + 3]

cdef struct Side:  # of a block
    extent_t total
    extent_t size

cdef struct Layout:  # the fields of a ShuffleShape, before they are narrowed
    Axes along
    Axes across
    Axes cell
    Axes outer
    Side strips
    Side runs
    Side repeats
    extent_t period
    extent_t length  # the most bytes in a strip
    stride_t advance
    stride_t before
    stride_t after


cdef inline void append(Axes* listed, Axis axis) noexcept:
    listed.axes[listed.count] = axis
    listed.count += 1


cdef void append_all(Axes* listed, const Axis* axes, int count) noexcept:
    cdef int position
    for position in range(count):
        append(listed, axes[position])


cdef void start_layout(Layout* layout, const Draft* draft) noexcept:
    """One item."""
    layout.along.count = layout.across.count = layout.cell.count = layout.outer.count = 0
    layout.strips = layout.runs = layout.repeats = Side(1, 1)
    layout.period, layout.advance = draft.run, 0
    layout.before, layout.after = 0, draft.plan.src_item
    if draft.run > 1:
        append(&layout.cell, plain_axis(draft.run, 0, draft.src_size))


cdef inline extent_t longest_strip(extent_t strips) noexcept:
    """The bytes that fit in each strip's share of the stage, wherever in a vector they start."""
    return STAGED_BYTES // VECTOR_BYTES // strips * VECTOR_BYTES - (VECTOR_BYTES - 1)


cdef extent_t even_share(extent_t total, extent_t most) noexcept:
    """A tile's side: no more than `most`, and a whole number of vectors if it can be."""
    if total <= most:
        return total
    cdef extent_t grain = VECTOR_BYTES if most >= 2 * VECTOR_BYTES else 1
    return round_up(ceil_div(total, ceil_div(total, most // grain * grain)), grain)


cdef extent_t widest_span(const Axes* across, extent_t columns, extent_t total) noexcept:
    """The most source bytes from one column to the last of the `columns` that start with it."""
    cdef const Axis* axes = &across.axes[0]
    cdef extent_t span = (columns - 1) * axes[0].src, inner = 1, reach = 0, wraps
    cdef int position
    for position in range(1, across.count):
        inner *= axes[position - 1].extent
        reach += axes[position - 1].src * (axes[position - 1].extent - 1)
        wraps = min(ceil_div(columns - 1, inner), total // inner - 1)
        span += wraps * max(axes[position].src - reach - axes[0].src, 0)
    return span


cdef bint lay_out_rectangles(Layout* layout, const Draft* draft) noexcept:
    cdef const Plan* plan = &draft.plan
    cdef int grouped = plan.along + plan.across
    start_layout(layout, draft)
    append_all(&layout.along, plan.axes, plan.along)
    append_all(&layout.across, plan.axes + plan.along, plan.across)
    append_all(&layout.outer, plan.axes + grouped, plan.rank - grouped)
    cdef extent_t rows = extent_of(plan.axes, plan.along)
    cdef extent_t columns = extent_of(layout.across.axes, plan.across)
    cdef extent_t whole = widest_span(&layout.across, columns, columns) + plan.src_item
    cdef extent_t side = 128 if plan.src_item == 1 else 64 if plan.src_item <= 8 else 32
    side = max(side, STAGED_BYTES // round_up(whole + VECTOR_BYTES - 1, VECTOR_BYTES))
    layout.strips = Side(rows, even_share(rows, min(side, LONGEST_PERIOD // draft.run)))
    cdef extent_t room = longest_strip(layout.strips.size) - plan.src_item
    if room < 0:
        return False
    side = min(columns, room // layout.across.axes[0].src + 1)
    while widest_span(&layout.across, side, columns) > room:
        side -= ceil_div(side, 8)
    layout.runs = Side(columns, even_share(columns, side))
    layout.length = widest_span(&layout.across, layout.runs.size, columns) + plan.src_item
    layout.period *= layout.strips.size
    append(&layout.cell, plain_axis(layout.strips.size, 1, 0))
    return True


cdef inline bint lies_within(const Axis* axis, stride_t advance) noexcept:
    return not axis.src_table and magnitude(axis.src) < max(magnitude(advance), 1)


cdef void widen_strip(Layout* layout, const Axis* axis) noexcept:
    layout.before += min(axis.src, 0) * (axis.extent - 1)
    layout.after += max(axis.src, 0) * (axis.extent - 1)


cdef void take_cell(Layout* layout, const Axis* axes, int count) noexcept:
    """A cell's axes either stay inside one repeat of a strip, or lead to other strips."""
    cdef int position
    cdef const Axis* axis
    for position in range(count):
        axis = &axes[position]
        if lies_within(axis, layout.advance):
            append(&layout.cell, plain_axis(axis.extent, 0, axis.src))
            widen_strip(layout, axis)
        else:
            append(&layout.cell, plain_axis(axis.extent, layout.strips.total, 0))
            append(&layout.along, axis[0])
            layout.strips.total *= axis.extent
        layout.period *= axis.extent
    layout.strips.size = layout.strips.total


cdef stride_t take_planes(Layout* layout, const Axis* axes, int count) noexcept:
    """Other axes that read the same strips make the runs. Returns the last run's offset."""
    cdef int position
    cdef const Axis* axis
    cdef stride_t last = 0
    for position in range(count):
        axis = &axes[position]
        if (
            axis.src
            and lies_within(axis, layout.advance)
            and layout.runs.total * axis.extent <= MOST_PLANES
        ):
            append(&layout.across, axis[0])
            widen_strip(layout, axis)
            layout.runs.total *= axis.extent
            last += axis.src * (axis.extent - 1)
        else:
            append(&layout.outer, axis[0])
    layout.runs.size = layout.runs.total
    return last


cdef bint lay_out_repeats(Layout* layout, const Draft* draft, int long_axis) noexcept:
    cdef const Plan* plan = &draft.plan
    cdef const Axis* axis = &plan.axes[long_axis]
    start_layout(layout, draft)
    layout.advance = axis.src
    take_cell(layout, plan.axes, long_axis)
    cdef stride_t last = take_planes(layout, axis + 1, plan.rank - long_axis - 1)
    cdef extent_t span = layout.after - layout.before
    cdef extent_t room = longest_strip(layout.strips.size) - span
    if room < magnitude(axis.src):
        return False
    cdef extent_t wanted = traffic_of(plan.move) // ENOUGH_BLOCKS
    wanted = min(max(wanted, 2 * BLOCK_OVERHEAD), MOST_BLOCK_BYTES)
    cdef extent_t most = ceil_div(wanted, layout.period * layout.runs.size * draft.dst_size)
    most = min(most, room // magnitude(axis.src) + 1) if axis.src else most
    layout.repeats = Side(axis.extent, even_share(axis.extent, most))
    layout.length = span + (layout.repeats.size - 1) * magnitude(axis.src)
    layout.after -= last
    return True


cdef double score_of(const Layout* layout, const Draft* draft) noexcept:
    """Roughly, the share of a block's time that goes to useful bytes."""
    cdef double run = layout.period * layout.repeats.size, elements = run * layout.runs.size
    cdef double read = layout.strips.size * (layout.length + SECTOR_BYTES)
    cdef double written = layout.runs.size * (run * draft.dst_size + 2 * SECTOR_BYTES)
    return elements * (draft.src_size + draft.dst_size) / (read + written + BLOCK_OVERHEAD)


cdef bint continues_densely(const Draft* draft, const Axis* axis, extent_t elements) noexcept:
    """Whether the axis steps from a dense cell of so many elements to the next."""
    return (
        axis.dst == elements * draft.dst_size
        and not axis.dst_table
        and (not draft.varies or axis.scale == elements)
    )


cdef int use_layout(Draft* draft, const Layout* layout) except -1:
    cdef ShuffleShape* shape = &draft.piece.shuffle
    cdef extent_t run = layout.period * layout.repeats.size
    cdef size_t bits = offset_bits(layout.across.axes, layout.across.count, True)
    bits |= offset_bits(layout.outer.axes, layout.outer.count, True)
    if layout.strips.size < layout.strips.total or layout.repeats.size < layout.repeats.total:
        bits |= run * draft.dst_size
    shape.along = add_steps(draft, layout.along.axes, layout.along.count)
    shape.across = add_steps(draft, layout.across.axes, layout.across.count)
    shape.cell = add_steps(draft, layout.cell.axes, layout.cell.count)
    draft.piece.outer = add_steps(draft, layout.outer.axes, layout.outer.count)
    shape.strips = cut_of(draft, layout.strips.total, layout.strips.size)
    shape.runs = cut_of(draft, layout.runs.total, layout.runs.size)
    shape.repeats = cut_of(draft, layout.repeats.total, layout.repeats.size)
    shape.period = divisor_of(draft, layout.period)
    shape.pitch = divisor_of(draft, ceil_div(layout.length + VECTOR_BYTES - 1, VECTOR_BYTES))
    shape.slots = divisor_of(
        draft, slots_for(run, draft.dst_size, VECTOR_BYTES // draft.dst_size, draft.dst_start, bits)
    )
    shape.per_strip = layout.period // layout.strips.size
    shape.advance, shape.before, shape.after = layout.advance, layout.before, layout.after
    draft.family, draft.blocks = SHUFFLE_KERNEL, extent_of(layout.outer.axes, layout.outer.count)
    draft.blocks *= <extent_t>shape.strips.tiles.value * shape.runs.tiles.value
    draft.blocks *= shape.repeats.tiles.value
    return 0


cdef bint shape_shuffle(Draft* draft) except -1:
    """False, with nothing changed, if no layout is worth using."""
    cdef Layout[2] layouts
    cdef const Plan* plan = &draft.plan
    cdef int spare = 0, axis
    cdef extent_t cell = draft.run
    cdef double best = LEAST_SCORE
    if plan.kind == TILES and lay_out_rectangles(&layouts[0], draft):
        best, spare = max(best, score_of(&layouts[0], draft)), 1
    for axis in range(plan.rank):
        if cell > LONGEST_PERIOD or not continues_densely(draft, &plan.axes[axis], cell):
            break
        if not has_table(&plan.axes[axis]) and lay_out_repeats(&layouts[spare], draft, axis):
            if score_of(&layouts[spare], draft) > best:
                best, spare = score_of(&layouts[spare], draft), 1 - spare
        cell *= plan.axes[axis].extent
    if best > LEAST_SCORE:
        use_layout(draft, &layouts[1 - spare])
    return best > LEAST_SCORE
