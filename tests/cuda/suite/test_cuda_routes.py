"""Which calls a copy makes, on what stream, and what it waits for."""

import gc
import weakref

import numpy as np
import pytest
from producers import pinned_like
from raw_cuda import WAITS, ForeignStream, Graph, call, count, counting, cudart, standin_only
from support import assert_same

import restride as rs
from restride.runtime import get_target, staging

IMAGE = np.arange(300 * 400, dtype="i4").reshape(300, 400)
two_gpus = pytest.mark.two_gpus


def values_in(array):
    return rs.to(array, "cpu", like=IMAGE)


def blank(shape, device, dtype="i4"):
    return rs.to(np.zeros(shape, dtype), device)


@standin_only
@pytest.mark.parametrize(
    ("to", "source", "dst_view", "src_view", "calls"),
    [
        ("cuda", "cuda", np.s_[:], np.s_[:], {"cudaMemcpyAsync": 1}),
        ("cuda", "cuda", np.s_[:, :300], np.s_[:, 7:307], {"rows": 1}),
        ("cuda", "cuda", np.s_[:, :300], "transposed", {"tiles": 1}),
        ("cuda", "cuda", np.s_[:, :200], np.s_[:, ::2], {"shuffle": 1}),
        ("cuda", "pinned", np.s_[:], np.s_[:], {"cudaMemcpyAsync": 1}),
        ("pinned", "cuda", np.s_[:], np.s_[:], {"cudaMemcpyAsync": 1}),
        ("cuda", "pinned", np.s_[:, :300], np.s_[:, 7:307], {"cudaMemcpy2DAsync": 1}),
        ("cuda", "pinned", np.s_[:, :30], np.s_[:, 7:37], {"rows": 1}),
        ("cuda", "pinned", np.s_[::-1], np.s_[:], {"cudaMemcpyAsync": 1, "rows": 1}),
        ("pinned", "cuda", np.s_[:, :200], np.s_[:, ::2], {"shuffle": 1}),
        ("pinned", "pinned", np.s_[:, :300], np.s_[:, 7:307], {"rows": 1}),
    ],
)
def test_device_and_pinned_copies_only_queue(to, source, dst_view, src_view, calls):
    def cut(array):
        return array[:, :300].T if src_view == "transposed" else array[src_view]

    dst, src, stream = blank(IMAGE.shape, to), rs.to(IMAGE, source), rs.Stream("cuda")
    with counting() as made:
        rs.copyto(dst[dst_view], cut(src), stream=stream)
    assert made == calls and not stream.query()
    stream.synchronize()
    assert stream.query()
    assert_same(values_in(dst[dst_view]), cut(IMAGE))


@standin_only
def test_memory_that_others_pinned_is_recognized_and_a_false_label_is_not_believed():
    dst, stream = blank((300, 30), "cuda"), rs.Stream("cuda")
    with counting() as made:
        rs.copyto(dst, (pinned := pinned_like(IMAGE))[:, :30], stream=stream)
    assert made == {"rows": 1}
    mislabelled = rs.Array.from_pointer(IMAGE.ctypes.data, IMAGE.shape, "i4", device="pinned")
    rs.copyto(dst, mislabelled[:, 1:31], stream=stream)
    out = rs.empty((2, 300, 30), "i4", device="cuda")
    rs.stack([pinned[:, :30], IMAGE[:, 1:31]], out=out, stream=stream)
    stream.synchronize()
    assert_same(values_in(out), np.stack([IMAGE[:, :30], values_in(dst)]))


@standin_only
def test_a_pitch_past_the_limit_is_not_given_to_cuda():
    wide, dst = rs.empty((3, 2**20 + 8), "u1", device="pinned"), blank((3, 2000), "cuda", "u1")
    wide[:, :2000] = np.arange(2000) % 251
    with counting(("cudaMemcpy2DAsync",)) as made:
        rs.copyto(dst, wide[:, :2000])
    assert not made
    assert_same(values_in(dst), wide[:, :2000])


