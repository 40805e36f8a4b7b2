"""`python -m restride [FILE.npy]`: what restride finds on this machine, and how fast it runs."""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import restride as rs
from restride.host.kernels.table import current_level

Case = tuple[str, NDArray[Any]]
_SECONDS_PER_TIMING = 0.08
_MOST_BYTES = 256 << 20


def typical_cases() -> Iterator[Case]:
    def noise(shape: tuple[int, ...], dtype: str) -> NDArray[Any]:
        values = np.random.default_rng(0).integers(256, size=100_003).astype(dtype)
        return np.resize(values, shape)

    image = noise((1080, 1920, 3), "uint8")
    yield "1080p image, BGR HWC to RGB CHW", image[..., ::-1].transpose(2, 0, 1)
    yield "1080p image, BGR to RGB", image[..., ::-1]
    yield "1080p image, rotated", np.rot90(image)
    yield "float32 3000x2500, transposed", noise((3000, 2500), "float32").T
    yield "int16 volume, C to Fortran order", noise((150, 256, 256), "int16").T
    yield "float32 NCHW to NHWC", noise((16, 64, 56, 56), "float32").transpose(0, 2, 3, 1)


def cases_from(array: NDArray[Any]) -> Iterator[Case]:
    array = np.atleast_1d(array)
    while array.nbytes > _MOST_BYTES and array.size > 1:
        longest = int(np.argmax(array.shape))
        array = array[(slice(None),) * longest + (slice(array.shape[longest] // 2),)]
    print(f"array: shape {array.shape}, {array.dtype} (at most {_MOST_BYTES >> 20} MiB are used)")
    array = np.array(array)
    yield "as it is", array
    yield "last axis reversed", array[..., ::-1]
    yield "every other item of the last axis", array[..., ::2]
    if array.ndim > 1:
        yield "transposed", array.T
    if array.ndim > 2:
        yield "last axis first", np.moveaxis(array, -1, 0)


def best_seconds(job: Callable[[], object]) -> float:
    deadline, best = time.perf_counter() + _SECONDS_PER_TIMING, float("inf")
    while (start := time.perf_counter()) < deadline:
        job()
        best = min(best, time.perf_counter() - start)
    return best


def report(name: str, src: NDArray[Any]) -> bool:
    expected, dst = np.array(src, order="C"), np.zeros(src.shape, src.dtype)
    rs.copyto(dst, src)
    right = dst.tobytes() == expected.tobytes() or bool(np.array_equal(dst, expected))
    ours, numpys, plain = (
        best_seconds(partial(copy, dst, source))
        for copy, source in ((rs.copyto, src), (np.copyto, src), (rs.copyto, expected))
    )
    speeds = "".join(f"{2 * src.nbytes / seconds / 1e9:12.1f}" for seconds in (ours, numpys, plain))
    print(f"{name:36}{speeds}{numpys / ours:11.1f}x  {'ok' if right else 'WRONG'}")
    return right


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m restride", description=__doc__)
    parser.add_argument("file", nargs="?", help="a .npy file to use instead of typical arrays")
    file = parser.parse_args().file
    try:
        array = None if file is None else np.lib.format.open_memmap(file, "r")
    except (OSError, ValueError) as error:
        parser.error(f"cannot read {file} as a .npy array: {error}")
    print(f"instruction set: {current_level()}")
    print(f"threads: {rs.get_num_threads()}")
    print(f"devices: {', '.join(map(str, rs.devices()))}")
    cases = list(typical_cases() if array is None else cases_from(array))
    headings = "".join(f"{name:>12}" for name in ("restride", "NumPy", "plain copy", "vs NumPy"))
    print(f"\n{'GB/s, read plus written':36}{headings}")
    results = [report(*case) for case in cases]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
