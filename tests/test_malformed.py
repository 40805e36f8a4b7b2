"""Random descriptions of arrays, layouts and devices: each is understood rightly, or refused."""

from math import prod
from types import SimpleNamespace

import numpy as np
from handmade import Handmade
from support import assert_same, guarded_bytes, pick, random_shape, trials

import restride as rs

EXTREMES = [0, 1, -1, 2, 2**31, -(2**31), 2**40, 2**59, 2**60, 2**62, 2**63 - 1, -(2**63)]
DLPACK_TYPES = {(0, 8): "i1", (0, 32): "i4", (1, 16): "u2", (2, 32): "f4", (5, 128): "c16"}
ODD_CHARACTERS = ["-", ">", "->", ".", "...", " ", "\n", "\0", ":", "1", "é", "²", "٣", "\ud800"]


def spoil(rng, values):
    """One of a list of numbers becomes extreme."""
    if values:
        values[rng.integers(len(values))] = pick(rng, EXTREMES)
    return values


def misspell(rng, text):
    for _ in range(pick(rng, [0, 1, 1, 2, 5])):
        at = rng.integers(len(text) + 1)
        inserted = pick(rng, ["", pick(rng, ODD_CHARACTERS), pick(rng, text or "C")])
        text = text[:at] + inserted * pick(rng, [1] * 9 + [5000]) + text[at + rng.integers(2) :]
    return text


def reach(shape, strides, itemsize):
    """The offsets of a layout's first byte and just past its last, in Python's exact integers."""
    steps = [stride * (extent - 1) for extent, stride in zip(shape, strides, strict=True)]
    return sum(min(step, 0) for step in steps), sum(max(step, 0) for step in steps) + itemsize


def check_view(array, memory, shape, strides, offset):
    """It is as described. Where that lies within the memory, it is also copied."""
    assert array.shape == tuple(shape) and min(shape, default=0) >= 0
    if not prod(shape):
        assert rs.copy(array).shape == array.shape
        return
    low, high = reach(shape, strides, array.itemsize)
    assert array.pointer == memory.ctypes.data + offset
    assert array.pointer + low > 0 and high - low <= 2**60
    if offset + low >= 0 and offset + high <= memory.size and prod(shape) < 10_000:
        used = [stride if extent > 1 else 0 for extent, stride in zip(shape, strides, strict=True)]
        expected = np.ndarray(shape, array.dtype, memory, offset, used)
        out = np.zeros((2, *shape), array.dtype)
        rs.copyto(out[0, ...], array)
        assert_same(out[0, ...], expected)
        assert_same(rs.stack([array, array], out=out)[1, ...], expected)


def dense_array(rng):
    shape, dtype = random_shape(rng, 100, 0, 4), np.dtype(pick(rng, [*DLPACK_TYPES.values()]))
    memory = guarded_bytes(rng, prod(shape) * dtype.itemsize)
    return np.ndarray(shape, dtype, memory), memory


def test_dlpack_producers():
    accepted = 0
    for rng in trials(1500):
        a, memory = dense_array(rng)
        shape, steps = list(a.shape), [stride // a.itemsize for stride in a.strides]
        fields = {"shape": shape, "strides": steps, "byte_offset": 0}
        for _ in range(rng.integers(3)):
            spoil(rng, pick(rng, [shape, steps]))
        refusable = [
            {"byte_offset": pick(rng, EXTREMES) % 2**64},
            {"code": int(rng.integers(20)), "bits": pick(rng, [0, 1, 4, 8, 16, 32, 64, 255])},
            {"version": None},
            {"flags": int(rng.integers(8))},
        ]
        refused = [
            {"ndim": pick(rng, [-1, 65, 2**31 - 1, -(2**31)])},
            {"lanes": pick(rng, [0, 2, 65535])},
            {"device_type": pick(rng, [0, -1, 5, 99])},
            {"version": (pick(rng, [0, 2, 2**32 - 1]), 0)},
        ]
        change = pick(rng, [{}] * 6 + refusable + refused)
        producer = Handmade(a, a.ctypes.data, **fields | change)
        try:
            array = rs.asarray(producer)
        except (ValueError, TypeError, BufferError):
            assert change or (shape, steps) != (list(a.shape), [s // a.itemsize for s in a.strides])
        else:
            assert change not in refused and array.writable == (not change.get("flags", 0) & 3)
            strides = [step * array.itemsize for step in steps]
            check_view(array, memory, shape, strides, change.get("byte_offset", 0))
            accepted += 1
            del array
        assert len(producer.deletions) == producer.exports == 1
    assert accepted


def test_array_interfaces_and_pointers():
    """`from_pointer` has the checks of the CUDA Array Interface, which needs a device."""
    accepted = 0
    for rng in trials(1500):
        a, memory = dense_array(rng)
        shape, strides, offset = list(a.shape), list(a.strides), [0]
        for _ in range(rng.integers(3)):
            spoil(rng, pick(rng, [shape, strides, offset]))
        typestr = misspell(rng, a.dtype.str) if rng.random() < 0.2 else a.dtype.str
        layout = {"shape": tuple(shape), "typestr": typestr, "strides": tuple(strides)}
        in_buffer = rng.random() < 0.5
        try:
            if in_buffer:
                data = bytearray(memory)
                memory = np.frombuffer(data, "u1")
                interface = {"version": 3, "data": data, "offset": offset[0], **layout}
                array = rs.asarray(SimpleNamespace(__array_interface__=interface))
            else:
                array = rs.Array.from_pointer(a.ctypes.data + offset[0], *layout.values())
        except (ValueError, TypeError, SyntaxError):  # NumPy has the last for some dtypes
            assert (*layout.values(), offset) != (a.shape, a.dtype.str, a.strides, [0])
            continue
        if np.dtype(typestr).subdtype:  # NumPy has made axes of it
            shape, strides = array.shape, array.strides
        if array.size and in_buffer:
            low, high = reach(shape, strides, array.itemsize)
            assert offset[0] + low >= 0 and offset[0] + high <= memory.size
        check_view(array, memory, shape, strides, offset[0])
        accepted += 1
    assert accepted


def test_layout_strings():
    """`einsum` reads the same notation."""
    accepted = 0
    for rng in trials(1500):
        shape = random_shape(rng, 100, 0, 5)
        a = np.arange(prod(shape)).reshape(shape)
        named = rng.permutation(list("NCHWDx"))[: a.ndim - rng.integers(2)]
        dots = "..." * int(len(named) < a.ndim or rng.random() < 0.2)
        right = f"{dots}{''.join(named)}->{dots}{''.join(rng.permutation(named))}"
        layout = misspell(rng, right)
        try:
            result = rs.to(a, layout=layout)
        except ValueError as error:
            assert "layout" in str(error) and len(str(error)) < 2000
            assert layout != right or len(named) > a.ndim
        else:
            assert_same(result, np.asarray(np.einsum("".join(layout.split()), a)))
            accepted += 1
    assert accepted


def test_device_strings():
    known = {str(device): device for device in rs.devices()}
    for rng in trials(1500):
        name = misspell(rng, pick(rng, ["cpu", "cpu:0", "cuda", "pinned", *known]))
        try:
            device = rs.empty(2, device=name, like=rs.asarray(b"")).device
        except rs.DeviceUnavailable:
            assert name.partition(":")[0] not in {device.type for device in known.values()}
        except ValueError as error:
            assert name not in known and "device" in str(error)
        else:
            kind, _, index = name.partition(":")
            assert (device.type, device.index) == (kind, int(index or 0))
            assert known[str(device)] == device
