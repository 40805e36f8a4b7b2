"""Random arrays and layouts, and memory with a guard page at each end."""

import ctypes
import mmap
import os
import subprocess
import sys
import textwrap
import zlib

import numpy as np
import pytest

import restride as rs

# A longer campaign: RESTRIDE_TEST_SEED=7 RESTRIDE_TEST_SCALE=100 pytest
SEED = int(os.environ.get("RESTRIDE_TEST_SEED", "0"))
SCALE = float(os.environ.get("RESTRIDE_TEST_SCALE", "1"))
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
_mprotect = ctypes.CDLL(None).mprotect
_mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
_NOISE = np.frombuffer(np.random.default_rng(0).bytes((1 << 20) + 7), np.uint8)


def trials(count):
    """A generator for each trial, seeded by the test's name."""
    name = zlib.crc32(os.environ["PYTEST_CURRENT_TEST"].encode())
    count = max(int(count * SCALE), min(count, 25))  # some tests need a few to meet every case
    return (np.random.default_rng([SEED, name, i]) for i in range(count))


def pick(rng, options):
    return options[rng.integers(len(options))]


def noise(rng, size):
    start = rng.integers(1 << 19)
    values = _NOISE[start : start + size]
    return values if len(values) == size else np.resize(values, size)


def guarded_bytes(rng, size):
    """Random bytes that end at a guard page, or start at one, or start a little after one."""
    pages = -(-(int(size) + 64) // mmap.PAGESIZE) * mmap.PAGESIZE
    whole = np.frombuffer(mmap.mmap(-1, pages + 2 * mmap.PAGESIZE), np.uint8)
    for guard in (0, pages + mmap.PAGESIZE):
        assert _mprotect(whole.ctypes.data + guard, mmap.PAGESIZE, 0) == 0
    start = mmap.PAGESIZE + pick(rng, [0, pages - size, pages - size, 16, rng.integers(64)])
    memory = whole[start : start + size]
    memory[:] = noise(rng, size)
    return memory


def random_shape(rng, most_items, least_rank=0, most_rank=6):
    rank = rng.integers(least_rank, most_rank + 1)
    items = most_items ** rng.uniform(0.3, 1)
    shape = [max(round(items**share), 1) for share in rng.dirichlet([1.5] * rank)] if rank else []
    for axis in range(rank):
        if rng.random() < 0.2:
            shape[axis] = pick(
                rng, [n for n in (1, 2, 3, 4, 16, 32, 64, 128) if n <= shape[axis] + 3]
            )
    return tuple(shape)


def random_strides(rng, shape, itemsize, repeats=False):
    """Permuted, with some axes padded, stepped or reversed, and with `repeats` some broadcast."""
    order = list(reversed(range(len(shape))))
    if rng.random() < 0.7:
        rng.shuffle(order)
    odds = pick(rng, [0, 0.1, 0.3])
    strides, stride = [0] * len(shape), itemsize
    for axis in order:
        if repeats and rng.random() < odds / 2:
            continue
        if rng.random() < odds:
            stride = pick(rng, [2 * stride, 3 * stride, stride + itemsize, stride + 1, stride + 70])
        strides[axis] = -stride if rng.random() < odds else stride
        stride *= max(shape[axis], 1)
    return strides


def random_view(rng, shape, dtype, repeats=False):
    """An array with a random layout in guarded memory, and the bytes that it spans."""
    dtype = np.dtype(dtype)
    strides = random_strides(rng, shape, dtype.itemsize, repeats)
    reaches = [stride * max(extent - 1, 0) for stride, extent in zip(strides, shape, strict=True)]
    memory = guarded_bytes(rng, sum(map(abs, reaches)) + dtype.itemsize)
    offset = -sum(reach for reach in reaches if reach < 0)
    return np.ndarray(shape, dtype, memory, offset, strides), memory


def twin(array, memory):
    """The same view of a copy of its memory."""
    copied = memory.copy()
    offset = array.ctypes.data - memory.ctypes.data
    return np.ndarray(array.shape, array.dtype, copied, offset, array.strides), copied


def random_numbers(rng, shape, dtype, repeats=False):
    """A random layout holding values that every numeric dtype can take."""
    array, _ = random_view(rng, shape, dtype, repeats)
    array[...] = noise(rng, array.size).reshape(shape) % 100
    return array


def assert_same(actual, expected, note=""):
    """The same dtype, shape and bits."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), note
    if expected.dtype.hasobject or expected.dtype.names:
        assert actual.tolist() == expected.tolist(), note
    else:
        assert actual.tobytes() == expected.tobytes(), note


def assert_like_numpy(ours, numpys):
    """Two calls give the same array in the same memory order, or the same kind of error."""
    try:
        expected = numpys()
    except Exception as error:
        try:
            ours()
        except type(error):
            return
        raise AssertionError(f"NumPy raises {error!r}") from None
    actual = ours()
    assert type(actual) is type(expected)
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert_same(actual, expected)
    if expected.size:
        used = [axis for axis, extent in enumerate(expected.shape) if extent > 1]
        assert [actual.strides[a] for a in used] == [expected.strides[a] for a in used]


def allocations():
    return rs.memory_stats()["allocations"]


def run_python(code, *arguments, **environment):
    """Runs code in a new interpreter that can import the tests. Returns what it printed."""
    paths = [os.path.dirname(__file__), *filter(None, [os.environ.get("PYTHONPATH")])]
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)} | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
