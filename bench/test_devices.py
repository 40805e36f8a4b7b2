"""Uploads of 256 MB to OpenCL, beside `np.ascontiguousarray` followed by pyopencl's copy."""

import numpy as np
import pyopencl as cl
import pytest

import restride as rs

SIDE = 8192
SOURCES = {
    "every other element": lambda: np.ones((SIDE, 2 * SIDE), "f4")[:, ::2],
    "three channels of four": lambda: np.ones((SIDE // 3, SIDE, 4), "f4")[..., :3],
    "cropped rows": lambda: np.ones((SIDE, SIDE + 100), "f4")[:, :SIDE],
    "short rows": lambda: np.ones((SIDE * SIDE // 64, 80), "f4")[:, :64],
    "transposed": lambda: np.ones((SIDE, SIDE), "f4").T,
}


@pytest.mark.parametrize("library", ["restride", "numpy+pyopencl"])
@pytest.mark.parametrize("case", SOURCES)
def test_upload(benchmark, case, library):
    source, stream = SOURCES[case](), rs.Stream("opencl")
    array = rs.empty(source.shape, source.dtype, device="opencl")

    def ours():
        rs.copyto(array, source, stream=stream)
        stream.synchronize()

    def theirs():
        cl.enqueue_copy(stream.handle, array.handle, np.ascontiguousarray(source))

    benchmark.group = f"upload to OpenCL, {case}"
    benchmark.pedantic(ours if library == "restride" else theirs, rounds=5, warmup_rounds=1)
    assert rs.memory_stats()["targets"]["opencl"]["staging_bytes"] <= 64 << 20
