"""What a build records. A Step is a Move with tensors in place of addresses, so it can pickle."""

from collections.abc import Callable, Sequence
from enum import Enum
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from restride.runtime.devices import Device

# The bytes between an axis's positions, or each position's offset where they are uneven.
Stride: TypeAlias = int | NDArray[np.int64]
Element: TypeAlias = tuple[int, bool, int]  # the scalar, whether it is swapped, and its size
BYTE = np.dtype(np.uint8)


class MemoryType(Enum):
    """Whose memory a tensor has."""

    USER = 0  # the caller's: an argument or a result
    AUXILIARY = 1  # part of the scratch arena; it carries data between passes
    VIRTUAL = 2  # none: it was fused away

    def __str__(self) -> str:
        return self.name.lower()


class Tensor:
    """A dense block of memory, which may never come to exist."""

    name = "a temporary"
    position: int | None = None  # among the arguments
    like: "Tensor | str" = "numpy"  # whose library it would have as a result
    values: Any = None  # the array behind a constant
    declared = False  # it was made by a method of the context, not by a build
    stays = False  # it was declared as an auxiliary, so it is not fused away
    # Set by the context:
    context: object = None
    id: int | None = None
    memory_type: MemoryType | None = None

    def __init__(
        self,
        shape: tuple[int, ...],
        strides: tuple[int, ...],
        dtype: np.dtype[Any],
        device: Device,
    ) -> None:
        self.shape, self.strides, self.dtype, self.device = shape, strides, dtype, device
        self.size: int = prod(shape) * dtype.itemsize

    @staticmethod
    def of_bytes(size: int, device: Device) -> "Tensor":
        return Tensor((size,), (1,), BYTE, device)

    def __getstate__(self) -> dict[str, Any]:
        registration = ("context", "id", "memory_type")
        return {name: value for name, value in vars(self).items() if name not in registration}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self.dtype.isnative and self.dtype.kind in "biufc":  # NumPy's own is quick to recognize
            self.dtype = np.dtype(self.dtype.type)
        if self.values is not None:  # it may have arrived in an unaligned, borrowed buffer
            self.values = self.values.copy()


class Access(NamedTuple):
    """The elements of a tensor that one side of a Step visits."""

    tensor: Tensor
    offset: int
    shape: tuple[int, ...]
    strides: tuple[Stride, ...]
    element: Element

    @property
    def width(self) -> int:
        return self.element[2]

    @property
    def varying(self) -> list[bool]:
        """For each axis, False if it repeats one element."""
        return [not isinstance(stride, int) or stride != 0 for stride in self.strides]

    @property
    def distinct_bytes(self) -> int:
        pairs = zip(self.shape, self.varying, strict=True)
        return self.width * prod(extent for extent, varies in pairs if varies)


class Conversion(NamedTuple):
    """As in `restride.plan.move`. The bounds are kept as their bits."""

    work: int
    rounds: bool
    clips: bool
    low: int
    high: int


class Step(NamedTuple):
    """All its accesses have one shape. Without a conversion, bytes are copied."""

    dst: Access
    src: Access
    conversion: Conversion | None = None
    scale: Access | None = None
    shift: Access | None = None

    @property
    def reads(self) -> tuple[Access, ...]:
        return (self.src,)

    def map(self, change: Callable[[Access], Access]) -> "Step":
        dst, src, conversion, scale, shift = self
        return Step(
            change(dst), change(src), conversion, scale and change(scale), shift and change(shift)
        )


class Call(NamedTuple):
    """Work that has no kernel. Each run calls `function(*reads, out=dst, stream=stream)`."""

    dst: Access
    reads: tuple[Access, ...]
    dtypes: tuple[np.dtype[Any], ...]  # of `dst`, then of `reads`
    function: Callable[..., object]

    def map(self, change: Callable[[Access], Access]) -> "Call":
        return self._replace(dst=change(self.dst), reads=tuple(map(change, self.reads)))


# Steps that may run in any order: none writes a byte that another reads or writes.
Group: TypeAlias = list[Step | Call]


class Operation(NamedTuple):
    """One recorded call. Every source is read before anything is written."""

    steps: Group
    disjoint: bool  # if not, the later Step shows where two destinations meet


class ArgumentView(NamedTuple):
    """A result that is an argument, or a view of one."""

    position: int
    path: tuple[tuple[str, tuple[Any, ...]], ...]  # the view methods, with their arguments


class Recording(NamedTuple):
    name: str
    parameters: list[Any]  # for each: its name, or that and a list of the same for its members
    arguments: list[Tensor]  # the arrays among them, flattened
    temporaries: list[Tensor]
    operations: list[Operation]
    results: list[Tensor]  # the temporaries that are returned
    returned: Any  # what the function returned, with a Tensor or ArgumentView for each array


def dense_strides(shape: Sequence[int], varying: Sequence[bool], width: int) -> tuple[int, ...]:
    """Pack the axes that vary, the first innermost."""
    strides = []
    for extent, varies in zip(shape, varying, strict=True):
        strides.append(width if varies else 0)
        width *= extent if varies else 1
    return tuple(strides)


def map_leaves(change: Callable[[Any], Any], value: Any) -> Any:
    """Rebuild nested tuples, lists and dicts around changed leaves."""
    if isinstance(value, dict):
        return {key: map_leaves(change, member) for key, member in value.items()}
    if not isinstance(value, (tuple, list)) or isinstance(value, ArgumentView):
        return change(value)
    return sequence_like(value, [map_leaves(change, member) for member in value])


def sequence_like(example: list[Any] | tuple[Any, ...], members: list[Any]) -> Any:
    """A list, tuple or named tuple of the example's type."""
    return getattr(type(example), "_make", type(example))(members)
