"""Looks through one Step at another: where do the elements that it reads come from?

A writer's destination is a box of nested levels. An address in it has one digit for each level. A
reader is cut into pieces until each lies wholly outside the box, or inside it with digits that step
evenly along the piece's axes. The digits then lead straight to the writer's source.
"""

from math import gcd
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from restride.workload.steps import Access, Step, Stride

MOST_PIECES = 8  # inside one box; more would run slower than a pass through memory
MOST_CUTS = 48


class NoComposition(Exception):
    """The Steps do not compose exactly, or only in slivers."""


class Form(NamedTuple):
    """A number that is `start` at a piece's first element and moves by `strides` along its axes."""

    start: int
    strides: tuple[Stride, ...]

    def reach(self, shape: tuple[int, ...]) -> tuple[int, int]:
        low = high = self.start
        for stride, extent in zip(self.strides, shape, strict=True):
            if not isinstance(stride, int):
                low, high = low + int(stride.min()), high + int(stride.max())
            elif stride < 0:
                low += stride * (extent - 1)
            else:
                high += stride * (extent - 1)
        return low, high


class Level(NamedTuple):
    extent: int
    stride: int
    inner: int  # the bytes that one position spans
    sources: tuple[Stride, ...]  # the strides of the writer's source, scale and shift


class Cut(NamedTuple):
    axis: int
    position: int
    folds: bool = False  # make it two axes, the inner `position` long, instead of two pieces


class Place(NamedTuple):
    """Where a piece lies in a box."""

    digits: list[Form]
    within: Form  # bytes into the item


class Box:
    """The destination of a Step. Its item is the run of bytes that is copied as it is."""

    def __init__(self, writer: Step) -> None:
        dst = writer.dst
        self.writer, self.item = writer, dst.width
        self.sources = (writer.src, writer.scale, writer.shift)
        self.levels: list[Level] = []  # innermost first
        axes = [
            (
                stride,
                extent,
                tuple(source.strides[axis] if source else 0 for source in self.sources),
            )
            for axis, (stride, extent) in enumerate(zip(dst.strides, dst.shape, strict=True))
            if extent > 1
        ]
        if not _are_even(*dst.strides):
            raise NoComposition
        for stride, extent, sources in sorted(axes, key=lambda axis: int(axis[0])):
            self._add_level(extent, int(stride), sources)

    def _add_level(self, extent: int, stride: int, sources: tuple[Stride, ...]) -> None:
        last = self.levels[-1] if self.levels else None
        inner = last.inner + last.stride * (last.extent - 1) if last else self.item
        if stride < inner:
            raise NoComposition
        if last is None:
            plain = self.writer.conversion is None and _are_even(*sources)
            if plain and stride == sources[0] == self.item:
                self.item *= extent
                return
        elif _are_even(*sources, *last.sources) and (stride, *sources) == tuple(
            step * last.extent for step in (last.stride, *last.sources)
        ):
            self.levels[-1] = last._replace(extent=last.extent * extent)
            return
        self.levels.append(Level(extent, stride, inner, sources))

    def locate(self, access: Access) -> Place | Cut | None:
        """None if the Access lies outside."""
        shape, spare = access.shape, access.width - 1
        rest = Form(access.offset - self.writer.dst.offset, access.strides)
        digits, cut = [], None
        for level in reversed(self.levels):
            steps, rest = _divide(rest, level.stride)
            low, high = rest.reach(shape)
            first, last = (low - level.inner) // level.stride + 1, (high + spare) // level.stride
            if first < last:  # it runs on from one position of this level into another
                return (
                    cut
                    or _fold(rest, shape, level.stride)
                    or _cut(rest, shape, (first + 1) * level.stride)
                )
            digit, rest = Form(first, steps), Form(rest.start - first * level.stride, rest.strides)
            low, high = digit.reach(shape)
            if first > last or high < 0 or low >= level.extent:
                return None
            if low < 0 or high >= level.extent:
                cut = cut or _cut(digit, shape, 0 if low < 0 else level.extent)
            digits.append(digit)
        low, high = rest.reach(shape)
        if high + spare < 0 or low >= self.item:
            return None
        if low < 0 or high + spare >= self.item:
            return cut or _cut(rest, shape, 0 if low < 0 else self.item)
        return cut or Place(digits[::-1], rest)

    def partition(self, step: Step, written: bool) -> tuple[list[tuple[Step, Place]], list[Step]]:
        """The pieces of a Step whose source (or destination) is inside the box, and the others."""
        inside, outside, waiting = [], [], [step]
        for _ in range(MOST_CUTS):
            piece = waiting.pop()
            found = self.locate(piece.dst if written else piece.src)
            if found is None:
                outside.append(piece)
            elif isinstance(found, Cut):
                waiting += _apply(found, piece)
            else:
                inside.append((piece, found))
            if not waiting and len(inside) <= MOST_PIECES:
                return inside, outside if inside else [step]
            if not waiting:
                break
        raise NoComposition

    def follow(self, place: Place, shape: tuple[int, ...], which: int = 0) -> Access:
        """What the writer read (0), or its scale (1) or shift (2), for a piece inside the box."""
        source = self.sources[which]
        assert source is not None
        terms = [
            _scale(digit, level.sources[which], shape)
            for digit, level in zip(place.digits, self.levels, strict=True)
        ]
        offset = source.offset + sum(term.start for term in (place.within, *terms))
        strides = []
        for axis, extent in enumerate(shape):
            start, stride = _sum([term.strides[axis] for term in (place.within, *terms)], extent)
            offset += start
            strides.append(stride)
        return Access(source.tensor, offset, shape, tuple(strides), source.element)


