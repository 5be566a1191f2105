"""Rows oldest first. A few strays are put in their place; a clock that goes back is believed."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from akpca._base.arrays import Indices
from akpca._tables.block import Block
from akpca._tables.flaws import Flaws
from akpca._tables.times import DAY, NO_TIME, Nanoseconds

Direction = Literal["oldest first", "newest first", "in no order"]

_MOST_STRAYS = 3  # in a row
_LOOKAHEAD, _REACH = 200, 20  # rows: that wait for the next block; that judge a step back
_SHUFFLED = 0.3  # of the steps, against the direction of the rest
_FEWEST_STEPS = 20


def direction_of(times: Nanoseconds) -> Direction:
    steps = np.sign(np.diff(times[times != NO_TIME]))
    n_back, n_on = np.sum(steps < 0), np.sum(steps > 0)
    if min(n_back, n_on) > max(_SHUFFLED * (n_back + n_on), _FEWEST_STEPS):
        return "in no order"
    return "newest first" if n_back > max(n_on, 1) else "oldest first"


def past_midnight(times: Nanoseconds, last: int = NO_TIME) -> Nanoseconds:
    """Times of day, with a day added wherever they wrap."""
    is_known = times != NO_TIME
    known = times[is_known]
    steps = np.diff(known, prepend=known[:1] if last == NO_TIME else last)
    # A duration is no time of day, and starts again at any time.
    n_days = np.cumsum(np.round(-steps / DAY).astype(np.int64)) * (known < DAY)
    times = times.copy()
    times[is_known] = known + n_days * DAY
    return times


def with_times(blocks: Iterator[Block], is_time_of_day: bool) -> Iterator[Block]:
    """A row with no time takes that of the row before it or, at the top, after it."""
    last, last_offset = NO_TIME, 0
    for block in blocks:
        times = past_midnight(block.times, last) if is_time_of_day else block.times
        offsets, is_known = block.offsets, times != NO_TIME
        if not is_known.all():
            if last == NO_TIME:
                last, last_offset = times[is_known.argmax()], offsets[is_known.argmax()]
            sources = np.maximum.accumulate(np.arange(1, len(times) + 1) * is_known)
            times, offsets = (
                np.append(last, times)[sources],
                np.append(last_offset, offsets)[sources],
            )
        last, last_offset = times[-1], offsets[-1]
        yield block._replace(times=times, offsets=offsets)


def stretches(times: Nanoseconds) -> Indices:
    """For each row, how often the clock has been set back before it."""
    is_reset = np.zeros(len(times), bool)
    for first in np.flatnonzero(times[1:] < times[:-1]) + 1:
        before, after = times[max(first - _REACH, 0) : first], times[first : first + _REACH]
        n_overlapping = min(np.sum(before >= after[0]), np.sum(after <= before[-1]))
        is_replay = n_overlapping > 1 and after[0] in before
        is_reset[first] = n_overlapping > _MOST_STRAYS or is_replay
    return np.cumsum(is_reset)


def oldest_first(blocks: Iterator[Block], direction: Direction, flaws: Flaws) -> Iterator[Block]:
    """Only rows that come oldest first need no memory."""
    if direction != "oldest first" and (everything := list(blocks)):
        whole = Block.joined(everything)
        everything.clear()
        rows = np.arange(whole.n_rows)[::-1]
        if direction == "in no order":
            rows = np.argsort(whole.times, kind="stable")
        blocks = iter([whole.at(rows)])
    waiting = None
    for block in blocks:
        if waiting:
            if not _is_seam_smooth(waiting.times, block.times):
                cut = _quiet_cut(waiting.times)
                waiting, block = (
                    waiting.at(slice(cut)),
                    Block.joined([waiting.at(slice(cut, None)), block]),
                )
            if waiting.n_rows:
                yield _tidied(waiting, flaws)
        waiting = block
    if waiting:
        yield _tidied(waiting, flaws)


def _is_seam_smooth(before: Nanoseconds, after: Nanoseconds) -> bool:
    seam = np.append(before[-_LOOKAHEAD:], after[:_LOOKAHEAD])
    return bool((seam[1:] >= seam[:-1]).all()) and len(after) >= _LOOKAHEAD


def _quiet_cut(times: Nanoseconds) -> int:
    """A place well before the end, with no step back near it if there is such a place."""
    latest = max(len(times) - _LOOKAHEAD, 0)
    for cut in range(latest, max(latest - _LOOKAHEAD, 0), -_REACH):
        if (np.diff(times[max(cut - _REACH, 0) : cut + _REACH]) >= 0).all():
            return cut
    return latest


def _tidied(block: Block, flaws: Flaws) -> Block:
    if (block.times[1:] >= block.times[:-1]).all():
        return block
    numbers = stretches(block.times)
    strays = np.flatnonzero((np.diff(block.times) < 0) & (np.diff(numbers) == 0)) + 1
    if len(strays):
        flaws.note(
            "row{s} out of order, put in place", len(strays), f"line {block.lines[strays[0]]}"
        )
    return block.at(np.lexsort((block.times, numbers)))


def with_steps_noted(blocks: Iterator[Block], flaws: Flaws) -> Iterator[Block]:
    last = NO_TIME
    for block in blocks:
        before = np.append(last, block.times[:-1])
        if len(backs := np.flatnonzero(block.times < before)):
            example = f"line {block.lines[backs[0]]}; for summer time, give --timezone"
            flaws.note("step{s} back in time, read in the file's order", len(backs), example)
        last = block.times[-1]
        yield block