@standin_only
@pytest.mark.parametrize("view", [np.s_[:], np.s_[:, ::2], np.s_[::-1, 5:]])
def test_pageable_memory_goes_through_the_ring(view):
    default = staging.swap_slot_bytes(1 << 16)
    with counting(("pageable copies", "cudaMemcpyAsync", "cudaHostAlloc")) as made:
        back = values_in(rs.to(IMAGE[view], "cuda"))
    staging.swap_slot_bytes(default)
    assert_same(back, IMAGE[view])
    assert made["pageable copies"] == 0 and made["cudaHostAlloc"] <= 12
    assert 8 <= made["cudaMemcpyAsync"] <= 20


@standin_only
def test_the_narrower_form_crosses_the_link():
    frames = np.arange(2 * 90 * 160 * 3, dtype="u1").reshape(2, 90, 160, 3)
    options = {"dtype": "f2", "layout": "NHWC->NCHW", "scale": [0.1, 0.2, 0.3], "clip": (0, 60)}
    with counting(("copied bytes", "shuffle")) as made:
        batch = rs.to(frames, "cuda", **options)
    assert made == {"copied bytes": frames.nbytes, "shuffle": 1}
    assert_same(values_in(batch), rs.to(frames, **options))


@standin_only
def test_a_batch_is_one_launch():
    image = rs.to(IMAGE, "cuda")
    pieces = [image[: 1 + n, n : 3 * n + 1] for n in range(60)]
    copies = [rs.empty(piece.shape, "i4", device="cuda") for piece in pieces]
    layers = [rs.to(IMAGE + n, "cuda") for n in range(32)]
    parked = [blank((40, 400), "pinned") for _ in layers]
    stream = rs.Stream("cuda")
    for operation in (
        lambda: rs.pad(image, 3, constant_values=(1, 2), stream=stream),
        lambda: rs.pad(image[:50, :50], 3, "reflect", stream=stream),
        lambda: rs.concatenate([piece[:1] for piece in pieces], 1, stream=stream),
        lambda: rs.copyto_many(copies, pieces, stream=stream),
        lambda: rs.copy_blocks(parked, layers, range(40), range(0, 280, 7), stream=stream),
    ):
        with counting() as made:
            operation()
        assert made == {"rows": 1}
    stream.synchronize()
    assert_same(values_in(copies[-1]), IMAGE[:60, 59:178])
    assert_same(parked[31], IMAGE[:280:7] + 31)


def test_more_pieces_than_a_launch_holds(schedule):
    image = rs.to(IMAGE, "cuda")
    copies = [blank((2, n), "cuda") for n in range(1, 300)]
    rs.copyto_many(copies, [image[:2, :n] for n in range(1, 300)])
    assert_same(
        values_in(rs.concatenate(copies, 1)), np.hstack([IMAGE[:2, :n] for n in range(300)])
    )


def test_host_packing_waits_for_a_download_into_its_source(schedule):
    pinned, stream = blank(IMAGE.shape, "pinned"), rs.Stream("cuda")
    rs.copyto(pinned, rs.to(IMAGE, "cuda"), stream=stream)
    out = rs.empty((2, 300, 200), "i4", device="cuda")  # with a pageable plane, both are packed
    rs.stack([pinned[:, ::2], IMAGE[:, ::2]], out=out, stream=stream)
    stream.synchronize()
    assert_same(values_in(out[0]), IMAGE[:, ::2])


def test_a_stream_follows_the_arrays_own(schedule):
    array, side = blank(IMAGE.shape, "cuda"), ForeignStream()
    rs.copyto(array, 7)
    pinned = rs.to(array, "pinned", like=IMAGE, stream=side)
    side.synchronize()
    assert (pinned == 7).all()


@standin_only
def test_arrays_live_until_their_work_is_done():
    pinned, side = pinned_like(IMAGE), ForeignStream()
    result, alive = rs.to(pinned, "cuda", stream=side), weakref.ref(pinned)
    del pinned
    gc.collect()
    assert alive() is not None
    rs.Stream.wrap(side).synchronize()
    assert alive() is None
    assert_same(values_in(result), IMAGE)


@standin_only
def test_a_backlog_on_a_foreign_stream_costs_each_call_one_query():
    dst, src, side = blank(9, "cuda"), blank(9, "cuda"), ForeignStream()
    with counting(("cudaEventQuery",)) as made:
        for _ in range(50):
            rs.copyto(dst, src, stream=side)
    assert made["cudaEventQuery"] <= 50


