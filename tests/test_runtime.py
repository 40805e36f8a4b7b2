"""Places, enums, contexts, streams, the host target, plug-ins, and bad input to each."""

import dataclasses
import pickle
import threading
import weakref

import numpy as np
import pytest
import torch
from handmade import Asking
from support import assert_same, run_python
from targets import Late, Minimal, fresh

import restride as rs
from restride import runtime
from restride.runtime import (
    Backend,
    DataLayoutType,
    IoDirection,
    PlaceType,
    PrecisionType,
    TargetType,
    TargetWrapper,
    get_target,
    register_target,
    strided_memcpy,
)
from restride.testing import check_target


def test_devices_are_values():
    device = rs.Device("late", 1)
    assert (device.type, device.index, str(device)) == ("late", 1, "late:1")
    assert device == rs.Device("late:1") == "late:1" != rs.Device("late:0")
    assert {device: 1}[pickle.loads(pickle.dumps(device))] == 1
    assert rs.Device(torch.device("cpu")) == rs.Device("cpu:0") == rs.asarray([1]).device == "cpu"
    assert {"cpu", "opencl:0", "late:0", "late:1"} <= set(rs.devices())


@pytest.mark.parametrize("name", ["tpu", "late:2", "late:-1", "late:x", "cpu:1", 3.5])
def test_unknown_devices(name):
    with pytest.raises(ValueError, match=str(name)):
        rs.empty(3, device=name)


def test_an_index_too_long_for_int_is_still_called_a_device():
    with pytest.raises(ValueError, match="a device is spelled"):
        rs.Device("cpu:" + "1" * 5000)


def test_without_cuda_the_error_is_clear_and_host_work_goes_on():
    code = """
        import sys
        sys.modules["restride_cuda"] = None
        import restride as rs
        from restride.runtime import PlaceType, place_type_to_device
        for use in (lambda: rs.to([1], "pinned"), lambda: place_type_to_device(PlaceType.GPU)):
            try:
                use()
            except rs.DeviceUnavailable as error:
                print(isinstance(error, rs.DeviceError))
        print(rs.copy([1]), rs.devices()[0])
    """
    assert run_python(code).split() == ["True", "True", "[1]", "cpu"]


def test_host_work_loads_no_device_code():
    code = """
        import sys
        import restride as rs
        rs.pad(rs.to(rs.empty((2, 3), device="cpu"), "cpu"), 1), rs.memory_stats()
        print(*sorted(name for name in sys.modules if "restride.runtime." in name))
    """
    assert run_python(code) == "restride.runtime.devices restride.runtime.dispatch"


def test_enums():
    shown = [*TargetType, PrecisionType.FLOAT, PrecisionType.INT8, *DataLayoutType, *IoDirection]
    assert " ".join(f"{member}={member.value}" for member in shown) == (
        "host=0 x86=1 cuda=2 custom=3 float=0 int8=1 NCHW=0 NHWC=1 HtoH=0 HtoD=1 DtoH=2 DtoD=3"
    )
    assert get_target(TargetType.X86) is get_target(TargetType.HOST) is get_target("cpu")
    assert len({rs.Place(precision=member).precision for member in PrecisionType}) == 17
    assert all(getattr(runtime, name) for name in runtime.__all__)


def test_conversions():
    assert runtime.place_type_to_device(PlaceType.CPU) == "cpu"
    assert runtime.device_to_place_type("cpu") is PlaceType.CPU
    backends = [runtime.place_type_to_backend(kind) for kind in (-1, 0, 1)]
    assert backends == [Backend.UNDEFINED, Backend.CPU, Backend.GPU]
    for conversion, value, shown in [
        (runtime.place_type_to_device, PlaceType.UNK, "UNK"),
        (runtime.place_type_to_backend, 7, "7"),
        (runtime.device_to_place_type, "late:1", "late:1"),
    ]:
        with pytest.raises(NotImplementedError, match=f"{conversion.__name__}.*{shown}"):
            conversion(value)


