"""Contexts, what fuses and what does not, scratch memory, and the arguments of a run."""

import copy
import gc
import multiprocessing
import pickle
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import jax.numpy as jnp
import numpy as np
import pytest
import torch
from support import allocations, assert_same, random_numbers, run_python, trials
from targets import DEVICES, Late, Minimal, fresh

import restride as rs
from restride import MemoryType, TensorInfo
from restride.host.kernels import table
from restride.workload import arena, workloads

USER, AUXILIARY, VIRTUAL = MemoryType.USER, MemoryType.AUXILIARY, MemoryType.VIRTUAL
RNG = np.random.default_rng(0)
IMAGE = RNG.integers(256, size=(37, 53, 3), dtype="u1")
FLOATS = RNG.normal(size=(37, 53)).astype("f4") * 50


def build(function, *examples):
    return rs.WorkloadContext().build(function, *examples)


def kinds(workload):
    return [info.memory_type for info in workload.context.tensors.values()]


def passes(workload):
    return workload.explain().count("\npass ")


def letterbox(frame, slot):
    x = rs.to(frame[..., ::-1], dtype="float16", layout="HWC->CHW", scale=[0.1, 0.2, 0.3])
    return rs.pad(x, ((0, 0), (8, 8), (0, 0)), constant_values=0.5, out=slot)


def round_twice(x):
    return rs.to(rs.to(x, dtype="f2"), dtype="i1")


def new_slot():
    return np.zeros((3, 53, 53), "f2")


def test_ids_come_from_one_counter():
    context, info = rs.WorkloadContext(), TensorInfo((5, 7), "float32")
    made = [
        context.register_user_tensor(info),
        context.register_user_tensor(IMAGE),
        context.create_virtual_tensor(info),
        context.create_auxiliary_tensor(info),
    ]
    assert [each.id for each in made] == list(context.tensors) == [1, 2, -3, 4]
    assert [each.memory_type for each in made] == [USER, USER, VIRTUAL, AUXILIARY]
    assert [context.get_tensor_info(each.id) for each in made] == made
    assert [entry.size for entry in context.memory_map.values()] == [0, 0, 0, 140]
    assert context.memory_map[4].alignment == 64
    assert (info.id, info.memory_type) == (None, None)
    with pytest.raises(ValueError, match="id 1"):
        context.register_user_tensor(made[0])
    with pytest.raises(KeyError, match="3"):
        context.get_tensor_info(3)
    for mapping in (context.tensors, context.memory_map):
        with pytest.raises(TypeError):
            mapping[9] = info


def test_a_context_serves_several_workloads():
    context = rs.WorkloadContext()
    shared = context.register_user_tensor(FLOATS)
    first, second = context.build(round_twice, shared), context.build(rs.copy, shared)
    assert kinds(first) == [USER, AUXILIARY, USER, USER]
    assert "tensor 1 -> tensor 4" in second.explain()
    assert_same(first(FLOATS), round_twice(FLOATS))
    assert_same(second(FLOATS), FLOATS)


def test_declared_tensors_serve_as_temporaries():
    context = rs.WorkloadContext()
    kept, gone = context.create_auxiliary_tensor(FLOATS), context.create_virtual_tensor(FLOATS)
    halves = context.create_virtual_tensor(TensorInfo(FLOATS.shape, "f2"))

    def function(x):
        rs.copyto_many([gone, kept, halves], [x[::-1], gone, kept])
        return rs.to(halves, dtype="i1")

    workload = context.build(function, FLOATS)
    assert kinds(workload) == [AUXILIARY, VIRTUAL, VIRTUAL, USER, AUXILIARY, USER]
    assert passes(workload) == 3
    assert_same(workload(FLOATS), round_twice(FLOATS[::-1]))


def test_the_context_names_its_hardware(level):
    host, opencl = rs.WorkloadContext("cpu"), rs.WorkloadContext("opencl")
    assert (host.device, host.language, host.target) == ("cpu", "cython", table.current_level())
    device = rs.runtime.get_target("opencl").context().devices[0]
    assert (opencl.device, opencl.target) == ("opencl:0", device.name.strip())
    assert rs.WorkloadContext("minimal:1").target == "minimal"


