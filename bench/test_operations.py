"""Conversions, joins, padding and index lists."""

import numpy as np
from peers import compete, contests, cv2, jax, torch

import restride as rs

SCALE, SHIFT = np.float32([0.017, 0.018, 0.019]), np.float32([1, 2, 3])
PLANAR_SCALE, PLANAR_SHIFT = SCALE.reshape(3, 1, 1), SHIFT.reshape(3, 1, 1)
BLOCKS = np.random.default_rng(0).permutation(1024)[:300]
OTHER_BLOCKS = np.roll(BLOCKS, 1)
BORDER = ((140, 140), (8, 8), (0, 0))


def everywhere(name, inputs, call, **others):
    """`call(namespace, *arrays)` has one spelling in all these libraries."""
    spellings = {
        "restride": lambda *arrays: call(rs, *arrays),
        "numpy": lambda *arrays: call(np, *arrays),
        "torch": lambda *arrays: call(torch, *arrays),
        "jax": lambda *arrays: call(jax.numpy, *arrays),
    }
    return name, inputs, {library: job for library, job in (spellings | others).items() if job}


def normalize_with_torch(frames):
    planar = frames.permute(0, 3, 1, 2).to(torch.float32, memory_format=torch.contiguous_format)
    return planar.mul_(torch.from_numpy(PLANAR_SCALE)).add_(torch.from_numpy(PLANAR_SHIFT))


def normalize_with_numpy(frames):
    planar = frames.transpose(0, 3, 1, 2).astype("f4", order="C")
    planar *= PLANAR_SCALE
    planar += PLANAR_SHIFT
    return planar


def blocks_with_restride(dst, src):
    rs.copy_blocks(dst, src, OTHER_BLOCKS, BLOCKS)
    return dst[:300]


def blocks_by_indexing(dst, src):
    dst[OTHER_BLOCKS] = src[BLOCKS]
    return dst[:300]


def many(copy):
    def copy_all(*arrays):
        copy(arrays[:200], arrays[200:])
        return list(arrays[:200])

    return copy_all


CASES = [
    (
        "to: normalize NHWC uint8 to NCHW",
        [((32, 256, 256, 3), "u1")],
        {
            "restride": lambda a: rs.to(
                a, dtype="f4", layout="NHWC->NCHW", scale=SCALE, shift=SHIFT
            ),
            "numpy": normalize_with_numpy,
            "torch": normalize_with_torch,
            "jax": lambda a: a.transpose(0, 3, 1, 2) * PLANAR_SCALE + PLANAR_SHIFT,
        },
    ),
    everywhere(
        "to: quantize float32 to int8",
        [((4096, 3000), "f4")],
        lambda xp, a: xp.clip(xp.round(a * 1.5), -128, 127).astype("i1"),
        restride=lambda a: rs.to(a, dtype="i1", scale=1.5),
        torch=lambda t: t.mul(1.5).round_().clamp_(-128, 127).to(torch.int8),
    ),
    everywhere(
        "to: transpose float32 to float16",
        [((3072, 4000), "f4")],
        lambda xp, a: a.T.astype("f2"),
        restride=lambda a: rs.to(a.T, dtype="f2"),
        numpy=lambda a: a.T.astype("f2", order="C"),
        torch=lambda t: t.T.to(torch.float16, memory_format=torch.contiguous_format),
    ),
    everywhere("stack 48 images", [((3, 256, 256), "f4")] * 48, lambda xp, *a: xp.stack(a)),
    everywhere(
        "stack 3 planes last",
        [((1440, 2560), "u1")] * 3,
        lambda xp, *a: xp.stack(a, -1),
        opencv=lambda *a: cv2.merge(a),
    ),
    everywhere(
        "concatenate uneven columns",
        [((400_000, width), "f4") for width in (3, 1, 4, 2)],
        lambda xp, *a: xp.concatenate(a, 1),
    ),
    everywhere(
        "concatenate 3000 small arrays",
        [((5, 24), "f4")] * 3000,
        lambda xp, *a: xp.concatenate(a),
        jax=None,  # it takes minutes to compile
    ),
    everywhere(
        "split_copy into 3",
        [((4096, 2304), "f2")],
        lambda xp, a: [piece.copy() for piece in xp.split(a, 3, 1)],
        restride=lambda a: rs.split_copy(a, 3, 1),
        torch=lambda t: torch.split_with_sizes_copy(t, [768] * 3, 1),
    ),
    everywhere(
        "pad an image by reflection",
        [((1080, 1920, 3), "u1")],
        lambda xp, a: xp.pad(a, BORDER, "reflect"),
        torch=None,
        opencv=lambda a: cv2.copyMakeBorder(a, 140, 140, 8, 8, cv2.BORDER_REFLECT_101),
    ),
    everywhere(
        "pad feature maps with zeros",
        [((16, 96, 64, 64), "f4")],
        lambda xp, a: xp.pad(a, ((0, 0), (0, 0), (2, 2), (2, 2))),
        torch=lambda t: torch.nn.functional.pad(t, (2, 2, 2, 2)),
    ),
    everywhere(
        "take 300 blocks",
        [((1024, 16, 1024), "f2")],
        lambda xp, a: xp.take(a, BLOCKS, 0),
        torch=lambda t: t.index_select(0, torch.from_numpy(BLOCKS)),
    ),
    everywhere(
        "take 300 columns",
        [((8000, 1024), "f4")],
        lambda xp, a: xp.take(a, BLOCKS, 1),
        torch=lambda t: t.index_select(1, torch.from_numpy(BLOCKS)),
    ),
    (
        "copy_blocks, 300 blocks",
        [((1024, 16, 1024), "f2")] * 2,
        {
            "restride": blocks_with_restride,
            "numpy": blocks_by_indexing,
            "torch": blocks_by_indexing,
        },
    ),
    (
        "copyto_many, 200 pairs",
        [((64, 96), "f4")] * 400,
        {
            "restride": many(rs.copyto_many),
            "numpy": many(lambda dsts, srcs: list(map(np.copyto, dsts, srcs))),
            "torch": many(lambda dsts, srcs: torch._foreach_copy_(dsts, srcs)),
        },
    ),
]


@contests(CASES)
def test_operation(benchmark, name, inputs, spellings, library):
    compete(benchmark, name, inputs, spellings, library)
