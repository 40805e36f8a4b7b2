"""Builds the stand-in for libcudart, and the environment in which restride loads it."""

import shutil
import subprocess
from importlib.resources import files
from pathlib import Path

from cuda import pathfinder

from restride_cuda.kernels.compiler import SOURCES

HERE = Path(__file__).parent
SCHEDULES = ("late", "eager", "random")


def compile_cpp(*arguments):
    headers = pathfinder.find_nvidia_header_directory("cudart")
    assert headers, "the CUDA runtime's headers are missing: install restride[test]"
    done = subprocess.run(
        ["g++", "-std=c++20", "-isystem", headers, *map(str, arguments)],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


def kernel_source():
    """The shipped kernels, over the stand-in's primitives."""
    shipped = files("restride_cuda.kernels")
    parts = [HERE / "primitives.h" if n == "primitives.cuh" else shipped / n for n in SOURCES]
    source = "".join(f'#line 1 "{part}"\n{part.read_text()}' for part in parts)
    return source.replace("Launch<CAPACITY> launch", "Launch<CAPACITY>& launch")  # is not copied


def prepare_kernels(folder, source):
    """Make a folder in which the stand-in builds kernels as they are asked for."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("build", "kernel.cpp", "thread.h"):
        shutil.copy(HERE / name, folder)
    (folder / "source.h").write_text(source)
    return str(folder)


def build(folder):
    """Returns the environment variables that put a process on the stand-in, under ASan."""
    library = folder / "libstandin.so"
    whole = folder / "standin.cpp"  # as one file, the headers are read once
    parts = ("calls", "streams", "memory", "kernels")
    whole.write_text("".join(f'#include "{HERE / part}.cpp"\n' for part in parts))
    compile_cpp("-O1", "-Wall", "-shared", "-fPIC", "-Wl,-Bsymbolic", whole, "-o", library)
    preloaded = [
        subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    return {
        "RESTRIDE_CUDART": str(library),
        "RESTRIDE_KERNEL_CACHE": str(folder / "cubins"),
        "STANDIN_KERNELS": prepare_kernels(folder / "kernels", kernel_source()),
        "LD_PRELOAD": " ".join(preloaded),
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1:malloc_context_size=0",
    }