def test_tensor_info_is_an_immutable_description():
    info = TensorInfo((4, 6, 3), "bfloat16", "opencl")
    view = info[1:, ::-2].transpose(2, 0, 1)
    assert (type(view), view.shape, view.strides) == (TensorInfo, (3, 3, 3), (2, 36, -12))
    assert info.reshape(-1).view("u1").shape == (144,) and view.device == "opencl:0"
    assert info == pickle.loads(pickle.dumps(info)) != view
    assert len({info, TensorInfo((4, 6, 3), "bfloat16", "opencl")}) == 1
    for name in ("shape", "dtype", "id", "memory_type"):
        with pytest.raises(AttributeError):
            setattr(info, name, 1)
    with pytest.raises(ValueError, match="no view"):
        info.T.reshape(-1)
    with pytest.raises(TypeError, match="object"):
        TensorInfo(3, object)


FUSED = {
    "views and permutes": lambda x: rs.copy(rs.ascontiguousarray(x[3:, ::-2].T)[::-1, 1:], "F"),
    "a conversion, then padding": lambda x: rs.pad(rs.to(x, dtype="f2", scale=0.3), 2, "reflect"),
    "padding, then a conversion": lambda x: rs.to(rs.pad(x, 2), dtype="f4", scale=[1, 2] * 3 + [4]),
    "joining and splitting": lambda x: rs.stack(rs.split_copy(rs.concatenate([x, x[::-1]]), 2), -1),
    "widening, then arithmetic": lambda x: rs.to(rs.to(x, dtype="f4"), scale=1 / 255),
    "arithmetic, then narrowing": lambda x: rs.to(rs.to(x, dtype="f4", scale=0.7), dtype="f2"),
    "a gather": lambda x: rs.to(rs.take(rs.copy(x[::-1]), [5, 1, 2, 2], 1), dtype="f4"),
    "a reshape of whole axes": lambda x: rs.copy(rs.to(x, layout="HWC->CHW").reshape(3, -1)[::-1]),
    "bytes": lambda x: rs.copy(rs.copy(x.reshape(len(x), -1)[:, 1:]).view("u2")[::-1]),
}


@pytest.mark.parametrize("case", FUSED)
def test_what_composes_takes_one_pass_and_no_memory(case):
    image = RNG.integers(256, size=(137, 153, 3), dtype="u1")  # the counters skip tiny arrays
    workload, expected = build(FUSED[case], image), FUSED[case](image)
    assert (passes(workload), workload.scratch_bytes) == (1, 0)
    assert VIRTUAL in kinds(workload) and AUXILIARY not in kinds(workload)
    before = rs.memory_stats()
    result = workload(image)
    after = rs.memory_stats()
    assert after["allocations"] - before["allocations"] == 1
    assert after["live_bytes"] - before["live_bytes"] == result.nbytes
    assert_same(result, expected)
    assert result.strides == expected.strides and result.flags.owndata


@pytest.mark.parametrize(
    ("function", "size"),
    [
        (round_twice, FLOATS.size * 2),
        (lambda x: rs.copy(x.T.reshape(37, 53).T, "C"), FLOATS.nbytes),
    ],
    ids=["two roundings", "a reshape across permuted axes"],
)
def test_what_does_not_compose_gets_an_auxiliary(function, size):
    workload = build(function, FLOATS)
    assert (kinds(workload), passes(workload)) == ([USER, AUXILIARY, USER], 2)
    assert workload.scratch_bytes == workload.context.memory_map[2].size == size
    assert_same(workload(FLOATS), function(FLOATS))


def test_later_runs_allocate_only_their_results():
    x = np.tile(FLOATS, 9)
    workload = build(round_twice, x)
    for expected in (2, 1, 1):
        before = allocations()
        workload(x)
        assert allocations() == before + expected


