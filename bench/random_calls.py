"""Random calls of each public function, spelled for restride and for the peers that can make them.

Each kind takes a generator and about how many bytes the call should write.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod

import numpy as np
from peers import jax, noise, torch

import restride as rs

PLAIN = ["u1", "u1", "i2", "f2", "f4", "f4", "f4", "f8", "i8", "c16"]
ODD = ["S3", "S5", "S6", "S7", "S10", "S12", "S20", "S24", "S36", "S100"]
NUMBERS = ["?", "u1", "i1", "i2", "u2", "i4", "i8", "f2", "f4", "f4", "f8", "c8", ">i2", ">f4"]
CUTS = {
    ":": slice(None),
    "1:": slice(1, None),
    "::-1": slice(None, None, -1),
    "::2": slice(0, None, 2),
}


@dataclass
class Call:
    name: str
    arrays: list[np.ndarray]
    restride: Callable
    numpy: Callable
    torch: Callable | None = None
    jax: Callable | None = None
    fresh: bool = True

    def __post_init__(self):
        result = self.numpy(*self.arrays)
        self.size = sum(a.nbytes for a in (result if type(result) is list else [result]))
        self.name = f"{self.size / 1e6:.3f} MB: {self.name}"

    def suits(self, form, ours=False):
        plain = all(a.dtype.kind != "S" and a.dtype.isnative for a in self.arrays)
        if form == "tensor":
            return plain and all(min(a.strides, default=0) >= 0 for a in self.arrays)
        if form == "jax":
            dense = all(a.flags.c_contiguous for a in self.arrays)
            return plain and dense and self.fresh and (ours or len(self.arrays) <= 64)
        return True


def pick(rng, options):
    return options[rng.integers(len(options))]


def shape_for(rng, size, dtype, ranks=(1, 2, 2, 3, 3, 4, 5)):
    """Arrays in use often have one short axis, such as channels or coordinates."""
    rank, items = pick(rng, ranks), max(size / np.dtype(dtype).itemsize, 2)
    short = [int(rng.integers(2, 9))] if rank > 1 and rng.random() < 0.35 else []
    shares = rng.dirichlet([3] * (rank - len(short)))
    shape = [max(round((items / prod(short)) ** share), 2) for share in shares]
    return tuple(shape + short if rng.random() < 0.7 else short + shape)


def view_of(rng, shape, dtype, cut=0.25, permute=0.7):
    """An array of this shape whose axes may be cropped, reversed, stepped and permuted."""
    order = rng.permutation(len(shape)) if rng.random() < permute else np.arange(len(shape))
    cuts = [pick(rng, list(CUTS)[1:]) if rng.random() < cut else ":" for _ in shape]
    extents = zip(np.take(shape, order), cuts, strict=True)
    whole = [{"1:": n + 1, "::2": 2 * n}.get(cut, n) for n, cut in extents]
    view = noise(whole, dtype)[tuple(map(CUTS.get, cuts))].transpose(np.argsort(order))
    return view, f"{dtype} {shape} strides {view.strides}"


def into(name, dst, src, casting="same_kind"):
    return Call(
        name,
        [dst, src],
        lambda d, s: rs.copyto(d, s, casting) or d,
        lambda d, s: np.copyto(d, s, casting) or d,
        lambda d, s: d.copy_(s),
        fresh=False,
    )


def copyto(rng, size):
    shape = shape_for(rng, size, dtype := pick(rng, PLAIN))
    src, name = view_of(rng, shape, dtype)
    return into(f"copyto from {name}", np.ones(shape, dtype), src)


def odd_width(rng, size):
    shape = shape_for(rng, size, dtype := pick(rng, ODD))
    src, name = view_of(rng, shape, dtype)
    return into(f"copyto from {name}", np.ones(shape, dtype), src)


def strided_dst(rng, size):
    shape = shape_for(rng, size, dtype := pick(rng, PLAIN))
    dst, name = view_of(rng, shape, dtype, cut=0.6, permute=0.3)
    return into(f"copyto to {name}", dst, noise(shape, dtype))


def broadcast(rng, size):
    shape = shape_for(rng, size, dtype := pick(rng, PLAIN))
    small = tuple(n if rng.random() < 0.5 else 1 for n in shape)
    return into(f"copyto {dtype} {small} to {shape}", np.ones(shape, dtype), noise(small, dtype))


def cast(rng, size):
    before, after = pick(rng, NUMBERS), pick(rng, NUMBERS)
    after = "c16" if before == "c8" else after
    shape = shape_for(rng, size, after)
    src, name = view_of(rng, shape, before, cut=0.15, permute=0.4)
    return into(f"copyto {after} from {name}", np.ones(shape, after), src, "unsafe")


def overlap(rng, size):
    a = noise(shape_for(rng, size, dtype := pick(rng, PLAIN)), dtype)
    before = (slice(None),) * (axis := rng.integers(a.ndim))
    late, early = a[*before, 1:], a[*before, :-1]
    ways = {"shift up": (late, early), "shift down": (early, late), "flip": (a, np.flip(a, axis))}
    call = into(f"{(way := pick(rng, list(ways)))} axis {axis} of {dtype} {a.shape}", *ways[way])
    call.torch = lambda d, s: d.copy_(s.clone())
    return call


def contiguous(rng, size):
    shape = shape_for(rng, size, dtype := pick(rng, PLAIN))
    function = pick(rng, ["copy", "ascontiguousarray", "asfortranarray"])
    axes = tuple(map(int, rng.permutation(len(shape))))
    last = axes[::-1] if function == "asfortranarray" else axes
    if last == tuple(range(len(shape))):
        function = "copy"
    order = {"order": "C"} if function == "copy" else {}
    return Call(
        f"{function} of {dtype} {shape} axes {axes}",
        [noise(shape, dtype)],
        lambda a: getattr(rs, function)(permuted(a, axes), **order),
        lambda a: getattr(np, function)(a.transpose(axes), **order),
        lambda t: t.permute(last).clone(memory_format=torch.contiguous_format),
        lambda a: a.transpose(last).copy(),
    )


def permuted(a, axes):
    """As a view: JAX's own transposition would be a copy."""
    if torch and type(a) is torch.Tensor:
        return a.permute(axes)
    return (a if type(a) is np.ndarray else rs.asarray(a)).transpose(axes)


