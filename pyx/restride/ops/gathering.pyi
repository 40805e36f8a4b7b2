from typing import Any, Literal, SupportsIndex

def take(
    a: object,
    indices: object,
    axis: SupportsIndex | None = None,
    out: object = None,
    mode: Literal["raise", "wrap", "clip"] = "raise",
    *,
    like: object = None,
    stream: object = None,
) -> Any: ...
def copy_blocks(
    dst: object,
    src: object,
    dst_index: object,
    src_index: object,
    axis: SupportsIndex = 0,
    *,
    stream: object = None,
) -> None: ...
