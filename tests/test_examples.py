"""The command line and every example, run as a user would run them."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = sorted(Path(__file__).parents[1].joinpath("examples").glob("*.py"))


def run(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_example(example):
    """Each example checks its own result."""
    done = run(example)
    assert done.returncode == 0 and done.stdout, done.stderr


def test_the_command_reports_and_checks():
    done = run("-m", "restride")
    assert done.returncode == 0, done.stderr
    assert all(word in done.stdout for word in ("instruction set:", "threads:", "devices: cpu"))
    assert done.stdout.count("  ok") == 6


@pytest.mark.parametrize("shape", [(), (0, 3), (40, 30, 3)])
def test_the_command_takes_a_file(shape, tmp_path):
    np.save(tmp_path / "a.npy", np.full(shape, np.nan, ">f4"))
    done = run("-m", "restride", tmp_path / "a.npy")
    assert done.returncode == 0, done.stderr
    assert ">f4" in done.stdout and "  ok" in done.stdout


@pytest.mark.parametrize("content", [None, b"", b"not an array"])
def test_the_command_names_a_bad_file(content, tmp_path):
    if content is not None:
        (tmp_path / "bad.npy").write_bytes(content)
    done = run("-m", "restride", tmp_path / "bad.npy")
    assert done.returncode == 2 and "bad.npy" in done.stderr and "Traceback" not in done.stderr
