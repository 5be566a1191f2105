"""An even sample of a stream, by Vitter's algorithm R.

Its random numbers are always the same, so which rows it holds depends only on how many there are.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from akpca._base.arrays import Indices, spans
from akpca._base.constraints import Count, Within, require
from akpca._core.rows import HostRows, Rows, doubles, stack_rows, store_like, take_rows

_DRAWS_AT_ONCE = 1 << 16


@dataclass(frozen=True, eq=False)
class Reservoir:
    rows: Annotated[HostRows, "rows", "features"]
    size: Annotated[int, Within(1)]  # until it has seen more rows than this, it holds them all
    n_seen: Count

    @classmethod
    def of(cls, rows: Rows, size: int) -> Self:
        none = doubles(take_rows(rows, np.arange(1)))[:0]
        return cls(none, size, 0).add(rows)

    @property
    def room(self) -> int:
        return max(self.size - self.n_seen, 0)

    def add(self, rows: Rows) -> Self:
        """Offer more rows. If none is taken, the result has the very same `rows`."""
        n_held, n_seen = self.rows.shape[0], self.n_seen + rows.shape[0]
        winners = self._draw(n_seen)
        is_new = winners >= 0
        if not is_new.any():
            return replace(self, n_seen=n_seen)
        taken = store_like(doubles(take_rows(rows, winners[is_new])), self.rows)
        places = np.where(is_new, n_held + np.cumsum(is_new) - 1, np.arange(len(winners)))
        return replace(self, rows=stack_rows(self.rows, taken)[places], n_seen=n_seen)

    def check(self) -> None:
        is_filled = 0 < self.rows.shape[0] == min(self.n_seen, self.size)
        require(is_filled, "there should be a row for each one seen, up to the size")

    def _draw(self, n_seen: int) -> Indices:
        """For each slot, the last of the new rows that falls on it, or −1."""
        winners = np.full(min(n_seen, self.size), -1)
        # Each row of the stream has its own random number, however the stream is cut into calls.
        random = np.random.Generator(np.random.PCG64(0).advance(self.n_seen))
        for span in spans(n_seen, _DRAWS_AT_ONCE, self.n_seen):
            places = np.arange(span.start, span.stop)
            drawn = (random.random(len(places)) * (places + 1)).astype(np.intp)
            slots = np.where(places < self.size, places, drawn)
            is_taken = slots < self.size
            np.maximum.at(winners, slots[is_taken], places[is_taken] - self.n_seen)
        return winners
