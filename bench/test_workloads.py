"""Fused chains beside the eager calls and the peers' compilers."""

from functools import partial

import numpy as np
import pytest
from peers import INSTALLED, cv2, jax, measure, noise, torch

import restride as rs

GREY, SCALE = 114 / 255, 1 / 255
FRAMES = {str(side): ((side * 9 // 16, side + 60, 3), side) for side in (640, 1280, 1920)}


def letterbox_with_restride(frame, slot):
    """Crop the width, flip BGR to RGB, normalize to planar float32, and pad to a square."""
    side, margin = slot.shape[2], (slot.shape[1] - frame.shape[0]) // 2
    x = rs.to(frame[:, 30 : 30 + side, ::-1], dtype="f4", layout="HWC->CHW", scale=SCALE)
    return rs.pad(x, ((0, 0), (margin, margin), (0, 0)), constant_values=GREY, out=slot)


def letterbox_with_torch(frame, slot):
    side, margin = slot.shape[2], (slot.shape[1] - frame.shape[0]) // 2
    x = frame[:, 30 : 30 + side].flip(2).permute(2, 0, 1).float() * SCALE
    return slot.copy_(torch.nn.functional.pad(x, (0, 0, margin, margin), value=GREY))


def letterbox_with_jax(frame, slot):
    side, margin = slot.shape[2], (slot.shape[1] - frame.shape[0]) // 2
    x = frame[:, 30 : 30 + side, ::-1].transpose(2, 0, 1).astype("f4") * SCALE
    return jax.numpy.pad(x, ((0, 0), (margin, margin), (0, 0)), constant_values=GREY)


def letterbox_with_blob(frame, slot):
    side, margin = slot.shape[2], (slot.shape[1] - frame.shape[0]) // 2
    crop = frame[:, 30 : 30 + side]
    padded = cv2.copyMakeBorder(crop, margin, margin, 0, 0, cv2.BORDER_CONSTANT, value=(114,) * 3)
    return cv2.dnn.blobFromImage(padded, SCALE, swapRB=True)[0]


def letterbox_with_planes(frame, slot):
    """OpenCV again, a plane at a time and straight into the slot."""
    side, margin = slot.shape[2], (slot.shape[1] - frame.shape[0]) // 2
    slot[:, :margin] = slot[:, -margin:] = GREY
    for plane, out in zip(cv2.split(frame[:, 30 : 30 + side]), slot[::-1], strict=True):
        cv2.multiply(plane, SCALE, out[margin:-margin], dtype=cv2.CV_32F)
    return slot


def jitted(frame, slot):
    """The slot is donated, so that JAX too writes into memory that it has."""
    compiled = jax.jit(letterbox_with_jax, donate_argnums=1, keep_unused=True)
    held = [jax.numpy.array(frame), jax.numpy.array(slot)]

    def run():
        held[1] = compiled(*held).block_until_ready()
        return held[1]

    return run


def fused(function, *arrays):
    return partial(rs.WorkloadContext().build(function, *arrays), *arrays)


LETTERBOXES = {
    "restride": partial(fused, letterbox_with_restride),
    "restride eager": partial(partial, letterbox_with_restride),
    "torch compile": lambda *arrays: partial(
        torch.compile(letterbox_with_torch, dynamic=False), *map(torch.from_numpy, arrays)
    ),
    "jax jit": jitted,
    "opencv blob": partial(partial, letterbox_with_blob),
    "opencv planes": partial(partial, letterbox_with_planes),
}


@pytest.mark.parametrize(
    "library", [name for name in LETTERBOXES if name.split()[0] in ("restride", *INSTALLED)]
)
@pytest.mark.parametrize("size", FRAMES)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # PyTorch's compiler trips its own
def test_letterbox(benchmark, size, library):
    shape, side = FRAMES[size]
    frame, slot = noise(shape, "u1"), np.zeros((3, side, side), "f4")
    expected = letterbox_with_restride(frame, slot.copy())
    job = LETTERBOXES[library](frame, slot)
    np.testing.assert_allclose(np.array(job()), expected, 1e-6)
    measure(benchmark, f"letterbox to {size}", job)


def copy_each(copy, dsts, srcs):
    for dst, src in zip(dsts, srcs, strict=True):
        copy(dst, src)


def small_pairs():
    """Separate arrays of 16 to 1008 bytes, no two neighbours alike."""
    sources = [noise((index % 7 + 1, 4 * (index % 9 + 1)), "f4") for index in range(100)]
    return [np.empty_like(source) for source in sources], sources


@pytest.mark.parametrize("library", ["restride", "restride eager", "numpy"])
@pytest.mark.parametrize("arrays", ["the same arrays", "other arrays each time"])
def test_small_copies(benchmark, arrays, library):
    sets = [small_pairs()] * 2 if arrays == "the same arrays" else [small_pairs(), small_pairs()]
    run = {
        "restride": rs.WorkloadContext().build(partial(copy_each, rs.copyto), *sets[0]),
        "restride eager": rs.copyto_many,
        "numpy": partial(copy_each, np.copyto),
    }[library]

    def job():
        sets.reverse()
        run(*sets[0])

    measure(benchmark, f"100 small copies, {arrays}", job)
    assert all(map(np.array_equal, *sets[0]))
