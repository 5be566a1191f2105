"""How far in time the rows have come, so that a file that overlaps them gives only its new ones."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from akpca._tables.block import Block
from akpca._tables.times import DAY, NO_TIME, Nanoseconds, usual_step

# A leap is longer than both. It may be a wrong stamp, past which no later row would ever come.
_LEAP, _LEAP_STEPS = 7 * DAY, 100
_CONFIRMING_ROWS = 5


@dataclass
class Frontier:
    """Rows that share its stamp, or that stepped back from it, are told apart by their order."""

    time: int = NO_TIME  # the latest stamp that can be trusted
    n_rows: int = 0  # from the first with that stamp on
    _n_leaping: int = 0

    def advance(self, times: Nanoseconds) -> None:
        leap = max(_LEAP, _LEAP_STEPS * usual_step(times[: 2 * _LEAP_STEPS]) * (len(times) > 2))
        if self.time == NO_TIME and len(times):
            self.time = int(times[0])
        while len(times):
            reached = np.maximum.accumulate(np.append(self.time, times))[:-1]
            is_leap = times.astype(float) - reached > leap
            stop = int(is_leap.argmax()) if is_leap.any() else len(times)
            self._take(times[:stop])
            if stop < len(times):
                self._leap_to(int(times[stop]))
            times = times[stop + 1 :]

    def beyond(self, blocks: Iterator[Block], on_old: Callable[[Block], None]) -> Iterator[Block]:
        """The blocks without the rows at their top that lie behind it now."""
        time, n_left, has_met = self.time, self.n_rows, False
        for block in blocks:
            is_met = np.logical_or.accumulate(block.times == time) | has_met
            is_counted = np.cumsum(is_met) <= n_left
            is_unconfirmed = is_met & (block.times.astype(float) - time > _LEAP)
            is_new = ~(is_counted & ((block.times <= time) | is_unconfirmed))
            n_old = int(is_new.argmax()) if is_new.any() else block.n_rows
            n_left, has_met = n_left - int(is_met.sum()), bool(is_met[-1])
            if n_old:
                on_old(block.at(slice(n_old)))
            if is_new.any():
                yield block.at(slice(n_old, None))
                yield from blocks

    def _take(self, times: Nanoseconds) -> None:
        if not len(times):
            return
        self._n_leaping, self.n_rows = 0, self.n_rows + len(times)
        if times.max() > self.time:
            self.time, self.n_rows = int(times.max()), len(times) - int(times.argmax())

    def _leap_to(self, time: int) -> None:
        self._n_leaping, self.n_rows = self._n_leaping + 1, self.n_rows + 1
        if self._n_leaping >= _CONFIRMING_ROWS:
            self.time, self.n_rows, self._n_leaping = time, 1, 0