@pytest.mark.parametrize(
    ("protocol", "error"), [((1, 0), TypeError), ((0, -5), ValueError), ((0, "x"), TypeError)]
)
def test_a_bad_stream_is_refused(protocol, error):
    stream = type("Stream", (), {"__cuda_stream__": lambda self: protocol})()
    with pytest.raises(error):
        rs.copyto(blank(3, "cuda"), 0, stream=stream)


@two_gpus
@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-1, 3::2]])
@pytest.mark.parametrize("given", [None, "cuda:0", "cuda:1"])
def test_between_two_gpus(schedule, view, given):
    stream, source = given and rs.Stream(given), rs.to(rs.to(IMAGE, "pinned"), "cuda:1")
    default = staging.swap_slot_bytes(1 << 13)
    result = rs.to(source[view], "cuda:0", stream=stream)
    staging.swap_slot_bytes(default)
    rs.copyto(source, 0, stream=stream if given == "cuda:1" else None)
    if stream:
        stream.synchronize()
    assert result.device == "cuda:0"
    assert_same(values_in(result), IMAGE[view])


@standin_only
def test_copies_between_gpus_do_not_block():
    source, dst = rs.to(IMAGE, "cuda:1"), blank((200, 300), "cuda:0")
    with counting() as made:
        rs.copyto(dst, source[:, ::2].T)
    assert made["cudaMemcpyPeerAsync"] == 1 and made.total() == 3
    assert "straight to the other" in rs.explain(dst, source[:, ::2].T)


@two_gpus
def test_the_current_device_is_the_default_and_is_kept():
    with rs.DeviceGuard("cuda:1"):
        array, side = rs.to(IMAGE, "cuda"), ForeignStream()
        assert rs.copy(blank(3, "cuda:0")).device == "cuda:0" and rs.Device("cuda").index == 1
    assert array.device == rs.Stream.wrap(side).device == "cuda:1"
    assert_same(values_in(rs.pad(array, 1)), np.pad(IMAGE, 1))
    with pytest.raises(ValueError, match="cuda:1"):
        rs.copy(blank(3, "cuda:0"), stream=side)


def test_a_graph_replays_kernels_tables_operands_and_fills(schedule):
    stream, pinned = rs.Stream("cuda"), blank(IMAGE.shape, "pinned")
    out, picked = blank((302, 402), "pinned"), blank(9000, "cuda")
    indices, scale = np.arange(9000)[::-1] * 13, np.arange(400) % 3

    def work(image):
        image = rs.to(image, "cuda", stream=stream)
        rs.copyto(image[1:], image[:-1], stream=stream)
        rs.take(image, indices, out=picked, stream=stream)
        padded = rs.pad(
            rs.to(image, scale=scale, stream=stream), 1, constant_values=5, stream=stream
        )
        rs.copyto(out, padded, stream=stream)

    call("cudaDeviceSynchronize")
    with Graph(stream) as graph:
        work(pinned)
    assert not out.any()
    for offset in (0, 1):
        pinned[...] = IMAGE + offset
        graph.run()
        shifted = np.vstack([pinned[:1], pinned[:-1]])
        assert_same(values_in(picked), shifted.take(indices))
        assert_same(out, np.pad(shifted * scale, 1, constant_values=5).astype("i4"))
        rs.empty_cache()


@standin_only
def test_a_graph_holds_its_temporaries_until_it_goes():
    stream, array, before = rs.Stream("cuda"), blank(100, "cuda"), count("device bytes")
    with Graph(stream) as graph:
        rs.copyto(array, array[::-1], stream=stream)
    rs.empty_cache()
    assert count("device bytes") == before + 400
    del graph
    rs.empty_cache()
    assert count("device bytes") == before