def to(rng, size):
    before, after = (
        pick(rng, ["u1", "u1", "i2", "f2", "f4", "f8"]),
        pick(rng, ["u1", "f2", "f4", "f4"]),
    )
    shape = shape_for(rng, size, after, (2, 3, 3, 4))
    axes = tuple(map(int, rng.permutation(len(shape)) if rng.random() < 0.6 else range(len(shape))))
    along = rng.integers(len(shape) + 1)  # or none
    varied = [shape[axis] if place == along else 1 for place, axis in enumerate(axes)]
    scale, shift = rng.random((2, *varied), "f4")

    def with_arrays(xp, a):
        result = a.transpose(axes) * scale + shift
        return (xp.clip(xp.round(result), 0, 255) if after == "u1" else result).astype(after)

    def with_torch(t):
        result = torch.addcmul(torch.from_numpy(shift), t.permute(axes), torch.from_numpy(scale))
        result = result.round_().clamp_(0, 255) if after == "u1" else result
        return result.to(torch.from_numpy(np.empty(0, after)).dtype).contiguous()

    return Call(
        f"to {after} from {before} {shape} axes {axes}, scaled by {varied}",
        [noise(shape, before)],
        lambda a: rs.to(a, dtype=after, layout=axes, scale=scale, shift=shift),
        lambda a: np.ascontiguousarray(with_arrays(np, a)),
        with_torch,
        lambda a: with_arrays(jax.numpy, a),
    )


def everywhere(name, arrays, function):
    return Call(
        name,
        arrays,
        lambda *a: function(rs, a),
        lambda *a: function(np, a),
        lambda *a: function(torch, a),
        lambda *a: function(jax.numpy, a),
    )


def stack(rng, size):
    count = int(2 ** rng.uniform(1, 8))
    shape = shape_for(rng, size / count, dtype := pick(rng, PLAIN), (1, 2, 2, 3))
    axis, arrays = int(rng.integers(len(shape) + 1)), [noise(shape, dtype) for _ in range(count)]
    name = f"stack {count} of {dtype} {shape} on axis {axis}"
    return everywhere(name, arrays, lambda xp, a: xp.stack(a, axis))