def test_places_are_frozen_values():
    place = rs.Place()
    assert place == rs.Place(TargetType.X86, PrecisionType.FLOAT, DataLayoutType.NCHW)
    assert len({place, pickle.loads(pickle.dumps(place)), rs.Place(layout="NHWC")}) == 2
    assert (place.target, rs.Place("late").target) == (TargetType.HOST, TargetType.CUSTOM)
    with pytest.raises(dataclasses.FrozenInstanceError):
        place.layout = "NHWC"
    with pytest.raises(ValueError, match="NNHW"):
        rs.Place(layout="NNHW")


def test_to_reaches_any_place_from_any_other():
    values = np.arange(120, dtype="i1").reshape(2, 3, 4, 5)
    places = [
        rs.Place(device, precision, layout)
        for device in ("cpu", "opencl", "late:1")
        for precision, layout in (("float32", "NCHW"), ("int8", "NHWC"))
    ]
    for start in places:
        array = rs.to(values, start, layout="NCHW")
        for goal in places:
            result = rs.to(array, goal, layout=start.layout)
            expected = values.transpose(0, 2, 3, 1) if goal.layout == "NHWC" else values
            assert rs.asarray(result).device == goal.device
            assert_same(np.asarray(rs.to(result, "cpu")), expected.astype(goal.precision))


def test_to_a_place_with_other_arguments():
    values = np.ones((1, 2, 1, 2), "u1")
    assert rs.to(values, rs.Place(), scale=[1, 2]).ravel().tolist() == [1, 1, 2, 2]
    assert rs.to([1, 2], rs.Place()).dtype == "f4"
    with pytest.raises(TypeError, match="int8"):
        rs.to(values, rs.Place(), dtype="int8")
    with pytest.raises(ValueError, match="NHWC->NCHW"):
        rs.to(values, rs.Place(), layout="NHWC->NCHW")


def test_a_guard_is_per_thread_and_always_restores():
    seen = []
    with pytest.raises(KeyError), rs.DeviceGuard("late:1"):
        thread = threading.Thread(target=lambda: seen.append(rs.Device("late")))
        thread.start()
        thread.join()
        with rs.DeviceGuard("late:0"):
            seen.append(rs.empty(1, device="late").device)
        seen.append(rs.Device("late"))
        raise KeyError
    assert [*seen, rs.Device("late")] == ["late:0", "late:0", "late:1", "late:0"]


def test_a_shared_stream_is_made_on_first_use_and_destroyed_by_its_last_owner():
    target = fresh(Late)
    first = rs.DeviceContext(f"{target.name}:1")
    first.wait()
    assert target.calls["create_stream"] == 0
    second = rs.DeviceContext(first.device, first.stream)
    assert second.stream is first.stream and target.calls["create_stream"] == 1
    del first
    assert target.calls["destroy_stream"] == 0
    del second
    assert target.calls["destroy_stream"] == 1


def test_work_and_wait_follow_a_replaced_stream():
    context, array = rs.DeviceContext("late"), rs.to(np.arange(4), "late")
    old, context.stream = context.stream, rs.Stream("late")
    rs.copy(array, stream=context)
    assert old.query() and not context.stream.query()
    context.wait()
    assert context.stream.query()


def test_a_stream_of_another_device_is_refused():
    array = rs.to(np.arange(4), "late:0")
    for stream in map(rs.Stream, ("late:1", "opencl", "cpu")):
        with pytest.raises(ValueError, match=f"stream is on {stream.device}"):
            rs.copyto(array, 0, stream=stream)
        with pytest.raises(ValueError, match=f"stream is on {stream.device}"):
            rs.DeviceContext("late:0", stream)
    with pytest.raises(TypeError, match="is not a stream"):
        rs.copyto(array, 0, stream=7)
    assert np.asarray(rs.to(array, "cpu")).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("device", ["cpu", "minimal"])
def test_streams_are_harmless_where_there_are_none(device):
    stream = rs.Stream(device)
    start = stream.record()
    stream.wait(start)
    stream.wait(rs.Stream("opencl"))
    assert stream.query() and start.query() and start.elapsed_time(stream.record()) > 0


