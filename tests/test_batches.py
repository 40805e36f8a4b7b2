"""The operations that NumPy has no name for, and batches that interleave or overlap."""

import numpy as np
import pytest
from support import (
    allocations,
    assert_same,
    pick,
    random_numbers,
    random_shape,
    random_view,
    trials,
    twin,
)

import restride as rs

DTYPES = ["u1", "i2", "f4", "f8", "c16"]


def test_ragged_stack(path):
    for rng in trials(100):
        largest = random_shape(rng, 2000, 1, 3)
        dtype, axis = pick(rng, DTYPES), int(rng.integers(len(largest) + 1))
        shapes = [[rng.integers(n + 1) for n in largest] for _ in range(rng.integers(1, 6))]
        arrays = [random_numbers(rng, shape, dtype) for shape in shapes]
        for room in (np.max(shapes, 0), np.array(largest) + 1):
            padded = [
                np.pad(a, [(0, n) for n in room - a.shape], constant_values=9) for a in arrays
            ]
            expected = np.stack(padded, axis)
            out = random_view(rng, expected.shape, dtype)[0] if room[0] > largest[0] else None
            assert_same(rs.stack(arrays, axis, out, fill=9), expected)


def test_ragged_stack_refuses_what_does_not_fit():
    out = np.zeros((2, 2), "u1")
    with pytest.raises(ValueError, match=r"\(2, 3\)"):
        rs.stack([np.ones(1, "u1"), np.ones(3, "u1")], out=out, fill=0)
    with pytest.raises(ValueError, match=r"\(1, 1\)"):
        rs.stack([np.ones(1, "u1"), np.ones((1, 1), "u1")], out=out, fill=0)
    with pytest.raises(OverflowError, match="300"):
        rs.stack([np.ones(1, "u1"), np.ones(2, "u1")], out=out, fill=300)
    assert not out.any()


def test_split_copy(path):
    for rng in trials(200):
        a = random_numbers(rng, random_shape(rng, 30_000, 1, 4), pick(rng, DTYPES))
        axis = int(rng.integers(-a.ndim, a.ndim))
        extent = a.shape[axis]
        sections = pick(rng, [n for n in range(1, 40) if extent % n == 0])
        cuts = pick(rng, [sections, rng.integers(-extent - 1, extent + 2, rng.integers(4))])
        expected = np.split(a, cuts, axis)
        outs = [pick(rng, [None, random_view(rng, e.shape, "c16")[0]]) for e in expected]
        written = rs.split_copy(a, cuts, axis, out=outs)
        for piece, out, given, wanted in zip(
            rs.split_copy(a, cuts, axis), written, outs, expected, strict=True
        ):
            assert_same(piece, wanted)
            assert piece.flags.c_contiguous and piece.flags.owndata
            assert out is given and (out is None or np.array_equal(out, wanted))


@pytest.mark.parametrize(
    ("arguments", "keywords", "named"),
    [
        ((4,), {}, "4 equal"),
        ((0,), {}, "0 equal"),
        ((2, 1), {}, "axis 1"),
        ((2,), {"out": [None]}, "1 entries"),
        ((2,), {"out": [None, np.zeros(2)]}, r"\(2,\)"),
    ],
)
def test_split_copy_names_what_is_wrong(arguments, keywords, named):
    with pytest.raises(ValueError, match=named):
        rs.split_copy(np.ones(6), *arguments, **keywords)


def test_copy_blocks(path):
    for rng in trials(150):
        shape = list(random_shape(rng, 20_000, 1, 4))
        axis, dtype = int(rng.integers(len(shape))), pick(rng, DTYPES)
        layers, src_shape = rng.integers(1, 4), shape.copy()
        src_shape[axis] = rng.integers(1, 9)
        dst_index = rng.permutation(shape[axis])[: rng.integers(shape[axis] + 1)]
        dst_index -= shape[axis] * rng.integers(2, size=dst_index.size)
        src_index = rng.integers(-src_shape[axis], src_shape[axis], dst_index.size)
        srcs = [random_numbers(rng, src_shape, dtype) for _ in range(layers)]
        dsts = [random_view(rng, shape, pick(rng, [dtype, "c16"])) for _ in range(layers)]
        twins = [twin(*dst) for dst in dsts]
        rs.copy_blocks([dst for dst, _ in dsts], srcs, dst_index, src_index.tolist(), axis)
        for (_, memory), (expected, expected_memory), src in zip(dsts, twins, srcs, strict=True):
            expected[(slice(None),) * axis + (dst_index,)] = src.take(src_index, axis)
            assert np.array_equal(memory, expected_memory)


