"""Random chains of operations: a workload gives the eager calls' bits, on every device."""

import pickle

import ml_dtypes
import numpy as np
import pytest
from support import assert_same, noise, pick, random_shape, random_strides, trials
from targets import DEVICES

import restride as rs

DTYPES = ["u1", "i1", "i2", "i4", "i8", "f2", "f4", "f4", "f8", ml_dtypes.bfloat16]
MOST_ITEMS = 3000


class Chain:
    """A function made of random operations. It makes the same choices each time it is called."""

    def __init__(self, rng, devices, dtypes):
        self.seed, self.length = rng.integers(1 << 32), rng.integers(1, 9)
        self.devices, self.dtypes = devices, dtypes

    def __call__(self, *arrays, stream=None):
        self.rng, self.options = np.random.default_rng(self.seed), {"stream": stream}
        self.values = [rs.asarray(array) for array in arrays]
        for _ in range(self.length):
            x = self.view(self.choose())
            made = pick(self.rng, OPERATIONS)(self, x)
            self.values += [value for value in made if 0 < value.size <= MOST_ITEMS]
        return [self.view(self.choose()) for _ in range(self.rng.integers(1, 3))]

    def choose(self):
        return self.values[-1] if self.rng.random() < 0.6 else pick(self.rng, self.values)

    def view(self, x):
        rng = self.rng
        if rng.random() < 0.5:
            x = x[tuple(self.cut(extent) for extent in x.shape)]
        if rng.random() < 0.4:
            x = x.transpose(rng.permutation(x.ndim))
        if rng.random() < 0.1 and x.ndim > 1:
            x = x[rng.integers(len(x))]
        return x

    def cut(self, extent):
        if self.rng.random() < 0.5:
            return slice(None, None, pick(self.rng, [1, 1, -1]))
        first, last = sorted(self.rng.integers(extent, size=2))
        step = pick(self.rng, [1, 1, 1, 2, 3, -1, -2])
        return (
            slice(first, last + 1, step)
            if step > 0
            else slice(last, first - 1 if first else None, step)
        )

    def like(self, x):
        """Another array of this shape: a corner of some value, or of a captured constant."""
        fits = [
            v for v in self.values if v.ndim == x.ndim and np.less_equal(x.shape, v.shape).all()
        ]
        if not fits or self.rng.random() < 0.25:
            shape = [pick(self.rng, [extent, extent, 1]) for extent in x.shape]
            return self.rng.integers(100, size=shape).astype(pick(self.rng, self.dtypes))
        corner = pick(self.rng, fits)[tuple(slice(extent) for extent in x.shape)]
        return corner[::-1] if self.rng.random() < 0.3 else corner

    def copy(self, x):
        return [rs.copy(x, pick(self.rng, "CFK"), **self.options)]

    def reshape(self, x):
        rng, size, shape = self.rng, x.size, []
        for _ in range(rng.integers(3)):
            shape.append(pick(rng, [n for n in range(1, size + 1) if size % n == 0]))
            size //= shape[-1]
        return [rs.copy(x, "C", **self.options).reshape(*shape, size)]

    def reinterpret(self, x):
        as_bytes = rs.copy(x, "C", **self.options).view("u1")
        return [as_bytes.view("i2") if as_bytes.shape[-1] % 2 == 0 else as_bytes]

    def convert(self, x):
        rng, options = self.rng, {}
        if rng.random() < 0.4:
            options["scale"] = rng.random([pick(rng, [extent, 1]) for extent in x.shape]) * 3
        if rng.random() < 0.3:
            options["shift"] = pick(rng, [-7.3, rng.random(x.shape[-1])])
        if rng.random() < 0.6 and options:
            options["clip"] = (-20, 200.5)
        dtype, device = pick(rng, [None, *self.dtypes]), pick(rng, [None, *self.devices])
        return [rs.to(x, device, dtype=dtype, **options, **self.options)]

    def pad(self, x):
        mode = pick(self.rng, ["constant", "constant", "edge", "reflect", "symmetric", "wrap"])
        widths = self.rng.integers(4, size=(x.ndim, 2)) * self.rng.integers(2, size=(x.ndim, 1))
        values = {"constant_values": self.rng.integers(100, size=2)} if mode == "constant" else {}
        return [rs.pad(x, widths, mode, **values, **self.options)]

    def join(self, x):
        others = [self.like(x) for _ in range(self.rng.integers(1, 3))]
        parts = [x, *(rs.to(other, x.device, dtype=x.dtype, **self.options) for other in others)]
        if all(part.shape == x.shape for part in parts) and self.rng.random() < 0.5:
            return [rs.concatenate(parts, self.rng.integers(x.ndim), **self.options)]
        axis = self.rng.integers(x.ndim + 1)
        stacked = rs.stack(parts, axis, fill=9, **self.options)
        return [stacked if stacked.ndim < 5 else stacked[0]]

    def split(self, x):
        axis = self.rng.integers(x.ndim)
        points = np.sort(self.rng.integers(x.shape[axis] + 1, size=2))
        return rs.split_copy(x, points, axis, **self.options)

    def take(self, x):
        axis = pick(self.rng, [None, *range(x.ndim)])
        extent = x.size if axis is None else x.shape[axis]
        indices = self.rng.integers(extent, size=self.rng.integers(1, 7))
        return [rs.take(x, indices, axis, **self.options)]

    def overwrite(self, x):
        rs.copyto(x, self.like(x), "unsafe", **self.options)
        return []

    def overwrite_twice(self, x):
        other = self.view(self.choose())
        rs.copyto_many([x, other], [self.like(x), self.like(other)], "unsafe", **self.options)
        return []

    def swap_blocks(self, x):
        axis = self.rng.integers(x.ndim)
        places = self.rng.permutation(x.shape[axis])[:4]
        sources = self.rng.integers(x.shape[axis], size=len(places))
        source = x if self.rng.random() < 0.5 else rs.copy(x[::-1], **self.options)
        rs.copy_blocks(x, source, places, sources, axis, **self.options)
        return []

    def paste(self, x):
        canvas = rs.empty(np.add(x.shape, 2), x.dtype, device=x.device, like=x)
        rs.copyto(canvas, 5, **self.options)
        rs.copyto(canvas[(slice(1, -1),) * x.ndim], x, **self.options)
        return [canvas]


