"""Loading CUDA, doing without it, forking, and the kernel cache. Each needs a new process."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import run_python

from restride_cuda.kernels import cache, compiler
from restride_cuda.libraries import open_library

TRY_CUDA = """
    import numpy as np, restride as rs
    for device in ("cuda", "pinned", "cuda"):
        try:
            rs.to(np.ones(3), device)
        except rs.DeviceUnavailable as error:
            print(error)
        else:
            raise SystemExit("it worked")
    assert rs.to(np.ones(3)).sum() == 3 and "cuda:0" not in rs.devices()
"""
TRANSPOSE = """
    import numpy as np, restride as rs
    values = np.arange(12).reshape(3, 4)
    assert (rs.to(rs.copy(rs.to(values, "cuda").T, "C"), "cpu", like=values) == values.T).all()
    counters = rs.memory_stats()["targets"]["cuda"]
    print(counters["kernels_compiled"], counters["kernels_from_disk"])
"""


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"STANDIN_DRIVER": "0"}, "no NVIDIA driver: install one"),
        ({"STANDIN_DRIVER": "12080"}, "supports only CUDA 12: update the driver, or install"),
        ({"STANDIN_RUNTIME": "12040"}, "is 12.4, and restride needs 12.8 or later: pip install"),
        ({"STANDIN_DEVICES": "0"}, "cudaErrorNoDevice"),
        ({"RESTRIDE_CUDART": "/no/such/file"}, "check RESTRIDE_CUDART"),
        ({"RESTRIDE_CUDART": "libm.so.6"}, "has no cudaRuntimeGetVersion"),
        ({"RESTRIDE_NVRTC": "/no/such/file"}, "check RESTRIDE_NVRTC"),
    ],
)
def test_why_cuda_is_unavailable(standin, settings, words):
    assert run_python(TRY_CUDA, **standin | settings).count(words) == 3


def test_without_nvidias_packages():
    hide = "\n    import sys; sys.modules['cuda.pathfinder'] = None"
    assert run_python(hide + TRY_CUDA).count("pip install 'restride[cu13]'") == 3


def test_the_real_runtime_with_no_gpu_in_sight():
    said = run_python(TRY_CUDA, CUDA_VISIBLE_DEVICES="")
    assert "no NVIDIA driver" in said or "cudaErrorNoDevice" in said


def test_a_gpu_that_nvrtc_does_not_know(standin):
    code = """
        import restride as rs
        try:
            rs.copyto(rs.empty(3, device="cuda"), 0)
        except rs.DeviceUnavailable as error:
            print(error)
    """
    assert "this GPU is sm_990" in run_python(code, **standin, STANDIN_MAJOR="99")


def test_host_work_loads_nothing_of_cudas():
    code = """
        import sys, numpy as np, restride as rs
        rs.to(np.ones((3, 4)).T, dtype="f4"), rs.memory_stats(), rs.empty_cache()
        print([name for name in sys.modules if name.startswith(("restride_cuda", "cuda"))])
    """
    assert run_python(code) == "[]"


def test_a_forked_child_keeps_to_the_host_and_calls_no_destructor(standin):
    """The stand-in aborts a child that calls it."""
    code = """
        import gc, os, numpy as np, restride as rs
        stream, pinned = rs.Stream("cuda"), rs.to(np.arange(5), "pinned")
        held = [rs.to(pinned, "cuda", stream=stream), stream.record(), stream]
        if os.fork() == 0:
            for attempt in (lambda: rs.empty(3, device="cuda"), lambda: rs.copy(held[0])):
                try:
                    attempt()
                except rs.DeviceUnavailable as error:
                    print(error, flush=True)
            assert rs.copy(pinned[::-1]).tolist() == [4, 3, 2, 1, 0]
            del held, stream, pinned
            gc.collect(), rs.empty_cache(), rs.memory_stats()
            raise SystemExit
        assert os.wait()[1] == 0
        assert rs.to(held[0], "cpu", like=pinned, stream=stream).sum() == 10
    """
    assert run_python(code, **standin, PYTHONWARNINGS="ignore").count("'spawn'") == 2


def test_exit_with_work_queued(standin):
    code = """
        import sys, scenarios
        sys.stderr = sys.stdout  # where an error in a destructor would show
        scenarios.exit_with_work_queued("cuda")
    """
    assert run_python(code, **standin) == "leaving"


def test_a_sticky_error_is_raised_by_every_later_call_and_spares_the_host(standin):
    code = """
        import numpy as np, restride as rs
        from restride_cuda.libraries import open_library
        array = rs.empty(3, device="cuda")
        open_library("cudart").standin_fail(b"cudaStreamSynchronize", 700)
        for _ in range(2):
            try:
                rs.to(np.ones(3), out=array)
            except rs.DeviceError as error:
                print(error)
        print(rs.to(np.ones(3)).sum())
    """
    said = run_python(code, **standin)
    assert said.count("cudaErrorIllegalAddress") == 2 and said.endswith("3.0")


def test_a_device_with_no_memory_pools(standin):
    assert run_python(TRANSPOSE, **standin, STANDIN_POOLS="0") in ("0 1", "1 0")


def test_a_second_process_compiles_nothing(standin, tmp_path):
    settings = standin | {"RESTRIDE_KERNEL_CACHE": str(tmp_path / "new/folder")}
    assert [run_python(TRANSPOSE, **settings) for _ in range(2)] == ["1 0", "0 1"]


def test_nvrtc_from_a_given_path():
    code = "from restride_cuda.kernels.compiler import *; compile_kernel('deposit<32000>', 90)"
    run_python(code, RESTRIDE_NVRTC=open_library("nvrtc")._name)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("RESTRIDE_KERNEL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def compiles():
    """Whether fetching a kernel takes a compilation. It must give a whole kernel either way."""
    before = compiler.counters["kernels_compiled"]
    kernel = compiler.cached_kernel("deposit<32000>", 90)
    assert kernel.cubin.startswith(b"\x7fELF") and kernel.symbol in kernel.cubin
    return compiler.counters["kernels_compiled"] > before


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[:-1], lambda b: b[:99] + bytes([b[99] ^ 1]) + b[100:]],
    ids=["empty", "cut short", "one bit"],
)
def test_a_damaged_cache_costs_one_recompile(folder, damage):
    assert compiles() and not compiles()
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert compiles() and not compiles()


def test_an_unwritable_cache_costs_only_recompiles(folder):
    folder.write_text("a file, where the folder should be")
    assert compiles() and compiles()


def test_each_architecture_has_its_own_entry(folder):
    assert len({compiler.cached_kernel("deposit<32000>", sm).cubin for sm in (80, 90, 80)}) == 2


def test_concurrent_writers_never_show_a_reader_half_a_file(folder):
    contents = [bytes([n]) * 300_000 for n in range(4)]
    cache.write(b"key", contents[0])

    def write_and_read(turn):
        cache.write(b"key", contents[turn % 4])
        return cache.read(b"key") in contents

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(write_and_read, range(100)))
    assert len(os.listdir(folder)) == 1


def test_the_default_folder(monkeypatch, tmp_path):
    monkeypatch.delenv("RESTRIDE_KERNEL_CACHE", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    cache.write(b"key", b"content")
    assert len(list(Path(tmp_path, "restride/kernels").iterdir())) == 1
