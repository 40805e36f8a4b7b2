"""Workloads on CUDA: random chains, and runs that are captured in a graph."""

import re

import numpy as np
import pytest
from raw_cuda import Graph, call, counting, standin_only
from support import assert_same
from test_workload_chains import check_random_chains

import restride as rs

FRAMES = np.random.default_rng(0).integers(256, size=(2, 18, 32, 3), dtype="u1")
LOGO = np.arange(32.0)


def letterbox(frame, slot, device="cuda"):
    x = rs.to(frame[..., ::-1], device, dtype="float16", layout="HWC->CHW", scale=1 / 255)
    rs.pad(x, ((0, 0), (7, 7), (0, 0)), out=slot)


def with_scratch(frame, slot, device="cuda"):
    halves = rs.empty(slot.shape, "float16", device=device)
    letterbox(frame, halves, device)
    rs.to(halves, scale=0.3, out=slot)
    rs.copyto(slot[:, 0], LOGO)


def expected(function, frame):
    slot = np.empty((3, 32, 32), "f2")
    function(frame, slot, "cpu")
    return slot


def fetch(array, stream=None):
    return rs.to(array, "cpu", like=FRAMES, stream=stream)


def test_the_context_names_the_gpu():
    context = rs.WorkloadContext("cuda")
    assert (context.device, context.language) == ("cuda:0", "cuda")
    assert re.fullmatch(r"sm_\d{2,3}", context.target)


@pytest.mark.parametrize("own_stream", [False, True])
def test_random_chains(own_stream):
    """Few dtypes, since each conversion is a kernel to compile."""
    check_random_chains(15, "cuda:0", ["u1", "f4"], rs.Stream("cuda") if own_stream else None)


@standin_only
def test_a_fused_run_allocates_nothing_and_never_waits():
    frame, slot = rs.to(FRAMES[0], "cuda"), rs.empty((3, 32, 32), "f2", device="cuda")
    workload = rs.WorkloadContext("cuda").build(letterbox, frame, slot)
    before = rs.memory_stats()["targets"]["cuda"]["allocations"]
    with counting() as calls:
        workload(frame, slot)
    assert rs.memory_stats()["targets"]["cuda"]["allocations"] == before
    assert set(calls) <= {"rows", "shuffle"} and calls.total() <= 2
    assert_same(fetch(slot), expected(letterbox, FRAMES[0]))


@pytest.mark.parametrize("source", ["cuda", "pinned"])
@pytest.mark.parametrize(
    ("function", "lends"), [(letterbox, False), (with_scratch, False), (with_scratch, True)]
)
def test_a_run_is_captured(schedule, source, function, lends):
    frame, stream = rs.to(FRAMES[0], source), rs.Stream("cuda")
    slot = rs.empty((3, 32, 32), "f2", device="cuda")
    workload = rs.WorkloadContext("cuda").build(function, frame, slot)
    assert bool(workload.scratch_bytes) == (function is with_scratch)
    scratch = rs.empty(workload.scratch_bytes, "u1", device="cuda") if lends else None
    call("cudaDeviceSynchronize")  # a graph follows nothing outside it, the allocations included
    with Graph(stream) as graph:
        workload(frame, slot, stream=stream, scratch=scratch)
    for values in FRAMES[::-1]:
        rs.copyto(frame, values, stream=stream)
        graph.run()
        assert_same(fetch(slot, stream), expected(function, values))


def test_runs_on_two_streams_do_not_share_scratch(schedule):
    frames, slots = rs.to(FRAMES, "cuda"), rs.empty((2, 3, 32, 32), "f2", device="cuda")
    workload = rs.WorkloadContext("cuda").build(with_scratch, frames[0], slots[0])
    streams = [rs.Stream("cuda"), rs.Stream("cuda")]
    for frame, slot, stream in zip(frames, slots, streams, strict=True):
        workload(frame, slot, stream=stream)
    del workload  # its arenas and constants must outlive the queued work
    for frame, slot, stream in zip(FRAMES, slots, streams, strict=True):
        assert_same(fetch(slot, stream), expected(with_scratch, frame))
