"""Strided copies into a new C-ordered array, and into one that exists."""

import numpy as np
from peers import compete, contests, cv2, torch

import restride as rs


def relayout(name, shape, dtype, axes=None, key=(), **others):
    """`array[key].transpose(axes)`, made contiguous."""
    axes = axes or tuple(range(len(shape)))
    spellings = {
        "restride": lambda a: rs.ascontiguousarray(a[key].transpose(axes)),
        "numpy": lambda a: np.ascontiguousarray(a[key].transpose(axes)),
        "torch": lambda t: t[key].permute(axes).contiguous(),
        "jax": lambda a: a[key].transpose(axes),
    }
    return name, [(shape, dtype)], spellings | others


def into(name, shape, dtype, axes):
    def write(library, dst, src):
        library.copyto(dst, src.transpose(axes))
        return dst

    spellings = {
        "restride": lambda dst, src: write(rs, dst, src),
        "numpy": lambda dst, src: write(np, dst, src),
        "torch": lambda dst, src: dst.copy_(src.permute(axes)),
    }
    return name, [([shape[axis] for axis in axes], dtype), (shape, dtype)], spellings


def transposed(name, shape, dtype):
    return relayout(name, shape, dtype, (1, 0), opencv=lambda a: cv2.transpose(a))


CASES = [
    transposed("transpose float32 600x700", (600, 700), "f4"),
    transposed("transpose float32 4000x4800", (4000, 4800), "f4"),
    transposed("transpose float32 4096x4096", (4096, 4096), "f4"),
    transposed("transpose float32 4097x4095", (4097, 4095), "f4"),
    transposed("transpose uint8 3000x4000", (3000, 4000), "u1"),
    relayout("NCHW to NHWC float16", (64, 96, 40, 40), "f2", (0, 2, 3, 1)),
    relayout("swap attention heads float16", (4, 2048, 16, 128), "f2", (0, 2, 1, 3)),
    relayout("HWC to CHW 1440p", (1440, 2560, 3), "u1", (2, 0, 1), opencv=lambda a: cv2.split(a)),
    relayout(
        "BGR to RGB 1440p",
        (1440, 2560, 3),
        "u1",
        key=np.s_[..., ::-1],
        torch=lambda t: t.flip(-1),
        opencv=lambda a: cv2.cvtColor(a, cv2.COLOR_BGR2RGB),
    ),
    relayout(
        "transpose RGB 1440p", (1440, 2560, 3), "u1", (1, 0, 2), opencv=lambda a: cv2.transpose(a)
    ),
    relayout("every other pixel int16", (4000, 5000), "i2", key=np.s_[::2, ::2]),
    (
        "asfortranarray int16 volume",
        [((200, 384, 384), "i2")],
        {
            "restride": lambda a: rs.asfortranarray(a).T,
            "numpy": lambda a: np.asfortranarray(a).T,
            "torch": lambda t: t.permute(2, 1, 0).contiguous(),
            "jax": lambda a: a.T,
        },
    ),
    (
        "copy 100 MB",
        [((25_000_000,), "f4")],
        {
            "restride": rs.copy,
            "numpy": np.copy,
            "torch": lambda t: torch.clone(t),
            "jax": lambda a: a.copy(),
        },
    ),
    into("copyto 5-D permutation float32", (24, 30, 36, 20, 28), "f4", (3, 0, 4, 2, 1)),
    into("copyto 8x8 transposed", (8, 8), "f4", (1, 0)),
]


@contests(CASES)
def test_copy(benchmark, name, inputs, spellings, library):
    compete(benchmark, name, inputs, spellings, library)
