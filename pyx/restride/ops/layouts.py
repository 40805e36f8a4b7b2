"""Layout strings such as "NHWC->NCHW" and "...HWC->...CHW"."""

import re
from functools import lru_cache

_LAYOUT = re.compile(r"\s*(\.\.\.)?([A-Za-z]*)\s*->\s*(\.\.\.)?([A-Za-z]*)\s*")


@lru_cache(maxsize=256)
def parse_layout(layout: str, rank: int) -> tuple[tuple[int, ...], int | None]:
    """The source axis for each axis of the result, and where `C` is in the result."""
    match = _LAYOUT.fullmatch(layout) if len(layout) < 256 else None
    if not match:
        raise ValueError(f"a layout is spelled like 'NHWC->NCHW', not {layout[:256]!r}")
    dots, source, result_dots, result = match.groups()
    if dots != result_dots or sorted(source) != sorted(result) or len(set(source)) < len(source):
        raise ValueError(f"both sides of the layout {layout!r} must name the same axes, once each")
    leading = rank - len(source)
    if leading < 0 or (leading and not dots):
        raise ValueError(
            f"the layout {layout!r} names {len(source)} axes, but the array has {rank}"
        )
    axes = (*range(leading), *(leading + source.index(letter) for letter in result))
    return axes, leading + result.index("C") if "C" in result else None