def where(x):
    result = rs.copy(x)
    rs.copyto(result, x[::-1], where=FLOATS > 0)
    return result


@pytest.mark.parametrize(
    "function",
    [
        lambda x: rs.copy(rs.pad(x[::2], 3, "mean").T),
        lambda x: rs.to(x, dtype="c8", scale=1 + 2j)[1:],
        lambda x: rs.to(rs.to(x, dtype="U12"), dtype="f8"),
        lambda x: rs.to(rs.to(x.T, dtype="c16"), dtype="c8"),
        lambda x: rs.to(rs.ascontiguousarray(x.T, ">f8"), dtype="f2"),
        where,
    ],
)
def test_work_with_no_kernel_of_its_own(function):
    workload = pickle.loads(pickle.dumps(build(function, FLOATS)))
    for x in (FLOATS, np.asfortranarray(FLOATS[::-1])):
        assert_same(workload(x), function(x))


def test_unused_and_overwritten_steps_are_dropped():
    def function(x, out):
        rs.pad(round_twice(x), 3)
        rs.copyto(out, 7)
        rs.copyto(out[1:], x[1:])

    out = np.empty_like(FLOATS)
    workload = build(function, FLOATS, out)
    assert workload(FLOATS, out) is None
    assert (passes(workload), workload.scratch_bytes) == (1, 0)
    assert f"writes {out.nbytes} bytes" in workload.explain()
    assert (out[0] == 7).all() and (out[1:] == FLOATS[1:]).all()


def test_a_temporary_may_be_written_again_and_again():
    def function(x):
        row, result = rs.empty(53, "f2"), rs.empty(x.shape, "f2")
        for number in range(len(x)):
            rs.copyto(row, x[number])
            rs.copyto(result[-1 - number], row)
        return result

    workload = build(function, FLOATS)
    assert (kinds(workload), passes(workload)) == ([USER, VIRTUAL, USER], 1)
    assert_same(workload(FLOATS), FLOATS[::-1].astype("f2"))


def test_explain():
    assert build(letterbox, IMAGE, new_slot()).explain().splitlines() == [
        "<Workload letterbox on cpu>: 1 pass, 0 bytes of scratch",
        f"pass 1: reads {IMAGE.nbytes + 4} bytes, writes {new_slot().nbytes} bytes",
        "  a constant -> tensor 2: copied, in 2 moves",
        "  tensor 1 -> tensor 2: converted, in 1 move",
        "tensor 1: user, (37, 53, 3) uint8 on cpu, argument frame",
        "tensor 2: user, (3, 53, 53) float16 on cpu, argument slot",
        "tensor -3: virtual, (3, 37, 53) float16 on cpu",
    ]


def test_constants_are_taken_converted_and_uploaded_once():
    target = fresh(Minimal)
    device, logo, scale = f"{target.name}:0", np.ones((8, 64)), np.full(64, 2.0)

    def function(x):
        return rs.concatenate([rs.to(logo, device, dtype="f4", scale=scale), x])

    x = rs.to(np.zeros((2, 64), "f4"), device)
    workload = rs.WorkloadContext(device).build(function, x)
    logo[:] = scale[:] = 5
    uploads = target.calls["HtoD"]
    results = [workload(x), workload(x[::-1])]
    assert target.calls["HtoD"] == uploads
    assert "converted" not in workload.explain()
    for result in results:
        assert np.asarray(rs.to(result, "cpu")).tolist() == [[2] * 64] * 8 + [[0] * 64] * 2


@pytest.mark.parametrize("device", DEVICES)
def test_virtual_tensors_take_no_memory_on_any_device(device):
    def function(frame, slot):
        letterbox(rs.to(frame, device), slot)

    def counters():
        stats = rs.memory_stats()
        return stats["allocations"], stats["targets"].get(rs.Device(device).type, {}).get(
            "allocations"
        )

    slot = rs.to(new_slot(), device)
    workload = rs.WorkloadContext(device).build(function, IMAGE, slot)
    workload(IMAGE, slot)
    before = counters()
    workload(IMAGE, slot)
    assert counters() == before
    assert_same(np.asarray(rs.to(slot, "cpu")), letterbox(IMAGE, new_slot()))


