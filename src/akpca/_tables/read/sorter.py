"""Rows oldest first. Near strays are put in their place; a clock that goes back is believed."""

from collections.abc import Iterator

import numpy as np

from akpca._base.time import Nanoseconds
from akpca._tables.order import REACH, Direction, stretches, without_far_stamps
from akpca._tables.read.block import Block
from akpca._tables.read.flaws import Flaws

_LOOKAHEAD = 200  # rows that wait for the next block


class Sorter:
    """Only rows that come oldest first need no memory."""

    def __init__(self, direction: Direction, flaws: Flaws) -> None:
        self._direction, self._flaws = direction, flaws
        self._waiting: list[Block] = []

    def push(self, block: Block) -> Iterator[Block]:
        if self._waiting and self._direction == "oldest first":
            waiting = self._waiting.pop()
            if not _is_seam_smooth(waiting.times, block.times):
                cut = _quiet_cut(waiting.times)
                block = Block.joined([waiting.at(slice(cut, None)), block])
                waiting = waiting.at(slice(cut))
            if waiting.n_rows:
                yield self._tidy(waiting)
        self._waiting.append(block)

    def flush(self) -> Iterator[Block]:
        if not self._waiting:
            return
        whole, self._waiting = Block.joined(self._waiting), []
        if self._direction == "newest first":
            whole = whole.at(np.arange(whole.n_rows)[::-1])
        elif self._direction == "in no order":
            whole = whole.at(np.argsort(whole.times, kind="stable"))
        yield self._tidy(whole)

    def _tidy(self, block: Block) -> Block:
        if (block.times[1:] >= block.times[:-1]).all():
            return block
        times = without_far_stamps(block.times)
        numbers = stretches(times)
        if len(strays := np.flatnonzero((np.diff(times) < 0) & (np.diff(numbers) == 0)) + 1):
            example = f"line {block.lines[strays[0]]}"
            self._flaws.note("row{s} out of order, put in place", len(strays), example)
        return block.at(np.lexsort((times, numbers)))


def _is_seam_smooth(before: Nanoseconds, after: Nanoseconds) -> bool:
    seam = np.append(before[-_LOOKAHEAD:], after[:_LOOKAHEAD])
    return bool((seam[1:] >= seam[:-1]).all()) and len(after) >= _LOOKAHEAD


def _quiet_cut(times: Nanoseconds) -> int:
    """A place well before the end, with no step back near it if there is such a place."""
    latest = max(len(times) - _LOOKAHEAD, 0)
    for cut in range(latest, max(latest - _LOOKAHEAD, 0), -REACH):
        if (np.diff(times[max(cut - REACH, 0) : cut + REACH]) >= 0).all():
            return cut
    return latest