@pytest.mark.parametrize("dtype", ["f4", object])
def test_copy_blocks_reads_every_source_first(path, dtype):
    a, b = np.arange(8000).reshape(2, 8, 500).astype(dtype)
    expected = a[[1, 2, 0]], b[[1, 2, 0]]
    rs.copy_blocks(a, a, [0, 1, 2], [1, 2, 0])
    assert_same(a[:3], expected[0])
    rs.copy_blocks([a, b], [b, a], [0, 1, 2], [1, 2, 0])
    assert_same(a[:3], expected[1])
    assert_same(b[:3], expected[0][[1, 2, 0]])


def test_moving_blocks_within_a_cache_takes_no_temporary():
    layers = list(np.arange(3 * 8 * 50_000, dtype="f4").reshape(3, 8, -1))
    before = allocations()
    rs.copy_blocks(layers, layers, [0, 5], [7, 1])
    assert allocations() == before
    assert all(np.array_equal(layer[[0, 5]], layer[[7, 1]]) for layer in layers)


@pytest.mark.parametrize(
    ("dst_index", "src_index", "axis", "error", "named"),
    [
        ([0, 4], [0, 1], 0, IndexError, "index 4"),
        ([0, 1], [0, -5], 0, IndexError, "index -5"),
        ([0], np.array([2**64 - 1], "u8"), 0, IndexError, str(2**64 - 1)),
        ([3, -1], [0, 1], 0, ValueError, "block 3"),
        ([0], [0, 1], 0, ValueError, "has 2"),
        ([[0]], [[0]], 0, ValueError, r"\(1, 1\)"),
        ([0.0], [0], 0, TypeError, "float64"),
        ([True], [0], 0, TypeError, "bool"),
        ([0], [0], 2, np.exceptions.AxisError, "axis 2"),
        ([0], [0], 1, ValueError, r"\(4, 3\) and \(9, 3\)"),
    ],
)
def test_copy_blocks_checks_every_layer_first(dst_index, src_index, axis, error, named):
    dsts = [np.zeros((4, 3)), np.zeros((4, 3))]
    with pytest.raises(error, match=named):
        rs.copy_blocks(dsts, [np.ones((4, 3)), np.ones((9, 3))], dst_index, src_index, axis)
    assert not np.any(dsts)


def test_copyto_many_is_copyto_in_order(path):
    for rng in trials(100):
        memory = rng.integers(100, size=(6, 40, 40)).astype(pick(rng, ["i4", "c8", object]))
        expected = memory.copy()
        views = [
            lambda a, i: a[i],
            lambda a, i: a[i].T,
            lambda a, i: a[i, ::-1],
            lambda a, i: a.reshape(40, 40, 6)[..., i],
        ][: rng.integers(1, 5)]
        pairs = [
            [(pick(rng, views), rng.integers(6)) for _ in "ds"] for _ in range(rng.integers(6))
        ]
        for (dst, i), (src, j) in pairs:
            dst(expected, i)[...] = src(expected, j).copy()
        rs.copyto_many(*([view(memory, i) for view, i in side] for side in sides(pairs)))
        assert_same(memory, expected)


def sides(pairs):
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def test_copyto_many_checks_every_pair_first():
    first = np.zeros(3)
    with pytest.raises(ValueError, match="pair 1"):
        rs.copyto_many([first, np.zeros(3)], [np.ones(3), np.ones(4)])
    with pytest.raises(ValueError, match="2 destinations"):
        rs.copyto_many([first, first], [np.ones(3)])
    assert not first.any()


