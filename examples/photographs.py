"""Photographs from OpenCV's BGR HWC to a model's RGB CHW, beside NumPy and OpenCV.

Needs scikit-image, for the photographs that it ships, and opencv-python-headless.
"""

import timeit
from functools import partial

import cv2
import numpy as np
import skimage.data

import restride as rs


def with_restride(bgr: np.ndarray) -> np.ndarray:
    return rs.ascontiguousarray(bgr[..., ::-1].transpose(2, 0, 1))


def with_numpy(bgr: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(bgr[..., ::-1].transpose(2, 0, 1))


def with_opencv(bgr: np.ndarray) -> np.ndarray:
    chw = np.empty((3, *bgr.shape[:2]), bgr.dtype)
    cv2.split(bgr, list(chw[::-1]))
    return chw


print(f"{'microseconds':24}{'restride':>10}{'NumPy':>10}{'OpenCV':>10}")
for name in ("astronaut", "chelsea", "coffee", "rocket"):
    rgb = getattr(skimage.data, name)()
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    row = f"{name} {rgb.shape}".ljust(24)
    for convert in (with_restride, with_numpy, with_opencv):
        assert np.array_equal(convert(bgr), rgb.transpose(2, 0, 1))
        row += f"{min(timeit.repeat(partial(convert, bgr), number=10, repeat=10)) * 1e5:10.0f}"
    print(row)