def widths_for(rng, extent):
    count = min(int(2 ** rng.uniform(1, 6)), extent)
    if rng.random() < 0.4:
        return [extent // count] * count
    return np.diff([0, *np.sort(rng.permutation(extent - 1)[: count - 1] + 1), extent]).tolist()


def concatenate(rng, size):
    shape = shape_for(rng, size, dtype := pick(rng, PLAIN))
    widths = widths_for(rng, shape[axis := int(rng.integers(len(shape)))])
    arrays = [noise((*shape[:axis], n, *shape[axis + 1 :]), dtype) for n in widths]
    name = f"concatenate {len(widths)} {widths[:6]} to {dtype} {shape} on axis {axis}"
    return everywhere(name, arrays, lambda xp, a: xp.concatenate(a, axis))


def split_copy(rng, size):
    shape = shape_for(rng, size, dtype := pick(rng, PLAIN))
    widths = widths_for(rng, shape[axis := int(rng.integers(len(shape)))])
    shape, cuts = (*shape[:axis], sum(widths), *shape[axis + 1 :]), np.cumsum(widths)[:-1].tolist()
    return Call(
        f"split_copy {dtype} {shape} on axis {axis} into {len(widths)} {widths[:6]}",
        [noise(shape, dtype)],
        lambda a: rs.split_copy(a, cuts, axis),
        lambda a: [piece.copy() for piece in np.split(a, cuts, axis)],
        lambda t: torch.split_with_sizes_copy(t, widths, axis),
        lambda a: jax.numpy.split(a, cuts, axis),
    )


def pad(rng, size):
    shape = shape_for(rng, size, dtype := pick(rng, PLAIN), (1, 2, 2, 3, 3, 4))
    mode = pick(rng, ["constant", "constant", "constant", "edge", "reflect", "symmetric", "wrap"])
    widths = [
        rng.integers(0, min(n, 9), 2).tolist() if rng.random() < 0.6 else [0, 0] for n in shape
    ]
    call = everywhere(
        f"pad {dtype} {shape} by {widths}, {mode}",
        [noise(shape, dtype)],
        lambda xp, a: xp.pad(a[0], widths, mode),
    )
    flat = [n for pair in reversed(widths) for n in pair]
    call.torch = (lambda t: torch.nn.functional.pad(t, flat)) if mode == "constant" else None
    return call


def take(rng, size):
    shape = shape_for(rng, size, dtype := pick(rng, PLAIN), (1, 2, 2, 3, 4))
    axis = int(rng.integers(len(shape)))
    extent = max(round(shape[axis] * 2 ** rng.uniform(-2, 2)), 2)
    index = rng.integers(extent, size=shape[axis])
    a = noise((*shape[:axis], extent, *shape[axis + 1 :]), dtype)
    return Call(
        f"take {len(index)} of {dtype} {a.shape} on axis {axis}",
        [a, index],
        lambda a, i: rs.take(a, i, axis),
        lambda a, i: np.take(a, i, axis),
        lambda t, i: t.index_select(axis, i),
        lambda a, i: jax.numpy.take(a, i, axis),
    )


def copy_blocks(rng, size):
    shape = shape_for(rng, 2 * size, dtype := pick(rng, PLAIN), (1, 2, 2, 3, 4))
    before = (slice(None),) * (axis := int(rng.integers(min(len(shape), 2))))
    indices = [rng.permutation(shape[axis])[: shape[axis] // 2] for _ in range(2)]
    half = (*before, slice(shape[axis] // 2))

    def by_indexing(dst, src, written, read):
        dst[*before, written] = src[*before, read]
        return dst[half]

    return Call(
        f"copy_blocks, half of {dtype} {shape} on axis {axis}",
        [noise(shape, dtype), noise(shape, dtype), *indices],
        lambda d, s, written, read: rs.copy_blocks(d, s, written, read, axis) or d,
        by_indexing,
        by_indexing,
        fresh=False,
    )


def copyto_many(rng, size):
    count, dtype = int(2 ** rng.uniform(1, 9)), pick(rng, PLAIN)
    shapes = [shape_for(rng, size * share, dtype, (1, 2)) for share in rng.dirichlet([1] * count)]

    def many(copy):
        return lambda *a: (copy(a[:count], a[count:]), list(a[:count]))[1]

    return Call(
        f"copyto_many, {count} pairs of {dtype}",
        [noise(shape, dtype) for shape in shapes * 2],
        many(rs.copyto_many),
        many(lambda dsts, srcs: list(map(np.copyto, dsts, srcs))),
        many(lambda dsts, srcs: torch._foreach_copy_(dsts, srcs)),
        fresh=False,
    )


KINDS = [
    copyto, odd_width, strided_dst, broadcast, cast, overlap, contiguous, to, stack, concatenate,
    split_copy, pad, take, copy_blocks, copyto_many,
]  # fmt: skip
