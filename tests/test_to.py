"""`to`: layouts, arithmetic and `out=`."""

import ml_dtypes
import numpy as np
import pytest
from support import assert_same, pick, random_numbers, random_shape, random_view, trials, twin

import restride as rs

DTYPES = ["u1", "i1", ">i2", "i4", "i8", "f2", "f4", ">f4", "f8"]


def reference(a, dtype, scale, shift, clip):
    work = np.result_type(a.dtype, dtype, np.float32)
    values = a.astype(work)
    if scale is not None:
        values = values * np.asarray(scale).astype(work)
    if shift is not None:
        values = values + np.asarray(shift).astype(work)
    if clip is not None:
        values = np.clip(values, *np.array(clip, work))
    if np.dtype(dtype).kind in "iu":
        values = np.clip(np.rint(values), np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.asarray(values).astype(dtype)


def random_operand(rng, shape):
    if rng.random() < 0.4:
        return pick(rng, [None, 0.37, -2, np.float32(1.5)])
    kept = [extent if rng.random() < 0.4 else 1 for extent in shape]
    kept = kept[rng.integers(len(kept) + 1) :]
    operand, _ = random_view(rng, kept, pick(rng, ["f4", "f8"]))
    operand[...] = rng.uniform(-3, 3, kept)
    return operand


def test_arithmetic_on_any_layout(level, path):
    for rng in trials(200):
        shape = random_shape(rng, 60_000, most_rank=4)
        a = random_numbers(rng, shape, pick(rng, DTYPES), repeats=True)
        scale, shift = random_operand(rng, shape), random_operand(rng, shape)
        clip = (-20.3, 90) if rng.random() < 0.3 or (scale is None and shift is None) else None
        out, memory = random_view(rng, shape, pick(rng, DTYPES))
        expected, expected_memory = twin(out, memory)
        expected[...] = reference(a, out.dtype, scale, shift, clip)
        assert rs.to(a, scale=scale, shift=shift, clip=clip, out=out) is out
        assert np.array_equal(memory, expected_memory)


def test_operands_with_short_and_long_rows(level, path):
    for rng in trials(40):
        row = rng.integers(2, pick(rng, [40, 400, 3000]))
        shape = rng.integers(1, 4), rng.integers(3000, 30_000) // row + 1, row
        a = random_numbers(rng, shape, pick(rng, DTYPES))
        scale, shift = (
            rng.uniform(-3, 3, np.where(rng.random(3) < 0.5, shape, 1)) for _ in range(2)
        )
        dtype = np.dtype(pick(rng, DTYPES)).newbyteorder("=")
        result = rs.to(a, dtype=dtype, scale=scale, shift=shift)
        assert_same(result, reference(a, dtype, scale, shift, None))


@pytest.mark.parametrize(
    ("layout", "axes", "along"),
    [
        ("NHWC->NCHW", (0, 3, 1, 2), (3, 1, 1)),
        ("...HWC->...CHW", (0, 3, 1, 2), (3, 1, 1)),
        ("NHWC->NHWC", (0, 1, 2, 3), (3,)),
        ((1, 0, 2, -1), (1, 0, 2, 3), (3,)),
    ],
)
def test_a_vector_runs_along_the_channels(layout, axes, along):
    frames = np.random.default_rng(0).integers(256, size=(2, 50, 3, 3), dtype=np.uint8)
    scale, shift = [0.1, 0.2, 0.3], np.array([1, 2, 3])
    result = rs.to(frames, dtype="float16", layout=layout, scale=scale, shift=shift)
    operands = (np.reshape(scale, along), shift.reshape(along))
    assert_same(result, reference(frames.transpose(axes), "f2", *operands, None))
    assert result.flags.c_contiguous


def test_it_always_copies_to_c_order_and_native_bytes():
    a = np.arange(6, dtype=">i4").reshape(2, 3, order="F")
    result = rs.to(a)
    assert result.dtype == np.dtype("=i4")
    assert result.flags.c_contiguous
    assert not np.shares_memory(rs.to(result), result)
    assert result.tolist() == a.tolist()


def test_there_is_no_fused_multiply_add(level):
    x = np.full(100, 1 + 2**-12, "f4")
    assert rs.to(x, scale=x[0], shift=-(1 + 2**-11)).tolist() == [0] * 100


def test_a_lone_scale_keeps_minus_zero():
    assert np.signbit(rs.to(np.array([-0.0], "f4"), scale=2)).all()


def test_clip_keeps_nan_and_takes_open_ends():
    result = rs.to(np.array([np.nan, -5, 5]), clip=(None, 1))
    assert np.array_equal(result, [np.nan, -5, 1], equal_nan=True)


def test_long_integers_are_clipped_exactly():
    values = np.array([2**62 + 1, -(2**62) - 1, 2**63 - 1])
    assert rs.to(values, clip=(None, 2**62 + 3)).tolist() == [2**62 + 1, -(2**62) - 1, 2**62 + 3]
    assert rs.to(values, dtype="u1", clip=(3, None)).tolist() == [255, 3, 255]


def test_small_floats_compute_in_float32():
    a = np.linspace(-3, 3, 1000).astype(ml_dtypes.bfloat16)
    expected = (a.astype("f4") * np.float32(1.1)).astype(ml_dtypes.float8_e4m3fn)
    assert_same(rs.to(a, dtype="float8_e4m3fn", scale=1.1), expected)


def test_complex_arithmetic():
    assert rs.to(np.array([1 + 2j], "c8"), scale=2j, shift=1).tolist() == [-3 + 2j]


def test_operands_and_source_may_overlap_out():
    a = np.arange(1, 4001, dtype="f4").reshape(4, 1000)
    expected = a[::-1] * a[0] + a[1]
    rs.to(a[::-1], scale=a[0], shift=a[1], out=a)
    assert_same(a, expected)


@pytest.mark.parametrize(
    ("keywords", "error", "named"),
    [
        ({"layout": "HWC->CHW"}, ValueError, "HWC->CHW"),
        ({"layout": "HW->WW"}, ValueError, "HW->WW"),
        ({"layout": "HH->HH"}, ValueError, "HH->HH"),
        ({"layout": "HW"}, ValueError, "HW"),
        ({"layout": "...W->W"}, ValueError, "W->W"),
        ({"layout": (0, 0)}, ValueError, r"\(0, 0\)"),
        ({"layout": (0, 2)}, np.exceptions.AxisError, "2"),
        ({"layout": 1}, TypeError, "1"),
        ({"scale": [1, 2]}, ValueError, r"scale of shape \(2,\)"),
        ({"shift": np.ones((1, 2, 3))}, ValueError, "shift"),
        ({"scale": "x"}, TypeError, "scale"),
        ({"scale": 1j}, TypeError, "complex"),
        ({"clip": (2, 1)}, ValueError, r"\(2, 1\)"),
        ({"clip": 3}, ValueError, "3"),
        ({"dtype": "i4"}, TypeError, "int32"),
        ({"device": "tpu"}, ValueError, "tpu"),
    ],
)
def test_bad_arguments_are_named_and_nothing_is_written(keywords, error, named):
    out = np.zeros((2, 3))
    with pytest.raises(error, match=named):
        rs.to(np.ones((2, 3)), out=out, **keywords)
    assert not out.any()
