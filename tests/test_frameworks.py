"""PyTorch and JAX arrays, in and out."""

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
import torch
from support import assert_same, run_python
from test_inputs import NUMBERS, every_reader, every_writer

import restride as rs

SMALL_FLOATS = ["bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
DTYPES = ["bool", "uint8", "int16", "uint32", "float16", "float32", "complex64", *SMALL_FLOATS]


def complex_tensor():
    return torch.complex(torch.arange(24.0), torch.arange(1.0, 25)).reshape(4, 6)


@every_reader
def test_tensor_in_tensor_out(read):
    tensor = torch.arange(24).reshape(6, 4).T
    result = read(tensor)
    assert type(result) is torch.Tensor and torch.equal(result, tensor)


@every_reader
def test_jax_in_jax_out(read):
    result = read(jnp.asarray(NUMBERS))
    assert isinstance(result, np.ndarray if read is rs.asfortranarray else jax.Array)
    assert np.array_equal(result, NUMBERS)


def test_results_own_their_memory_as_usual():
    tensor = rs.copy(torch.ones(3))
    assert tensor.resize_(1000)[:3].tolist() == [1, 1, 1]
    assert tensor._base is None


def test_a_view_outlives_a_tensor_that_changes_its_storage():
    tensor = torch.ones(20_000_000)  # large enough to be unmapped when it is freed
    view = rs.asarray(tensor)
    tensor.set_(torch.zeros(1))
    assert rs.copy(view[-3:], like=tensor).tolist() == [1, 1, 1]


def test_like_picks_the_library():
    reversed_big_endian = NUMBERS.astype(">i2")[::-1]
    for like in (torch.ones(1), jnp.ones(1), np.ones(1), rs.asarray(np.ones(1))):
        for result in (
            rs.to(reversed_big_endian, like=like),
            rs.copy(reversed_big_endian, like=like),
        ):
            assert type(result) is type(like)
            assert np.array_equal(result, NUMBERS[::-1])
    assert rs.empty((2, 3), torch.bfloat16, "F", like=torch.ones(1)).stride() == (1, 2)
    with pytest.raises(TypeError, match="'torch'"):
        rs.empty(3, like="torch")


def test_what_a_library_cannot_hold_comes_as_an_ndarray():
    assert type(rs.to(jnp.ones(3), dtype="float64")) is np.ndarray  # 64 bits are off by default
    assert type(rs.to(torch.ones(3), dtype="float8_e3m4")) is np.ndarray
    assert type(rs.copy(np.zeros(3, "M8[s]"), like=torch.ones(1))) is np.ndarray


@pytest.mark.parametrize("name", [*DTYPES, "float8_e8m0fnu"])
def test_formats_are_matched_by_name_and_keep_their_bits(name):
    dtype = np.dtype(getattr(ml_dtypes, name, name))
    array = np.arange(256, dtype="u1").view(dtype) if name != "bool" else np.array([True, False])
    tensor = rs.copy(array, like=torch.ones(1))
    assert tensor.dtype == getattr(torch, name)
    from_jax = rs.copy(tensor, like=jnp.ones(1))
    assert from_jax.dtype == dtype
    assert_same(rs.copy(from_jax, like=array), array)


def test_formats_of_one_width_are_cast_not_copied():
    dst = torch.zeros(3, dtype=torch.float16)
    rs.copyto(dst, torch.tensor([1.0, -2, 0.5], dtype=torch.bfloat16))
    assert dst.tolist() == [1, -2, 0.5]


LAZY = [lambda z: z.conj(), lambda z: z.conj().imag, lambda z: torch._neg_view(z.conj())]


@every_reader
@pytest.mark.parametrize("lazy", LAZY)
def test_conj_and_neg_bits_on_a_source(read, lazy):
    tensor = lazy(complex_tensor())
    assert torch.equal(read(tensor), tensor)


@every_writer
@pytest.mark.parametrize("lazy", LAZY)
def test_conj_and_neg_bits_on_a_destination(write, lazy):
    dst = lazy(complex_tensor())
    for src in (torch.ones(4, 6, dtype=torch.int16), lazy(2 * complex_tensor())):
        write(dst, src)
        assert torch.equal(dst, src.to(dst.dtype))


def test_conjugating_in_place_and_through_numpy():
    z = complex_tensor()
    rs.copyto(z, z.conj())
    assert torch.equal(z, complex_tensor().conj())
    objects = np.empty((4, 6), object)
    rs.copyto(objects, z.conj())
    assert objects.tolist() == complex_tensor().tolist()
    rs.copyto(z.conj(), 2 * objects, "unsafe")
    assert torch.equal(z.conj(), 2 * complex_tensor())
    with pytest.raises(BufferError, match="conj"):
        torch.from_dlpack(rs.asarray(z.conj()))


@every_writer
def test_requires_grad(write):
    parameter = torch.nn.Parameter(torch.zeros(4, 6))
    for pair in ((parameter, torch.ones(4, 6)), (torch.ones(4, 6), parameter)):
        with pytest.raises(ValueError, match=r"detach\(\).*no_grad\(\)"):
            write(*pair)
    with torch.no_grad():
        write(parameter, torch.ones(4, 6))
    assert parameter.sum() == 24


@every_writer
@pytest.mark.parametrize("wrap", [lambda t: t, lambda t: rs.asarray(t)[::-1]])
def test_autograd_notices_a_write(write, wrap):
    weight, saved = torch.ones(4, 6, requires_grad=True), torch.ones(4, 6)
    loss = (weight * saved).sum()
    write(wrap(saved), NUMBERS)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_inference_mode():
    with torch.inference_mode():
        dst = torch.zeros(3)
        rs.copyto(dst, 2)
    assert dst.tolist() == [2, 2, 2]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.eye(3).to_sparse(),
        lambda: torch.eye(3).to_sparse_csr(),
        lambda: torch.quantize_per_tensor(torch.eye(3), 0.1, 0, torch.qint8),
        lambda: torch.empty(3, device="meta"),
        lambda: torch._efficientzerotensor(3),
        lambda: torch.nested.nested_tensor([torch.ones(2), torch.ones(3)], layout=torch.jagged),
        lambda: torch.ones(3).to_mkldnn(),
        lambda: torch.empty(3, dtype=torch.float4_e2m1fn_x2),
    ],
)
def test_tensors_without_plain_values(make):
    tensor = make()
    with pytest.raises(TypeError):
        rs.copy(tensor)


