"""What only a real GPU can show: its own arithmetic, enormous arrays, and the real frameworks."""

import cupy
import ml_dtypes
import numpy as np
import pytest
import torch
from support import assert_same
from test_casts import REALS, assert_same_but_for_nans, awkward_values

import restride as rs

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("source", REALS, ids=str)
def test_every_cast_gives_the_hosts_bits(source):
    values = awkward_values(source)
    on_device = rs.to(values, "cuda")
    for dtype in REALS:
        expected, actual = (
            np.empty(values.shape, dtype),
            rs.empty(values.shape, dtype, device="cuda"),
        )
        rs.copyto(expected, values, "unsafe")
        rs.copyto(actual, on_device, "unsafe")
        assert_same_but_for_nans(rs.to(actual, "cpu", like=values), expected, values)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_product_is_rounded_before_the_sum(dtype):
    values = np.random.default_rng(0).normal(size=100_000).astype(dtype)
    scale, shift = values.dtype.type(1 / 3), values[::-1].copy()
    result = rs.to(rs.to(values, "cuda"), scale=scale, shift=shift)
    assert_same(rs.to(result, "cpu", like=values), values * scale + shift)


@pytest.mark.parametrize("columns", [65536 + 16, 65536 + 3])
def test_more_than_four_billion_elements(columns):
    source = torch.randint(256, (65536, columns), dtype=torch.uint8, device="cuda")
    assert torch.equal(rs.ascontiguousarray(source.T)[-300:], source.T[-300:])
    assert torch.equal(rs.copy(source.view(-1)[1::2])[-999:], source.view(-1)[1::2][-999:])
    rs.copyto(source.view(-1)[1:], 7)
    assert source.view(-1)[1:].min() == source.view(-1)[1:].max() == 7
    del source
    torch.cuda.empty_cache()


def test_pytorchs_lazy_signs_and_small_floats():
    numbers = torch.randn(50, 70, dtype=torch.complex64, device="cuda")
    assert torch.equal(rs.copy(numbers.conj().T), numbers.conj().T.resolve_conj())
    for dtype in (torch.bfloat16, torch.float8_e5m2):
        ours, theirs = rs.to(numbers.real, dtype=dtype), numbers.real.to(dtype)
        assert torch.equal(ours.float(), theirs.float())
    assert rs.to(numbers.real.bfloat16(), "cpu", like=np.empty(0)).dtype == ml_dtypes.bfloat16


def test_pytorch_captures_a_graph():
    frames = torch.zeros(2, 64, 96, 3, dtype=torch.uint8, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        batch = rs.to(frames, dtype="float32", layout="NHWC->NCHW", scale=[1, 2, 4])
        padded = rs.pad(batch, ((0, 0), (0, 0), (1, 1), (1, 1)), constant_values=9)
    frames.random_(256)
    graph.replay()
    expected = (frames * torch.tensor([1.0, 2.0, 4.0], device="cuda")).permute(0, 3, 1, 2)
    assert torch.equal(padded, torch.nn.functional.pad(expected, (1, 1, 1, 1), value=9))


def test_cupy_flips_and_shares_memory_through_the_interface():
    values = np.arange(600, dtype="i2").reshape(20, 30)
    assert_same(rs.copy(cupy.asarray(values)[::-1, ::-2]).get(), values[::-1, ::-2])
    array = rs.to(values, "cuda")
    assert_same(cupy.asarray(array.T).get(), values.T)
    assert torch.as_tensor(array, device="cuda").data_ptr() == array.pointer