def test_auxiliaries_share_an_arena():
    def function(x):
        for dtype in ["f2", "f8", "f4", "f2", "f8", "f2"]:
            x = rs.to(x, dtype=dtype, scale=1.01)
        return x

    workload = build(function, FLOATS)
    assert kinds(workload).count(AUXILIARY) == 5
    assert 12 * FLOATS.size <= workload.scratch_bytes < 12 * FLOATS.size + 128
    assert_same(workload(FLOATS), function(FLOATS))


def test_the_arena_is_within_a_tenth_of_the_most_that_is_live():
    for rng in trials(200):
        starts = np.sort(rng.integers(30, size=rng.integers(1, 30))).tolist()
        blocks = [
            arena.Block(64 * int(rng.integers(1, 1000)), start, start + int(rng.geometric(0.4)))
            for start in starts
        ]
        placed = list(zip(arena.place(blocks), blocks, strict=True))
        most_live = 0
        for time in starts:
            live = sorted((at, at + b.size) for at, b in placed if b.first <= time <= b.last)
            edges = [edge for span in live for edge in span]
            assert edges == sorted(edges) and edges[0] >= 0
            most_live = max(most_live, sum(stop - start for start, stop in live))
        assert max(at + block.size for at, block in placed) <= 1.1 * most_live


@pytest.mark.parametrize("device", ["cpu", "opencl:0"])
def test_the_caller_may_supply_the_arena(device):
    def function(x, out):
        rs.copyto(out, round_twice(x))

    x, out = rs.to(FLOATS, device), rs.empty(FLOATS.shape, "i1", device=device)
    workload = rs.WorkloadContext(device).build(function, x, out)
    scratch = rs.to(np.zeros(workload.scratch_bytes, "u1"), device)
    workload(x, out, scratch=scratch)
    assert_same(np.asarray(rs.to(out, "cpu")), round_twice(FLOATS))
    assert np.asarray(rs.to(scratch, "cpu")).tobytes() == FLOATS.astype("f2").tobytes()
    for wrong, message in [
        (scratch[1:], "scratch has 3921 bytes"),
        (scratch[::2], "scratch must be contiguous"),
        (x, "scratch overlaps argument x"),
        (rs.empty(9999, "u1", device="minimal"), "scratch is on minimal:0"),
    ]:
        with pytest.raises(ValueError, match=message):
            workload(x, out, scratch=wrong)


def test_each_stream_has_its_own_arena():
    device = f"{fresh(Late).name}:0"
    context = rs.WorkloadContext(device)
    between = context.create_auxiliary_tensor(TensorInfo(64, "u1", device))
    workload = context.build(
        lambda x, y: rs.copyto_many([between, y], [x, between]), *[TensorInfo(64, "u1", device)] * 2
    )
    x, y = rs.empty((2, 64), "u1", device=device)
    streams = [rs.Stream(device), rs.Stream(device)]
    before = rs.memory_stats()["targets"][context.device.type]["allocations"]
    for stream in streams * 3:
        workload(x, y, stream=stream)
    assert rs.memory_stats()["targets"][context.device.type]["allocations"] == before + 2
    for stream in streams:
        stream.synchronize()


def test_a_run_plans_only_for_new_strides(monkeypatch):
    workload, plans = build(letterbox, IMAGE, new_slot()), []
    make_plan = workloads.make_plan
    monkeypatch.setattr(workloads, "make_plan", lambda *a: plans.append(a) or make_plan(*a))
    batch = np.zeros((4, 3, 53, 53), "f2")
    for frame, count in [(IMAGE.copy(), 0), (IMAGE[::-1], 1), (IMAGE, 1), (IMAGE.copy()[::-1], 1)]:
        for slot in batch:
            assert workload(frame, slot) is slot
            assert_same(slot, letterbox(frame, new_slot()))
        assert len(plans) == count


