"""Runs suite/ and the examples on the stand-in, and shows that the stand-in catches faults."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from standin import kernel_source, prepare_kernels

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
SUITE = ("kernels", "operations", "routes", "interop", "frameworks")  # the slowest first


def run(environment, *arguments):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | environment,
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def run_suite(environment, part, *options):
    environment = environment | {"RESTRIDE_TEST_CUDA": "standin"}
    if part == "frameworks":
        paths = [str(HERE / "fakes"), *filter(None, [os.environ.get("PYTHONPATH")])]
        environment["PYTHONPATH"] = os.pathsep.join(paths)
    # The sanitizers write to the file descriptor and then end the process.
    options += ("-q", "--capture=sys", "-p", "no:cacheprovider", "-p", "no:faulthandler")
    return run(environment, "-m", "pytest", HERE / f"suite/test_cuda_{part}.py", *options)


@pytest.fixture(scope="module")
def suite(standin):
    with ThreadPoolExecutor(2) as pool:
        yield {part: pool.submit(run_suite, standin, part) for part in SUITE}


@pytest.mark.parametrize("part", SUITE)
def test_suite(suite, part):
    done = suite[part].result()
    assert done.returncode == 0 and " passed" in done.stdout, done.stdout[-20000:]


def test_the_whole_suite_is_run():
    parts = {path.stem.removeprefix("test_cuda_") for path in HERE.glob("suite/test_*.py")}
    assert parts == {*SUITE, "hardware"}


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/cuda/*.py")), ids=lambda p: p.stem)
def test_example(standin, example):
    """Each example checks its own result."""
    done = run(standin, example)
    assert done.returncode == 0, done.stdout


def test_the_manual_runs(standin):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/cuda.md").read_text(), re.DOTALL)
    done = run(standin, "-c", "\n".join(blocks))
    assert blocks and done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("right", "wrong", "symptom"),
    [
        ("indices);\n    __syncthreads();", "indices);", "AssertionError"),
        ("row_vector * ITEMS < rows.count", "row_vector * ITEMS <= rows.count", "Assert|Sanitizer"),
        ("tile[THREADS * UNITS_EACH];", "tile[THREADS * UNITS_EACH - 1];", "Sanitizer|bounds"),
        ("places[row].src));", "places[row].src + 4));", "misaligned"),
    ],
    ids=["no barrier", "overrun", "overrun of shared memory", "misalignment"],
)
def test_a_fault_planted_in_a_kernel_is_caught(standin, tmp_path, right, wrong, symptom):
    assert kernel_source().count(right) == 1
    faulty = prepare_kernels(tmp_path, kernel_source().replace(right, wrong))
    done = run_suite(standin | {"STANDIN_KERNELS": faulty}, "kernels", "-k", "vectors and u4")
    assert done.returncode and re.search(symptom, done.stdout), done.stdout


def test_a_missing_wait_is_caught(standin):
    faulty = standin | {"STANDIN_FORGET_WAITS": "1"}
    done = run_suite(faulty, "interop", "-k", "follows_the_producer and late")
    assert done.returncode and "3 failed" in done.stdout, done.stdout


def test_the_host_cannot_read_device_memory(standin):
    code = "import ctypes, restride; array = restride.empty(9, device='cuda')"
    done = run(standin, "-c", f"{code}; ctypes.string_at(array.pointer, 1)")
    assert done.returncode and "AddressSanitizer" in done.stdout, done.stdout
