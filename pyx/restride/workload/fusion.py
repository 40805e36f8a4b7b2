"""From the recorded operations to the fewest Steps that have the same effect."""

from collections import Counter
from contextlib import suppress
from functools import cached_property
from itertools import chain

from restride.workload.composing import MOST_PIECES, Box, NoComposition, Place
from restride.workload.ledger import Ledger
from restride.workload.moves import converted_now, join_conversions, uploaded_now
from restride.workload.steps import (
    Access,
    Call,
    Group,
    Operation,
    Recording,
    Step,
    Tensor,
    dense_strides,
)

SPARE_STEPS = 512  # fusion may add these, and a few for each recorded Step
MOST_UNCOVERED = 64  # pieces of one reader that still look for their writers
MOST_READS_OVER_A_LINK = 1.5  # of each byte; beyond that it is cheaper to send it once and keep it


def fuse(recording: Recording, entangled: frozenset[Tensor]) -> list[Group]:
    """`entangled` holds the arguments that overlap another."""
    groups = [group for each in recording.operations for group in _untangled(each, entangled)]
    visible = {*recording.arguments, *recording.results}
    fusion = _Fusion(groups, visible, entangled)
    groups = _pruned([fusion.take(group) for group in groups], visible, entangled)
    return [[_uploaded(step) for step in group] for group in groups]


def _untangled(operation: Operation, entangled: frozenset[Tensor]) -> list[Group]:
    """Set aside each source that the operation also writes, and keep its order where that shows."""
    steps, disjoint = operation
    first: Group = []
    if len(steps) == 1 and isinstance(steps[0], Call):  # which copes with overlap by itself
        return [steps]
    written = Ledger(entangled)
    for step in steps:
        written.add(step.dst)
    later: Group = []
    for step in steps:
        reads = [_set_aside(read, first) if written.meets(read) else read for read in step.reads]
        if isinstance(step, Call):
            later.append(step._replace(reads=tuple(reads)))
        else:
            later.append(step if reads[0] is step.src else step._replace(src=reads[0]))
    in_any_order = disjoint and all(isinstance(step, Step) for step in steps)
    return [
        group for group in (first, *([later] if in_any_order else ([s] for s in later))) if group
    ]


def _set_aside(read: Access, copies: Group) -> Access:
    tensor = Tensor.of_bytes(read.distinct_bytes, read.tensor.device)
    strides = dense_strides(read.shape, read.varying, read.width)
    aside = Access(tensor, 0, read.shape, strides, read.element)
    axes = [axis for axis, extent in enumerate(read.shape) if strides[axis] and extent > 1]

    def varying_part(access: Access) -> Access:
        return access._replace(
            shape=tuple(access.shape[axis] for axis in axes),
            strides=tuple(access.strides[axis] for axis in axes),
        )

    copies.append(Step(aside, read).map(varying_part))
    return aside


class _Write:
    def __init__(self, time: int, step: Step | Call) -> None:
        self.time, self.step = time, step

    @cached_property
    def box(self) -> Box:
        if isinstance(self.step, Call):
            raise NoComposition
        return Box(self.step)


