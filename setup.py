"""Compiles the Cython modules. Everything else about the package is in pyproject.toml."""

import os
import sysconfig
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOTS = [Path("pyx"), Path("pyx_cuda")]
PER_LEVEL = Path("pyx/restride/host/kernels/per_level")  # built once for each instruction set
CHECKED = bool(os.environ.get("RESTRIDE_CHECKED_BUILD"))
JOBS = os.cpu_count()

PLATFORM = sysconfig.get_platform()  # of the target, in a cross build
# On macOS, ARCHFLAGS overrides the interpreter's architectures, and there may be two at once.
MACOS = PLATFORM.startswith("macosx")
ARCHITECTURES = (MACOS and os.environ.get("ARCHFLAGS")) or PLATFORM
X86 = "x86_64" in ARCHITECTURES or "universal2" in ARCHITECTURES
AVX2 = ["-mavx2", "-mf16c"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mavx512vbmi"]
LEVELS = {"baseline": ["-msse4.1"], "avx2": AVX2, "avx512": AVX512} if X86 else {"baseline": []}

# A fused multiply-add would round `x * scale + shift` differently from NumPy.
FLAGS = ["-O2", "-g1" if CHECKED else "-g0", "-ffp-contract=off", "-fno-strict-aliasing"]
# Cython writes dead code, and drops `const` from its temporaries: GCC and Clang name that apart.
FLAGS += ["-Wno-unreachable-code", "-Wno-unused-function", "-Wno-unknown-warning-option"]
FLAGS += ["-Wno-discarded-qualifiers", "-Wno-incompatible-pointer-types-discards-qualifiers"]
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


def extension(root: Path, source: Path, level: str | None = None) -> Extension:
    name, flags = ".".join(source.relative_to(root).with_suffix("").parts), FLAGS
    if level:
        only_x86 = ["-Xarch_x86_64"] if MACOS else []
        name += f"_{level}"
        flags = flags + KERNEL_FLAGS + [word for f in LEVELS[level] for word in (*only_x86, f)]
    return Extension(
        name,
        [str(source)],
        include_dirs=[numpy.get_include(), *map(str, ROOTS)],
        define_macros=[
            ("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"),
            ("NPY_TARGET_VERSION", "NPY_2_0_API_VERSION"),
        ],
        extra_compile_args=flags,
        depends=[str(header) for header in source.parent.glob("*.h")],
    )


SOURCES = [(root, source) for root in ROOTS for source in sorted(root.rglob("*.pyx"))]
# By the folder of their C files, since one source cannot give two in the same folder.
EXTENSIONS = {"common": [extension(*s) for s in SOURCES if s[1].parent != PER_LEVEL]} | {
    level: [extension(*s, level) for s in SOURCES if s[1].parent == PER_LEVEL] for level in LEVELS
}


def mend(translated: Path) -> None:
    """Cython 3.3.2 releases an item twice if a list comprehension runs out of memory."""
    append, code = b"PyList_Append(list, x);\n    ", translated.read_bytes()
    mended = code.replace(append + b"Py_DECREF(x);", append + b"if (!result) Py_DECREF(x);")
    if mended != code:
        translated.write_bytes(mended)


class TranslateAndBuild(build_ext):
    """Cython runs only here, so that the metadata and the sdist do not wait for it."""

    def run(self) -> None:
        for folder, extensions in EXTENSIONS.items():
            translated = cythonize(
                extensions,
                build_dir=f"build/cython/{'checked' if CHECKED else 'release'}/{folder}",
                include_path=list(map(str, ROOTS)),
                compiler_directives=DIRECTIVES,
                nthreads=JOBS,
            )
            for module, in_c in zip(extensions, translated, strict=True):
                module.sources, module.depends = in_c.sources, in_c.depends
                mend(Path(in_c.sources[0]))
        super().run()


if __name__ == "__main__":
    setup(
        ext_modules=[module for modules in EXTENSIONS.values() for module in modules],
        cmdclass={"build_ext": TranslateAndBuild},
        options={"build_ext": {"parallel": JOBS}},
    )
