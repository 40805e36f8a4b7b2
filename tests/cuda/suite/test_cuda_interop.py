"""Arrays of libraries that restride does not know by name, and Arrays given to such libraries."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from handmade import Asking, Handmade
from producers import DEFAULT_KIND, WithDLPack, WithExchangeApi, WithInterface, pinned_like
from raw_cuda import ForeignStream, call, counting, standin_only
from support import assert_same

import restride as rs

VALUES = np.arange(48 * 48, dtype="f4").reshape(48, 48)
PRODUCERS = [WithDLPack, WithExchangeApi, WithInterface]


@pytest.mark.parametrize("producer", PRODUCERS)
def test_a_copy_comes_between_the_producers_earlier_and_later_work(schedule, producer):
    source = producer(VALUES)
    result = rs.to(source, layout=(1, 0))
    source.write(VALUES * 0)
    source.stream.synchronize()
    assert type(result) is rs.Array
    assert_same(rs.to(result, "cpu", like=VALUES), VALUES.T)
    rs.copyto(source, result.T)
    assert_same(source.read(), VALUES)


@pytest.mark.parametrize("producer", PRODUCERS)
def test_a_given_stream_follows_the_producer(schedule, producer):
    side, out = ForeignStream(), pinned_like(VALUES * 0)
    rs.copyto(out, producer(VALUES), stream=side)
    side.synchronize()
    assert_same(out, VALUES)


@standin_only
@pytest.mark.parametrize("producer", PRODUCERS)
def test_the_host_waits_only_for_a_producer_that_hides_its_stream(producer):
    array = producer(VALUES)
    with counting() as made:
        rs.copyto(array, 1)
    assert made["cudaStreamSynchronize"] == (producer is WithDLPack)


def test_the_interface_with_strides_records_and_no_elements():
    source = WithInterface(VALUES)
    source.changes = {"strides": (4, 192)}
    assert_same(rs.to(source, "cpu"), VALUES.T)
    source.changes = {"typestr": "|V4", "descr": [("a", "<u2"), ("b", "<u2")]}
    assert_same(rs.to(source, "cpu"), VALUES.view([("a", "u2"), ("b", "u2")]))
    source.changes = {"shape": (0, 3), "data": (0, False), "stream": None}
    assert rs.copy(source).device == "cuda:0"


@pytest.mark.parametrize(
    ("changes", "error", "words"),
    [
        ({"mask": VALUES}, TypeError, "mask"),
        ({"stream": 0}, ValueError, "stream"),
        ({"data": (0, False)}, ValueError, "null"),
        ({"data": (VALUES.ctypes.data, False)}, ValueError, "not memory that CUDA knows"),
        ({"strides": (4,)}, ValueError, "strides"),
        ({"strides": (1 << 62, 4)}, ValueError, "does not fit"),
        ({"typestr": "|O"}, TypeError, "object"),
        ({"typestr": None}, TypeError, "typestr"),
        ({"typestr": "|V4", "descr": [("a", "<u2"), ("b", "<u4")]}, ValueError, "descr"),
        ({"data": None}, TypeError, "pair"),
    ],
)
def test_a_bad_interface_is_refused(changes, error, words):
    array = WithInterface(VALUES)
    array.changes = changes
    with pytest.raises(error, match=words):
        rs.copyto(array, 0)
    assert_same(array.read(), VALUES)


def test_a_read_only_interface_is_not_written():
    array = WithInterface(VALUES)
    array.changes = {"data": (array.view.pointer, True)}
    with pytest.raises(ValueError, match="read-only"):
        rs.copyto(array, 0)


def test_small_arguments_may_come_through_the_interface(schedule):
    side, indices = rs.Stream("cuda"), WithInterface(np.array([0, 0]))
    rs.copyto(indices, rs.to(np.array([2, 1]), "pinned"), stream=side)
    assert_same(rs.take(VALUES, indices, 0, stream=side), VALUES[[2, 1]])
    assert_same(rs.pad(VALUES, indices), np.pad(VALUES, [2, 1]))
    assert type(rs.copy(VALUES, like=indices)) is np.ndarray


@pytest.mark.two_gpus
def test_managed_memory_is_used_from_the_device_that_allocated_it():
    """DLPack gives such memory the index 0, wherever its producer works."""
    array = rs.to(VALUES, "cuda:1")
    assert rs.asarray(Handmade(array, array.pointer, device_type=13)).device == "cuda:1"


def test_memory_of_one_threads_own_stream_may_be_dropped_by_another(schedule):
    per_thread, out = SimpleNamespace(__cuda_stream__=lambda: (0, 2)), pinned_like(VALUES * 0)
    arrays = [rs.to(pinned_like(VALUES), "cuda", stream=per_thread)]
    rs.Stream.wrap(per_thread).synchronize()
    call("cudaMemcpyAsync", out.ctypes.data, arrays[0].pointer, out.nbytes, DEFAULT_KIND, 2)

    def drop():
        arrays.clear()
        call("cudaStreamSynchronize", 2)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(drop).result()
    call("cudaStreamSynchronize", 2)
    assert_same(out, VALUES)


def queue_download(pointer, stream):
    out = pinned_like(VALUES * 0)
    call("cudaMemcpyAsync", out.ctypes.data, pointer, out.nbytes, DEFAULT_KIND, stream)
    return out


@pytest.mark.parametrize("made_on", [None, "a stream"])
def test_an_export_is_ready_for_its_consumer_and_outlasts_its_work(schedule, made_on):
    stream, consumer = made_on and rs.Stream("cuda"), ForeignStream()
    array = rs.to(rs.to(VALUES.T, "pinned").T, "cuda", stream=stream)
    rs.copyto(array[0], 0.0, stream=stream)
    assert array.__dlpack_device__() == (2, 0)
    capsule = array.__dlpack__(stream=consumer.handle)
    out = queue_download(array.pointer, consumer.handle)
    del array, capsule
    call("cudaStreamSynchronize", stream.handle if stream else 0)
    consumer.synchronize()
    assert_same(out[1:], VALUES[1:])
    assert not out[0].any()


def test_the_interface_of_an_array(schedule):
    array = rs.to(rs.to(VALUES, "pinned"), "cuda", stream=rs.Stream("cuda"))
    interface = array.__cuda_array_interface__
    out = queue_download(interface["data"][0], interface["stream"])
    call("cudaStreamSynchronize", interface["stream"])
    assert_same(out, VALUES)
    assert interface["strides"] is None and interface["typestr"] == "<f4"
    assert array.T[::-1].__cuda_array_interface__["strides"] == (-4, 192)
    assert array[:0].__cuda_array_interface__["data"] == (0, False)
    assert not hasattr(rs.asarray(VALUES), "__cuda_array_interface__")


def test_the_interface_of_fields_that_are_out_of_order():
    records = rs.to(np.zeros(3, "u2,u2")[["f1", "f0"]], "cuda")
    assert records.__cuda_array_interface__["descr"] == [("", "|V4")]


@pytest.mark.parametrize("options", [{"dl_device": (1, 0)}, {"copy": True}])
def test_a_consumer_may_ask_for_a_copy(schedule, options):
    array = rs.to(rs.to(VALUES, "pinned"), "cuda", stream=rs.Stream("cuda"))
    copy = rs.asarray(Asking(array.T, **options))
    assert copy.device == ("cpu" if "dl_device" in options else "cuda:0")
    assert copy.pointer != array.pointer
    assert_same(rs.to(copy, "cpu", like=VALUES), VALUES.T)


@standin_only
def test_an_export_on_its_own_stream_never_waits():
    array = rs.empty(9, device="cuda")
    with counting() as made:
        array.__dlpack__(), array.__dlpack__(stream=1)
        del array
    assert not made


@pytest.mark.parametrize("stream", [0, -2])
def test_dlpack_refuses_what_is_no_stream(stream):
    with pytest.raises(ValueError, match="legacy stream is 1"):
        rs.empty(9, device="cuda").__dlpack__(stream=stream)


def test_pinned_results_are_ndarrays():
    pinned = rs.to(VALUES.T, "pinned")
    assert type(pinned) is np.ndarray and pinned.flags.writeable
    assert rs.asarray(pinned[1:]).device == "pinned" and rs.asarray(rs.copy(pinned)).device == "cpu"
    assert rs.to(VALUES, "pinned", out=pinned) is pinned
