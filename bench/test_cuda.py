"""Permutes, transfers and small calls on a GPU, beside PyTorch, CuPy, JAX and a plain copy.

`tools/gpu_check bench` runs this and sets the results against the goals.
"""

import os
from functools import partial

import numpy as np
import pytest

import restride as rs

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
if "cuda:0" not in rs.devices():
    pytest.skip("these benchmarks need a GPU", allow_module_level=True)

import cupy
import jax
import jax.dlpack
import torch

pytestmark = pytest.mark.filterwarnings("ignore")
BYTES = 512 << 20  # many times any L2 cache
DTYPES = {1: "uint8", 2: "float16", 4: "float32", 8: "float64", 16: "complex128"}
# The shape after its first axis, which takes up the rest of the bytes, and the permutation.
PERMUTES = {
    "transpose": ((8192,), (1, 0)),
    "odd transpose": ((5003,), (1, 0)),
    "NCHW to NHWC": ((96, 56, 56), (0, 2, 3, 1)),
    "RGB to planes": ((360, 640, 3), (0, 3, 1, 2)),
    "swap heads": ((512, 16, 64), (0, 2, 1, 3)),
    "reverse five axes": ((24, 20, 28, 48), (4, 3, 2, 1, 0)),
}


def measure(benchmark, group, run, size, calls=10, wait=torch.cuda.synchronize):
    """Times several calls and one wait for the device. `size` is the bytes that a call writes."""

    def round_of_calls():
        for _ in range(calls):
            run()
        wait()

    benchmark.group = group
    benchmark.extra_info.update(bytes=size, calls=calls)
    benchmark.pedantic(round_of_calls, rounds=5, warmup_rounds=1)


def random_tensor(shape, dtype):
    """Random bits that are small finite numbers in any dtype."""
    size = np.prod(shape) * np.dtype(dtype).itemsize
    bits = torch.randint(64, (size,), dtype=torch.uint8, device="cuda")
    return bits.view(getattr(torch, dtype)).view(shape)


def plain_copy(dst, src):
    size, default_kind = src.numel() * src.element_size(), 4
    return partial(
        cupy.cuda.runtime.memcpyAsync, dst.data_ptr(), src.data_ptr(), size, default_kind, 0
    )


SIDE = 8192  # of a float32 matrix of 256 MiB
VIEWS = {
    "pageable": lambda a: a[:SIDE],
    "every other element": lambda a: a.view(SIDE, 2 * SIDE)[:, ::2],
    "cropped rows": lambda a: a.view(SIDE, 2 * SIDE)[:, 5 : SIDE + 5],
    "transposed": lambda a: a[:SIDE].T,
}


@pytest.mark.parametrize("library", ["restride", "torch"])
@pytest.mark.parametrize("direction", ["up", "down"])
@pytest.mark.parametrize("case", VIEWS)
def test_transfer(benchmark, case, direction, library):
    """To a new tensor in C order."""
    whole, device = (
        random_tensor((2 * SIDE, SIDE), "float32"),
        "cuda" if direction == "up" else "cpu",
    )
    source = VIEWS[case](whole.cpu() if direction == "up" else whole)
    ours = partial(rs.to, source, device)
    theirs = partial(source.to, device, memory_format=torch.contiguous_format)
    run = ours if library == "restride" else theirs
    measure(benchmark, f"transfer: {case}, {direction}", run, 4 * source.numel(), calls=1)
    if library == "restride":
        assert torch.equal(ours(), theirs())
        assert rs.memory_stats()["targets"]["cuda"]["staging_bytes"] <= 64 << 20


@pytest.mark.parametrize("library", ["restride", "cudaMemcpy"])
@pytest.mark.parametrize("direction", ["up", "down"])
def test_pinned(benchmark, direction, library):
    on_device = random_tensor((SIDE, SIDE), "float32")
    dst, src = (on_device, on_device.cpu().pin_memory())[:: 1 if direction == "up" else -1]
    ours = partial(rs.copyto, dst, src, stream=torch.cuda.current_stream())
    run = ours if library == "restride" else plain_copy(dst, src)
    measure(benchmark, f"pinned: dense, {direction}", run, 4 * src.numel(), calls=3)


@pytest.mark.parametrize("library", ["restride", "torch"])
@pytest.mark.parametrize("case", ["dense", "transposed"])
def test_small_call(benchmark, case, library):
    dst, src = random_tensor((16, 16), "float32"), random_tensor((16, 16), "float32")
    copy = rs.copyto if library == "restride" else torch.Tensor.copy_
    run = partial(copy, dst, src if case == "dense" else src.T)
    measure(benchmark, f"small: {case}", run, 1024, calls=1000)


def measure_jax(benchmark, group, source, axes):
    jax.config.update("jax_enable_x64", True)
    array, permute = jax.dlpack.from_dlpack(source), jax.jit(lambda a: a.transpose(axes))
    latest = [None]

    def run():
        latest[0] = permute(array)

    measure(benchmark, group, run, array.nbytes, wait=lambda: latest[0].block_until_ready())


# These go last, since compiling the peers takes most of the time.
@pytest.mark.parametrize(
    "library", ["restride", "cudaMemcpy", "torch", "cupy", "torch.compile", "jax"]
)
@pytest.mark.parametrize("width", DTYPES)
@pytest.mark.parametrize("case", PERMUTES)
def test_permute(benchmark, case, width, library):
    (inner, axes), group = PERMUTES[case], f"permute: {case}, {width} B"
    source = random_tensor((BYTES // width // int(np.prod(inner)), *inner), DTYPES[width])
    view = source.permute(axes)
    out = torch.empty(view.shape, dtype=view.dtype, device="cuda")
    torch.cuda.synchronize()
    if library == "jax":
        return measure_jax(benchmark, group, source, axes)
    if library == "torch.compile":
        torch.compiler.reset()
        run = partial(torch.compile(lambda a: a.permute(axes).contiguous(), dynamic=False), source)
    elif library == "cupy":
        run = partial(cupy.copyto, cupy.from_dlpack(out), cupy.from_dlpack(source).transpose(axes))
    elif library == "cudaMemcpy":
        run = plain_copy(out, source)
    else:
        run = partial(rs.copyto if library == "restride" else torch.Tensor.copy_, out, view)
    measure(benchmark, group, run, out.numel() * width)
    assert library != "restride" or torch.equal(out, view)
