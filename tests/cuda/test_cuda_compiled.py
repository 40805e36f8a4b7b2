"""What compilers can show with no GPU: our declarations, the machine code, and the casts' bits."""

import ctypes
import re
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from cuda import pathfinder
from standin import HERE, compile_cpp, kernel_source
from test_casts import INTEGERS, REALS, assert_same_but_for_nans, awkward_values

import restride as rs
from restride_cuda.kernels.compiler import compile_kernel
from restride_cuda.kernels.variants import type_name

BINDING = Path(__file__).parents[2] / "pyx_cuda/restride_cuda"
SAME_ABI = """
#include <cuda_runtime_api.h>
#include <cstddef>
#include <cstdint>
#include <type_traits>

// Whether our type can stand for theirs: handles and arrays of options may be untyped.
template <class Ours, class Theirs> constexpr bool passes_as() {
    using A = std::remove_pointer_t<Ours>;
    using B = std::remove_pointer_t<Theirs>;
    if constexpr (std::is_pointer_v<Ours> != std::is_pointer_v<Theirs>) return false;
    else if constexpr (std::is_void_v<A> || std::is_void_v<B> || std::is_function_v<A>) return true;
    else if constexpr (!std::is_pointer_v<Ours>)
        return sizeof(A) == sizeof(B) && std::is_floating_point_v<A> == std::is_floating_point_v<B>;
    else if constexpr (std::is_class_v<A>) return sizeof(A) >= sizeof(B);
    else return passes_as<A, B>();
}
template <class R, class... Ours, class S, class... Theirs>
constexpr bool calls_as(R (*)(Ours...), S (*)(Theirs...)) {
    return passes_as<R, S>() && (passes_as<Ours, Theirs>() && ...);
}
"""


def checks_of(declarations):
    """C++ that compiles only if cudart.pxd agrees with the headers."""
    text = re.sub(r" *#.*| noexcept nogil", "", declarations)
    ours, checks = ["typedef void (*cudaHostFn_t)(void*);"], []
    for name, value in re.findall(r"(cuda\w+) = (\d+)", text):
        checks.append(f"{name} == {value}")
    for name, body in re.findall(r"cdef struct ((?!Api)\w+):\n((?:    .*\n)+)", text):
        ours.append(f"struct {name} {{ {'; '.join(body.splitlines())}; }};")
        for field in re.findall(r"(\w+)$", body, re.MULTILINE):
            checks.append(f"offsetof(ours::{name}, {field}) == offsetof({name}, {field})")
            checks.append(f"sizeof(ours::{name}::{field}) == sizeof({name}::{field})")
    functions = text.partition("struct Api:")[2].partition("\n\n")[0]
    for result, name, arguments in re.findall(r"(\w[\w *]*) \(\*(\w+)\)\(([^)]*)\)", functions):
        ours.append(f"{result} our_{name}({arguments});")
        checks.append(f"calls_as(ours::our_{name}, {name})")
    asserts = "".join(f"static_assert({check});\n" for check in checks)
    return f"{SAME_ABI}namespace ours {{ {' '.join(ours)} }}\n{asserts}"


def test_the_declarations_match_the_real_headers(tmp_path):
    declarations, path = (BINDING / "cudart.pxd").read_text(), tmp_path / "check.cpp"
    path.write_text(checks_of(declarations))
    compile_cpp("-fsyntax-only", path)
    declared = set(re.findall(r"calls_as\(ours::our_(\w+)", path.read_text()))
    bound = re.findall(r'bind\(&api\.(\w+), "\1"', (BINDING / "cudart.pyx").read_text())
    assert declared == set(bound) and len(declared) == declarations.count("(*cuda") - 1

    for right, wrong in (
        ("Pitch = 11", "Pitch = 12"),
        ("size_t size, u", "int size, u"),
        ("[128]", "[8]"),
    ):
        declarations = declarations.replace(right, wrong, 1)
    path.write_text(checks_of(declarations))
    with pytest.raises(AssertionError) as refusal:
        compile_cpp("-fsyntax-only", path)
    assert str(refusal.value).count("static assertion failed") == 3


NORMALIZE = "Convert<u8, Float16, float, 12>"  # computes, with operands that vary
EVERY_STEP = "Convert<double, Float8<3, 7, 1>, double, 255>"
# Each kernel, and the 16-byte loads and stores of global memory that it has at least.
KERNELS = {
    "rows<Copy<1>, 1024>": (4, 4),
    "rows<Convert<float, BFloat16, float, 4>, 4096>": (4, 0),
    "rows<Convert<Float16, float, float, 0>, 32000>": (0, 4),
    f"rows<{NORMALIZE}, 1024>": (0, 1),
    f"rows<{EVERY_STEP}, 1024>": (0, 0),
    **{f"tiles<Copy<{size}>, 1024>": (4, 4) for size in (1, 2, 4, 8, 16)},
    **{f"shuffle<Copy<{size}>, 1024>": (5, 1) for size in (1, 2, 4, 8, 16)},
    f"shuffle<{NORMALIZE}, 4096>": (5, 1),
    f"shuffle<{EVERY_STEP}, 32000>": (5, 1),
    "deposit<32000>": (0, 0),
}


