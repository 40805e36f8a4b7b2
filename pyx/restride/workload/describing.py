"""The text of `Workload.explain`."""

from collections import Counter
from math import prod

from restride.workload.planning import Plan
from restride.workload.steps import Access, Call, Group, MemoryType, Step, Tensor
from restride.workload.tensors import TensorInfo


def describe(title: str, plan: Plan, numbered: dict[Tensor, TensorInfo]) -> str:
    scratch = sum(arena.size for arena in plan.arenas)
    lines = [f"{title}: {_counted(len(plan.passes), 'pass', 'passes')}, {scratch} bytes of scratch"]
    for number, steps in enumerate(plan.described, 1):
        read = sum(access.distinct_bytes for step in steps for access in step.reads)
        written = sum(prod(step.dst.shape) * step.dst.width for step in steps)
        lines.append(f"pass {number}: reads {read} bytes, writes {written} bytes")
        lines += _describe_steps(steps, numbered)
    for tensor, info in numbered.items():
        line = f"tensor {info.id}: {info.memory_type}, {info.shape} {info.dtype} on {info.device}"
        if tensor.position is not None:
            line += f", {tensor.name}"
        elif tensor in plan.offsets:
            line += f", {tensor.size} bytes at offset {plan.offsets[tensor]}"
        elif info.memory_type is MemoryType.USER:
            line += ", result"
        lines.append(line)
    return "\n".join(lines)


def _describe_steps(steps: Group, numbered: dict[Tensor, TensorInfo]) -> list[str]:
    def name(access: Access) -> str:
        tensor = access.tensor
        return f"tensor {numbered[tensor].id}" if tensor.values is None else "a constant"

    def way(step: Step | Call) -> str:
        if isinstance(step, Call):
            return "by an eager call"
        return "converted" if step.conversion else "copied"

    routes = Counter((name(step.reads[0]), name(step.dst), way(step)) for step in steps)
    return [
        f"  {src} -> {dst}: {how}, in {_counted(count, 'move', 'moves')}"
        for (src, dst, how), count in routes.items()
    ]


def _counted(count: int, one: str, many: str) -> str:
    return f"{count} {one if count == 1 else many}"
