"""Awkward NumPy inputs, and objects that NumPy can read."""

import array
import mmap
import sys
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import as_strided
from PIL import Image
from support import (
    allocations,
    assert_like_numpy,
    assert_same,
    pick,
    random_shape,
    random_strides,
    random_view,
    trials,
    twin,
)

import restride as rs

# Each reads a source of shape (4, 6), and gives the same values back.
READERS = {
    "copy": rs.copy,
    "ascontiguousarray": rs.ascontiguousarray,
    "asfortranarray": rs.asfortranarray,
    "to": rs.to,
    "concatenate": lambda a: rs.concatenate([a, a])[4:],
    "stack": lambda a: rs.stack([a, a], -1)[..., 1],
    "pad": lambda a: rs.pad(a, 1, "edge")[1:-1, 1:-1],
    "take": lambda a: rs.take(a, range(6), 1),
    "split_copy": lambda a: rs.split_copy(a, 1)[0],
}
# Each copies a source of shape (4, 6) into a destination.
WRITERS = {
    "copyto": rs.copyto,
    "copyto_many": lambda dst, src: rs.copyto_many([dst], [src]),
    "to": lambda dst, src: rs.to(src, out=dst),
    "concatenate": lambda dst, src: rs.concatenate([src[:1], src[1:]], out=dst),
    "stack": lambda dst, src: rs.stack(list(src), out=dst),
    "pad": lambda dst, src: rs.pad(src, 0, out=dst),
    "take": lambda dst, src: rs.take(src, range(4), 0, out=dst),
    "split_copy": lambda dst, src: rs.split_copy(src, 1, out=[dst]),
    "copy_blocks": lambda dst, src: rs.copy_blocks([dst], [src], range(4), range(4)),
}
every_reader = pytest.mark.parametrize("read", READERS.values(), ids=READERS)
every_writer = pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
NUMBERS = np.arange(24).reshape(4, 6)
DTYPES = ["M8[ms]", "m8[D]", "S5", "U2", "V8", "g", "G", "c8", "?", ">f8", "i1,f8", object, "T"]


def described(**fields):
    interface = {"version": 3, "shape": (4, 6), "typestr": "|u1"} | fields
    return SimpleNamespace(__array_interface__=interface)


def views_of_one_buffer(rng):
    dtype, shape = np.dtype(pick(rng, ["u1", "i4", "V3"])), random_shape(rng, 3000, 1, 3)
    layouts = [random_strides(rng, shape, dtype.itemsize, repeats) for repeats in (False, True)]
    reach = max(sum(abs(s) * n for s, n in zip(strides, shape, strict=True)) for strides in layouts)
    memory = np.frombuffer(bytearray(rng.bytes(2 * reach + 99)), np.uint8)
    starts = reach + rng.integers(64, size=2)
    return memory, [(shape, dtype, start, s) for start, s in zip(starts, layouts, strict=True)]


def view_of(memory, shape, dtype, start, strides):
    return np.ndarray(shape, dtype, memory, start, strides)


def test_overlap_acts_as_if_the_source_were_read_first(path):
    for rng in trials(400):
        memory, (dst, src) = views_of_one_buffer(rng)
        expected = memory.copy()
        view_of(expected, *dst)[...] = view_of(memory, *src).copy()
        rs.copyto(view_of(memory, *dst), view_of(memory, *src))
        assert np.array_equal(memory, expected)


def test_a_large_array_rearranged_in_place(level, path):
    for rng in trials(25):
        inner = rng.integers(2, pick(rng, [5, 40]), rng.integers(1, 3))
        shape = rng.integers(30_000, 120_000) // inner.prod(), *inner
        whole, memory = random_view(rng, shape, pick(rng, ["u1", "i4", "V3"]))
        wanted, wanted_memory = twin(whole, memory)
        cuts = [np.s_[:, ::-1], np.s_[1:, :-1], np.s_[:-1, 1:], np.s_[::-1, :], np.s_[:, :]]
        written, read = zip(*(pick(rng, cuts) for _ in shape), strict=True)
        wanted[written] = wanted[read].copy()
        rs.copyto(whole[written], whole[read])
        assert np.array_equal(memory, wanted_memory)


