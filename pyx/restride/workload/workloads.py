"""`WorkloadContext`, which builds, and the `Workload` that it gives."""

import inspect
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from types import MappingProxyType
from typing import Any, NamedTuple

from restride.host.kernels import table
from restride.runtime.devices import Device
from restride.runtime.registry import get_target
from restride.workload.describing import describe
from restride.workload.fusion import fuse
from restride.workload.planning import Layout, Layouts, Plan, alignment_on, layout_of, make_plan
from restride.workload.running import Executable
from restride.workload.steps import Group, MemoryType, Recording, Tensor, sequence_like
from restride.workload.tensors import TensorInfo, info_of, tensor_like
from restride.workload.tracing import record

MOST_PLANS = 16  # for each workload, one for each set of strides that it has met lately


class MemoryDescriptor(NamedTuple):
    """What a tensor needs of a scratch arena. Only an auxiliary needs any."""

    memory_type: MemoryType
    size: int = 0
    alignment: int = 0


_NO_SCRATCH = {kind: MemoryDescriptor(kind) for kind in (MemoryType.USER, MemoryType.VIRTUAL)}


class WorkloadContext:
    """Builds workloads for a device, and numbers their tensors."""

    def __init__(self, device: object = "cpu") -> None:
        self._device = Device(device)
        self._identity = object()  # what its tensors know it by
        self._lock = threading.Lock()
        self._tensors: dict[int, TensorInfo] = {}
        self._memory_map: dict[int, MemoryDescriptor] = {}

    @property
    def device(self) -> Device:
        return self._device

    @property
    def language(self) -> str:
        """What the kernels that do the work are written in: "cuda", or the host's "cython"."""
        return get_target(self._device).language

    @property
    def target(self) -> str:
        """The hardware: an instruction set such as "avx2" or "sm_90", or a plug-in's device."""
        if self._device.type in ("cpu", "pinned"):
            return table.current_level()
        return get_target(self._device).architecture(self._device.index)

    @property
    def tensors(self) -> Mapping[int, TensorInfo]:
        return MappingProxyType(self._tensors)

    @property
    def memory_map(self) -> Mapping[int, MemoryDescriptor]:
        return MappingProxyType(self._memory_map)

    def get_tensor_info(self, id: int) -> TensorInfo:
        if id not in self._tensors:
            raise KeyError(f"this context has no tensor with id {id!r}")
        return self._tensors[id]

    def register_user_tensor(self, info: Any) -> TensorInfo:
        """Number a tensor of the caller's, described by a TensorInfo or an array."""
        return self._declare(info, MemoryType.USER)

    def create_virtual_tensor(self, info: Any = None) -> TensorInfo:
        """A temporary to be fused away. Without a description it is empty."""
        return self._declare(TensorInfo(0, "uint8") if info is None else info, MemoryType.VIRTUAL)

    def create_auxiliary_tensor(self, info: Any) -> TensorInfo:
        """A temporary that has scratch memory in each workload that uses it."""
        return self._declare(info, MemoryType.AUXILIARY)

    def _declare(self, info: Any, kind: MemoryType) -> TensorInfo:
        if isinstance(info, TensorInfo) and info.id is not None:
            raise ValueError(f"this tensor is registered already, with id {info.id}")
        tensor, _ = tensor_like(info)
        tensor.declared, tensor.stays = True, kind is MemoryType.AUXILIARY
        return self._register(tensor, kind)

    def _register(self, tensor: Tensor, kind: MemoryType) -> TensorInfo:
        info = info_of(tensor)
        needs = _NO_SCRATCH.get(kind) or MemoryDescriptor(
            kind, tensor.size, alignment_on(tensor.device)
        )
        with self._lock:
            number = len(self._tensors) + 1
            tensor.id = id = -number if kind is MemoryType.VIRTUAL else number
            tensor.context, tensor.memory_type = self._identity, kind
            self._tensors[id], self._memory_map[id] = info, needs
        return info

    def build(self, function: Callable[..., Any], /, *examples: Any) -> "Workload":
        """Record what `function` does with restride's functions, fuse it, and plan its memory.

        Each example is a TensorInfo, an array, or a list or tuple of them. None is read or kept.
        """
        if not callable(function):
            raise TypeError(f"build takes a function first, not a {type(function).__name__}")
        traced = _TracedArguments(self._identity)
        pairs = list(map(traced.take, examples, _parameter_names(function, len(examples))))
        recording = record(
            function,
            self._identity,
            getattr(function, "__name__", type(function).__name__),
            [parameter for parameter, _ in pairs],
            traced.tensors,
            [value for _, value in pairs],
        )
        return Workload(self, recording, traced.layouts)

    def __reduce__(self) -> tuple[Any, ...]:
        return WorkloadContext, (self._device,)

    def __repr__(self) -> str:
        return f"WorkloadContext('{self._device}')"