def test_arrays_live_until_their_work_is_done_and_no_longer():
    target = fresh(Late)
    stream, host = rs.Stream(target.name), np.ones((8, 8))
    rs.copy(rs.to(host.T, target.name, stream=stream), stream=stream)
    source, host = weakref.ref(host), None
    assert len(target.blocks) == 2 and source() is None
    stream.synchronize()
    assert not target.blocks
    stats = rs.memory_stats()["targets"][target.name]
    assert (stats["live_bytes"], stats["peak_bytes"], stats["allocations"]) == (0, 1024, 2)
    rs.empty_cache()
    assert rs.memory_stats()["targets"][target.name]["staging_bytes"] == 0 < stats["staging_bytes"]
    assert target.calls["malloc_pinned"] == target.calls["free_pinned"] == 1
    assert target.calls["create_event"] == target.calls["destroy_event"]


def test_memory_that_only_queued_work_holds_is_reclaimed():
    target = fresh(Late)
    target.capacity = 3000
    array = rs.empty(1000, "u1", device=target.name)
    for _ in range(5):
        rs.copy(array)
    with pytest.raises(MemoryError):
        rs.empty(2001, "u1", device=target.name)


@pytest.mark.parametrize(
    "call",
    [
        lambda a, stream: rs.to(rs.to(a.T, "late", stream=stream).T, "cpu", stream=stream),
        lambda a, stream: rs.copy(a, stream=stream),
        lambda a, stream: rs.to(a, dtype=object, stream=stream),
        lambda a, stream: rs.to(a, dtype="c16", scale=1, stream=stream),
    ],
)
def test_the_host_never_runs_ahead_of_the_stream(call):
    stream, source = rs.Stream("late"), np.zeros((4, 5))
    stream.handle.work.append(lambda: source.fill(7))
    assert (np.asarray(call(source, stream)) == 7).all()


def test_staging_is_bounded():
    target = fresh(Late)
    array = rs.empty((4096, 4096), "f4", device=target.name)
    rs.copyto(array, np.arange(4096, dtype="f4"))
    for _ in range(30):
        rs.copyto(array[0], 1)
    assert rs.memory_stats()["targets"][target.name]["staging_bytes"] <= 64 << 20


@pytest.mark.parametrize("noticed_early", [False, True])
def test_an_error_in_queued_work_is_raised_at_the_next_wait(noticed_early):
    def fail():
        raise rs.DeviceError("the link is down")

    stream, array = rs.Stream("late"), rs.to(np.arange(4), "late")
    stream.handle.work.append(fail)
    rs.copy(array, stream=stream)
    if noticed_early:  # by another call, which must not be blamed
        stream.handle.run_until(stream.handle.end)
        rs.copy(array)
    with pytest.raises(rs.DeviceError, match="link is down"):
        stream.synchronize()
    stream.synchronize()


def test_a_failed_upload_is_reported_by_its_own_stream_when_its_slot_is_reused():
    def fail():
        raise rs.DeviceError("the link is down")

    target = fresh(Late)
    stream, values = rs.Stream(target.name), np.ones((4, 5)).T
    rs.to(values, target.name, stream=stream)
    stream.handle.work[0] = fail
    stream.handle.run_until(stream.handle.end)
    assert_same(rs.to(rs.to(values, target.name), "cpu", like=values), values)
    with pytest.raises(rs.DeviceError, match="link is down"):
        stream.synchronize()


def test_a_dense_box_is_one_call_to_the_target():
    target = fresh(Minimal)
    context, box, strides = rs.DeviceContext(target.name), (1, 3, 300, 300), (0, 90000, 300, 1)
    host = np.arange(270000, dtype="f4")
    first, second, back = *(rs.empty(270000, "f4", device=target.name) for _ in "ab"), host * 0
    for src, dst in ((host, first), (first, second), (second, back)):
        strided_memcpy(context, src, strides, box, strides, dst)
    assert target.calls == {"HtoD": 1, "DtoD": 1, "DtoH": 1}
    assert_same(back, host)