@every_writer
def test_jax_arrays_are_never_written(write):
    dst = jnp.zeros((4, 6))
    for form in (dst, rs.asarray(dst)):
        with pytest.raises(ValueError, match="read-only"):
            write(form, NUMBERS)
    assert not dst.any()


def test_a_traced_jax_value_is_refused():
    with pytest.raises(TypeError, match=r"jax\.jit"):
        jax.jit(rs.copy)(jnp.ones(3))


def test_overlap_is_judged_by_address_across_libraries():
    array = np.arange(2500).reshape(50, 50)
    expected = array.T.copy()
    rs.copyto(torch.from_numpy(array), array.T)
    assert_same(array, expected)


def test_arguments_may_be_tensors():
    a = np.arange(6.0).reshape(2, 3)
    assert rs.take(a, torch.tensor([2, 0]), 1).tolist() == [[2, 0], [5, 3]]
    scale = torch.tensor([1, 2, 4], dtype=torch.bfloat16)
    assert rs.to(a, scale=scale, shift=jnp.ones(())).tolist() == [[1, 3, 9], [4, 9, 21]]
    assert rs.stack([a[0], a[0, :1]], fill=torch.tensor(7)).tolist() == [[0, 1, 2], [0, 7, 7]]


def test_empty_tensors_have_null_pointers():
    assert rs.concatenate([torch.empty(0, 3), torch.ones(1, 3)]).tolist() == [[1, 1, 1]]
    assert np.asarray(rs.asarray(torch.empty(0, 3))).shape == (0, 3)


def test_no_framework_is_imported_unasked():
    code = """
        import sys, restride as rs
        rs.to(rs.stack([[1, 2], bytearray(2)]), scale=2)
        print(sys.modules.keys() & {"torch", "jax", "ml_dtypes", "cupy"})
    """
    assert run_python(code) == "set()"


def test_bfloat16_tensors_need_no_ml_dtypes():
    code = """
        import sys
        sys.modules["ml_dtypes"] = None
        import numpy as np, torch, restride as rs
        half = rs.to(torch.tensor([[1.0, 2.5]]), dtype="bfloat16", layout="HW->WH", scale=2)
        both = rs.pad(rs.concatenate([half, half], 1), ((1, 0), (0, 0)), constant_values=3)
        rs.copyto(both[0, 0], 7)
        out = np.zeros((3, 2), "f4")
        rs.copyto(out, both)
        print(both.dtype, out.tolist())
    """
    assert run_python(code) == "torch.bfloat16 [[7.0, 3.0], [2.0, 2.0], [5.0, 5.0]]"
