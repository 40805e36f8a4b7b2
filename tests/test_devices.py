"""One suite of every operation, for every device. NumPy on the host gives the right answers."""

import gc
import threading

import ml_dtypes
import numpy as np
import pytest
import torch
from support import assert_same, pick, random_numbers, random_shape, random_view, trials, twin
from targets import DEVICES

import restride as rs
from restride.runtime import staging, strided_memcpy
from restride.testing import check_target

NUMBERS = ["u1", "i2", ">i2", "i4", "i8", "f2", "f4", ">f4", "f8", ml_dtypes.bfloat16]


@pytest.fixture(params=DEVICES)
def device(request):
    return request.param


@pytest.fixture(params=["default stream", "own stream, small chunks"])
def stream(request, device):
    if request.param == "default stream":
        yield None
        return
    whole, own = staging.swap_slot_bytes(256), rs.Stream(device)
    yield own
    staging.swap_slot_bytes(whole)
    own.synchronize()


class Mirror:
    """An array with a random layout on a device, and the same on the host as `expected`."""

    def __init__(self, rng, shape, dtype, device, repeats=False, numbers=True):
        array, memory = random_view(rng, shape, dtype, repeats)
        if numbers:
            array[...] = random_numbers(rng, shape, "u1")
        self.expected, self.expected_memory = twin(array, memory)
        self.memory = rs.to(memory, device, like=rs.asarray(memory))
        offset = array.ctypes.data - memory.ctypes.data
        self.array = self.memory._strided(offset, shape, array.dtype, array.strides)

    def check(self, stream):
        """The gaps too must be as they were."""
        assert_same(on_host(self.memory, stream), self.expected_memory)


def on_host(array, stream=None):
    result = np.empty(array.shape, array.dtype)
    rs.copyto(result, array, stream=stream)
    return result


def assert_holds(array, expected, device, stream):
    assert rs.asarray(array).device == device
    assert_same(on_host(array, stream).astype(expected.dtype), expected)
    assert array.dtype.newbyteorder("=") == expected.dtype.newbyteorder("=")


def test_the_target_passes_its_check(device):
    check_target(rs.Device(device).type)


@pytest.mark.parametrize("direction", ["up", "down", "within"])
def test_copyto_keeps_every_bit_and_every_gap(device, stream, direction):
    for rng in trials(40):
        shape, dtype = random_shape(rng, 600), pick(rng, ["u1", "f2", "V3", "f4", "c16", "V300"])
        dst = Mirror(rng, shape, dtype, "cpu" if direction == "down" else device, numbers=False)
        src = Mirror(rng, shape, dtype, "cpu" if direction == "up" else device, True, False)
        rs.copyto(dst.array, src.array, stream=stream)
        dst.expected[...] = src.expected
        dst.check(stream)


def test_casts(device, stream):
    for rng in trials(60):
        shape, ends = random_shape(rng, 400), pick(rng, [(0, 1), (1, 0), (1, 1)])
        dst = Mirror(rng, shape, pick(rng, [*NUMBERS, "c8"]), ("cpu", device)[ends[0]])
        src = Mirror(rng, shape, pick(rng, NUMBERS), ("cpu", device)[ends[1]], True)
        rs.copyto(dst.array, src.array, "unsafe", stream=stream)
        dst.expected[...] = src.expected.astype("f8")
        dst.check(stream)


def test_between_any_two_devices(device, stream):
    for rng, other in zip(trials(len(DEVICES) + 1), [*DEVICES, "late:0"], strict=False):
        src = Mirror(rng, (7, 5, 12), "i2", other)
        dst = Mirror(rng, (7, 5, 12), pick(rng, ["i2", "f4"]), device)
        given = None if device == "cpu" else stream
        rs.copyto(dst.array, src.array, stream=given)
        dst.expected[...] = src.expected
        dst.check(given)


def test_to(device, stream):
    for rng in trials(30):
        shape = random_shape(rng, 500, 3, 3)
        src = Mirror(rng, shape, pick(rng, NUMBERS), pick(rng, ["cpu", device]), True)
        goal = device if src.array.device == "cpu" else pick(rng, ["cpu", device])
        scale, shift = rng.random(shape[2]), rng.random((shape[0], 1))
        options = {"dtype": pick(rng, ["f2", "f8", "u1"]), "layout": "HWC->CHW", "clip": (3, 60)}
        expected = rs.to(src.expected, scale=scale, shift=shift, **options)
        scale = rs.to(scale, pick(rng, ["cpu", device]), stream=stream)
        result = rs.to(src.array, goal, scale=scale, shift=shift, stream=stream, **options)
        assert_holds(result, expected, goal, stream)


@pytest.mark.parametrize("name", ["copy", "ascontiguousarray", "asfortranarray"])
def test_new_orders(device, stream, name):
    for rng in trials(10):
        src = Mirror(rng, random_shape(rng, 400, 1), pick(rng, ["u1", "f4", "c8"]), device)
        result, expected = (
            getattr(rs, name)(src.array, stream=stream),
            getattr(np, name)(src.expected),
        )
        assert_holds(result, expected, device, stream)
        for ours, theirs, extent in zip(
            result.strides, expected.strides, result.shape, strict=True
        ):
            assert ours == theirs or extent == 1