def test_any_strides_will_do_for_a_reshaped_argument():
    def function(x, out):
        rs.copyto(out.reshape(53, 37).T, x.reshape(53, 37).T[::-1])

    workload = build(function, FLOATS, FLOATS)
    for rng in trials(30):
        x, out = random_numbers(rng, (37, 53), "f4", True), random_numbers(rng, (37, 53), "f4")
        workload(x, out)
        assert_same(out, x.reshape(53, 37)[:, ::-1].reshape(37, 53))


def test_overlapping_arguments_give_the_eager_result():
    def function(a, b):
        rs.copyto(b, rs.copy(a.T))
        rs.copyto(a[0], b[1])

    workload = build(function, FLOATS[:9, :9], FLOATS[:9, :9])
    for cut in [np.s_[20:29, :9], np.s_[:9, :9], np.s_[2:11, 1:10], np.s_[20:29, :9]]:
        ours, eager = FLOATS.copy(), FLOATS.copy()
        workload(ours[:9, :9], ours[cut])
        function(eager[:9, :9], eager[cut])
        assert_same(ours, eager)


def test_overlap_is_found_among_many_arrays():
    shape = [TensorInfo((4, 4), "f4")] * 9
    workload = build(lambda dsts, srcs: rs.copyto_many(dsts, [s.T for s in srcs]), shape, shape)
    for rng in trials(200):
        ours = [rng.random((4, 4), "f4") for _ in range(30)]
        eager = copy.deepcopy(ours)
        chosen = rng.choice(30, 18, replace=rng.random() < 0.5)
        arrays = [ours[n][:] if rng.random() < 0.3 else ours[n] for n in chosen]
        workload(arrays[:9], arrays[9:])
        rs.copyto_many([eager[n] for n in chosen[:9]], [eager[n].T for n in chosen[9:]])
        assert_same(np.array(ours), np.array(eager))


def test_results_are_of_the_arguments_library():
    workload = build(lambda x: {"a": rs.copy(x.T, "C"), "b": (round_twice(x), "text")}, FLOATS)
    for wrap in (np.asarray, torch.from_numpy, jnp.asarray, rs.asarray):
        x = wrap(FLOATS)
        result = workload(x)
        assert type(result["a"]) is type(result["b"][0]) is type(x) and result["b"][1] == "text"
        assert_same(np.asarray(result["a"]), FLOATS.T)
    like = pickle.loads(pickle.dumps(build(lambda x: rs.copy(x, like=torch.empty(0)), FLOATS)))
    assert type(like(FLOATS)) is torch.Tensor


def test_results_are_new_in_each_run():
    workload = build(lambda x: (rs.ascontiguousarray(x), rs.copy(IMAGE), x[1:].T), FLOATS)
    x = FLOATS[::-1]
    first, second = workload(x), workload(x)
    assert first[0].flags.c_contiguous and not np.shares_memory(first[1], second[1])
    assert np.shares_memory(first[2], x)
    for result, expected in zip(first, (x, IMAGE, x[1:].T), strict=True):
        assert_same(result, expected)


def test_pytorch_flags_and_version_counters():
    z, out = torch.randn(5, 4, dtype=torch.complex64), torch.zeros(4, 5, dtype=torch.complex64)
    workload = build(lambda x, y: rs.copyto(y, x.T), z, out)
    for x, y in [(z, out), (z.conj(), out), (z, out.conj()), (z.conj(), out.conj())]:
        version = y._version
        workload(x, y)
        assert torch.equal(y, x.T) and y._version > version


@pytest.mark.parametrize("shape", [(), (0, 3), (1,) * 64, (2,) * 12])
def test_unusual_shapes(shape):
    x = np.arange(np.prod(shape), dtype="f4").reshape(shape)
    assert_same(build(lambda x: round_twice(x.T), x)(x), round_twice(x.T))


