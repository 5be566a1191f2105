"""Which rows train the monitor: the first ones, those of some periods, or a file of their own."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from itertools import chain
from typing import NamedTuple

import numpy as np

from akpca._base.arrays import Flags
from akpca._base.limits import MAX_TRAINING_CELLS
from akpca._base.time import LONGEST, SECOND, usual_step, written
from akpca._base.words import counted, shown
from akpca._cli.legacy_rows import Block, Table
from akpca._cli.terminal import say

DEFAULT_ROWS = 500
IsRunning = Callable[[Block], Flags]


class Training(NamedTuple):
    rows: Block
    read: Block  # the last of all the rows that were read for it
    n_read: int
    rest: Iterator[Block]
    is_all: bool  # the table ended


class _Bound(NamedTuple):
    nanoseconds: float
    is_zoned: bool = False  # else it is by the clock on the wall

    def is_reached(self, block: Block) -> Flags:
        return block.times + block.offsets * (not self.is_zoned) >= self.nanoseconds


def whole(table: Table, blocks: Iterator[Block], is_running: IsRunning) -> Training:
    training = _taken(table, blocks, lambda block, _: (is_running(block), None))
    say(f"Training on the {training.rows.n_rows:,} rows of {table.name}.")
    return training


def from_top(
    table: Table, blocks: Iterator[Block], is_running: IsRunning, n_rows: int | None
) -> Training:
    if n_rows is None:
        top, count = [], 0
        while count <= DEFAULT_ROWS and (block := next(blocks, None)):
            top.append(block)
            count += int(is_running(block).sum())
        n_rows, blocks = DEFAULT_ROWS if count > DEFAULT_ROWS else count // 2, chain(top, blocks)
        advice = ", taken to be normal. Choose others with --train, --train-period or --train-file"
    else:
        advice = ""

    def choose(block: Block, n_taken: int) -> tuple[Flags, int | None]:
        flags = is_running(block)
        counts = n_taken + np.cumsum(flags)
        return flags, int(np.searchsorted(counts, n_rows)) + 1 if counts[-1] >= n_rows else None

    training = _taken(table, blocks, choose)
    if training.rows.n_rows < n_rows:
        raise ValueError(
            f"--train asks for {n_rows:,} rows, but {table.name} has only "
            f"{training.rows.n_rows:,}. Give a smaller number."
        )
    say(f"Training on the first {n_rows:,} rows{advice}.")
    return training


def from_periods(
    table: Table, blocks: Iterator[Block], is_running: IsRunning, texts: tuple[str, ...]
) -> Training:
    """A period runs up to its end, and not including it. Monitoring starts after the last."""
    kind = table.time_kind
    if kind is None:
        raise ValueError(f"--train-period needs a time, and {table.name} has none. See --time.")
    periods = [_period(text, kind == "elapsed") for text in texts]
    n_inside = np.zeros(len(periods), int)
    span: list[str] = []

    def choose(block: Block, _: int) -> tuple[Flags, int | None]:
        is_past = np.array([end.is_reached(block) for _, end in periods])
        is_inside = np.array([start.is_reached(block) for start, _ in periods]) & ~is_past
        is_inside &= is_running(block)
        n_inside[:] += is_inside.sum(axis=1)
        span.append(written(block.times[0], block.offsets[0], kind))
        is_over = is_past.all(axis=0)
        return np.any(is_inside, axis=0), int(is_over.argmax()) if is_over.any() else None

    training = _taken(table, blocks, choose, may_be_empty=True)
    if not n_inside.all():
        raise ValueError(
            f"--train-period {texts[n_inside.argmin()]} holds no row of {table.name} to train on. "
            f"The table starts at {span[0]}; akpca info gives its whole span."
        )
    rows = training.rows
    first, last = (written(rows.times[i], rows.offsets[i], kind) for i in (0, -1))
    n_others = training.n_read - rows.n_rows
    others = f" Up to there, {counted(n_others, 'other row')} left out." * bool(n_others)
    say(f"Training on {rows.n_rows:,} rows, from {first} to {last}.{others}")
    last_end = max(end for _, end in periods)
    if training.is_all and last_end.nanoseconds < LONGEST:
        step = usual_step(rows.times)
        if not last_end.is_reached(
            training.read._replace(times=training.read.times + int(step))
        ).any():
            say(
                f"Warning: {table.name} ends before the training period does. A later run will "
                "not add to the training: to have it all, train anew once the period is over."
            )
    return training


def _period(text: str, is_elapsed: bool) -> tuple[_Bound, _Bound]:
    try:
        first, last = text.split("..")
        start = _bound(first, is_elapsed) if first.strip() else _Bound(-LONGEST)
        end = _bound(last, is_elapsed) if last.strip() else _Bound(LONGEST)
    except ValueError:
        example = "0..3600, in seconds" if is_elapsed else "2024-01-01..2024-03-01T12:00"
        raise ValueError(
            f"--train-period takes FROM..TO, as {example}; not {shown(text)}."
        ) from None
    if start >= end:
        raise ValueError(f"--train-period {shown(text)} ends no later than it starts.")
    return start, end


def _bound(text: str, is_elapsed: bool) -> _Bound:
    if is_elapsed:
        return _Bound(float(text) * SECOND)
    text = text.strip()
    moment = datetime.fromisoformat(text + "-01" * (len(text) == len("2024-01")))
    seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    return _Bound(round(seconds * 1e6) * 1000, is_zoned=moment.tzinfo is not None)


def _taken(
    table: Table,
    blocks: Iterator[Block],
    choose: Callable[[Block, int], tuple[Flags, int | None]],
    may_be_empty: bool = False,
) -> Training:
    """`choose` says which rows of a block to take, and before which row to stop, if in it."""
    taken: list[Block] = []
    read: list[Block] = []
    rest, n_taken, n_read = [], 0, 0
    for block in blocks:
        flags, stop = choose(block, n_taken)
        head = block.at(slice(stop))
        taken.append(head.at(flags[:stop]))
        read = [*read[-1:], head]
        n_taken, n_read = n_taken + taken[-1].n_rows, n_read + head.n_rows
        if n_taken * block.values.shape[1] > MAX_TRAINING_CELLS:
            raise ValueError(
                f"The training rows hold more than the limit of {MAX_TRAINING_CELLS:,} values. "
                "Train on a shorter stretch: a few thousand rows are plenty."
            )
        if stop is not None:
            rest = [block.at(slice(stop, None))] * (stop < block.n_rows)
            break
    if not taken or not (n_taken or may_be_empty):
        raise ValueError(f"{table.name} has no rows to train on. Check it, and any --running.")
    return Training(
        Block.joined(taken), Block.joined(read), n_read, chain(rest, blocks), stop is None
    )