OPERATIONS = [
    *(Chain.copy, Chain.reshape, Chain.reinterpret, Chain.convert, Chain.convert, Chain.convert),
    *(Chain.pad, Chain.pad, Chain.join, Chain.split, Chain.take, Chain.paste),
    *(Chain.overwrite, Chain.overwrite_twice, Chain.swap_blocks),
]


def lay_out(rng, infos, overlapping):
    """Random strides for each argument, in one block of bytes for each device."""
    layouts, sizes = [], {}
    for info in infos:
        strides = random_strides(rng, info.shape, info.itemsize)
        reaches = [
            stride * (extent - 1) for stride, extent in zip(strides, info.shape, strict=True)
        ]
        start = 8 * rng.integers(3) if overlapping else sizes.get(info.device, 0)
        stop = start + sum(map(abs, reaches)) + info.itemsize
        sizes[info.device] = max(stop, sizes.get(info.device, 0))
        layouts.append((start - sum(min(reach, 0) for reach in reaches), strides))
    # No byte above 63, so no float starts as a NaN, whose payload a cast may change.
    return layouts, {device: noise(rng, size) % 64 for device, size in sizes.items()}


def outcome(function, infos, layouts, contents, stream):
    """The results, then every byte of the arguments' memory, on the host."""
    blocks = {d: rs.to(rs.asarray(content), d, stream=stream) for d, content in contents.items()}
    arrays = [
        blocks[info.device]._strided(offset, info.shape, info.dtype, strides)
        for info, (offset, strides) in zip(infos, layouts, strict=True)
    ]
    results = [*function(*arrays, stream=stream), *blocks.values()]
    fetched = [rs.to(result, "cpu", like=np.empty(0), stream=stream) for result in results]
    return [result.device for result in results], fetched


def check_random_chains(count, device, dtypes=DTYPES, stream=None):
    context = rs.WorkloadContext(device)
    for trial, rng in enumerate(trials(count)):
        devices = ["cpu", device, device]
        chain, shape = Chain(rng, devices, dtypes), random_shape(rng, 400, 1, 3)
        infos = [
            rs.TensorInfo(
                pick(rng, [shape, random_shape(rng, 400, 1, 3)]),
                pick(rng, dtypes),
                pick(rng, devices),
            )
            for _ in range(rng.integers(1, 4))
        ]
        workload = context.build(chain, *infos)
        if rng.random() < 0.2:
            workload = pickle.loads(pickle.dumps(workload))
        for overlapping in (False, False, True):
            arguments = infos, *lay_out(rng, infos, overlapping), stream
            places, expected = outcome(chain, *arguments)
            actual_places, actual = outcome(workload, *arguments)
            assert actual_places == places
            for ours, eager in zip(actual, expected, strict=True):
                assert_same(ours, eager, f"trial {trial}\n{workload.explain()}")


def test_on_the_host():
    check_random_chains(1200, "cpu")


def test_on_the_paths_of_large_copies(path):
    check_random_chains(80, "cpu")


@pytest.mark.parametrize("device", [device for device in DEVICES if device != "cpu"])
@pytest.mark.parametrize("own_stream", [False, True])
def test_on_a_plug_in(device, own_stream):
    check_random_chains(60, device, stream=rs.Stream(device) if own_stream else None)