def test_a_capture_refuses_the_host_and_survives():
    stream, other, array = rs.Stream("cuda"), rs.Stream("cuda"), blank(IMAGE.shape, "cuda")
    dropped = [rs.copy(array, stream=stream), rs.copy(array, stream=other), blank(5, "pinned")]
    call("cudaDeviceSynchronize")
    with Graph(stream) as graph:
        for dst, src in ((array, IMAGE), (IMAGE.copy(), array)):
            with pytest.raises(rs.DeviceError, match="capturing"):
                rs.copyto(dst, src, stream=stream)
        with pytest.raises(rs.DeviceError, match="capturing"):
            rs.take(array, array[0], stream=stream)
        dropped.clear()
        rs.copyto(array, 3, stream=stream)
    graph.run()
    assert (values_in(array) == 3).all()


@pytest.mark.parametrize("device", ["cuda", "pinned"])
def test_running_out_of_memory(device):
    with pytest.raises(MemoryError, match=str(1 << 46)):
        rs.empty(1 << 46, "u1", device=device)
    assert_same(values_in(rs.to(IMAGE, device)), IMAGE)


@standin_only
@pytest.mark.parametrize("function", ["cudaLaunchKernel", "cudaMemcpyAsync", "cudaEventRecord"])
def test_a_failure_names_the_call_and_the_error(function):
    array = blank(IMAGE.shape, "cuda")
    cudart.standin_fail(function.encode(), 701)
    with pytest.raises(rs.DeviceError, match=f"{function}.*cudaErrorLaunchOutOfResources"):
        rs.copyto(array[::-1], IMAGE[::-1, ::-1].T.copy().T)
    assert cudart.cudaGetLastError() == 0
    rs.copyto(array, IMAGE)
    assert_same(values_in(array), IMAGE)


@standin_only
def test_pinned_blocks_are_exact_reused_and_bounded():
    limit, before = rs.memory_stats()["cache_limit"], count("pinned bytes")
    with counting(("cudaHostAlloc", "pinned bytes")) as made:
        for _ in range(3):
            rs.empty(12345, "u1", device="pinned")
    assert made == {"cudaHostAlloc": 1, "pinned bytes": 12345}
    for extra in range(3):
        rs.empty(limit // 2 - extra, "u1", device="pinned")
    assert count("pinned bytes") - before <= limit == count("release threshold")


@pytest.mark.parametrize("name", ["cuda", "pinned"])
def test_the_targets_refuse_misuse(name):
    target = get_target(name)
    handle = target.malloc(16, 0)
    with pytest.raises(ValueError, match="leave a buffer"):
        target.memcpy_sync(handle, 0, b"1234", 2, 4, 1)
    target.free(handle)
    with pytest.raises(ValueError, match="in use"):
        target.free(handle)
    with pytest.raises(ValueError, match="-1"):
        target.malloc(-1, 0)


@standin_only
def test_chunks_of_a_pinned_block_never_need_the_host():
    pinned, stream = rs.to(IMAGE, "pinned"), rs.Stream("cuda")
    default = staging.swap_slot_bytes(1 << 10)
    with counting() as made:
        result = rs.to(pinned.T, "cuda", stream=stream)
    staging.swap_slot_bytes(default)
    assert made["rows"] > 50 and not made.keys() & set(WAITS)
    assert_same(rs.to(result, "cpu", like=IMAGE, stream=stream), IMAGE.T)


def test_places_and_contexts_reach_the_gpu():
    place, context = rs.Place("cuda", "int32", "NCHW"), rs.DeviceContext("cuda")
    assert place.target is rs.runtime.TargetType.CUDA
    assert rs.runtime.place_type_to_device(rs.runtime.PlaceType.GPU) == "cuda:0"
    start = context.stream.record()
    result = rs.to(IMAGE.reshape(2, 50, 300, 4), place, layout="NHWC", stream=context)
    assert start.elapsed_time(context.stream.record()) > 0
    assert_same(values_in(result), IMAGE.reshape(2, 50, 300, 4).transpose(0, 3, 1, 2))


def test_explain_names_the_kernel():
    dst, src = blank((400, 300), "cuda"), blank((300, 400), "cuda")
    assert "launch: tiles<Copy<4>>" in rs.explain(dst, src.T)
    assert "cudaMemcpyAsync" in rs.explain(src, blank((300, 400), "cuda"))
    assert "launch: rows" in rs.explain(src, 1) and "staging ring" in rs.explain(src, IMAGE)
    assert "launch: rows" in rs.explain(src[:, :9], blank((300, 400), "pinned")[:, :9])
