"""Places blocks in one arena, so that those alive at the same time share no byte."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

GOOD_ENOUGH = 1.02  # times the most that is live at once
EFFORT = 20_000  # the pairs of blocks that the search for a better order may look at


class Block(NamedTuple):
    size: int  # a multiple of the alignment
    first: int  # the times at which it is first and last used
    last: int


def place(blocks: list[Block]) -> list[int]:
    """An offset for each block. The best placement is NP-hard, so several orders are tried."""
    neighbours, most_live = _survey(blocks)
    best: tuple[int, list[int]] | None = None
    tries = 3 + min(EFFORT // (len(blocks) + sum(map(len, neighbours))), 200)
    for order, _ in zip(_orders(blocks), range(tries), strict=False):
        offsets = _place_in_order(blocks, neighbours, order, most_live)
        size = max(offset + block.size for offset, block in zip(offsets, blocks, strict=True))
        if best is None or size < best[0]:
            best = size, offsets
        if size <= GOOD_ENOUGH * most_live:
            break
    assert best is not None
    return best[1]


def _survey(blocks: list[Block]) -> tuple[list[list[int]], int]:
    """For each block, those whose lives meet its own; and the most bytes that are live at once."""
    neighbours: list[list[int]] = [[] for _ in blocks]
    live: list[int] = []
    most_live = 0
    for new in sorted(range(len(blocks)), key=lambda index: blocks[index].first):
        live = [index for index in live if blocks[index].last >= blocks[new].first]
        for index in live:
            neighbours[index].append(new)
        neighbours[new] += live
        live.append(new)
        most_live = max(most_live, sum(blocks[index].size for index in live))
    return neighbours, most_live


def _orders(blocks: list[Block]) -> Iterator[list[int]]:
    indices = range(len(blocks))
    yield sorted(indices, key=lambda index: blocks[index].first)  # the best for a plain chain
    yield sorted(indices, key=lambda index: -blocks[index].size)
    weights = [block.size * (block.last - block.first + 1) for block in blocks]
    yield sorted(indices, key=lambda index: -weights[index])
    noise = Random(0)
    while True:
        yield sorted(indices, key=lambda index: -weights[index] * noise.random())


def _place_in_order(
    blocks: list[Block], neighbours: list[list[int]], order: list[int], goal: int
) -> list[int]:
    """Each block goes as near as it can to either end of an arena of `goal` bytes."""
    offsets = [-1] * len(blocks)
    for index in order:
        size, start, options = blocks[index].size, 0, []
        taken = sorted((offsets[n], blocks[n].size) for n in neighbours[index] if offsets[n] >= 0)
        for offset, length in (*taken, (goal, 0)):
            stop = min(offset, goal)
            if stop - start >= size:
                options += [(start, start), (goal - stop, stop - size)]
            start = max(start, offset + length)
        offsets[index] = min(options)[1] if options else _lowest_fit(taken, size)
    return offsets


def _lowest_fit(taken: list[tuple[int, int]], size: int) -> int:
    start = 0
    for offset, length in taken:
        if offset - start >= size:
            break
        start = max(start, offset + length)
    return start
