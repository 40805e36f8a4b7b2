from collections.abc import Callable
from typing import Any

from restride.workload.steps import Recording, Tensor

def record(
    function: Callable[..., Any],
    context: object,
    name: str,
    parameters: list[Any],
    arguments: list[Tensor],
    traced: list[Any],
) -> Recording: ...