def _parameter_names(function: Callable[..., Any], count: int) -> list[str]:
    names: list[str] = []
    with suppress(ValueError):  # some built-in functions have no signature
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind is parameter.VAR_POSITIONAL:
                names += [f"{name}[{index}]" for index in range(count)]
            elif parameter.kind is not parameter.KEYWORD_ONLY:
                names.append(name)
    return [*names, *map(str, range(len(names), count))][:count]


class _TracedArguments:
    """A tensor for each array among the examples."""

    def __init__(self, context: object) -> None:
        self.context = context
        self.tensors: list[Tensor] = []
        self.layouts: Layouts = {}

    def take(self, example: Any, name: str) -> tuple[Any, Any]:
        """The parameter as a Recording has it, and the value that the function is given."""
        if isinstance(example, (list, tuple)):
            pairs = [self.take(each, f"{name}[{index}]") for index, each in enumerate(example)]
            members = [value for _, value in pairs]
            return (name, [parameter for parameter, _ in pairs]), sequence_like(example, members)
        tensor, strides = tensor_like(example, f"argument {name}")
        tensor.name, tensor.position = f"argument {name}", len(self.tensors)
        self.tensors.append(tensor)
        if strides != tensor.strides:
            self.layouts.update(layout_of(tensor, strides))
        if isinstance(example, TensorInfo) and example.id is not None:
            self.take_registered(example, tensor)
        return name, info_of(tensor)

    def take_registered(self, example: TensorInfo, tensor: Tensor) -> None:
        if example._tensor.context is not self.context:
            raise ValueError(f"{tensor.name} belongs to another WorkloadContext")
        if example.memory_type is not MemoryType.USER:
            raise ValueError(f"{tensor.name} is {example.memory_type}, but must be a user tensor")
        if not example._path:
            tensor.context, tensor.memory_type = self.context, MemoryType.USER
            tensor.id = example.id


class Workload(Executable):
    """A fused chain of moves. Get one from `WorkloadContext.build`, and call it as the function."""

    def __init__(self, context: WorkloadContext, recording: Recording, layouts: Layouts) -> None:
        self._context, self._layouts = context, layouts
        self._plan = _planner(recording)
        self._first = self._plan(tuple(layouts.items()), frozenset())
        needs = {context.device: 0} | {arena.device: arena.size for arena in self._first.arenas}
        super().__init__(recording, needs)
        self._numbered = self._number_tensors()

    def _number_tensors(self) -> dict[Tensor, TensorInfo]:
        """In the order in which they were made. The plan may have added auxiliaries of its own."""
        recording, numbered = self._recording, {}
        kinds = dict.fromkeys(recording.arguments, MemoryType.USER)
        kinds |= dict.fromkeys(recording.temporaries, MemoryType.VIRTUAL)
        kinds |= dict.fromkeys(recording.results, MemoryType.USER)
        kinds |= dict.fromkeys(self._first.offsets, MemoryType.AUXILIARY)
        for tensor, kind in kinds.items():
            if tensor.id is None:
                numbered[tensor] = self._context._register(tensor, kind)
            elif kind is MemoryType.AUXILIARY and tensor.memory_type is not kind:
                stand_in, _ = tensor_like(info_of(tensor))  # for a virtual one that did not fuse
                numbered[tensor] = self._context._register(stand_in, kind)
            else:
                numbered[tensor] = self._context.get_tensor_info(tensor.id)
        return numbered

    @property
    def context(self) -> WorkloadContext:
        return self._context

    @property
    def scratch_bytes(self) -> int:
        """The size of the arena that the auxiliaries share, summed over their devices."""
        return sum(self._needs.values())

    def explain(self) -> str:
        """The passes and the bytes that each moves, then each tensor's id and kind."""
        return describe(repr(self), self._first, self._numbered)

    def __reduce__(self) -> tuple[Any, ...]:
        return Workload, (self._context, self._recording, self._layouts)

    def __deepcopy__(self, _: object) -> "Workload":
        return self  # it never changes

    def __repr__(self) -> str:
        return f"<Workload {self._recording.name} on {self._context.device}>"


def _planner(recording: Recording) -> Callable[..., Plan]:
    """Fusion depends only on which arguments overlap, so all strides share its constants."""
    fused: Callable[[frozenset[Tensor]], list[Group]] = lru_cache(4)(partial(fuse, recording))

    @lru_cache(MOST_PLANS)
    def plan(layouts: tuple[tuple[Tensor, Layout], ...], entangled: frozenset[Tensor]) -> Plan:
        return make_plan(recording, fused(entangled), dict(layouts), entangled)

    return plan
