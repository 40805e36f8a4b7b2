from collections.abc import Iterable
from typing import Any, SupportsIndex

def concatenate(
    arrays: Iterable[object],
    /,
    axis: SupportsIndex | None = 0,
    out: object = None,
    *,
    dtype: Any = None,
    casting: str = "same_kind",
    like: object = None,
    stream: object = None,
) -> Any: ...
def stack(
    arrays: Iterable[object],
    axis: SupportsIndex = 0,
    out: object = None,
    *,
    dtype: Any = None,
    casting: str = "same_kind",
    fill: object = None,
    like: object = None,
    stream: object = None,
) -> Any: ...
def split_copy(
    a: object,
    indices_or_sections: object,
    axis: SupportsIndex = 0,
    *,
    out: Iterable[object] | None = None,
    like: object = None,
    stream: object = None,
) -> list[Any]: ...
