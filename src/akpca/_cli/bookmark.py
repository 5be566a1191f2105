"""Where the last run ended, so that exports may overlap."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import chain

import numpy as np

from akpca._base.time import DAY, NO_TIME, as_python, written
from akpca._base.words import counted
from akpca._cli.ledger import Position
from akpca._cli.legacy_rows import Block, Frontier, Table
from akpca._cli.terminal import say


class Bookmark:
    """Only dates tell one file's rows from another's: seconds from the start begin anew in each."""

    def __init__(self, table: Table, position: Position | None) -> None:
        self._table, self._is_dated = table, table.time_kind in ("local", "zoned")
        self.position, self.n_passed_over = position, 0
        self._frontier = Frontier(*position[:2]) if position else Frontier()
        self._last_old: Block | None = None
        if position and position.date_order:
            table.settle_dates(position.date_order, is_sure=position.is_order_sure)
            if not position.is_order_sure and table.date_order[0] not in ("", position.date_order):
                self._frontier.time = _swapped(position.nanoseconds)

    def unseen(self, blocks: Iterator[Block]) -> Iterator[Block]:
        if self.position is None or not self._is_dated:
            yield from blocks
            return
        blocks = _with_last_values(blocks, self.position)
        if (first := next(blocks, None)) is None:
            return
        # Between stamps with a zone and stamps without, only the clock on the wall compares.
        if self.position.offset is None:
            self._frontier.time -= int(first.offsets[0])
        elif self._table.time_kind == "local":
            self._frontier.time += self.position.offset
        fresh = self._frontier.beyond(chain([first], blocks), self._pass_over)
        first = next(fresh, None)
        self._say_passed_over(has_more=first is not None)
        yield from chain([first], fresh) if first else ()

    def advance(self, block: Block) -> None:
        if not self._is_dated or block.times[-1] == NO_TIME:
            return
        frontier, table = self._frontier, self._table
        frontier.advance(block.times)
        offset = int(block.offsets[-1]) if table.time_kind == "zoned" else None
        values = tuple(block.values[-1].tolist())
        self.position = Position(frontier.time, frontier.n_rows, offset, *table.date_order, values)

    def _pass_over(self, old: Block) -> None:
        self.n_passed_over, self._last_old = self.n_passed_over + old.n_rows, old

    def _say_passed_over(self, *, has_more: bool) -> None:
        if self._last_old is None or self._table.time_kind is None:
            return
        time = written(self._frontier.time, self._last_old.offsets[-1], self._table.time_kind)
        count = counted(self.n_passed_over, "row")
        say(
            f"Passed over {count} already seen, up to {time}.{' No row is newer.' * (not has_more)}"
        )
        if not has_more and self._last_old.times[-1] < self._frontier.time - DAY:
            say(
                f"Warning: nothing was monitored, as {self._table.name} ends long before that. "
                "If its clock was set back, --time none takes its rows all the same."
            )


def _with_last_values(blocks: Iterator[Block], position: Position) -> Iterator[Block]:
    """A tag that has had no reading in this run still holds its value from the last one."""
    is_silent = np.ones(len(position.last_values), bool)
    for block in blocks:
        if is_silent.any():
            is_waiting = np.logical_and.accumulate(block.is_held) & is_silent
            block = block._replace(values=np.where(is_waiting, position.last_values, block.values))
            is_silent = is_waiting[-1]
        yield block


def _swapped(time: int) -> int:
    """With its day for its month, now that a later date has shown which is which."""
    moment = as_python(time, 0, "local")
    with suppress(ValueError):
        if isinstance(moment, datetime):
            return time + (moment.replace(month=moment.day, day=moment.month) - moment).days * DAY
    return time