def test_a_cast_in_place(level, path):
    a = np.arange(600_000, dtype="f4").reshape(-1, 6) % 30_000
    expected = a[:, ::-1].astype("i2")
    rs.copyto(narrowed := a.view("i2")[:, 3:9], a[:, ::-1], "unsafe")
    assert_same(narrowed, expected)


@pytest.mark.parametrize("dtype", [int, object, "g"])
def test_the_overlap_that_numpy_gets_wrong(dtype):
    a = np.arange(8).astype(dtype)
    rs.copyto(a[1:5], a[0:8:2])
    assert a[1:5].tolist() == [0, 2, 4, 6]


@pytest.mark.parametrize(
    "cut",
    [
        lambda a: (a[::2], a[1::2]),
        lambda a: (a[:, :300], a[:, 300:]),
        lambda a: (a[::3, ::2], a[2::3, 1::2]),
        lambda a: (a[:300, 300:], a[300:, :300].T),
        lambda a: (a, a),
        lambda a: (a, a[:, ::-1]),
        lambda a: (a[:, 1:], a[:, :-1]),
        lambda a: (a[1:], a[:-1]),
    ],
)
def test_views_that_need_no_temporary_get_none(cut, threads):
    threads(2)
    a = np.arange(360_000).reshape(600, 600)
    dst, src = cut(a)
    expected, before = src.copy(), allocations()
    rs.copyto(dst, src)
    assert allocations() == before
    assert_same(dst, expected)


def test_self_overlap_is_judged_exactly():
    for rng in trials(2000):
        shape, width = rng.integers(1, 5, rng.integers(1, 4)), rng.integers(1, 4)
        strides = rng.integers(-14, 15, len(shape))
        dst = np.ndarray(shape, f"V{width}", bytearray(400), 200, strides)
        starts = np.tensordot(strides, np.indices(shape), 1).ravel()
        src = np.frombuffer(rng.bytes(dst.nbytes), dst.dtype).reshape(shape)
        if np.any(np.diff(np.sort(starts)) < width):
            with pytest.raises(ValueError, match="overlaps itself"):
                rs.copyto(dst, src)
        else:
            rs.copyto(dst, src)
            assert_same(dst, src)