def test_columns_and_borders_that_share_lines(level, path):
    for rng in trials(12):
        rows, dtype = rng.integers(3000, 20_000), pick(rng, DTYPES)
        widths = pick(rng, [rng.integers(1, 9, rng.integers(2, 6)), [1] * rng.integers(2, 20)])
        columns = [np.array(random_numbers(rng, (rows, n), dtype), order="C") for n in widths]
        expected = np.concatenate(columns, 1)
        assert_same(rs.concatenate(columns, 1), expected)
        wider = np.zeros((rows, expected.shape[1] + 1), dtype)
        rs.concatenate(columns, 1, out=wider[:, 1:])
        assert_same(wider, np.pad(expected, [(0, 0), (1, 0)]))
        images = expected[: rows // 10 * 10].reshape(-1, 10, expected.shape[1])
        widths, mode = [(0, 0), (1, 2), (2, 1)], pick(rng, ["constant", "reflect"])
        assert_same(rs.pad(images, widths, mode), np.pad(images, widths, mode))


def test_borders_in_many_bands(level, path):
    for rng in trials(15):
        dtype = np.dtype(pick(rng, [*DTYPES, "S3"]))
        inner = rng.integers(1, pick(rng, [4, 30, 400]), rng.integers(1, 3))
        shape = rng.integers(1, 4), 100_000 // (inner.prod() * dtype.itemsize) + 1, *inner
        source, _ = random_view(rng, shape, dtype)
        widths = rng.integers(0, 4, (len(shape), 2)).tolist()
        mode = pick(rng, ["constant", "constant", "edge", "reflect", "symmetric", "wrap"])
        expected = np.pad(source, widths, mode)
        assert_same(rs.pad(source, widths, mode), expected)
        out, memory = random_view(rng, expected.shape, dtype)
        wanted, wanted_memory = twin(out, memory)
        wanted[...] = expected
        rs.pad(source, widths, mode, out=out)
        assert np.array_equal(memory, wanted_memory)


def test_unlike_inputs_in_many_bands(level, path):
    for rng in trials(10):
        shape, axis = [rng.integers(1, 4), rng.integers(500, 3000), 1, rng.integers(1, 4)], 2
        arrays = []
        for _ in range(rng.integers(2, 7)):
            shape[axis] = rng.integers(1, 12)
            arrays.append(random_numbers(rng, shape, pick(rng, DTYPES), repeats=True))
        assert_same(rs.concatenate(arrays, axis), np.concatenate(arrays, axis))


@pytest.mark.parametrize("mode", ["raise", "wrap", "clip"])
def test_long_lists_of_indices(level, path, mode):
    for rng in trials(2):
        extent, count = rng.integers(1, 5000), rng.integers(100_000, 130_000)
        source = random_numbers(rng, (extent, *rng.integers(1, 3, rng.integers(2))), "i2")
        reach = extent if mode == "raise" else 3 * extent
        index = rng.integers(-reach, reach, (2, count), pick(rng, ["i8", "i4"]))
        assert_same(rs.take(source, index, 0, mode=mode), np.take(source, index, 0, mode=mode))
        index = index % source.size
        assert_same(rs.take(source, index, mode=mode), np.take(source, index, mode=mode))


@pytest.mark.parametrize("bad", [100, -101, np.iinfo("i8").min, np.iinfo("i8").max])
def test_the_last_of_many_indices_is_checked_before_out_is_written(level, path, bad):
    index, out = np.append(np.zeros(200_000, int), bad), np.zeros(200_001)
    for given in (out, None):
        with pytest.raises(IndexError, match=f"index {bad} is out of bounds"):
            rs.take(np.ones(100), index, out=given)
    assert not out.any()


@pytest.mark.parametrize("extent", [10, 1_000_000])
def test_a_few_blocks_of_few_or_many(extent):
    cache = np.arange(extent)
    with pytest.raises(ValueError, match=f"block {extent - 1} more than once"):
        rs.copy_blocks(cache, cache, [-1, 2, extent - 1], [0, 1, 3])
    rs.copy_blocks(cache, cache, [1, 2, 3], [0, 1, 1])
    assert cache[:5].tolist() == [0, 0, 1, 1, 4]


def test_thousands_of_inputs(path):
    rows = [np.full((i % 3 + 1, 5), i) for i in range(3000)]
    assert_same(rs.concatenate(rows), np.concatenate(rows))
    assert_same(rs.stack(rows[::3]), np.stack(rows[::3]))


@pytest.mark.parametrize(
    "call",
    [
        lambda xp, a, out: xp.concatenate([a[30:], a[:30]], out=out),
        lambda xp, a, out: xp.stack(list(a.T), out=out),
        lambda xp, a, out: xp.take(a, np.arange(60)[::-1], 1, out=out),
    ],
)
def test_out_may_overlap_the_inputs(call, path):
    a = np.arange(3600).reshape(60, 60)
    expected = call(np, a, None)
    call(rs, a, a)
    assert_same(a, expected)


@pytest.mark.parametrize("mode", ["constant", "reflect"])
@pytest.mark.parametrize("corner", [0, 2])
def test_padding_in_place(mode, corner, path):
    a = np.arange(3600).reshape(60, 60)
    inside = a[corner : corner + 56, corner : corner + 56]
    expected = np.pad(inside, 2, mode)
    assert_same(rs.pad(inside, 2, mode, out=a), expected)


def test_splitting_in_place(path):
    a = np.arange(6000)
    rs.split_copy(a, 2, out=[a[3000:], a[:3000]])
    assert_same(a, np.roll(np.arange(6000), 3000))
