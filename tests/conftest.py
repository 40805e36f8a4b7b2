import pytest

import restride as rs
from restride.host import thresholds
from restride.host.kernels import table


@pytest.fixture(params=table.supported_levels())
def level(request):
    """Runs a test at each instruction set that the CPU has."""
    default = table.current_level()
    table.use_level(request.param)
    yield request.param
    table.use_level(default)


@pytest.fixture
def threads():
    """`set_num_threads`, undone afterwards."""
    default = rs.get_num_threads()
    yield rs.set_num_threads
    rs.set_num_threads(default)


@pytest.fixture(params=["cached", "streamed", "threaded", "streamed and threaded"])
def path(request, threads):
    """Lowers the thresholds, so that small copies take the paths of large ones."""
    threads(3 if "threaded" in request.param else 1)
    defaults = thresholds.swap_thresholds(0 if "streamed" in request.param else 1 << 60, 1024)
    yield request.param
    thresholds.swap_thresholds(*defaults)
