"""The branches of vector.h that this CPU may lack, built here so that every machine tests them.

AVX-512 runs through SIMDe (Debian's libsimde-dev). The generic vectors are those that Arm uses.
The conversions have no branches of their own, so they are left out.
"""

import importlib.util
import platform
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import test_engine

from restride.host.kernels import table

SOURCES = Path(__file__).parents[1] / "pyx"
FAMILIES = ["items", "streaming", "transpose", "shuffle", "picks"]
FLAGS = {
    "avx512": ["-msse4.1", "-include", Path(__file__).parent / "emulation/avx512.h"],
    "generic": [],
}

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="builds for x86-64")


def build(folder, family):
    source, translated = (
        SOURCES / f"restride/host/kernels/per_level/{family}.pyx",
        folder / f"{family}.c",
    )
    directives = "-Xcdivision=True,wraparound=False"
    subprocess.run(
        [sys.executable, "-m", "cython", directives, "-I", SOURCES, source, "-o", translated],
        check=True,
    )
    common = [
        "-O1",
        "-w",
        "-Wno-psabi",
        "-shared",
        "-fPIC",
        "-I",
        SOURCES,
        "-I",
        sysconfig.get_path("include"),
    ]
    for name, flags in FLAGS.items():
        subprocess.run(
            ["cc", *common, *flags, translated, "-o", folder / f"{family}_{name}.so"], check=True
        )


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernels")
    with ThreadPoolExecutor() as pool:
        list(pool.map(build, [folder] * len(FAMILIES), FAMILIES))
    return folder


@pytest.fixture(params=FLAGS)
def level(request, built):
    for family in FAMILIES:
        path = built / f"{family}_{request.param}.so"
        spec = importlib.util.spec_from_file_location(f"{request.param}.{family}", path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        module.install()
    yield request.param
    table.use_level(table.current_level())


test_any_layout_at_any_width = test_engine.test_any_layout_at_any_width
test_few_channels_along_a_long_axis = test_engine.test_few_channels_along_a_long_axis
test_matrices_with_rows_of_whole_lines = test_engine.test_matrices_with_rows_of_whole_lines
test_batches_of_matrices = test_engine.test_batches_of_matrices_at_each_place_in_a_line
test_long_columns = test_engine.test_long_columns_at_each_place_in_a_line
test_small_cells = test_engine.test_small_cells_along_a_long_axis
test_narrow_items = test_engine.test_narrow_items_with_gaps_on_both_sides
