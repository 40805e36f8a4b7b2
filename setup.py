"""Compiles the Cython modules. Everything else about the package is in pyproject.toml."""

import os
import platform
import sysconfig
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

ROOTS = [Path("pyx"), Path("pyx_cuda")]
KERNELS = Path("pyx/restride/host/kernels")
PER_LEVEL = KERNELS / "per_level"  # these are built once for each instruction set
CHECKED = bool(os.environ.get("RESTRIDE_CHECKED_BUILD"))
JOBS = os.cpu_count()

X86 = sysconfig.get_platform().endswith("x86_64") or platform.machine() == "x86_64"
AVX2 = ["-mavx2", "-mf16c"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]
LEVELS = {"baseline": ["-msse4.1"], "avx2": AVX2, "avx512": AVX512} if X86 else {"baseline": []}

# A fused multiply-add would round `x * scale + shift` differently from NumPy.
FLAGS = ["-O2", "-g1" if CHECKED else "-g0", "-ffp-contract=off", "-fno-strict-aliasing"]
# Kernels are specialized by inlining them with constant arguments, so inlining is not optional.
KERNEL_FLAGS = ["-O3", "-fno-trapping-math", "-fno-math-errno"]
KERNEL_FLAGS += ["-DCYTHON_INLINE=inline __attribute__((always_inline))"]
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "wraparound": False,
    "cdivision": True,
    "annotation_typing": False,
    "auto_pickle": False,
}


def extension(
    root: Path, source: Path, suffix: str = "", flags: list[str] | None = None
) -> Extension:
    return Extension(
        ".".join(source.relative_to(root).with_suffix("").parts) + suffix,
        [str(source)],
        include_dirs=[numpy.get_include(), *map(str, ROOTS)],
        define_macros=[
            ("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"),
            ("NPY_TARGET_VERSION", "NPY_2_0_API_VERSION"),
        ],
        extra_compile_args=FLAGS + (flags or []),
        depends=[str(header) for header in source.parent.glob("*.h")],
    )


def translate(extensions: list[Extension], folder: str) -> list[Extension]:
    return cythonize(
        extensions,
        build_dir=f"build/cython/{'checked' if CHECKED else 'release'}/{folder}",
        include_path=list(map(str, ROOTS)),
        compiler_directives=DIRECTIVES,
        nthreads=JOBS,
    )


def all_extensions() -> list[Extension]:
    sources = [(root, source) for root in ROOTS for source in sorted(root.rglob("*.pyx"))]
    modules = translate([extension(*s) for s in sources if s[1].parent != PER_LEVEL], "common")
    for level, flags in LEVELS.items():
        kernels = [
            extension(root, source, f"_{level}", KERNEL_FLAGS + flags)
            for root, source in sources
            if source.parent == PER_LEVEL
        ]
        modules += translate(kernels, level)
    return modules


if __name__ == "__main__":
    setup(ext_modules=all_extensions(), options={"build_ext": {"parallel": JOBS}})