@pytest.fixture(scope="module")
def for_hopper():
    with ThreadPoolExecutor(2) as pool:
        yield {name: pool.submit(compile_kernel, name, 90) for name in KERNELS}


@pytest.mark.parametrize("name", KERNELS)
def test_the_machine_code_for_hopper(for_hopper, name, tmp_path):
    kernel, path = for_hopper[name].result(), tmp_path / "kernel.cubin"
    assert "0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads" in kernel.log
    assert "warning" not in kernel.log
    registers = int(re.search(r"Used (\d+) registers", kernel.log)[1])
    assert registers <= (80 if EVERY_STEP in name else 64)  # so three or four blocks fit at once
    path.write_bytes(kernel.cubin)
    disassembler = pathfinder.find_nvidia_binary_utility("nvdisasm")
    listing = subprocess.check_output([disassembler, "-c", path], text=True)
    used = Counter(re.findall(r"\*/\s+(?:@\S+ )?([A-Z][A-Z0-9.]*)", listing))
    loads, stores = KERNELS[name]
    assert used["LDG.E.128"] >= loads and used["STG.E.128"] >= stores
    assert not [op for op in used if op.startswith(("FFMA", "DFMA", "LDL", "STL"))]
    if name.startswith("tiles"):  # nothing narrower than a word reaches shared memory
        assert not [op for op in used if re.match(r"(LDG|STG|LDS|STS).*\.U(8|16)", op)]


@pytest.mark.parametrize(("architecture", "family"), [(75, "rows"), (86, "shuffle"), (120, "rows")])
def test_other_architectures(architecture, family):
    kernel = compile_kernel(f"{family}<{NORMALIZE}, 32000>", architecture)
    assert "0 bytes spill stores" in kernel.log


def test_a_kernel_that_does_not_compile_is_a_device_error():
    with pytest.raises(rs.DeviceError, match="nvrtcCompileProgram"):
        compile_kernel("tiles<Missing, 1024>", 90)


CASTS = """
template <class From, class To, class Work, int STEPS>
void convert_many(char* dst, const char* src, long count) {
    Piece piece{};
    Task task{piece, 0};
    Convert<From, To, Work, STEPS> convert(task);
    for (long i = 0; i < count; ++i)
        store(dst + i * sizeof(To), convert(load<sizeof(From)>(src + i * sizeof(From)), 0));
}
"""
FIRST_REAL = 3  # the number of bool in plan/element.pxd, from which REALS follow in order


@pytest.fixture(scope="module")
def casts(tmp_path_factory):
    """Every cast, from the kernels' own source, built for the host."""
    names = [type_name(FIRST_REAL + number) for number in range(len(REALS))]
    entries = [
        f"convert_many<{source}, {result}, {'double' if source == 'double' else 'float'}, {steps}>"
        for source in names
        for result in names
        for steps in ("0", "ROUNDS" if result[0] in "iu" else "0")
    ]
    folder = tmp_path_factory.mktemp("casts")
    table = f"void (*casts[])(char*, const char*, long) = {{{', '.join(entries)}}};"
    (folder / "casts.cpp").write_text(f'#include "thread.h"\n{kernel_source()}{CASTS}{table}')
    options = ["-shared", "-fPIC", "-fno-strict-aliasing", "-fno-sanitize-recover=all"]
    options += ["-fsanitize=float-cast-overflow,shift-exponent,signed-integer-overflow"]
    compile_cpp(*options, "-I", HERE, folder / "casts.cpp", "-o", folder / "casts.so")
    cast = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_long)
    return (cast * 2 * len(REALS) * len(REALS)).in_dll(ctypes.CDLL(folder / "casts.so"), "casts")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("source", REALS, ids=str)
def test_every_cast_gives_the_hosts_bits(casts, source):
    values = awkward_values(source)
    for dtype, (truncating, rounding) in zip(REALS, casts[REALS.index(source)], strict=True):
        expected, actual = np.empty(values.shape, dtype), np.empty(values.shape, dtype)
        rs.copyto(expected, values, "unsafe")
        truncating(actual.ctypes.data, values.ctypes.data, values.size)
        assert_same_but_for_nans(actual, expected, values)
        if dtype in INTEGERS and source not in INTEGERS:
            rounding(actual.ctypes.data, values.ctypes.data, values.size)
            assert_same_but_for_nans(actual, rs.to(values, dtype=dtype), values)
