"""Each function that has NumPy's name gives NumPy's results, memory order and exception types."""

import numpy as np
import pytest
from support import assert_like_numpy, pick, random_numbers, random_shape, random_view, trials

import restride as rs

DTYPES = ["u1", "u1", "i2", ">i4", "f4", "f4", "f8", "c8", "?", "U3", "m8[s]", "g", object]
COMMON = DTYPES[:9]
CASTINGS = ["same_kind"] * 4 + ["no", "equiv", "safe", "unsafe", "nonsense"]

pytestmark = pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")


def some_shape(rng, least_rank=0):
    shape = random_shape(rng, pick(rng, [30, 3000]), least_rank, 4)
    return tuple(0 if rng.random() < 0.03 else extent for extent in shape)


def some_array(rng, shape, dtype):
    if dtype in (object, "g"):  # long double's padding bytes would make the bits differ
        array = random_numbers(rng, shape, "i2").astype(dtype)
        return array if dtype is object else array.astype("f8")
    return random_numbers(rng, shape, dtype, repeats=True)


def compare(name, *arguments, **keywords):
    assert_like_numpy(
        lambda: getattr(rs, name)(*arguments, **keywords),
        lambda: getattr(np, name)(*arguments, **keywords),
    )


def compare_into(rng, shape, dtype, call):
    """`call(library, out)` writes the same values with either library."""
    out, _ = random_view(rng, shape, dtype)

    def run(library):
        out[...] = 7
        try:
            call(library, out)
        except Exception:
            assert library is np or (out == np.array(7).astype(dtype)).all()
            raise
        return out.copy()

    assert_like_numpy(lambda: run(rs), lambda: run(np))


def test_copyto():
    for rng in trials(1500):
        shape = some_shape(rng)
        src_shape = [pick(rng, [n] * 8 + [1, 1, 2]) for n in shape][rng.integers(3) :]
        src = some_array(rng, [1] * rng.integers(2) + src_shape, pick(rng, DTYPES))
        src = pick(rng, [src] * 6 + [3, 300, -1, 2.5, 1j, True, np.float32(2), src.tolist()])
        casting = pick(rng, CASTINGS)
        where = rng.random(shape[1:]) < 0.5 if rng.random() < 0.1 else True
        if 0 in shape:  # with a mask, NumPy 2.4 touches the memory of some empty arrays
            where = True
        compare_into(
            rng,
            shape,
            pick(rng, DTYPES[:11]),
            lambda library, out, given=(src, casting, where): library.copyto(out, *given),
        )


def test_an_empty_masked_copy_touches_no_memory():
    dst = rs.Array.from_pointer(512, (3, 16, 0), "f4", (-68, 4, -4))
    src = rs.Array.from_pointer(512, (3, 16, 0), "?", (0, 2, 2))
    assert rs.copyto(dst, src, where=np.zeros((16, 0), bool)) is None


def test_copy():
    for rng in trials(800):
        a = some_array(rng, some_shape(rng), pick(rng, DTYPES))
        compare("copy", a, pick(rng, ["K", "K", "A", "C", "F", "f", None, "X"]))


@pytest.mark.parametrize("name", ["ascontiguousarray", "asfortranarray"])
def test_dense_arrays(name):
    for rng in trials(800):
        a = some_array(rng, some_shape(rng), pick(rng, DTYPES))
        dtype = pick(rng, [None, None, "f4", ">i8", "U", object])
        compare(name, pick(rng, [a, a, a, a.tolist()]), dtype)
        ours, numpys = getattr(rs, name)(a), getattr(np, name)(a)
        assert np.shares_memory(ours, a) == np.shares_memory(numpys, a)


@pytest.mark.parametrize("shape", [(), 3, (2, 3, 4), [0, 2], np.array([2, 3]), -1, 2.0, (1,) * 65])
@pytest.mark.parametrize("dtype", [float, "U", "3i2", object, "M8", None, ">i2", "nonsense"])
@pytest.mark.parametrize("order", ["C", "F", "K"])
def test_empty(shape, dtype, order):
    def described(library):
        try:
            array = library.empty(shape, dtype, order)
        except (TypeError, ValueError):
            return None
        return array.shape, array.strides, array.dtype, array.flags.owndata

    assert described(rs) == described(np)


def some_inputs(rng, name):
    shape, count = list(some_shape(rng)), pick(rng, [0, 1, 2, 2, 3, 3, 5, 20])
    axis = int(rng.integers(-len(shape) - 1, len(shape) + 1))
    dtypes = [pick(rng, DTYPES)] * 5 + [pick(rng, DTYPES)]
    arrays = []
    for _ in range(count):
        if shape and rng.random() < (0.5 if name == "concatenate" else 0.02):
            shape[axis % len(shape)] = rng.integers(6)
        arrays.append(some_array(rng, shape, pick(rng, dtypes)))
    if rng.random() < 0.4:
        arrays = [np.array(a, order=pick(rng, "CCCF")) for a in arrays]
    return arrays, None if name == "concatenate" and rng.random() < 0.1 else axis