class _Fusion:
    """Takes the groups in order, and has each Step read from where its data first came."""

    def __init__(
        self, groups: list[Group], visible: set[Tensor], entangled: frozenset[Tensor]
    ) -> None:
        self.visible, self.entangled = visible, entangled
        self.writes, self.time = Ledger(entangled), 0
        self.spare_steps = SPARE_STEPS + 4 * sum(map(len, groups))
        self.bytes_read: Counter[Tensor] = Counter()
        for step in chain.from_iterable(groups):
            if isinstance(step, Step) and self.can_bypass(step.src.tensor):
                self.bytes_read[step.src.tensor] += step.src.distinct_bytes

    def can_bypass(self, tensor: Tensor) -> bool:
        return tensor not in self.visible and tensor.values is None and not tensor.stays

    def take(self, group: Group) -> Group:
        self.time += 1
        fused: Group = []
        own = None
        for step in group:
            pieces: Group = [step]
            if isinstance(step, Step) and self.can_bypass(step.src.tensor):
                own = own or self.destinations_of(group)
                with suppress(NoComposition):
                    pieces = [*self.bypass(step, own)]
            fused += pieces
        for step in fused:
            tensor = step.dst.tensor
            whole = isinstance(step, Step) and step.dst.distinct_bytes == tensor.size
            if whole and tensor not in self.entangled:  # it hides every earlier write
                self.writes.forget(tensor)
            self.writes.add(step.dst, _Write(self.time, step))
        return fused

    def destinations_of(self, group: Group) -> Ledger:
        ledger = Ledger(self.entangled)
        for step in group:
            ledger.add(step.dst)
        return ledger

    def bypass(self, reader: Step, own: Ledger) -> list[Step]:
        """What no Step wrote is arbitrary, so the pieces that read it are dropped."""
        pieces, uncovered = [], [reader]
        for write in sorted(self.writes.meeting(reader.src), key=lambda write: -write.time):
            searched, uncovered = uncovered, []
            for part in searched:
                inside, outside = write.box.partition(part, written=False)
                uncovered += outside
                for piece, place in inside:
                    pieces.append(_composed(piece, place, write.box))
                    self.check_source(pieces[-1].src, write, own)
            if len(uncovered) > MOST_UNCOVERED or len(pieces) > self.spare_steps + 1:
                raise NoComposition
        self.spare_steps -= max(len(pieces) - 1, 0)
        return pieces

    def check_source(self, source: Access, write: _Write, own: Ledger) -> None:
        """It must still hold what the writer read, and be cheap to read again."""
        if source.tensor.values is not None:
            return
        if own.meets(source) or any(w.time > write.time for w in self.writes.meeting(source)):
            raise NoComposition
        between = write.step.dst.tensor
        reread = self.bytes_read[between] > MOST_READS_OVER_A_LINK * between.size
        if reread and source.tensor.device != between.device:
            raise NoComposition


def _composed(reader: Step, place: Place, box: Box) -> Step:
    writer, shape = box.writer, reader.dst.shape
    src = box.follow(place, shape)
    if writer.conversion is None:
        step = reader._replace(src=src._replace(element=reader.src.element))
        return converted_now(step) if step.conversion and src.tensor.values is not None else step
    if reader.src.width != writer.dst.width:
        raise NoComposition
    scale = reader.scale or (writer.scale and box.follow(place, shape, 1))
    shift = reader.shift or (writer.shift and box.follow(place, shape, 2))
    for operand in (scale, shift):  # which take no tables
        if operand and not all(isinstance(stride, int) for stride in operand.strides):
            raise NoComposition
    if reader.conversion is None:
        dst = reader.dst._replace(element=writer.dst.element)
        return Step(dst, src, writer.conversion, scale, shift)
    conversion = join_conversions(writer, reader)
    if conversion is None:
        raise NoComposition
    return Step(reader.dst, src, conversion, scale, shift)


def _pruned(groups: list[Group], visible: set[Tensor], entangled: frozenset[Tensor]) -> list[Group]:
    """Drop what nothing reads, and what is overwritten before anything reads it."""
    reads, overwrites = Ledger(entangled), Ledger(entangled)
    kept = []
    for group in reversed(groups):
        needed: Group = []
        for step in group:
            if step.dst.tensor in visible or reads.meets(step.dst):
                needed += _showing(step, overwrites.meeting(step.dst))
        for step in needed:
            if isinstance(step, Step):
                overwrites.add(step.dst, step)
        for step in needed:
            for read in step.reads:
                reads.add(read)
                overwrites.forget(read.tensor)
        if needed:
            kept.append(needed)
    return kept[::-1]


def _showing(step: Step | Call, later: list[Step]) -> Group:
    """The pieces of a Step that later ones leave showing. A small patch is not worth the cuts."""
    if not later or isinstance(step, Call):
        return [step]
    pieces = [step]
    for cover in later:
        large = MOST_PIECES * cover.dst.distinct_bytes >= step.dst.distinct_bytes
        if large and cover.dst.tensor is step.dst.tensor:
            with suppress(NoComposition):
                box = Box(cover)
                cut = [part for piece in pieces for part in box.partition(piece, written=True)[1]]
                pieces = cut if len(cut) <= MOST_PIECES else pieces
    return [*pieces]


def _uploaded(step: Step | Call) -> Step | Call:
    if isinstance(step, Call) or step.src.tensor.values is None:
        return step
    return uploaded_now(step)