def test_transposed_and_gapped_transfers_are_few_calls():
    target = fresh(Minimal)
    array = rs.to(np.zeros((300, 400))[:, ::2].T, target.name)
    rs.copy(array.T[::2], "C")
    assert target.calls == {"HtoD": 2, "DtoH": 1}


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"dst_dim": (3, 4)}, ValueError, "leaves src"),
        ({"dst_offset": 1}, ValueError, "leaves dst"),
        ({"src_stride": (-4, 1)}, ValueError, "leaves src"),
        ({"src_stride": (1 << 70, 1)}, ValueError, "leaves src"),
        ({"dst_stride": (4,)}, ValueError, "dst_stride"),
        ({"dst_stride": (1, 1)}, ValueError, "overlaps itself"),
        ({"dst_dim": (2, -4)}, ValueError, "negative"),
        ({"dst_dim": (1,) * 65}, ValueError, "at most 64"),
        ({"src": np.ones(8, "i4")}, TypeError, "int32"),
        ({"src": np.ones(16)[::2]}, ValueError, "flat"),
        ({"context": rs.DeviceContext("late")}, ValueError, "late:0"),
        ({"context": "cpu"}, TypeError, "DeviceContext"),
    ],
)
def test_bad_boxes(change, error, words):
    dst = np.zeros(8)
    good = {"context": rs.DeviceContext("cpu"), "src": np.ones(8), "dst": dst}
    good |= {"src_stride": (4, 1), "dst_dim": (2, 4), "dst_stride": (4, 1)}
    strided_memcpy(**good | {"dst_dim": (0, 4), "src_offset": 99})
    with pytest.raises(error, match=words):
        strided_memcpy(**good | change)
    assert not dst.any()


def test_host_memory_is_aligned_and_outlives_free_while_it_is_viewed():
    host, live = get_target("cpu"), rs.memory_stats()["live_bytes"]
    block = host.malloc(1 << 20)
    view = np.frombuffer(block, "u1")
    assert view.ctypes.data % 64 == 0
    host.free(block)
    assert rs.memory_stats()["live_bytes"] == live + (1 << 20)
    del view
    assert rs.memory_stats()["live_bytes"] == live


@pytest.mark.parametrize(("name", "up"), [("cpu", IoDirection.HtoH), ("opencl", IoDirection.HtoD)])
def test_misuse_of_a_target(name, up):
    target = get_target(name)
    block = target.malloc(8, 0)
    with pytest.raises(ValueError, match="DtoH"):
        target.memcpy_sync(block, 0, bytes(8), 0, 8, IoDirection.DtoH)
    for offset, size in ((1, 8), (-1, 2), (0, -1)):
        with pytest.raises(ValueError, match="leave dst"):
            target.memcpy_sync(block, offset, bytes(8), 0, size, up)
    with pytest.raises(ValueError, match="-1"):
        target.malloc(-1, 0)
    target.free(block)
    with pytest.raises(ValueError, match="freed already"):
        target.free(block)
    with pytest.raises(ValueError, match="after it was freed"):
        target.memcpy_sync(block, 0, bytes(8), 0, 8, up)


def test_device_arrays_refuse_what_only_the_host_can_do():
    array = rs.to(np.ones(3), "minimal")
    for error, call in [
        (TypeError, lambda: np.array(array.__array__())),
        (TypeError, lambda: array.pointer),
        (BufferError, array.__dlpack__),
        (ValueError, lambda: rs.Array.from_pointer(64, 1, "u1", device="minimal")),
        (ValueError, lambda: rs.concatenate([array, np.ones(3)])),
        (NotImplementedError, lambda: rs.copyto(array, 0, where=[True, False, True])),
        (NotImplementedError, lambda: rs.pad(array, 1, "median")),
    ]:
        with pytest.raises(error, match="minimal:0"):
            call()


def variant(base, **members):
    return type("Variant", (base,), {"name": "variant"} | members)()


class Addressed(Minimal):
    """Its handles are addresses, so its arrays can go through DLPack."""

    name = "addressed"
    dlpack_device_type = 12

    def malloc(self, size, device):
        block = get_target("cpu").malloc(size)
        self.blocks[rs.asarray(block).pointer] = block
        return rs.asarray(block).pointer

    def memcpy_sync(self, dst, dst_offset, src, src_offset, size, direction):
        to, source = (
            rs.Array.from_pointer(side + offset, size, "u1")
            if type(side) is int
            else np.frombuffer(side, "u1", size, offset)
            for side, offset in ((dst, dst_offset), (src, src_offset))
        )
        rs.copyto(to, source)


def test_a_target_with_addresses_speaks_dlpack():
    target = fresh(Addressed)
    check_target(target)
    array = rs.to(np.arange(6).reshape(2, 3), f"{target.name}:1").T
    methods = {"__dlpack__": lambda _, **options: array.__dlpack__(**options)}
    imported = rs.asarray(type("Foreign", (), methods)())
    assert (imported.device, imported.pointer) == (array.device, array.pointer)
    assert np.asarray(rs.to(imported, "cpu")).tolist() == [[0, 3], [1, 4], [2, 5]]