@every_writer
@pytest.mark.parametrize(
    ("dst", "error", "named"),
    [
        (as_strided(np.zeros(30), (4, 6), (8, 16)), ValueError, "overlaps itself"),
        (as_strided(np.zeros(30), (4, 6), (0, 8)), ValueError, "overlaps itself"),
        (as_strided(np.zeros(30), (4, 6), (800, 8)), ValueError, "leaves its buffer"),
        (as_strided(np.zeros(30), (4, 6), (2**62, 8)), ValueError, "does not fit"),
        (np.frombuffer(bytes(192)).reshape(4, 6), ValueError, "read-only"),
        (np.zeros((4, 5)), ValueError, r"\(4, 5\)"),
        (np.ma.zeros((4, 6)), TypeError, "filled"),
        (NUMBERS.tolist(), TypeError, "list"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_destinations(write, dst, error, named):
    with pytest.raises(error, match=named):
        write(dst, NUMBERS)


@every_reader
@pytest.mark.parametrize(
    ("src", "error", "named"),
    [
        (np.ma.masked_less(NUMBERS, 3), TypeError, "filled"),
        (as_strided(np.frombuffer(bytes(99), "u1"), (4, 6), (-6, 1))[1:], ValueError, "leaves"),
        (described(data=bytes(23)), ValueError, "leaves its buffer of 23"),
        (described(data=bytearray(24), offset=-1), ValueError, "leaves"),
        (described(data=bytes(24), shape=(2**63 - 1,)), ValueError, "does not fit"),
        (as_strided(np.zeros(9, "u1"), (2**63 - 1,), (1,)), ValueError, "does not fit"),
    ],
    ids=["masked", "outside", "short buffer", "before its buffer", "endless", "endless view"],
)
def test_bad_sources(read, src, error, named):
    with pytest.raises(error, match=named):
        read(src)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_in_every_function(dtype):
    src = NUMBERS.astype(dtype)[::-1, ::-1]
    for name, read in READERS.items():
        assert read(src).tolist() == src.tolist(), name
    for name, write in WRITERS.items():
        dst = np.zeros((6, 4), dtype).T
        write(dst, src)
        assert dst.tolist() == src.tolist(), name


def test_a_dtype_from_another_package():
    """Those that use NumPy's public DType API all have the type number -1."""
    scaled = np._core._multiarray_umath._get_sfloat_dtype()
    src, dst = NUMBERS.astype(float).astype(scaled(2.0)), np.zeros((4, 6)).astype(scaled(8.0))
    assert src.dtype.num == -1 and "by NumPy" in rs.explain(dst, dst[::-1])
    rs.copyto(dst, src)
    assert np.array_equal(dst.astype(float), NUMBERS)
    for name, read in READERS.items():
        assert np.array_equal(read(src).astype(float), NUMBERS), name


def test_strings_of_no_length():
    src = np.zeros((4, 6), [("name", "S0"), ("age", "u1")])["name"]
    for name, read in READERS.items():
        assert read(src).tolist() == src.tolist(), name
    assert_like_numpy(lambda: rs.copy(src), lambda: np.copy(src))


def test_numpy_warns_of_a_write_that_it_will_come_to_forbid():
    dst, _ = np.broadcast_arrays(np.zeros(3), np.zeros((1, 3)))
    with pytest.warns(DeprecationWarning, match="broadcast_arrays"):
        rs.copyto(dst, 1)


def test_objects_are_counted_references():
    thing = object()
    before = sys.getrefcount(thing)
    copies = [read(np.full((4, 6), thing)).copy() for read in READERS.values()]
    assert sys.getrefcount(thing) == before + 24 * len(copies)


def test_long_strings_outlive_their_source():
    copies = [read(np.full((4, 6), "x" * 99, "T")) for read in READERS.values()]
    assert all((copy == "x" * 99).all() for copy in copies)


def test_a_cast_that_fails_halfway_writes_nothing():
    dst = np.zeros(3, int)
    with pytest.raises(ValueError, match="three"):
        rs.copyto(dst, np.array(["1", "2", "three"]), "unsafe")
    assert not dst.any()


@every_writer
def test_hidden_fields_are_untouched(write):
    record = [("x", "i2"), ("y", "f4"), ("z", [("p", "u1"), ("q", "f8")], 2)]
    dst, src = np.zeros((4, 6), record), np.ones((4, 6), record)
    write(dst[["x", "z"]], src[["x", "z"]])
    assert not dst["y"].any()
    assert dst["x"].all() and dst["z"]["q"].all()


@every_writer
def test_unaligned_data(write):
    src = np.ndarray((4, 6), "f8", bytearray(200), 3)
    src[...] = NUMBERS
    packed = np.zeros((4, 6), "u1,f4")
    write(packed["f1"], src)
    assert np.array_equal(packed["f1"], NUMBERS) and not packed["f0"].any()


def test_unit_axes_get_canonical_strides_without_a_copy():
    a = np.arange(200.0).reshape(1, 10, 20)
    view = rs.ascontiguousarray(a[::-1])
    assert view.strides == a.strides and np.shares_memory(view, a)
    assert rs.ascontiguousarray(a) is a


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1,) * 60 + (2, 3, 1, 4), (2,) * 20])
def test_extreme_ranks(shape):
    a = np.arange(np.prod(shape, dtype=int), dtype="u4").reshape(shape).T
    assert_same(rs.copy(a, "C"), a)
    assert_same(rs.to(a, dtype="c8"), a.astype("c8"))


def test_28_axes_of_length_2():
    rng = np.random.default_rng(0)
    src = np.resize(rng.integers(256, size=100_003, dtype="u1"), (2,) * 28)
    src = src.transpose(rng.permutation(28))
    sample = tuple(rng.integers(2, size=(28, 50_000)))
    assert np.array_equal(rs.copy(src, "C")[sample], src[sample])


