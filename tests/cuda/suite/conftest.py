"""One suite for both the stand-in and a real GPU."""

import gc
import zlib

import pytest
from raw_cuda import ON_STANDIN, call, count, cudart
from standin import SCHEDULES

import restride as rs
from restride_cuda.kernels import shapes

collect_ignore = ["test_cuda_hardware.py"] if ON_STANDIN else []
LIVE = ("streams", "events", "device bytes", "pinned bytes")


def pytest_collection_modifyitems(config, items):
    """Counting calls and injecting faults take the stand-in, and a machine may have one GPU."""
    lacking = [] if ON_STANDIN else ["standin"]
    lacking += [] if "cuda:1" in rs.devices() else ["two_gpus"]
    unfit = [item for item in items if any(map(item.get_closest_marker, lacking))]
    config.hook.pytest_deselected(items=unfit)
    items[:] = [item for item in items if item not in unfit]


@pytest.fixture(params=SCHEDULES if ON_STANDIN else ["real"])
def schedule(request):
    """Runs a test under each of the stand-in's orders of work. Without it they are late."""
    if ON_STANDIN:
        seed = zlib.crc32(request.node.nodeid.encode())
        cudart.standin_schedule(SCHEDULES.index(request.param), seed)
    yield
    if ON_STANDIN:
        cudart.standin_schedule(0, 0)


@pytest.fixture
def large_kernels():
    """Has small copies take the kernels of large ones."""
    default = shapes.swap_small_traffic(0)
    yield
    shapes.swap_small_traffic(default)


def settle():
    gc.collect()
    for index in range(rs.runtime.get_target("cuda").num_devices()):
        with rs.DeviceGuard(f"cuda:{index}"):
            call("cudaDeviceSynchronize")
    rs.empty_cache()


@pytest.fixture(scope="session")
def cuda():
    rs.Device("cuda"), rs.Device("pinned")
    gc.collect()
    gc.freeze()  # so that collecting after each test is quick


@pytest.fixture(autouse=True)
def nothing_is_left_behind(cuda):
    """No test leaves an error for PyTorch to find, another device current, or a leak."""
    before = [count(name) for name in LIVE] if ON_STANDIN else None
    yield
    assert cudart.cudaGetLastError() == 0
    assert rs.Device("cuda").index == 0
    settle()
    if ON_STANDIN:
        assert [count(name) for name in LIVE] == before, LIVE