def test_a_write_to_another_librarys_array_on_a_plug_in_is_waited_for():
    """That library cannot know of restride's stream."""
    target = fresh(type("Both", (Addressed, Late), {}))
    array, ones = (rs.to(np.full(6, value), f"{target.name}:1") for value in (0, 1))
    rs.copyto(Asking(array), ones)
    assert np.asarray(rs.Array.from_pointer(array.pointer, 6, int)).all()


@pytest.mark.parametrize(
    ("target", "error", "words"),
    [
        (TargetWrapper(), TypeError, "name, api_version, num_devices, malloc, free, memcpy_sync"),
        (variant(Minimal, free=None), TypeError, "lacks free"),
        (variant(Late, query_event=None), TypeError, "lacks query_event"),
        (variant(Minimal, name="cuda"), ValueError, "'cuda' is taken"),
        (variant(Minimal, name="opencl"), ValueError, "'opencl' is taken"),
        (variant(Minimal, name="a:b"), ValueError, "a:b"),
        (variant(Minimal, api_version=2), ValueError, "api_version 2"),
        (Minimal, TypeError, "an instance"),
    ],
)
def test_bad_plug_ins(target, error, words):
    with pytest.raises(error, match=words):
        register_target(target)


def copying(change):
    """A `memcpy_sync` whose arguments are changed."""
    return lambda self, *arguments: Minimal.memcpy_sync(self, *change(*arguments))


@pytest.mark.parametrize(
    ("base", "fault"),
    [
        (Minimal, {"free": None}),
        (Minimal, {"num_devices": lambda self: 0}),
        (Minimal, {"memcpy_sync": lambda *_: None}),
        (Minimal, {"memcpy_sync": copying(lambda d, _, *rest: (d, 0, *rest))}),
        (Minimal, {"memcpy_sync": copying(lambda d, o, s, _, *rest: (d, o, s, 0, *rest))}),
        (Minimal, {"memcpy_sync": copying(lambda *a: (*a[:4], a[4] * (a[5] != 3), a[5]))}),
        (Minimal, {"memcpy_sync": copying(lambda *a: (*a[:4], a[4] & ~3, a[5]))}),
        (Minimal, {"malloc": lambda self, size, device: Minimal.malloc(self, size % 9999, device)}),
        (Minimal, {"memcpy_2d": lambda *_: None}),
        (Minimal, {"get_device": lambda self: 0, "set_device": lambda *_: None}),
        (Late, {"stream_sync": lambda *_: None}),
        (Late, {"sync_event": lambda *_: None}),
        (Late, {"stream_wait_event": lambda *_: None}),
        (Late, {"query_event": lambda *_: True}),
        (Late, {"query_event": lambda *_: False}),
        (Late, {"malloc_pinned": lambda self, size: bytes(size)}),
    ],
)
def test_check_target_rejects_broken_targets(base, fault):
    check_target(variant(base))
    with pytest.raises(AssertionError):
        check_target(variant(base, **fault))
    assert not any(device.type.startswith("variant") for device in rs.devices())


def test_plug_ins_are_found_through_their_entry_point(tmp_path):
    (tmp_path / "toy.py").write_text(
        "from restride.runtime import get_target\n"
        "class Toy(type(get_target('cpu'))):\n    name = 'toy'\n"
    )
    (tmp_path / "toy-1.dist-info").mkdir()
    (tmp_path / "toy-1.dist-info/METADATA").write_text("Name: toy\nVersion: 1\n")
    (tmp_path / "toy-1.dist-info/entry_points.txt").write_text(
        "[restride.targets]\ntoy = toy:Toy\nabsent = not_installed:Target\n"
    )
    code = """
        import sys
        sys.path.append(sys.argv[1])
        import restride as rs
        print("toy:0" in rs.devices())
        try:
            rs.Device("absent")
        except rs.DeviceUnavailable as error:
            print(error)
    """
    assert run_python(code, tmp_path).splitlines() == [
        "True",
        "the plug-in 'absent' cannot load: No module named 'not_installed'",
    ]