def test_lists_of_arrays():
    sources = [RNG.random(n % 7 + 1) for n in range(100)]
    workload = build(rs.copyto_many, sources, sources)
    assert passes(workload) == 1
    for _ in range(3):
        targets = [np.zeros_like(source) for source in sources]
        workload(targets, tuple(sources))
        assert_same(np.concatenate(targets), np.concatenate(sources))
    with pytest.raises(ValueError, match="dsts has 99 arrays"):
        workload(targets[1:], sources)
    with pytest.raises(ValueError, match=r"argument srcs\[0\] has shape"):
        workload(targets, sources[::-1])


class WithUnits(np.ndarray):
    def __array_function__(self, *arguments):
        return NotImplemented


def test_bad_arguments_are_named_and_nothing_is_written():
    slot, frozen = new_slot(), new_slot()
    frozen.flags.writeable = False
    workload = build(letterbox, IMAGE, slot)
    workload(IMAGE, new_slot())
    repeating = np.lib.stride_tricks.as_strided(slot, strides=(0, 106, 2))
    for arguments, error, message in [
        ((IMAGE,), TypeError, r"takes 2 arguments \(frame, slot\), not 1"),
        ((IMAGE[1:], slot), ValueError, r"argument frame has shape \(36, 53, 3\)"),
        ((IMAGE.view("i1"), slot), TypeError, "argument frame has dtype int8"),
        ((rs.to(IMAGE, "opencl"), slot), ValueError, "argument frame is on opencl:0"),
        ((IMAGE.view(WithUnits), slot), TypeError, "argument frame: a WithUnits has its own"),
        ((IMAGE, frozen), ValueError, "argument slot: .* read-only"),
        ((IMAGE, repeating), ValueError, "argument slot: .* overlaps itself"),
        ((TensorInfo(IMAGE.shape, "u1"), slot), TypeError, "argument frame: cannot read"),
    ]:
        with pytest.raises(error, match=message):
            workload(*arguments)
    assert not slot.any()
    assert_same(workload(IMAGE, slot), letterbox(IMAGE, new_slot()))


@pytest.mark.parametrize(
    "read",
    [
        np.asarray,
        memoryview,
        np.from_dlpack,
        lambda x: bool(x[0]),
        lambda x: float(x[0]),
        lambda x: x[0] == 1,
        lambda x: x.pointer,
        lambda x: rs.take(FLOATS, x),
        lambda x: rs.to(np.ones(4), scale=x),
        lambda x: rs.pad(FLOATS, 1, constant_values=x[0]),
    ],
)
def test_a_traced_tensor_has_no_values(read):
    with pytest.raises(TypeError, match="cannot read the values of argument counts"):
        build(lambda counts: read(counts), TensorInfo(4, "i8"))
    assert_same(rs.copy(FLOATS), FLOATS)  # the failed build has ended


def test_bad_examples_are_named():
    with pytest.raises(TypeError, match="argument slot has the dtype object"):
        build(letterbox, IMAGE, None)
    with pytest.raises(TypeError, match=r"argument frame: .* mask"):
        build(letterbox, np.ma.masked_array(IMAGE), new_slot())
    with pytest.raises(TypeError, match="missing 1 required positional argument: 'slot'"):
        build(letterbox, IMAGE)


def test_tensors_stay_in_their_own_build():
    foreign, leaked = rs.WorkloadContext().register_user_tensor(FLOATS), []
    with pytest.raises(ValueError, match="argument x belongs to another WorkloadContext"):
        build(round_twice, foreign)
    with pytest.raises(ValueError, match="tensor 1 belongs to another WorkloadContext"):
        build(lambda x: rs.copyto(x, foreign), FLOATS)
    workload = build(lambda x: leaked.append(rs.copy(x)), FLOATS)
    with pytest.raises(ValueError, match="tensor -2 belongs to another workload"):
        workload.context.build(lambda x: rs.copyto(x, leaked[0]), FLOATS)
    with pytest.raises(TypeError, match="cannot read"):
        rs.copy(leaked[0])
    with pytest.raises(TypeError, match="inside a build"):
        build(workload, FLOATS)


