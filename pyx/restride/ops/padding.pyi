from collections.abc import Callable
from typing import Any

def pad(
    array: object,
    pad_width: object,
    mode: str | Callable[..., object] = "constant",
    *,
    out: object = None,
    like: object = None,
    stream: object = None,
    **kwargs: Any,
) -> Any: ...
