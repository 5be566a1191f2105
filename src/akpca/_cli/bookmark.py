"""Where the last run ended, so that exports may overlap."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

import numpy as np

from akpca._cli.terminal import say
from akpca._monitor.ledger import Position
from akpca._tables import Block, Table
from akpca._tables.base import counted
from akpca._tables.times import DAY, NO_TIME, as_python, written


class Bookmark:
    """Only dates tell one file's rows from another's: seconds from the start begin anew in each."""

    def __init__(self, table: Table, position: Position | None) -> None:
        self._table, self._is_dated = table, table.time_kind in ("local", "zoned")
        self.position, self.n_passed_over = position, 0
        if position and position.date_order:
            table.settle_dates(position.date_order, is_sure=position.is_order_sure)
            if not position.is_order_sure and table.date_order[0] not in ("", position.date_order):
                self.position = position._replace(nanoseconds=_swapped(position.nanoseconds))

    def unseen(self, blocks: Iterator[Block]) -> Iterator[Block]:
        """Rows that share the last stamp are told apart by their order."""
        if self.position is None or not self._is_dated:
            yield from blocks
            return
        last, n_left = self.position[:2]
        blocks, offset = _with_last_values(blocks, self.position), 0
        for block in blocks:
            n_same = np.cumsum(block.times == last)
            is_new = (block.times > last) | (n_same > n_left)
            n_old = int(is_new.argmax()) if is_new.any() else block.n_rows
            n_left, offset = n_left - n_same[-1], block.offsets[max(n_old - 1, 0)]
            self.n_passed_over += n_old
            if is_new.any():
                self._say_passed_over(last, offset)
                yield block.at(slice(n_old, None))
                yield from blocks
                return
        self._say_passed_over(last, offset, " No row is newer.")

    def advance(self, block: Block) -> None:
        last = int(block.times[-1])
        if not self._is_dated or last == NO_TIME:
            return
        others = np.flatnonzero(block.times != last)
        n_same = block.n_rows - 1 - int(others[-1]) if len(others) else block.n_rows
        if self.position and self.position.nanoseconds == last and not len(others):
            n_same += self.position.n_at_stamp
        self.position = Position(
            last, n_same, *self._table.date_order, tuple(block.values[-1].tolist())
        )

    def _say_passed_over(self, last: int, offset: int, more: str = "") -> None:
        if self.n_passed_over and self._table.time_kind:
            time = written(last, offset, self._table.time_kind)
            count = counted(self.n_passed_over, "row")
            say(f"Passed over {count} already seen, up to {time}.{more}")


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
