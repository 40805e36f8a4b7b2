"""Fits fused Steps to one set of strides: their scratch memory, and the passes that run them."""

from collections import defaultdict
from functools import cache
from typing import Any, NamedTuple, TypeAlias

from restride.ops.copying import copyto
from restride.runtime.devices import Device
from restride.workload import arena
from restride.workload.composing import Box, NoComposition
from restride.workload.ledger import Ledger
from restride.workload.moves import element_for
from restride.workload.steps import Access, Call, Group, Recording, Step, Tensor


class Layout(NamedTuple):
    """How an argument differs from the dense tensor that was traced."""

    strides: tuple[int, ...]
    negated: bool  # PyTorch's lazy negation or conjugation


Layouts: TypeAlias = dict[Tensor, Layout]


class Plan(NamedTuple):
    passes: list[Group]  # on arguments, results, constants and arenas. A Call is alone in its pass
    arenas: list[Tensor]  # at most one on each device
    offsets: dict[Tensor, int]  # of each auxiliary, in its device's arena
    described: list[Group]  # the same passes, on the auxiliaries themselves


def copy_into(src: Any, where: Any = True, *, out: Any, stream: object = None) -> None:
    copyto(out, src, "unsafe", where, stream=stream)


def layout_of(tensor: Tensor, strides: tuple[int, ...], negated: bool = False) -> Layouts:
    """An argument's entry, or none if it is laid out as it was traced."""
    steps = zip(tensor.shape, strides, tensor.strides, strict=True)
    strides = tuple(given if extent > 1 else traced for extent, given, traced in steps)
    differs = tensor.size and (negated or strides != tensor.strides)
    return {tensor: Layout(strides, negated)} if differs else {}


def alignment_on(device: Device) -> int:
    """A cache line on the host; elsewhere, what GPU allocators give."""
    return 64 if device.type in ("cpu", "pinned") else 256


def make_plan(
    recording: Recording, groups: list[Group], layouts: Layouts, entangled: frozenset[Tensor]
) -> Plan:
    groups = _fitted(groups, layouts, entangled) if layouts else groups
    offsets, arenas = _place_auxiliaries(groups, {*recording.arguments, *recording.results})

    def in_arena(access: Access) -> Access:
        tensor = access.tensor
        if tensor not in offsets:
            return access
        return access._replace(tensor=arenas[tensor.device], offset=access.offset + offsets[tensor])

    placed = [[step.map(in_arena) for step in group] for group in groups] if offsets else groups
    spans = _find_passes(placed, entangled)
    passes, described = (
        [[step for group in source[span] for step in group] for span in spans]
        for source in (placed, groups)
    )
    return Plan(passes, list(arenas.values()), offsets, described)


def _whole(tensor: Tensor, strides: tuple[int, ...]) -> Access:
    return Access(tensor, 0, tensor.shape, strides, element_for(tensor.dtype))


def _fitted(groups: list[Group], layouts: Layouts, entangled: frozenset[Tensor]) -> list[Group]:
    """Give each argument its real strides. Where they cannot say a view, use a dense copy."""

    @cache
    def box_of(tensor: Tensor) -> Box:
        return Box(Step(_whole(tensor, tensor.strides), _whole(tensor, layouts[tensor].strides)))

    def fit(step: Step, side: str) -> list[Step]:
        access = getattr(step, side)
        if access.tensor not in layouts or access.tensor in copied:
            return [step]
        box, pieces = box_of(access.tensor), []
        try:
            inside, _ = box.partition(step, written=side == "dst")
        except NoComposition:
            copied.add(access.tensor)
            return [step]
        for piece, place in inside:
            real = box.follow(place, piece.dst.shape)._replace(element=access.element)
            pieces.append(piece._replace(dst=real) if side == "dst" else piece._replace(src=real))
        return pieces

    def fit_both(step: Step | Call) -> Group:
        if isinstance(step, Call):
            copied.update(a.tensor for a in (step.dst, *step.reads) if a.tensor in layouts)
            return [step]
        return [piece for part in fit(step, "dst") for piece in fit(part, "src")]

    copied = {tensor for tensor, layout in layouts.items() if layout.negated}
    while True:
        known = len(copied)
        fitted = [[piece for step in group for piece in fit_both(step)] for group in groups]
        if len(copied) == known:
            return _through_copies(
                fitted, {t: layouts[t] for t in layouts if t in copied}, entangled
            )


def _through_copies(
    groups: list[Group], layouts: Layouts, entangled: frozenset[Tensor]
) -> list[Group]:
    """Work on dense copies of these arguments. One that overlaps another is never left stale."""
    dense = {t: Tensor(t.shape, t.strides, t.dtype, t.device) for t in layouts}
    result: list[Group] = []
    fresh: set[Tensor] = set()
    changed: dict[Tensor, None] = {}

    def copy(tensor: Tensor, back: bool) -> Group:
        sides = [_whole(dense[tensor], tensor.strides), _whole(tensor, layouts[tensor].strides)]
        return [Call(sides[back], (sides[not back],), (tensor.dtype,) * 2, copy_into)]

    def redirected(access: Access) -> Access:
        return access._replace(tensor=dense.get(access.tensor, access.tensor))

    for group in groups:
        used = {access.tensor: None for step in group for access in (step.dst, *step.reads)}
        result += [
            copy(tensor, False) for tensor in used if tensor in dense and tensor not in fresh
        ]
        result.append([step.map(redirected) for step in group])
        fresh.update(used.keys() - entangled)
        changed.update({step.dst.tensor: None for step in group if step.dst.tensor in dense})
        for tensor in changed.keys() & entangled:
            result.append(copy(tensor, True))
            del changed[tensor]
    return result + [copy(tensor, True) for tensor in changed]


def _place_auxiliaries(
    groups: list[Group], visible: set[Tensor]
) -> tuple[dict[Tensor, int], dict[Device, Tensor]]:
    lives: dict[Tensor, list[int]] = {}
    for time, group in enumerate(groups):
        for step in group:
            for access in (step.dst, *step.reads):
                if access.tensor not in visible and access.tensor.values is None:
                    lives.setdefault(access.tensor, [time, time])[1] = time
    by_device = defaultdict(list)
    for tensor in lives:
        by_device[tensor.device].append(tensor)
    offsets: dict[Tensor, int] = {}
    arenas = {}
    for device, tensors in by_device.items():
        unit = alignment_on(device)
        blocks = [arena.Block(-(-tensor.size // unit) * unit, *lives[tensor]) for tensor in tensors]
        offsets.update(zip(tensors, arena.place(blocks), strict=True))
        arenas[device] = Tensor.of_bytes(max(offsets[t] + t.size for t in tensors), device)
    return offsets, arenas


def _find_passes(groups: list[Group], entangled: frozenset[Tensor]) -> list[slice]:
    """Neighbouring groups share a pass until one depends on another."""
    starts: list[int] = []
    writes = reads = Ledger(entangled)
    for time, group in enumerate(groups):
        alone = not time or isinstance(group[0], Call) or isinstance(groups[time - 1][0], Call)
        if alone or any(
            writes.meets(step.dst) or reads.meets(step.dst) or writes.meets(step.reads[0])
            for step in group
        ):
            starts.append(time)
            writes, reads = Ledger(entangled), Ledger(entangled)
        for step in group:
            writes.add(step.dst)
            reads.add(step.reads[0])
    return list(map(slice, starts, [*starts[1:], len(groups)]))
