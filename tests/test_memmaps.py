"""Large arrays on disk are moved a box at a time, and each box is written out before the next."""

import os
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import restride as rs

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
SHAPE = 4099, 4603


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:  # /tmp may be in memory
        yield Path(name)


@pytest.fixture
def values():
    return np.arange(np.prod(SHAPE), dtype="i4").reshape(SHAPE)


def on_disk(path, array):
    with open(path, "wb") as file:
        array.tofile(file)
        os.fsync(file)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return np.memmap(path, array.dtype, "r", shape=array.shape)


def unwritten_kilobytes(path):
    mapping = Path("/proc/self/smaps").read_text().split(str(path))[1].split("VmFlags")[0]
    return sum(map(int, re.findall(r"_Dirty: +(\d+)", mapping)))


def test_a_transposition_leaves_no_pages_waiting_for_the_disk(folder, values):
    src = on_disk(folder / "src", values)
    dst = np.memmap(folder / "dst", "f4", "w+", shape=SHAPE[::-1])
    rs.copyto(dst, src[::-1].T, "unsafe")
    assert unwritten_kilobytes(folder / "dst") == 0
    assert np.array_equal(dst, values[::-1].T.astype("f4"))


def test_among_other_copies_into_memory(folder, values):
    joined = rs.concatenate(
        [on_disk(folder / "src", values).T, values[:5, : SHAPE[0]]],
        out=np.empty((SHAPE[1] + 5, SHAPE[0]), "i4"),
    )
    assert np.array_equal(joined, np.concatenate([values.T, values[:5, : SHAPE[0]]]))
