"""Every native cast, at every instruction set, against NumPy and ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest
from support import assert_same

import restride as rs

INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
FLOAT8 = ["e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz"]
SMALL_FLOATS = [
    np.dtype("f2"),
    np.dtype(ml_dtypes.bfloat16),
    *(np.dtype(getattr(ml_dtypes, f"float8_{name}")) for name in FLOAT8),
]
REALS = [np.dtype(bool), *INTEGERS, np.dtype("f4"), np.dtype("f8"), *SMALL_FLOATS]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def every_value(dtype):
    return np.arange(256**dtype.itemsize).astype(f"u{dtype.itemsize}").view(dtype)


def awkward_values(dtype):
    """All values of a narrow dtype. For a wide one: ties, range edges, subnormals and noise."""
    if dtype.itemsize <= 2:
        return every_value(dtype)
    noise = np.frombuffer(np.random.default_rng(0).bytes(8 * 4001), dtype)
    if dtype.kind in "iu":
        ties = [
            (2 * n + 1) << shift for n in (0, 128, 129, 1024, 1025, 2**23) for shift in range(64)
        ]
        near = [sign * (tie + step) for tie in ties for step in (-1, 0, 1) for sign in (1, -1)]
        bounds = np.iinfo(dtype)
        kept = [value for value in near if bounds.min <= value <= bounds.max]
        return np.concatenate([np.array([*kept, bounds.min, bounds.max], dtype), noise])
    ties = [np.arange(0, 300, 0.5), 2.0 ** np.arange(-160, 130), [np.inf, np.nan, 1e300, 5e-324]]
    for small in SMALL_FLOATS:
        steps = np.unique(np.abs(every_value(small).astype("f8")))
        steps = steps[np.isfinite(steps)]
        steps = np.append(steps, 2 * steps[-1] - steps[-2])
        middles = (steps[1:] + steps[:-1]) / 2
        ties += [middles[:300], middles[::37], middles[-300:]]
    exact = np.concatenate(ties).astype(dtype)
    around = np.concatenate([exact, np.nextafter(exact, 0), np.nextafter(exact, np.inf)])
    return np.concatenate([around, -around, noise])


def saturated(values, dtype):
    bounds, wide = np.iinfo(dtype), values.astype("f8")
    inside = np.where((wide > bounds.min) & (wide < float(bounds.max + 1)), wide, 0).astype(dtype)
    inside[wide <= bounds.min] = bounds.min
    inside[wide >= float(bounds.max + 1)] = bounds.max
    return inside


def expected_cast(values, dtype):
    if values.dtype.kind == "b" and dtype.kind != "b":
        values = values.view("u1") != 0  # NumPy takes any other byte as true; ml_dtypes does not
    if dtype in INTEGERS and values.dtype not in INTEGERS:
        return saturated(values, dtype)
    if values.dtype in SMALL_FLOATS and dtype != values.dtype:
        values = values.astype("f8")  # exact, and ml_dtypes lacks some direct casts
    return values.astype(dtype)


def assert_same_but_for_nans(actual, expected, values):
    nans = np.isnan(expected.astype("f8"))
    assert np.array_equal(np.isnan(actual.astype("f8")), nans), actual.dtype
    bits = f"u{expected.itemsize}"
    wrong = (actual.view(bits) != expected.view(bits)) & ~nans
    assert not wrong.any(), (
        actual.dtype,
        values[wrong][:5],
        actual[wrong][:5],
        expected[wrong][:5],
    )


@pytest.mark.parametrize("source", REALS, ids=str)
def test_casts(level, source):
    values = awkward_values(source)
    for dtype in REALS:
        actual = np.empty(values.shape, dtype)
        assert "by NumPy" not in rs.explain(actual, values, "unsafe")
        rs.copyto(actual, values, "unsafe")
        assert_same_but_for_nans(actual, expected_cast(values, dtype), values)


@pytest.mark.parametrize("source", ["f4", "f8", *SMALL_FLOATS], ids=str)
def test_to_rounds_half_to_even_and_saturates(level, source):
    values = awkward_values(np.dtype(source))
    for dtype in INTEGERS:
        assert_same(rs.to(values, dtype=dtype), saturated(np.rint(values.astype("f8")), dtype))


@pytest.mark.parametrize("dtype", ["i2", "u4", "i8", "f2", "f4", "f8", "c8", "c16"])
def test_byte_swaps_keep_every_bit(level, dtype):
    native = np.frombuffer(np.random.default_rng(0).bytes(16 * 1001), dtype)
    swapped = np.empty(native.shape, native.dtype.newbyteorder())
    assert "by NumPy" not in rs.explain(swapped, native)
    rs.copyto(swapped, native)
    assert swapped.tobytes() == native.byteswap().tobytes()
    assert_same(rs.to(swapped), native)


@pytest.mark.parametrize("dtype", [*REALS, ml_dtypes.float8_e8m0fnu, ml_dtypes.int4], ids=str)
def test_a_copy_keeps_every_bit(dtype):
    values = np.frombuffer(np.random.default_rng(0).bytes(8 * 40_000), dtype).reshape(200, -1)
    bits = f"u{values.itemsize}"
    assert_same(rs.copy(values.T, "C").view(bits), values.view(bits).T)


def test_complex_to_real_warns_as_numpy_does():
    dst = np.zeros(3)
    with pytest.warns(np.exceptions.ComplexWarning):
        rs.copyto(dst, np.array([1 + 2j, 3, 4j]), "unsafe")
    assert dst.tolist() == [1, 3, 0]


def test_long_double_saturates_too():
    values = np.array([np.nan, 1e30, -1e30, 2.5, 3.5, -1.9], np.longdouble)
    assert rs.ascontiguousarray(values, "i1").tolist() == [0, 127, -128, 2, 3, -1]
    assert rs.to(values, dtype="i1").tolist() == [0, 127, -128, 2, 4, -2]
