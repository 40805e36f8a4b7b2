"""What a workload costs to build, and how much scratch it takes."""

import numpy as np
import pytest
from peers import measure, noise
from test_workloads import letterbox_with_restride, small_pairs

import restride as rs


def requantize(x):
    """Six passes that cannot fuse, with branches that keep several auxiliaries alive."""
    halves = [rs.to(x, dtype="f2", scale=scale) for scale in (0.5, 0.7)]
    wide = rs.concatenate([rs.to(half, dtype="f8", shift=1) for half in halves])
    for dtype in ("f4", "f2", "f8", "u1"):
        wide = rs.to(wide, dtype=dtype, scale=1.1)
    return wide


BUILDS = {
    "letterbox": lambda: (
        letterbox_with_restride,
        noise((360, 700, 3), "u1"),
        np.empty((3, 640, 640), "f4"),
    ),
    "100 small copies": lambda: (rs.copyto_many, *small_pairs()),
    "six passes": lambda: (requantize, rs.TensorInfo((512, 512), "f4")),
}


@pytest.mark.parametrize("library", ["restride"])
@pytest.mark.parametrize("case", BUILDS)
def test_build(benchmark, case, library):
    arguments = BUILDS[case]()
    measure(benchmark, f"build: {case}", lambda: rs.WorkloadContext().build(*arguments))


def test_scratch_is_near_the_most_that_is_live():
    """That is the joined float64 array and its float32 successor: 24 bytes for each element."""
    workload = rs.WorkloadContext().build(requantize, rs.TensorInfo((512, 512), "f4"))
    assert 1 <= workload.scratch_bytes / (24 * 512 * 512) <= 1.1
