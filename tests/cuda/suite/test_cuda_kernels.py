"""The kernels on random layouts, against the host. Every byte around the destination counts too."""

import ml_dtypes
import numpy as np
import pytest
from raw_cuda import counting, cudart, standin_only
from support import assert_same, noise, pick, random_shape, random_view, trials, twin

import restride as rs
from restride_cuda.kernels import draft

pytestmark = [
    pytest.mark.usefixtures("large_kernels"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]
WIDTHS = ["u1", "u2", "u4", "u8", "c16"]


class Mirror:
    """A host view inside `memory`, and the same view of a copy of that on the device."""

    def __init__(self, view, memory):
        self.host, self.host_memory = twin(view, memory)
        self.memory = rs.to(memory, "cuda")
        offset = view.ctypes.data - memory.ctypes.data
        self.array = self.memory._strided(offset, view.shape, view.dtype, view.strides)

    @classmethod
    def of(cls, rng, shape, dtype, view=lambda whole: whole):
        memory = noise(rng, np.prod(shape, dtype=int) * np.dtype(dtype).itemsize).copy()
        return cls(view(memory.view(dtype).reshape(shape)), memory)

    def check(self, note=""):
        assert_same(rs.to(self.memory, "cpu", like=self.host), self.host_memory, note)


def kernel_of(dst, src):
    text = rs.explain(dst.array, src.array, "unsafe")
    return text.partition("launch: ")[2].partition("<")[0]


def check_copy(dst, src):
    rs.copyto(dst.array, src.array)
    dst.host[...] = src.host
    dst.check(rs.explain(dst.array, src.array))
    return kernel_of(dst, src)


def aligned_view(rng, shape, dtype, grain, innermost=None):
    """Permuted, with some axes flipped, and padded and offset by multiples of `grain` items."""
    order = sorted(rng.permutation(len(shape)), key=lambda axis: axis == innermost)
    spare = [pick(rng, [0, 0, 0, 1, 2]) * (grain if n >= grain else 1) for n in shape]
    steps = [pick(rng, [1, 1, 1, 1, 1, -1] + [2, 3] * (grain == 1)) for _ in shape]
    stored = [shape[axis] * abs(steps[axis]) + spare[axis] for axis in order]

    def view(whole):
        whole = whole.transpose(np.argsort(order))
        whole = whole[tuple(slice(pad, None) for pad in spare)]
        return whole[tuple(slice(None, None, step) for step in steps)]

    return Mirror.of(rng, stored, dtype, view)


@pytest.mark.parametrize("dtype", [*WIDTHS, "V3", "V6", "V12", "V40"])
def test_any_layout(dtype):
    for rng in trials(25):
        shape = random_shape(rng, 20000 // np.dtype(dtype).itemsize)
        dst, src = (Mirror(*random_view(rng, shape, dtype, repeats)) for repeats in (False, True))
        check_copy(dst, src)


@pytest.mark.parametrize("dtype", [*WIDTHS, "V3", "V12"])
def test_permutes_at_any_offset(dtype):
    kernels = set()
    for rng in trials(25):
        shape = random_shape(rng, 100000 // np.dtype(dtype).itemsize, 2, 4)
        kernels.add(check_copy(*(aligned_view(rng, shape, dtype, 1) for _ in range(2))))
    assert "shuffle" in kernels


@pytest.mark.parametrize("dtype", WIDTHS)
def test_permutes_in_whole_vectors(dtype):
    kernels, items = set(), 16 // np.dtype(dtype).itemsize
    for rng in trials(15):
        sides = pick(rng, [(8, 8), (7, 17), (1, 40), (40, 2), (30, 9), (4, 4)])
        shape = [items * side for side in sides] + [pick(rng, [1, 1, 2, 3]) for _ in range(2)]
        kernels.add(check_copy(*(aligned_view(rng, shape, dtype, items, axis) for axis in (0, 1))))
    assert "tiles" in kernels


CHANNEL_VIEWS = {
    "split": ((2, 37, 61, 3), lambda a: a.transpose(0, 3, 1, 2)),
    "split and flip": ((47, 64, 3), lambda a: a[..., ::-1].transpose(2, 0, 1)),
    "interleave": ((2, 3, 40, 53), lambda a: a.transpose(0, 2, 3, 1)),
    "interleave five": ((5, 3001), lambda a: a.T),
    "flip channels": ((90, 70, 3), lambda a: a[..., ::-1]),
    "mirror": ((9, 700, 3), lambda a: a[:, ::-1]),
    "drop alpha": ((90, 70, 4), lambda a: a[..., :3]),
    "every other": ((30001,), lambda a: a[::2]),
    "reverse": ((30001,), lambda a: a[::-1]),
    "space to depth": ((20, 2, 300, 2), lambda a: a.transpose(0, 2, 1, 3)),
    "small matrices": ((200, 15, 15), lambda a: a.transpose(0, 2, 1)),
}


@pytest.mark.parametrize("case", CHANNEL_VIEWS)
def test_a_few_channels_go_through_shared_memory(case):
    for rng, dtype in zip(trials(3), ["u1", "u2", "u4"], strict=False):
        src = Mirror.of(rng, CHANNEL_VIEWS[case][0], dtype, CHANNEL_VIEWS[case][1])
        assert check_copy(Mirror.of(rng, src.host.shape, dtype), src) == "shuffle"


def check_conversion(dst, src, **options):
    rs.to(src.array, out=dst.array, **options)
    rs.to(src.host, out=dst.host, **options)
    dst.check(rs.explain(dst.array, src.array, "unsafe"))


def operand_for(rng, shape):
    varying = [extent if rng.random() < 0.4 else 1 for extent in shape]
    return rng.normal(size=varying).astype("f4")[(slice(None, None, pick(rng, [1, -1])),)]


@pytest.mark.parametrize(("source", "result"), [("u1", "f2"), ("u4", "u1")])
@pytest.mark.parametrize("varies", [False, True])
def test_conversions_on_any_layout(source, result, varies):
    kernels = set()
    for rng in trials(40):
        shape = random_shape(rng, 12000, 1, 4)
        if rng.random() < 0.3:
            dst, src = (
                Mirror(*random_view(rng, shape, result)),
                Mirror(*random_view(rng, shape, source, True)),
            )
        elif rng.random() < 0.3:
            shape = (*shape[:2], 16 * int(rng.integers(1, 4)))
            dst, src = Mirror.of(rng, shape, result), Mirror.of(rng, shape, source)
        else:
            dst, src = aligned_view(rng, shape, result, 1), aligned_view(rng, shape, source, 1)
        scale, shift = (operand_for(rng, shape) if varies else rng.normal() for _ in range(2))
        scale = scale * (1e-7 if source == "u4" else 1)
        check_conversion(dst, src, scale=scale, shift=pick(rng, [shift, None]), clip=(-99, 200.5))
        kernels.add(kernel_of(dst, src))
    assert kernels == {"rows", "shuffle"}


@pytest.mark.parametrize(
    ("source", "result", "options"),
    [
        (">f8", ml_dtypes.bfloat16, {}),
        ("i8", ">i2", {"clip": (-5, 2**14)}),
        ("f2", ml_dtypes.float8_e4m3fn, {"scale": 0.37}),
        ("f4", "i4", {}),
    ],
)
def test_conversions_of_other_kinds(source, result, options):
    for rng in trials(4):
        values = (rng.normal(size=(70, 48)) * 300).astype(source)
        src = Mirror(
            values[pick(rng, [slice(None), slice(None, None, -1)])], values.view("u1").ravel()
        )
        check_conversion(Mirror.of(rng, values.shape, result), src, **options)


@pytest.mark.parametrize("dtype", [*WIDTHS, "S5"])
def test_fills(dtype):
    for rng in trials(8):
        shape = random_shape(rng, 5000, 1, 3)
        dst = Mirror(*random_view(rng, shape, dtype))
        value = noise(rng, dst.host.itemsize).view(dtype).reshape(()).copy()
        rs.copyto(dst.array, value)
        dst.host[...] = value
        dst.check()
        column = Mirror.of(rng, (*shape[:-1], 1), dtype)
        check_copy(aligned_view(rng, shape, dtype, 1), column)


@pytest.mark.parametrize("count", [1, 40, 300, 3000, 20000])
def test_index_tables_of_any_length(count):
    for rng in trials(3):
        inner = pick(rng, [1, 3, 4]) if count > 300 else pick(rng, [1, 9, 64])
        src = Mirror.of(rng, (2, 500, inner), "u4")
        indices = rng.integers(500, size=count)
        dst = Mirror.of(rng, (2, count, inner), "u4")
        rs.take(src.array, indices, 1, dst.array)
        dst.host[...] = src.host[:, indices]
        dst.check()


def test_tables_inside_transpositions():
    for rng in trials(8):
        shape, dtype = pick(rng, [(32, 64), (33, 50), (3, 900)]), pick(rng, ["u1", "u4"])
        planes = [Mirror.of(rng, shape, dtype) for _ in range(pick(rng, [3, 16, 32]))]
        axis = int(rng.integers(3))
        expected = np.stack([plane.host.T for plane in planes], axis)
        dst = Mirror.of(rng, expected.shape, dtype)
        rs.stack([plane.array.T for plane in planes], axis, dst.array)
        dst.host[...] = expected
        dst.check()


def test_operands_too_long_for_the_argument():
    rng = next(trials(1))
    dst, src = Mirror.of(rng, (90, 130), "f2"), Mirror.of(rng, (130, 90), "u1", np.transpose)
    scale, shift = rng.normal(size=(90, 130)), rng.normal(size=130)
    check_conversion(dst, src, scale=scale, shift=shift, clip=(-99, 200.5))


def test_counts_past_the_limit_are_cut_up():
    default = draft.swap_largest_count(200)
    try:
        for rng in trials(15):
            shape = random_shape(rng, 9000, 0, 3)
            dtype = pick(rng, ["u1", "u4"]) if shape else "V5001"
            check_copy(*(Mirror(*random_view(rng, shape, dtype)) for _ in range(2)))
            check_copy(*(aligned_view(rng, (*shape, 3), "u1", 1) for _ in range(2)))
    finally:
        draft.swap_largest_count(default)


@standin_only
@pytest.mark.parametrize(
    ("shape", "dtype", "axes", "result"),
    [
        *(((256, 256), dtype, (1, 0), dtype) for dtype in WIDTHS),
        ((16, 8, 128), "u2", (1, 0, 2), "u2"),
        ((128, 128, 3), "u1", (2, 0, 1), "u1"),
        ((3, 128, 128), "u1", (1, 2, 0), "u1"),
    ],
)
def test_warps_use_whole_sectors(shape, dtype, axes, result):
    """Each 32-byte sector that a warp's access touches is touched whole, and once."""
    src = rs.to(np.zeros(shape, dtype), "cuda").transpose(axes)
    dst = rs.empty(src.shape, result, device="cuda")
    cudart.standin_trace(True)
    with counting(("sectors read", "sectors written")) as sectors:
        rs.copyto(dst, src)
        cudart.cudaDeviceSynchronize()
    cudart.standin_trace(False)
    assert src.nbytes <= 32 * sectors["sectors read"] <= 1.07 * src.nbytes
    assert dst.nbytes <= 32 * sectors["sectors written"] <= 1.07 * dst.nbytes