@pytest.mark.parametrize("name", ["concatenate", "stack"])
def test_joining(device, stream, name):
    for rng in trials(12):
        shape = random_shape(rng, 100, 1, 3)
        parts = [Mirror(rng, shape, "i2", device) for _ in range(3)]
        axis = int(rng.integers(len(shape)))
        expected = getattr(np, name)([part.expected for part in parts], axis)
        arrays = [part.array for part in parts]
        assert_holds(getattr(rs, name)(arrays, axis, stream=stream), expected, device, stream)
        out = Mirror(rng, expected.shape, "f4", device)
        getattr(rs, name)([parts[0].expected, *arrays[1:]], axis, out.array, stream=stream)
        out.expected[...] = expected
        out.check(stream)


def test_stacking_separate_host_arrays_into_a_device(device, stream):
    planes = [np.full((9, 11), n, "u1") + np.arange(11, dtype="u1") for n in range(5)]
    for axis in range(3):
        out = rs.empty(np.stack(planes, axis).shape, "u1", device=device)
        rs.stack(planes, axis, out, stream=stream)
        assert_holds(out, np.stack(planes, axis), device, stream)


def test_ragged_stack(device, stream):
    rows = [np.arange(n, dtype="i4") for n in (3, 0, 5)]
    result = rs.stack([rs.to(row, device) for row in rows], fill=-1, stream=stream)
    assert_holds(result, rs.stack(rows, fill=-1), device, stream)


def test_split_copy(device, stream):
    for rng in trials(8):
        src = Mirror(rng, (6, 9, 4), "f4", device)
        axis = int(rng.integers(3))
        pieces = rs.split_copy(src.array, [1, 1, 3], axis, stream=stream)
        for piece, expected in zip(pieces, np.split(src.expected, [1, 1, 3], axis), strict=True):
            assert_holds(piece, expected, device, stream)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
def test_pad(device, stream, mode):
    for rng in trials(6):
        src = Mirror(rng, random_shape(rng, 60, 1, 3), pick(rng, ["u1", "f8"]), device)
        widths = rng.integers(0, 5, (src.array.ndim, 2))
        options = {"constant_values": (7, 9)} if mode == "constant" else {}
        result = rs.pad(src.array, widths, mode, stream=stream, **options)
        assert_holds(result, np.pad(src.expected, widths, mode, **options), device, stream)


def test_take(device, stream):
    for rng in trials(20):
        src = Mirror(rng, random_shape(rng, 200, 1, 3), "i4", device)
        axis = pick(rng, [None, *range(src.array.ndim)])
        extent = src.array.size if axis is None else src.array.shape[axis]
        indices = rng.integers(-extent, extent, pick(rng, [(5,), (2, 3)]))
        expected = np.take(src.expected, indices, axis)
        given = rs.to(indices, pick(rng, ["cpu", device]))
        assert_holds(rs.take(src.array, given, axis, stream=stream), expected, device, stream)
        out = Mirror(rng, expected.shape, "i4", "cpu")
        rs.take(src.array, indices, axis, out.array, stream=stream)
        out.expected[...] = expected
        out.check(stream)


def test_copy_blocks(device, stream):
    for rng in trials(12):
        ends = pick(rng, [("cpu", device), (device, "cpu"), (device, device)])
        dsts, srcs = ([Mirror(rng, (2, 7, 9), "f2", end) for _ in range(3)] for end in ends)
        written, read = rng.permutation(7)[:4], rng.integers(7, size=4)
        rs.copy_blocks(
            [d.array for d in dsts], [s.array for s in srcs], written, read, 1, stream=stream
        )
        for dst, src in zip(dsts, srcs, strict=True):
            dst.expected[:, written] = src.expected[:, read]
            dst.check(stream)


def test_copyto_many_goes_in_order_across_devices(device, stream):
    values = np.arange(600.0).reshape(20, 30)
    first, last = (rs.empty((20, 30), device=device) for _ in range(2))
    between, again, text = np.zeros((20, 30)), np.zeros((30, 20)), np.zeros((30, 20), object)
    dsts, srcs = [first, between, again, text, last], [values, first, between.T, again, again.T]
    rs.copyto_many(dsts, srcs, stream=stream)
    assert_holds(last, values, device, stream)
    assert text.tolist() == values.T.tolist()


@pytest.mark.parametrize(
    "views",
    [
        lambda a: (a[1:], a[:-1]),
        lambda a: (a, a.T),
        lambda a: (a[::2], a[1::2]),
        lambda a: (a[:, 1:5], a[:, 0:8:2]),
        lambda a: (a, a[::-1, ::-1]),
    ],
)
def test_overlap_reads_the_source_first(device, stream, views):
    expected = np.arange(400, dtype="i2").reshape(20, 20)
    array = rs.to(expected, device)
    rs.copyto(*views(array), stream=stream)
    views(expected)[0][...] = views(expected)[1].copy()
    assert_holds(array, expected, device, stream)


