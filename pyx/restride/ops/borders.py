"""The arguments of `pad`, and each padded axis as a few strided stretches of the source."""

from typing import Any, NamedTuple

import numpy as np


class Stretch(NamedTuple):
    """`length` positions from `start`, and again every `period` for `repeats` times in all."""

    start: int
    length: int
    source: int
    step: int  # through the source: 1, -1 or 0
    repeats: int = 1
    period: int = 0


def as_pairs(given: Any, rank: int, name: str) -> list[Any]:
    """One (before, after) for each axis, from any of NumPy's spellings."""
    values = np.asarray(given)
    if values.ndim < 3 and values.size in (1, 2) and values.shape != (2, 1):
        return [(values.flat[0], values.flat[-1])] * rank
    try:
        return list(np.broadcast_to(values, (rank, 2)).tolist())
    except ValueError:
        raise ValueError(f"{name} {given!r} does not give a pair for each of {rank} axes") from None


def pad_widths(given: Any, rank: int) -> list[tuple[int, int]]:
    if type(given) is int and given >= 0:
        return [(given, given)] * rank
    if isinstance(given, dict):
        by_axis, given = given, [(0, 0)] * rank
        for axis, width in by_axis.items():
            given[axis] = as_pairs(width, 1, "pad_width")[0]
    if np.asarray(given).dtype.kind != "i":
        raise TypeError(f"pad_width must hold integers, not {given!r}")
    widths = [(int(before), int(after)) for before, after in as_pairs(given, rank, "pad_width")]
    if any(min(pair) < 0 for pair in widths):
        raise ValueError(f"pad_width cannot be negative: {given!r}")
    return widths


def _cycle(mode: str, extent: int) -> list[tuple[int, int, int]]:
    """One period of the endless padded axis, as (length, source, step), from the source's start."""
    if mode == "wrap":
        return [(extent, 0, 1)]
    if mode == "symmetric":
        return [(extent, 0, 1), (extent, extent - 1, -1)]
    return [(extent - 1, 0, 1), (extent - 1, extent - 1, -1)]


def _periodic(mode: str, extent: int, low: int, high: int) -> list[Stretch]:
    """Positions `low` to `high`, counted from the source's start: whole legs, and cut ones."""
    cycle = _cycle(mode, extent)
    period, stretches = len(cycle) * cycle[0][0], []
    for leg, (length, source, step) in enumerate(cycle):
        first = low + (leg * length - low) % period
        repeats = max((high - length - first) // period + 1, 0)
        if repeats:
            stretches.append(Stretch(first, length, source, step, repeats, period))
        for start in (first - period, first + repeats * period):
            begin, end = max(start, low), min(start + length, high)
            if begin < end:
                stretches.append(Stretch(begin, end - begin, source + (begin - start) * step, step))
    return stretches


def stretches_of(mode: str, extent: int, before: int, after: int) -> list[Stretch]:
    """Cover a padded axis. Starts count from where the source begins in it."""
    if mode == "edge" or extent == 1 or not before + after:
        edges = [Stretch(-before, before, 0, 0), Stretch(extent, after, extent - 1, 0)]
        return [Stretch(0, extent, 0, 1), *(edge for edge in edges if edge.length)]
    return [
        Stretch(0, extent, 0, 1),
        *_periodic(mode, extent, -before, 0),
        *_periodic(mode, extent, extent, extent + after),
    ]
