"""Picks an instruction set and fills the table of kernels from its modules."""

import os
from importlib import import_module


cdef extern from "restride/host/primitives.h":
    int cpu_level()

cdef tuple LEVELS = ("baseline", "avx2", "avx512")
cdef tuple FAMILIES = ("items", "streaming", "transpose", "shuffle", "picks", "convert")
cdef str current


def supported_levels():
    """The instruction sets that this CPU can run, slowest first."""
    return LEVELS[:cpu_level() + 1]


def current_level():
    return current


def use_level(str level):
    """Switch every kernel to one instruction set. No copy may be running."""
    global current
    if not supported_levels():
        raise ImportError("restride needs a CPU with SSE4.1")
    if level not in supported_levels():
        raise ValueError(
            f"RESTRIDE_SIMD is {level!r}, but this CPU has {', '.join(supported_levels())}"
        )
    for family in FAMILIES:
        import_module(f"restride.host.kernels.per_level.{family}_{level}").install()
    current = level


def use_default_level():
    use_level(os.environ.get("RESTRIDE_SIMD", "").lower() or LEVELS[max(cpu_level(), 0)])