def _are_even(*strides: Stride) -> bool:
    return all(isinstance(stride, int) for stride in strides)


def _as_table(stride: Stride, extent: int) -> NDArray[np.int64]:
    return np.arange(extent, dtype=np.int64) * stride if isinstance(stride, int) else stride


def _divide(form: Form, divisor: int) -> tuple[tuple[Stride, ...], Form]:
    """Each stride's quotient, rounded toward zero, and the Form that is left."""
    quotients = tuple(_quotient(stride, divisor) for stride in form.strides)
    rest = [stride - times * divisor for stride, times in zip(form.strides, quotients, strict=True)]
    return quotients, Form(form.start, tuple(map(_zero_if_idle, rest)))


def _quotient(stride: Any, divisor: int) -> Any:
    return abs(stride) // divisor * (1 - 2 * (stride < 0))


def _zero_if_idle(stride: Stride) -> Stride:
    return stride if isinstance(stride, int) or stride.any() else 0


def _scale(digit: Form, stride: Stride, shape: tuple[int, ...]) -> Form:
    """The offset of a digit along one of the writer's axes."""
    if isinstance(stride, int):
        return Form(digit.start * stride, tuple(step * stride for step in digit.strides))
    moving = [axis for axis, step in enumerate(digit.strides) if np.any(step)]
    if len(moving) > 1:
        raise NoComposition
    strides: list[Stride] = [0] * len(shape)
    for axis in moving:
        strides[axis] = stride[digit.start + _as_table(digit.strides[axis], shape[axis])]
    return Form(0 if moving else int(stride[digit.start]), tuple(strides))


def _sum(strides: list[Stride], extent: int) -> tuple[int, Stride]:
    """A start and a stride, which is a table only if the offsets are uneven."""
    if _are_even(*strides):
        return 0, sum(strides)
    table = np.sum([_as_table(stride, extent) for stride in strides], axis=0)
    steps = np.diff(table)
    if extent == 1 or (steps == steps[0]).all():
        return int(table[0]), int(steps[0]) if extent > 1 else 0
    return 0, table


def _fold(form: Form, shape: tuple[int, ...], divisor: int) -> Cut | None:
    """Find an axis that passes several multiples of `divisor`, and the period at which it does."""
    for axis, (stride, extent) in enumerate(zip(form.strides, shape, strict=True)):
        if isinstance(stride, int) and stride:
            period = divisor // gcd(divisor, stride)
            if extent > period:
                whole = extent - extent % period
                return Cut(axis, period, True) if whole == extent else Cut(axis, whole)
    return None


def _cut(form: Form, shape: tuple[int, ...], threshold: int) -> Cut:
    """Cut off the leading positions of the widest axis that are on one side of a threshold."""
    low, high = form.reach(shape)
    if not low < threshold <= high:  # an element lies across it
        raise NoComposition
    axis = max(range(len(shape)), key=lambda axis: _width(form.strides[axis]))
    stride, steps = form.strides[axis], shape[axis] - 1
    if not isinstance(stride, int):  # cut where the table first changes sides
        above = low - stride.min() + stride >= threshold
        return Cut(axis, max(int((above != above[0]).argmax()), 1))
    room = (
        threshold - 1 - (high - stride * steps) if stride > 0 else low - stride * steps - threshold
    )
    return Cut(axis, max(room // abs(stride) + 1, 1))


def _width(stride: Stride) -> int:
    return abs(stride) if isinstance(stride, int) else int(np.gcd.reduce(stride - stride[0]))


def _apply(cut: Cut, step: Step) -> list[Step]:
    """The last piece comes first."""
    axis, position, extent = cut.axis, cut.position, step.dst.shape[cut.axis]

    def replaced(access: Access, start: int, shape: list[int], strides: list[Stride]) -> Access:
        return Access(
            access.tensor,
            access.offset + start,
            (*access.shape[:axis], *shape, *access.shape[axis + 1 :]),
            (*access.strides[:axis], *strides, *access.strides[axis + 1 :]),
            access.element,
        )

    def folded(access: Access) -> Access:
        stride = access.strides[axis]
        if not isinstance(stride, int):
            raise NoComposition
        return replaced(access, 0, [position, extent // position], [stride, stride * position])

    def narrowed(access: Access, first: int, stop: int) -> Access:
        stride = access.strides[axis]
        if isinstance(stride, int):
            start = stride * first
        else:
            start, stride = _sum([stride[first:stop]], stop - first)
        if stop - first == 1:
            return replaced(access, start, [], [])
        return replaced(access, start, [stop - first], [stride])

    if cut.folds:
        return [step.map(folded)]
    return [
        step.map(lambda access: narrowed(access, position, extent)),
        step.map(lambda access: narrowed(access, 0, position)),
    ]
