from collections.abc import Sequence
from typing import Any, SupportsIndex

def to(
    a: object,
    device: object = None,
    *,
    dtype: Any = None,
    layout: str | Sequence[SupportsIndex] | None = None,
    scale: object = None,
    shift: object = None,
    clip: Sequence[object] | None = None,
    out: object = None,
    like: object = None,
    stream: object = None,
) -> Any: ...
