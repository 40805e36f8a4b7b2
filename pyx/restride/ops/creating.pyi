from collections.abc import Sequence
from typing import Any, SupportsIndex

def empty(
    shape: SupportsIndex | Sequence[SupportsIndex],
    dtype: Any = ...,
    order: str | None = "C",
    *,
    device: object = "cpu",
    like: object = None,
) -> Any: ...
def copy(
    a: object,
    order: str | None = "K",
    subok: bool = False,
    *,
    like: object = None,
    stream: object = None,
) -> Any: ...
def ascontiguousarray(
    a: object, dtype: Any = None, *, like: object = None, stream: object = None
) -> Any: ...
def asfortranarray(
    a: object, dtype: Any = None, *, like: object = None, stream: object = None
) -> Any: ...