@pytest.mark.parametrize("name", ["concatenate", "stack"])
def test_joining(name, path):
    for rng in trials(500):
        arrays, axis = some_inputs(rng, name)
        dtype, casting = pick(rng, [None] * 4 + ["f4", "U"]), pick(rng, CASTINGS[:-1])
        compare(name, arrays, axis, dtype=dtype, casting=casting)


@pytest.mark.parametrize("name", ["concatenate", "stack"])
def test_joining_into_out(name, path):
    for rng in trials(200):
        arrays, axis = some_inputs(rng, name)
        try:
            shape = getattr(np, name)(arrays, axis).shape
        except (ValueError, TypeError):
            continue
        compare_into(
            rng,
            shape if rng.random() < 0.95 else (*shape, 1),
            pick(rng, COMMON),
            lambda library, out, given=(arrays, axis): getattr(library, name)(*given, out=out),
        )


def test_python_numbers_join_weakly():
    compare("concatenate", [np.ones(2, "u1"), 3], None)
    compare("concatenate", [[1, 2], (3.5,)])
    compare("stack", np.arange(6).reshape(2, 3), 1)
    compare("concatenate", (a for a in [np.ones(2)]))


def test_pad(path):
    for rng in trials(600):
        shape = random_shape(rng, 300, 1, 3)
        shape = tuple(0 if rng.random() < 0.03 else extent for extent in shape)
        a = some_array(rng, shape, pick(rng, DTYPES))
        widths = rng.integers(0, pick(rng, [2, 4, 30]), (a.ndim, 2))
        widths = pick(rng, [widths, widths.tolist(), widths[:, :1], (1, 2), [3], 2, -1, 1.0])
        mode = pick(rng, ["constant", "edge", "reflect", "symmetric", "wrap"] * 3 + ["what"])
        keywords = {}
        if rng.random() < (0.6 if mode == "constant" else 0.03):
            values = [5, (1, 2), 1.5, rng.integers(9, size=(a.ndim, 2)), [[1, 2, 3]]]
            keywords = {"constant_values": pick(rng, values)}
        compare("pad", a, widths, mode, **keywords)


@pytest.mark.parametrize(
    "keywords",
    [
        {"mode": "mean"},
        {"mode": "linear_ramp", "end_values": 3},
        {"mode": "reflect", "reflect_type": "odd"},
        {"mode": lambda vector, *_: vector.fill(4)},
        {"constant_values": 300},
    ],
)
def test_rare_pads(keywords):
    compare("pad", np.arange(12, dtype="u1").reshape(3, 4), 2, **keywords)


def test_padding_many_axes():
    compare("pad", np.arange(2**10, dtype="u1").reshape((2,) * 10), 1, "wrap")


def test_take(path):
    for rng in trials(600):
        a = some_array(rng, some_shape(rng), pick(rng, DTYPES))
        axis = pick(rng, [None, int(rng.integers(-a.ndim - 1, a.ndim + 1))])
        extent = a.size if axis is None or not -a.ndim <= axis < a.ndim else a.shape[axis]
        reach = max(extent, 1) * pick(rng, [1, 1, 1, 3])
        indices = rng.integers(-reach, reach, random_shape(rng, 200, 0, 2))
        indices = pick(rng, [indices, indices.T, indices.tolist(), indices.astype(">i4"), []])
        mode = pick(rng, ["raise"] * 5 + ["wrap", "clip", "what"])
        if extent or mode == "raise":  # NumPy wraps for ever on an empty axis
            compare("take", a, indices, axis, mode=mode)


def test_take_into_out(path):
    for rng in trials(200):
        a = random_numbers(rng, random_shape(rng, 3000, 1, 3), pick(rng, COMMON))
        axis = int(rng.integers(a.ndim))
        indices = rng.integers(a.shape[axis], size=random_shape(rng, 100, 0, 3))
        compare_into(
            rng,
            np.take(a, indices, axis).shape,
            a.dtype,
            lambda library, out, given=(a, indices, axis): library.take(*given, out=out),
        )


@pytest.mark.parametrize("dtype", COMMON)
def test_common_cases_are_not_left_to_numpy(dtype, monkeypatch):
    """Whatever is left to NumPy calls one of these, or wraps its arrays for them first."""
    a, out = np.ones((4, 6), dtype).T, np.empty((6, 4), "c16")
    for name in ("copyto", "copy", "concatenate", "stack", "pad", "take", "ascontiguousarray"):
        monkeypatch.setattr(np, name, None)
    rs.copyto(out, a)
    results = [
        out,
        rs.copy(a, "C"),
        rs.ascontiguousarray(a, "c16"),
        rs.concatenate([a, out], 1),
        rs.stack([a, a], -1),
        rs.take(a, [1, 0], 1),
        *rs.split_copy(a, 2),
        *(rs.pad(a, 9, mode) for mode in ("edge", "reflect", "symmetric", "wrap")),
        rs.pad(a, 2, constant_values=1),
    ]
    assert all((result == 1).all() for result in results)
