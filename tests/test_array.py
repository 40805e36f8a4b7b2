"""`Array`, and DLPack in both directions."""

import ctypes
import gc
import weakref

import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
import torch
from handmade import EXPORT, Asking, Handmade, exchange_capsule
from support import assert_same, pick, random_numbers, random_shape, trials
from targets import DEVICES

import restride as rs


def random_key(rng, rank):
    parts = [0, -1, 2, None, ..., slice(None), slice(1, None), slice(None, None, -1)]
    parts += [slice(5, 1, -2), slice(-99, 99, 3), slice(4, 2)]
    return tuple(pick(rng, parts) for _ in range(rng.integers(rank + 2)))


def random_regrouping(rng, shape):
    extents = [1] * rng.integers(1, 5)
    factors = [f for n in shape for f in ([2, n // 2] if n % 2 == 0 else [n])]
    for slot, factor in zip(
        np.sort(rng.integers(len(extents), size=len(factors))), factors, strict=True
    ):
        extents[slot] *= factor
    return [-1, *extents[1:]] if all(extents) and rng.random() < 0.3 else extents


def test_views_are_numpys():
    for rng in trials(3000):
        a = random_numbers(rng, random_shape(rng, 500, 0, 4), "i4")
        key, axes = random_key(rng, a.ndim), rng.permutation(a.ndim)
        shape, dtype = random_regrouping(rng, a.shape), pick(rng, ["f4", "u1", "i8"])
        ours, numpys = pick(
            rng,
            [
                (lambda x, k=key: x[k],) * 2,
                (lambda x, p=axes: x.transpose(p).T.transpose(*p),) * 2,
                (lambda x, s=shape: x.reshape(s), lambda x, s=shape: np.reshape(x, s, copy=False)),
                (lambda x, d=dtype: x.view(d),) * 2,
            ],
        )
        try:
            expected = numpys(a)
        except (IndexError, ValueError) as error:
            with pytest.raises(type(error)):
                ours(rs.asarray(a))
        else:
            actual = np.asarray(ours(rs.asarray(a)))
            assert_same(actual, expected)
            assert np.shares_memory(actual, a) or not actual.size


def test_attributes():
    a = np.zeros((2, 3), "f4")[:, ::-1]
    array = rs.asarray(a)
    for name in ("shape", "strides", "dtype", "ndim", "size", "itemsize", "nbytes"):
        assert getattr(array, name) == getattr(a, name)
    assert (array.pointer, str(array.device), array.writable) == (a.ctypes.data, "cpu", True)
    assert [row.shape for row in array] == [(3,), (3,)]
    assert rs.asarray(array) is array
    assert type(rs.copy(array)) is rs.Array
    with pytest.raises(IndexError, match=r"\[0\]"):
        array[[0]]
    with pytest.raises(TypeError):
        array + 1


def test_from_pointer_keeps_its_owner_alive():
    owner = (ctypes.c_int16 * 6)(*range(6))
    alive = weakref.ref(owner)
    array = rs.Array.from_pointer(ctypes.addressof(owner), (3, 2), "i2", (2, 6), owner=owner)
    tensor = torch.from_dlpack(array[1:])
    del owner, array
    gc.collect()
    assert alive() and tensor.tolist() == [[1, 4], [2, 5]]
    del tensor
    assert not alive()


@pytest.mark.parametrize(
    "arguments",
    [
        (0, 3, "u1"),
        (-8, 3, "u1"),
        (64, 3, "u1", (-64,)),
        (64, (2**40, 2**40), "u1"),
        (64, 9, "u1", (2**62,)),
        (64, 3, "u1", (1, 1)),
        (64, -3, "u1"),
    ],
)
def test_from_pointer_refuses_the_impossible(arguments):
    with pytest.raises(ValueError):
        rs.Array.from_pointer(*arguments)


def test_an_empty_array_may_be_null():
    assert rs.copy(rs.Array.from_pointer(0, (0, 3), "f4")).shape == (0, 3)


def test_exports_share_memory():
    a = np.arange(12.0).reshape(3, 4)
    array = rs.asarray(a).T
    for export in (np.asarray, np.from_dlpack, torch.from_dlpack, memoryview):
        assert np.shares_memory(np.asarray(export(array)), a)
        assert np.array_equal(export(array), a.T)
    assert np.array_equal(jnp.from_dlpack(rs.to(array, dtype="f4")), a.T)
    copied = np.from_dlpack(array, copy=True)
    assert np.array_equal(copied, a.T) and not np.shares_memory(copied, a)
    assert torch.from_dlpack(rs.asarray(a[:1])[::-1]).stride() == (4, 1)


@pytest.mark.parametrize("dtype", ["M8[s]", "V3", ">i4", "i1,f4", ml_dtypes.bfloat16, object])
def test_numpy_gets_any_dtype_back(dtype):
    a = np.zeros(3, dtype)
    assert np.asarray(rs.asarray(a)).dtype == a.dtype
    assert np.shares_memory(np.asarray(rs.asarray(a)), a)


def test_read_only_stays_read_only():
    array = rs.asarray(b"abc")
    assert memoryview(array).readonly and not np.from_dlpack(array).flags.writeable
    with pytest.raises(BufferError, match="read-only"):
        array.__dlpack__()


@pytest.mark.parametrize("a", [np.zeros(3, ">i4"), np.zeros(3, "U1"), np.zeros(3, "u1,i4")["f1"]])
def test_dlpack_refuses_what_it_cannot_say(a):
    with pytest.raises(BufferError):
        rs.asarray(a).__dlpack__(max_version=(1, 0))


class Legacy(Asking):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


class Exchanging(torch.Tensor):
    __dlpack__ = None


@pytest.mark.parametrize("producer", [Asking, Legacy])
def test_any_producer_is_read_written_and_released(producer):
    a = np.arange(6).reshape(2, 3)
    alive = weakref.ref(a)
    assert_same(rs.copy(producer(a[:, ::-1])), a[:, ::-1])
    rs.copyto(producer(a.T), [[1], [2], [3]])
    assert a.tolist() == [[1, 2, 3]] * 2
    rs.asarray(a).__dlpack__()  # a capsule that nobody consumes
    del a
    assert not alive()


def test_the_c_exchange_api_is_preferred():
    assert rs.copy(torch.arange(3).as_subclass(Exchanging)).tolist() == [0, 1, 2]


@pytest.mark.parametrize("dst", [Asking(np.frombuffer(bytes(8))), Asking(np.ones(1), copy=True)])
def test_a_read_only_or_copied_capsule_is_no_destination(dst):
    with pytest.raises(ValueError, match="read-only"):
        rs.copyto(dst, 1)


SIX = np.arange(6, dtype="i2").reshape(2, 3)


@pytest.mark.parametrize(
    "changes",
    [
        {"data": SIX.ctypes.data - 256, "byte_offset": 256},
        {"strides": None, "version": None},
        {"version": (1, 99), "flags": 1 << 40},
        {"ndim": 3, "shape": (2, 1, 3), "strides": (3, -(2**63), 1)},
    ],
)
def test_all_that_dlpack_allows_is_read(changes):
    producer = Handmade(SIX, SIX.ctypes.data, **changes)
    assert_same(rs.copy(producer).reshape(2, 3), SIX)
    assert len(producer.deletions) == 1


@pytest.mark.parametrize(
    ("changes", "error", "named"),
    [
        ({"version": (2, 0)}, BufferError, "version 2"),
        ({"lanes": 4}, TypeError, "4 lanes"),
        ({"code": 17, "bits": 4}, TypeError, "4 bits"),
        ({"device_type": 7}, TypeError, "type 7"),
        ({"ndim": -1}, ValueError, "-1 dimensions"),
        ({"shape": None}, ValueError, "no usable shape"),
        ({"shape": (2, -3)}, ValueError, "-3"),
        ({"strides": (2**62, 1)}, ValueError, "overflows"),
        ({"data": None}, TypeError, "no memory"),
        ({"byte_offset": 2**63}, ValueError, "not an address"),
        ({"byte_offset": 2**64 - SIX.ctypes.data}, ValueError, "not an address"),
        ({"strides": (-(2**57), 1)}, ValueError, "null pointer"),
    ],
)
def test_a_malformed_tensor_is_refused_and_deleted(changes, error, named):
    producer = Handmade(SIX, SIX.ctypes.data, **changes)
    with pytest.raises(error, match=named):
        rs.asarray(producer)
    assert len(producer.deletions) == 1


def test_an_exchange_api_that_gives_nothing():
    api = exchange_capsule(export_managed=EXPORT(lambda array, out: 0))
    with pytest.raises(BufferError, match="no tensor"):
        rs.asarray(type("Silent", (Asking,), {"__dlpack_c_exchange_api__": api})(SIX))


@pytest.mark.parametrize("api", [exchange_capsule(), exchange_capsule((2, 0)), 12345])
def test_an_unusable_exchange_api_is_passed_over(api):
    assert_same(rs.copy(type("Odd", (Asking,), {"__dlpack_c_exchange_api__": api})(SIX)), SIX)


@pytest.mark.parametrize("device", DEVICES[1:])
def test_a_consumer_may_ask_for_a_copy_on_the_host(device):
    array = rs.to(SIX, device).T
    on_host = rs.asarray(Asking(array, dl_device=(1, 0)))
    assert_same(np.asarray(on_host), SIX.T)
    assert not on_host.writable  # it is marked as a copy
    with pytest.raises(BufferError, match="copy=False"):
        array.__dlpack__(dl_device=(1, 0), copy=False)
    with pytest.raises(ValueError, match="stream=None"):
        array.__dlpack__(dl_device=(1, 0), stream=1)
    with pytest.raises(BufferError, match=r"\(2, 0\)"):
        rs.asarray(SIX).__dlpack__(dl_device=(2, 0))
