"""Compiles one kernel at a time with NVRTC."""

from collections import Counter
from ctypes import CDLL, byref, c_char_p, c_int, c_size_t, c_void_p, create_string_buffer
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from restride.runtime.errors import DeviceError, DeviceUnavailable
from restride_cuda.kernels import cache as disk
from restride_cuda.libraries import INSTALL, address_of, open_library

# In the order in which they build on each other.
SOURCES = (
    "launch.h",
    "primitives.cuh",
    "bytes.cuh",
    "indexing.cuh",
    "casts.cuh",
    "converters.cuh",
    "rows.cuh",
    "tiles.cuh",
    "shuffle.cuh",
)
# A fused multiply-add would round `x * scale + shift` differently from the host.
OPTIONS = ("--std=c++17", "--fmad=false", "--ptxas-options=-v")
OLDEST_ARCHITECTURE = 70  # the first whose kernels take long arguments
_OUT_OF_MEMORY = 1

counters = Counter({"kernels_compiled": 0, "kernels_from_disk": 0})


class Compiled(NamedTuple):
    symbol: bytes
    cubin: bytes
    log: str = ""  # has the registers, shared memory and spills; empty if it came from disk


@cache
def source() -> bytes:
    folder = files(__package__)
    return b"".join(
        f'#line 1 "{name}"\n'.encode() + folder.joinpath(name).read_bytes() for name in SOURCES
    )


def _call(function: str, *arguments: object) -> None:
    nvrtc = open_library("nvrtc")
    status = nvrtc[function](*arguments)
    if status:
        nvrtc.nvrtcGetErrorString.restype = c_char_p
        kind = MemoryError if status == _OUT_OF_MEMORY else DeviceError
        raise kind(f"{function} failed with {nvrtc.nvrtcGetErrorString(status).decode()}")


@cache
def version() -> tuple[int, int]:
    """Loads NVRTC, if need be."""
    nvrtc = open_library("nvrtc")
    address_of(nvrtc, "nvrtcVersion")
    major, minor = c_int(), c_int()
    _call("nvrtcVersion", byref(major), byref(minor))
    if (major.value, minor.value) < (12, 8):
        raise DeviceUnavailable(
            f"NVRTC is {major.value}.{minor.value}, and restride needs 12.8 or later: {INSTALL}"
        )
    # NVRTC opens this by name when it first compiles, and 13.0 does not look beside itself.
    builtins = Path(nvrtc._name).with_name(f"libnvrtc-builtins.so.{major.value}.{minor.value}")
    if builtins.exists():
        CDLL(str(builtins))
    return major.value, minor.value


def _check_architecture(architecture: int) -> None:
    (major, minor), count = version(), c_int()
    _call("nvrtcGetNumSupportedArchs", byref(count))
    known = (c_int * count.value)()
    _call("nvrtcGetSupportedArchs", known)
    usable = [number for number in known if number >= OLDEST_ARCHITECTURE]
    if architecture not in usable:
        raise DeviceUnavailable(
            f"this GPU is sm_{architecture}, and NVRTC {major}.{minor} builds "
            f"restride's kernels only for sm_{', '.join(map(str, usable))}: install another NVRTC"
        )


def _output(program: c_void_p, what: str) -> bytes:
    size = c_size_t()
    _call(f"nvrtcGet{what}Size", program, byref(size))
    output = create_string_buffer(size.value)
    _call(f"nvrtcGet{what}", program, output)
    return output.raw


def compile_kernel(name: str, architecture: int) -> Compiled:
    """`name` is an instance of one of the kernel templates, in C++."""
    _check_architecture(architecture)
    options = [option.encode() for option in (f"--gpu-architecture=sm_{architecture}", *OPTIONS)]
    program, symbol = c_void_p(), c_char_p()
    _call("nvrtcCreateProgram", byref(program), source(), b"restride.cu", 0, None, None)
    try:
        _call("nvrtcAddNameExpression", program, name.encode())
        try:
            _call("nvrtcCompileProgram", program, len(options), (c_char_p * len(options))(*options))
        except DeviceError as error:
            error.add_note(f"{name}: {_output(program, 'ProgramLog')[:-1].decode()}")
            raise
        _call("nvrtcGetLoweredName", program, name.encode(), byref(symbol))
        log = _output(program, "ProgramLog")[:-1].decode()
        return Compiled(symbol.value or b"", _output(program, "CUBIN"), log)
    finally:
        _call("nvrtcDestroyProgram", byref(program))


def cached_kernel(name: str, architecture: int) -> Compiled:
    key = repr((name, architecture, version(), OPTIONS)).encode() + source()
    stored = disk.read(key)
    if stored is not None:
        counters["kernels_from_disk"] += 1
        symbol, cubin = stored.split(b"\0", 1)
        return Compiled(symbol, cubin)
    compiled = compile_kernel(name, architecture)
    counters["kernels_compiled"] += 1
    disk.write(key, compiled.symbol + b"\0" + compiled.cubin)
    return compiled
