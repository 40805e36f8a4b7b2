"""The suite of every operation that each device takes, on "cuda" and on "pinned"."""

import pytest
import test_devices
from raw_cuda import ON_STANDIN
from test_devices import *  # noqa: F403

import restride as rs
from restride.runtime import staging
from restride.testing import check_target

del test_explain_names_the_route  # noqa: F821


@pytest.fixture(autouse=True)
def devices_and_dtypes(monkeypatch):
    monkeypatch.setattr(test_devices, "DEVICES", ["cpu", "pinned", "minimal:1", "cuda:0"])
    if ON_STANDIN:  # each pair of dtypes is a kernel to compile twice
        monkeypatch.setattr(test_devices, "NUMBERS", [">i2"])
    monkeypatch.setattr(test_devices, "assert_holds", assert_holds)


def assert_holds(array, expected, device, stream, check=test_devices.assert_holds):
    """A result is pinned only if that was asked for."""
    on_host = device == "pinned" and rs.asarray(array).device == "cpu"
    check(array, expected, "cpu" if on_host else device, stream)


@pytest.fixture(params=["cuda:0", "pinned"])
def device(request):
    return request.param


@pytest.fixture(scope="module")
def own():
    return rs.Stream("cuda")


@pytest.fixture(params=["default stream", "own stream, small chunks"])
def stream(request, own, schedule):
    if request.param == "default stream":
        yield None
        return
    whole = staging.swap_slot_bytes(256)
    yield own
    staging.swap_slot_bytes(whole)
    own.synchronize()


def test_the_target_passes_its_check(device, schedule):
    check_target(rs.Device(device).type)


def test_many_threads(schedule):
    test_devices.test_many_threads("cuda:0")


def test_between_any_two_devices(stream):
    test_devices.test_between_any_two_devices("cuda:0", stream)


def test_strided_memcpy(stream):
    test_devices.test_strided_memcpy("cuda:0", stream)
