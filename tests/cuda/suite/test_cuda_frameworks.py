"""PyTorch, CuPy and JAX: the real ones on a GPU, and those in ../fakes on the stand-in."""

import gc
import weakref

import cupy
import jax
import numpy as np
import pytest
import torch
from raw_cuda import counting, standin_only
from support import assert_same

import restride as rs

VALUES = np.arange(48 * 64, dtype="f4").reshape(48, 64)
BUSY_CYCLES = 50_000_000  # tens of milliseconds


class PyTorch:
    kind, stream, using = torch.Tensor, torch.cuda.Stream, staticmethod(torch.cuda.stream)
    adopt = staticmethod(torch.from_dlpack)

    def upload(self, values):
        return torch.from_numpy(values).cuda()

    def download(self, tensor):
        return tensor.cpu().numpy()

    def overwrite(self, dst, src):
        dst.copy_(src)

    def clone(self, tensor):
        return tensor.clone()


class CuPy:
    kind, adopt = cupy.ndarray, staticmethod(cupy.from_dlpack)
    upload, overwrite = staticmethod(cupy.asarray), staticmethod(cupy.copyto)

    def stream(self):
        return cupy.cuda.Stream(non_blocking=True)

    def using(self, stream):
        return stream

    def download(self, array):
        return array.get()

    def clone(self, array):
        return array.copy()


@pytest.fixture(params=[PyTorch, CuPy])
def library(request, schedule):
    return request.param()


@pytest.fixture
def nothing_is_left_behind():
    """The frameworks keep their memory and their streams."""


def hold_up(stream):
    """On a GPU, keep a stream busy for long enough that a missing wait shows."""
    if hasattr(torch.cuda, "ExternalStream"):
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.__cuda_stream__()[1])):
            torch.cuda._sleep(BUSY_CYCLES)


def test_results_are_of_the_sources_library(library):
    array = library.upload(VALUES)
    for result, expected in (
        (rs.ascontiguousarray(array.T), VALUES.T),
        (rs.asfortranarray(array), VALUES),
        (rs.stack([array, array], 2), np.stack([VALUES, VALUES], 2)),
        (rs.to(VALUES, "cuda", like=array), VALUES),
    ):
        assert type(result) is library.kind
        assert_same(library.download(result), expected)
    assert_same(np.asarray(rs.to(array.T, "cpu", like=VALUES)), VALUES.T)
    assert type(rs.empty((0, 3), "f4", device="cuda", like=array)) is library.kind


def test_a_dtype_that_the_library_lacks_gives_an_array(library):
    result = rs.to(VALUES.view("V4"), "cuda", like=library.upload(VALUES))
    assert type(result) is rs.Array and result.device == "cuda:0"


def test_work_is_ordered_on_the_current_stream(library):
    source, values, zeros = map(library.upload, (VALUES * 0, VALUES, VALUES * 0))
    rs.ascontiguousarray(source.T)  # compiling would hide a race
    rs.Stream.wrap(Legacy()).synchronize()
    side = library.stream()
    with library.using(side):
        hold_up(side)
        library.overwrite(source, values)
        result = rs.ascontiguousarray(source.T)
        library.overwrite(source, zeros)
        assert_same(library.download(result), VALUES.T)


class Legacy:
    def __cuda_stream__(self):
        return 0, 1


def test_a_given_stream_follows_the_current_one_and_keeps_the_source(library):
    values, zeros = library.upload(VALUES), library.upload(VALUES * 0)
    rs.Stream.wrap(Legacy()).synchronize()
    current, side = library.stream(), library.stream()
    with library.using(current):
        hold_up(current)
        hold_up(side)
        hold_up(side)
        source = library.clone(values)
        result = rs.ascontiguousarray(source.T, stream=side)
        del source
        gc.collect()
        library.clone(zeros)  # would get the source's memory
        current.synchronize()
        side.synchronize()
        assert_same(library.download(result), VALUES.T)


@pytest.mark.parametrize("given", [False, True])
def test_a_source_from_another_stream_is_kept_too(library, given):
    source, zeros = library.upload(VALUES), library.upload(VALUES * 0)
    rs.Stream.wrap(Legacy()).synchronize()
    side = library.stream()
    with library.using(side):
        hold_up(side)
        result = rs.ascontiguousarray(source.T, stream=side if given else None)
    del source
    library.download(library.clone(zeros))
    side.synchronize()
    assert_same(library.download(result), VALUES.T)


def test_two_libraries_each_see_the_copy_in_order(schedule):
    one, other = PyTorch(), CuPy()
    source, values, target = one.upload(VALUES * 0), one.upload(VALUES), other.upload(VALUES * 0)
    zeros = one.upload(VALUES * 0)
    rs.Stream.wrap(Legacy()).synchronize()
    with one.using(theirs := one.stream()), other.using(other.stream()):
        hold_up(theirs)
        one.overwrite(source, values)
        rs.copyto(target, source)
        one.overwrite(source, zeros)
        theirs.synchronize()
        assert_same(other.download(target), VALUES)


def test_an_array_is_ready_on_the_stream_that_adopts_it(library):
    ours, pinned = rs.Stream("cuda"), rs.to(VALUES, "pinned")
    hold_up(ours)
    array = rs.to(pinned, "cuda", stream=ours)
    with library.using(library.stream()):
        assert_same(library.download(library.adopt(array)), VALUES)


def test_the_stream_that_an_interface_names_lasts_as_long_as_its_array():
    array = rs.asarray(cupy.asarray(VALUES))
    with CuPy().stream() as stream:
        assert array.__cuda_array_interface__["stream"] == stream.ptr
    alive = weakref.ref(stream)
    del stream
    assert array.__cuda_array_interface__["stream"] == 1
    gc.collect()
    assert alive()


def test_tensors_are_pinned_by_pytorch():
    pinned = rs.to(torch.from_numpy(VALUES).T, "pinned")
    assert type(pinned) is torch.Tensor and pinned.is_pinned()
    assert "staging" not in rs.explain(rs.empty((64, 48), "f4", device="cuda"), pinned)
    assert_same(rs.to(pinned, "cuda").cpu().numpy(), VALUES.T)


@standin_only
def test_pytorch_is_told_of_its_own_streams_only():
    tensor, theirs = PyTorch().upload(VALUES), torch.cuda.Stream()
    for stream in (None, rs.Stream("cuda"), theirs):
        rs.copy(tensor, stream=stream)
    assert tensor.recorded == [theirs]


@standin_only
def test_a_call_on_the_default_stream_is_one_launch_and_no_event(library):
    dst, src = library.upload(VALUES.T), library.upload(VALUES)
    with counting(("rows", "cudaEventRecord", "cudaStreamSynchronize")) as calls:
        rs.copyto(dst, src.T)
    assert calls == {"rows": 1}


def test_jax_arrays_go_in_and_come_out(schedule):
    array = jax.device_put(VALUES)
    for result, expected in (
        (rs.to(array, layout=(1, 0)), VALUES.T),
        (rs.to(array, layout=(1, 0), stream=rs.Stream("cuda")), VALUES.T),
        (rs.to(VALUES, "cuda", like=array), VALUES),
        (rs.take(array, [], 0), VALUES[:0]),
    ):
        assert isinstance(result, jax.Array)
        assert_same(np.asarray(result), expected)
    assert type(rs.asfortranarray(array)) is rs.Array
    with pytest.raises(ValueError, match="read-only"):
        rs.copyto(array, 0)
