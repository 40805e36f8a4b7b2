"""Checks an installed restride that has only NumPy beside it. Run it with that interpreter."""

import subprocess
import sys
import sysconfig
from importlib.resources import files

import numpy as np

import restride as rs
from restride.host.kernels.table import current_level
from restride_cuda.kernels.compiler import source

assert rs.__file__.startswith(sysconfig.get_path("platlib")), f"{rs.__file__} is not installed"

assert all(files(name).joinpath("py.typed").is_file() for name in ("restride", "restride_cuda"))
assert all(getattr(package, name) for package in (rs, rs.runtime) for name in package.__all__)
assert "cpu" in rs.devices()  # which tries the CUDA and OpenCL targets, without their libraries
assert source(), "the CUDA kernels are missing"

frames = np.random.default_rng(0).integers(256, size=(4, 300, 400, 3), dtype="uint8")
planes = (frames.transpose(0, 3, 1, 2) * np.float32(0.5)).astype("float16")


def prepare(frames: object) -> object:
    return rs.pad(rs.to(frames, dtype="float16", layout="NHWC->NCHW", scale=0.5), 1)


fused = rs.WorkloadContext().build(prepare, frames)
for result in (prepare(frames), fused(frames)):
    np.testing.assert_array_equal(result, np.pad(planes, 1), strict=True)
np.testing.assert_array_equal(rs.to(rs.to(frames, dtype="bfloat16"), dtype="uint8"), frames)
np.testing.assert_array_equal(rs.take(frames, [2, 0], 3), frames.take([2, 0], 3))
np.testing.assert_array_equal(rs.stack(list(frames), 2), np.stack(list(frames), 2))
np.testing.assert_array_equal(np.from_dlpack(rs.asarray(frames).T), frames.T)
rs.testing.check_target("cpu")
subprocess.run([sys.executable, "-m", "restride"], check=True, stdout=subprocess.DEVNULL)

python = sysconfig.get_python_version()
print(f"restride works with Python {python}, NumPy {np.__version__} and {current_level()} kernels")