def test_fills_and_broadcasts(device, stream):
    for rng in trials(10):
        dst = Mirror(rng, (5, 6, 40), "f4", device)
        source = pick(rng, [2.5, np.int8(3), np.arange(40), np.arange(6.0)[:, None]])
        rs.copyto(dst.array, source, stream=stream)
        dst.expected[...] = source
        dst.check(stream)


def test_records_keep_their_hidden_fields(device, stream):
    record = np.dtype([("x", "i2"), ("y", "f4"), ("z", "u1")])
    expected, source = np.zeros(9, record), np.ones(9, record)
    array = rs.to(expected, device, like=rs.asarray(expected))
    rs.copyto(array.view(source[["x", "z"]].dtype), source[["x", "z"]], stream=stream)
    expected[["x", "z"]] = source[["x", "z"]]
    assert_same(on_host(array, stream), expected)


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1,) * 64, (2,) * 11])
def test_odd_shapes(device, stream, shape):
    values = np.arange(np.prod(shape), dtype="f4").reshape(shape)
    array = rs.to(values.T, device, stream=stream)
    assert_holds(rs.copy(array.T, "C", stream=stream), values, device, stream)


def test_large_arrays_take_many_chunks(device):
    values = np.arange(2100 * 1500, dtype="i4").reshape(2100, 1500)
    array = rs.to(values.T, device)
    assert_same(on_host(array[::-1, 1:].T), values[1:, ::-1])
    assert_holds(rs.to(array.T, dtype="f8"), values.astype("f8"), device, None)


def test_tensors_go_up_and_come_down(device):
    tensor = torch.arange(24.0).reshape(4, 6).to(torch.complex64) * 1j
    array = rs.to(tensor.conj().T, device)
    assert torch.equal(rs.to(array, "cpu", like=tensor), tensor.conj().T.resolve_conj())


def test_a_source_may_be_dropped_or_changed_as_soon_as_the_call_returns(device, stream):
    for view in (lambda a: a, lambda a: a[:, ::2].T):
        values = np.arange(4000).reshape(40, 100)
        expected = view(values).copy()
        source = rs.to(view(values), device, stream=stream)
        values[...] = 0
        result = rs.copy(source, stream=stream)
        del source
        gc.collect()
        rs.to(values, device)
        assert_holds(result, expected, device, stream)


def test_strided_memcpy(device, stream):
    context = rs.DeviceContext(device, stream)
    for rng in trials(20):
        shape = random_shape(rng, 300)
        (src, src_memory), (dst, dst_memory) = (random_view(rng, shape, "u1") for _ in range(2))
        source, target = (rs.to(m.astype("i4"), device) for m in (src_memory, dst_memory))
        offsets = {
            "src_offset": src.ctypes.data - src_memory.ctypes.data,
            "dst_offset": dst.ctypes.data - dst_memory.ctypes.data,
        }
        strided_memcpy(context, source, src.strides, shape, dst.strides, target, **offsets)
        context.wait()
        dst[...] = src
        assert_holds(target, dst_memory.astype("i4"), device, None)


@pytest.mark.parametrize("rank", [0, 1, 9, 10, 33, 64])
def test_strided_memcpy_at_every_rank(device, rank):
    context, used = rs.DeviceContext(device), min(rank, 6)
    source = rs.to(np.arange(64, dtype="i2"), device)
    target = rs.to(np.full(64, -1, "i2"), device)
    shape, strides = [2] * used + [1] * (rank - used), [2**axis for axis in range(rank)]
    strided_memcpy(context, source, strides, shape, strides[:used][::-1] + strides[used:], target)
    context.wait()
    expected = np.full(64, -1, "i2")
    expected[: 2**used] = np.arange(2**used).reshape([2] * used).T.ravel()
    assert_holds(target, expected, device, None)


def test_running_out_of_memory_leaves_the_device_working(device):
    with pytest.raises(MemoryError):
        rs.empty(1 << 58, "u1", device=device)
    assert_holds(rs.to(np.arange(5), device), np.arange(5), device, None)


@pytest.mark.parametrize("device", [name for name in DEVICES if not name.startswith("late")])
def test_many_threads(device):
    def round_trips(values, results):
        stream = rs.Stream(device)
        for _ in range(4):
            results.append(on_host(rs.to(values.T, device, stream=stream).T, stream))

    cases = [(np.arange(600).reshape(20, 30) + n, []) for n in range(16)]
    threads = [threading.Thread(target=round_trips, args=case) for case in cases]
    whole = staging.swap_slot_bytes(1024)
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    staging.swap_slot_bytes(whole)
    for values, results in cases:
        assert_same(np.stack(results), np.stack([values] * 4))


def test_explain_names_the_route(device):
    text = rs.explain(rs.empty((4, 5), device=device), np.zeros((5, 4)).T)
    assert ("on the host" if device == "cpu" else f"cpu to {device}") in text
