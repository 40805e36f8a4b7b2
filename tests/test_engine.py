"""The host engine against NumPy, over random layouts, in guarded memory."""

import numpy as np
import pytest
from support import (
    assert_same,
    guarded_bytes,
    pick,
    random_numbers,
    random_shape,
    random_view,
    trials,
    twin,
)

import restride as rs

WIDTHS = [1, 1, 1, 2, 2, 3, 4, 4, 4, 5, 6, 7, 8, 8, 12, 16, 16, 24, 33, 64, 100, 600, 2500]
NUMBERS = ["u1", "i2", ">i2", "f2", "f4", ">f4", "i8", "f8", "c8", ">c16", "?"]


def check_copy(dst, memory, src):
    """The whole of the destination's memory is compared, so the gaps are checked too."""
    expected, expected_memory = twin(dst, memory)
    expected[...] = src
    rs.copyto(dst, src, "unsafe")
    assert np.array_equal(memory, expected_memory), rs.explain(dst, src, "unsafe")


def test_any_layout_at_any_width(level, path):
    for rng in trials(500):
        width = pick(rng, WIDTHS)
        shape = random_shape(rng, 400_000 // width)
        src, _ = random_view(rng, shape, f"V{width}", repeats=True)
        check_copy(*random_view(rng, shape, f"V{width}"), src)


def test_the_same_layout_again_in_other_memory(level, path):
    """A thread keeps its last schedule."""
    for rng in trials(60):
        dtype = np.dtype(pick(rng, ["u1", "u1", "i2", "S3", "f4"]))
        shape = random_shape(rng, 100_000)
        layouts = [random_view(rng, shape, dtype) for _ in range(2)]
        for _ in range(3):
            moved = []
            for view, memory in layouts:
                other = guarded_bytes(rng, memory.size)
                start = view.ctypes.data - memory.ctypes.data
                moved.append((np.ndarray(shape, dtype, other, start, view.strides), other))
            check_copy(*moved[0], moved[1][0])


def test_the_same_number_of_other_indices():
    array = np.random.default_rng(0).integers(256, size=(300, 40), dtype=np.uint8)
    for rng in trials(5):
        for axis in (0, 0, 1, 1):
            index = rng.integers(40, size=100)
            assert_same(rs.take(array, index, axis), np.take(array, index, axis))


def test_few_channels_along_a_long_axis(level, path):
    for rng in trials(300):
        dtype = f"V{pick(rng, [1, 1, 1, 2, 3, 4, 8])}"
        shape = [rng.integers(1, 4), rng.integers(1, 12000), *rng.integers(1, 7, rng.integers(3))]
        src, _ = random_view(rng, shape, dtype, repeats=True)
        check_copy(*random_view(rng, shape, dtype), src)


def test_many_short_axes(level, path):
    boxed = 0
    for rng in trials(25):
        dtype, shape = np.dtype(pick(rng, ["u1", "u1", "i2", "f4", "c16", "S3"])), []
        while np.prod(shape) * dtype.itemsize < 550_000:
            shape.append(rng.integers(2, 14))
        src, _ = random_view(rng, shape, dtype, repeats=True)
        memory = guarded_bytes(rng, src.nbytes)
        dst = np.ndarray(shape, dtype.newbyteorder(pick(rng, "<<>")), memory)
        check_copy(dst, memory, src)
        boxed += "boxes" in rs.explain(dst, src)
    assert bool(boxed) == ("streamed" in path)


def test_small_cells_along_a_long_axis(level, path):
    by_line = 0
    for rng in trials(40):
        width = pick(rng, [1, 1, 2, 3, 4, 8, 10, 16])
        cell = rng.integers(2, 9, rng.integers(1, 4))
        steps = rng.integers(100_000, 500_000) // (3 * width * cell.prod()) + 1
        src, _ = random_view(rng, [3, steps, *cell], f"V{width}")
        src = src.transpose(np.argsort(np.abs(src.strides))[::-1])
        src = src.transpose(0, 1, *(2 + rng.permutation(len(cell))))
        memory = guarded_bytes(rng, src.nbytes)
        dst = np.ndarray(src.shape, src.dtype, memory)
        check_copy(dst, memory, src)
        by_line += "permuted by the line" in rs.explain(dst, src)
    assert bool(by_line) == (level == "avx512")


def test_long_columns_at_each_place_in_a_line(level, path):
    """Many tiles make each column, and the columns adjoin or leave a gap."""
    for rng in trials(25):
        width = pick(rng, [1, 2, 3, 4, 8, 16, 40])
        columns = pick(rng, [rng.integers(17, 200), rng.integers(200, 4000), 1024])
        rows = max(rng.integers(200_000, 600_000) // (columns * width), 140) + rng.integers(64)
        src = guarded_bytes(rng, rows * columns * width).view(f"V{width}").reshape(rows, -1).T
        pitch = pick(rng, [rows * width, rows * width, rows * width + 5, (rows * width | 63) + 1])
        memory = guarded_bytes(rng, columns * pitch + 64)
        dst = np.ndarray(src.shape, src.dtype, memory, rng.integers(64), (pitch, width))
        check_copy(dst, memory, src)


def test_matrices_with_rows_of_whole_lines(level, path):
    for rng in trials(40):
        dtype = f"V{pick(rng, [1, 2, 4, 8, 16])}"
        shape = [pick(rng, [rng.integers(1, 700), 512, 1025]), 16 * rng.integers(1, 40)]
        rng.shuffle(shape)
        src, _ = random_view(rng, shape, dtype)
        memory = guarded_bytes(rng, src.nbytes)
        check_copy(np.ndarray(shape, dtype, memory), memory, src)


def test_rows_nearly_a_power_of_two_apart(level, path):
    """Past L2, so that they are fetched by the kernel, and pass through buffers."""
    for rng in trials(4):
        width = pick(rng, [1, 1, 2, 4, 8])
        rows, columns = 2048 // width + rng.integers(-1, 2, 2)
        count = -(-3_200_000 // (rows * columns * width))
        source = guarded_bytes(rng, count * rows * columns * width).view(f"V{width}")
        src = source.reshape(count, rows, columns).transpose(0, 2, 1)
        memory = guarded_bytes(rng, src.nbytes)
        check_copy(np.ndarray(src.shape, src.dtype, memory), memory, src)


def test_narrow_items_with_gaps_on_both_sides(level, path):
    for rng in trials(150):
        width = pick(rng, [1, 1, 2, 3, 4, 8, 12])
        shape = rng.integers(1, 4), rng.integers(1, 3000), rng.integers(1, 5)
        views = []
        for least in (1, 0):  # the source may repeat
            inner = width * rng.integers(least, 3) * pick(rng, [1, -1])
            pitch = (abs(inner) * shape[2] + rng.integers(least, 12)) * pick(rng, [1, 1, -1])
            strides = np.array([abs(pitch) * shape[1] + rng.integers(70), pitch, inner])
            reaches = strides * (np.array(shape) - 1)
            memory = guarded_bytes(rng, np.abs(reaches).sum() + width)
            start = -reaches[reaches < 0].sum()
            views += np.ndarray(shape, f"V{width}", memory, start, strides), memory
        check_copy(*views[:3])


def test_batches_of_matrices_at_each_place_in_a_line(level, path):
    for rng in trials(40):
        width = pick(rng, [4, 8, 16])
        shape = rng.integers(1, 4), rng.integers(20, 300), 64 // width * rng.integers(1, 9)
        source = guarded_bytes(rng, np.prod(shape) * width).view(f"V{width}")
        axes = pick(rng, [(0, 2, 1), (2, 0, 1), (2, 1, 0)])
        src = source.reshape([shape[axis] for axis in axes]).transpose(np.argsort(axes))
        memory = guarded_bytes(rng, src.nbytes + 64)
        start = -memory.ctypes.data % width + width * rng.integers(64 // width)
        check_copy(np.ndarray(shape, src.dtype, memory, start), memory, src)


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
def test_any_layout_with_a_cast(level, path):
    for rng in trials(200):
        shape = random_shape(rng, 100_000)
        src = random_numbers(rng, shape, pick(rng, NUMBERS), repeats=True)
        check_copy(*random_view(rng, shape, pick(rng, NUMBERS)), src)


def test_a_widening_cast_of_columns_with_wide_gaps(level, path):
    for rng in trials(10):
        rows, turns, kept = rng.integers(200, 700), rng.integers(2, 6), rng.integers(16, 24)
        source = guarded_bytes(rng, rows * turns * 64).reshape(rows, turns, 64)
        src = source[..., :kept].transpose(1, 2, 0)
        memory = guarded_bytes(rng, src.size * 8)
        check_copy(np.ndarray(src.shape, "f8", memory), memory, src)


@pytest.mark.parametrize("count", [1, 4])
def test_sizes_past_the_cache(level, threads, count):
    threads(count)
    seen = ""
    for rng in trials(2):
        width = pick(rng, [1, 2, 3, 4, 8])
        side = round((40e6 / width / 3) ** 0.5) + rng.integers(40)
        src = np.frombuffer(rng.bytes(3 * side * side * width), f"V{width}").reshape(side, 3, side)
        src = src.transpose(rng.permutation(3))
        memory = np.zeros(src.nbytes, np.uint8)
        dst = memory.view(src.dtype).reshape(src.shape)
        check_copy(dst, memory, src)
        seen += rs.explain(dst, src)
    assert "streaming stores" in seen
    assert f"threads: {count}" in seen


@pytest.mark.parametrize(
    ("kernel", "view"),
    [
        ("contiguous", lambda a: a),
        ("rows", lambda a: a[:, 5:-5]),
        ("fill", lambda a: np.broadcast_to(a[0, 0, 0], a.shape)),
        ("shuffle", lambda a: a[..., ::-1]),
        ("shuffle", lambda a: a.transpose(2, 0, 1)),
        ("shuffle", lambda a: a[::2, ::2, 0]),
        ("tiles", lambda a: a.transpose(1, 0, 2)),
        ("tiles", lambda a: a[..., 0].T),
        ("generic", lambda a: a.ravel()[::100]),
    ],
)
def test_common_copies_get_their_kernel(kernel, view):
    src = view(np.random.default_rng(0).integers(256, size=(200, 300, 3), dtype=np.uint8))
    dst = np.empty(src.shape, src.dtype)
    assert f"kernel: {kernel}" in rs.explain(dst, src)
    rs.copyto(dst, src)
    assert_same(dst, src)