def test_more_than_2_to_the_32_elements():
    rows, columns = 65_600, 65_521
    line = np.random.default_rng(0).integers(256, size=rows + 2 * columns, dtype="u1")
    src = as_strided(line, (rows, columns), (1, 2))
    dst = rs.copy(src, "C")
    assert dst.size > 2**32
    for cut in (np.s_[::1999], np.s_[-70:], np.s_[:, -1]):
        assert np.array_equal(dst[cut], src[cut])
    assert np.array_equal(rs.copy(dst[::-5000, :99].T, "C"), src[::-5000, :99].T)


def test_what_cannot_fit_is_refused_at_once():
    with pytest.raises(MemoryError):
        rs.copy(np.broadcast_to(np.uint8(1), (2**30, 2**29)))
    with pytest.raises(ValueError, match="too big"):
        rs.empty((2**40, 2**40))


@every_reader
def test_what_numpy_can_read(read, tmp_path):
    pixels = NUMBERS.astype("u1")
    np.save(tmp_path / "a.npy", pixels)
    for src in (
        pixels.tolist(),
        Image.fromarray(pixels),
        pd.DataFrame(pixels),
        memoryview(pixels.tobytes()).cast("B", (4, 6)),
        np.load(tmp_path / "a.npy", mmap_mode="r"),
    ):
        result = read(src)
        assert type(result) is np.ndarray and np.array_equal(result, pixels)


def test_buffers_are_written_in_place():
    for dst in (bytearray(3), array.array("h", [0] * 3), mmap.mmap(-1, 3)):
        rs.copyto(dst, b"abc")
        assert list(memoryview(dst)) == [97, 98, 99]


def test_bytes_are_a_string_to_an_array_of_strings():
    dst = np.zeros(2, "S3")
    rs.copyto(dst, b"abc")
    assert dst.tolist() == [b"abc", b"abc"]


class Copying:
    def __array__(self, dtype=None, copy=None):
        return np.zeros(3)


@pytest.mark.parametrize(
    "dst",
    [
        b"abc",
        np.float64(0),
        Image.new("L", (3, 1)),
        pd.DataFrame({"a": [1], "b": [1.5]}),
        Copying(),
    ],
    ids=lambda dst: type(dst).__name__,
)
def test_a_write_that_would_be_lost_is_refused(dst):
    with pytest.raises((TypeError, ValueError), match=r"in place|read-only"):
        rs.copyto(dst, 1)


def test_a_subclass_that_redefines_numpy_is_left_to_it():
    class Metres(np.ndarray):
        def __array_function__(self, function, types, args, kwargs):
            return function.__name__

    a = np.ones(3).view(Metres)
    answers = [rs.copyto(a, a), rs.copy(a), rs.stack([a]), rs.pad(a, 1), rs.take(a, 0)]
    assert answers == ["copyto", "copy", "stack", "pad", "take"]


@pytest.mark.parametrize(
    "call",
    [
        lambda a, out: rs.copyto(out, a.T),
        lambda a, out: rs.to(a, layout="HW->WH", scale=a[0], shift=1, clip=(0, 9), out=out),
        lambda a, out: rs.concatenate([a[:, :7], a[:, 7:]], 1, out=out),
        lambda a, out: rs.stack(list(a[:, :900]), out=out, fill=0),
        lambda a, out: rs.pad(a[5:-5, 5:-5], 5, "reflect", out=out),
        lambda a, out: rs.take(a, np.arange(2000), 1, out=out),
        lambda a, out: rs.split_copy(a, 2, out=[out[1000:], out[:1000]]),
        lambda a, out: rs.copy_blocks(out, a, np.arange(2000), np.arange(2000)),
    ],
)
def test_no_operation_makes_a_large_temporary(call):
    a, out = np.ones((2000, 2000), ">i2"), np.zeros((2000, 2000), "f4")
    tracemalloc.start()  # it sees NumPy's allocations and ours
    call(a, out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20
    assert out[0, 0] >= 1