def test_writes_that_no_run_could_make_are_refused():
    captured = np.zeros_like(FLOATS)
    for write in (rs.copyto, lambda dst, src: rs.copyto(dst, src, where=FLOATS > 0)):
        with pytest.raises(ValueError, match="pass it as an argument"):
            build(lambda x, write=write: write(captured, x), FLOATS)
    with pytest.raises(ValueError, match="read-only"):
        build(lambda x: rs.copyto(x.T.reshape(-1), 0), FLOATS)
    assert not captured.any()


def test_other_threads_run_eagerly_during_a_build():
    seen = []

    def function(x):
        thread = threading.Thread(target=lambda: seen.append(rs.copy(FLOATS)))
        thread.start()
        thread.join()

    build(function, FLOATS)
    assert_same(seen[0], FLOATS)


@pytest.mark.parametrize("device", ["cpu", "opencl:0"])
def test_concurrent_runs(device):
    inputs = [RNG.normal(size=(200, 300)).astype("f4") * 50 for _ in range(4)]
    workload = build(lambda x: rs.to(round_twice(rs.to(x, device)), "cpu", like=x), inputs[0])

    def run(x):
        expected = round_twice(x)
        return all(np.array_equal(workload(x), expected) for _ in range(100))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(run, [inputs[0], inputs[1][::-1], *inputs[2:]]))


@pytest.mark.parametrize(("side", "releases"), [(8, False), (1000, True)])
def test_a_run_on_the_host_releases_the_gil_unless_it_is_small(side, releases):
    code = """
        import sys, threading, numpy as np, restride as rs
        x, y = np.ones((2, int(sys.argv[1]), int(sys.argv[1])), "f4")
        twice = lambda x, y: rs.to(rs.to(x.T, dtype="f2"), dtype="i1", out=y.view("i1")[:, ::4])
        workload = rs.WorkloadContext().build(twice, x, y)
        workload(x, y)
        gate, ran = threading.Lock(), []
        gate.acquire()
        sys.setswitchinterval(1000)  # from here on, only a call that lets go passes the GIL on
        threading.Thread(target=lambda: ran.append(gate.acquire())).start()
        gate.release()
        for _ in range(10_000):
            workload(x, y)
            if ran:
                break
        print(bool(ran))
    """
    assert run_python(code, side) == str(releases)


def test_a_workload_keeps_no_array():
    x = np.tile(FLOATS, 9)
    workload = build(round_twice, x)
    watched = [weakref.ref(x), weakref.ref(workload(x))]
    del x
    assert [each() for each in watched] == [None, None]
    gc.collect()
    before = rs.memory_stats()["live_bytes"]
    del workload
    assert rs.memory_stats()["live_bytes"] == before - 18 * FLOATS.size


def test_a_workload_goes_to_another_process():
    workload = build(lambda x: rs.pad(rs.to(x, dtype="f4", shift=[1, 2, 3]), 1), IMAGE)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert_same(pool.apply(workload, (IMAGE,)), workload(IMAGE))
    assert pickle.loads(pickle.dumps(workload)).explain() == workload.explain()
    assert_same(copy.deepcopy(workload)(IMAGE), workload(IMAGE))


def test_long_chains_and_wide_joins_stay_small():
    def doubling(x):
        for _ in range(18):
            x = rs.concatenate([x, x[::-1]])
        return x

    def columns(x):
        return rs.to(rs.stack([rs.copy(row) for row in x], -1), dtype="f4")

    for function, x in [(doubling, IMAGE[0, 0]), (columns, np.arange(9000).reshape(3000, 3))]:
        workload = build(function, x)
        assert sum(map(len, workload._first.passes)) <= 3000
        assert_same(workload(x), function(x))


def test_importing_restride_leaves_workloads_out():
    code = "import sys, restride; print(any('workload' in name for name in sys.modules))"
    assert run_python(code) == "False"
