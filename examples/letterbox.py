"""Letterboxes photographs into a batch for a detector, with one workload for each frame size.

Needs scikit-image, for the photographs that it ships.
"""

import timeit
from functools import cache, partial
from typing import Any

import numpy as np
import skimage.data

import restride as rs

SIDE, GREY = 512, 114 / 255


def letterbox(bgr: Any, slot: Any) -> None:
    """Crop the middle, flip it to RGB planes from 0 to 1, and centre it on grey."""
    top, left = (max(extent - SIDE, 0) // 2 for extent in bgr.shape[:2])
    crop = bgr[top : top + SIDE, left : left + SIDE, ::-1]
    planes = rs.to(crop, dtype="float32", layout="HWC->CHW", scale=1 / 255)
    margins = [(spare // 2, spare - spare // 2) for spare in SIDE - np.array(crop.shape[:2])]
    rs.pad(planes, [(0, 0), *margins], constant_values=GREY, out=slot)


names = ("astronaut", "chelsea", "coffee", "rocket")
frames = [rs.ascontiguousarray(getattr(skimage.data, name)()[..., ::-1]) for name in names]
batch = np.empty((len(frames), 3, SIDE, SIDE), "float32")
context = rs.WorkloadContext("cpu")


@cache
def workload_for(shape: tuple[int, ...]) -> rs.Workload:
    return context.build(letterbox, rs.TensorInfo(shape, "uint8"), batch[0])


print(f"{'microseconds':24}{'workload':>10}{'eager':>10}")
for name, frame, slot in zip(names, frames, batch, strict=True):
    workload, expected = workload_for(frame.shape), np.empty_like(slot)
    workload(frame, slot)
    letterbox(frame, expected)
    assert np.array_equal(slot, expected) and workload.scratch_bytes == 0
    row = f"{name} {frame.shape}".ljust(24)
    for run in (workload, letterbox):
        row += f"{min(timeit.repeat(partial(run, frame, slot), number=10, repeat=10)) * 1e5:10.0f}"
    print(row)

assert np.allclose(batch[0].transpose(1, 2, 0) * 255, skimage.data.astronaut())
print(f"\n{workload_for(frames[1].shape).explain()}")
