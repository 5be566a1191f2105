"""The times of the latest rows, from which events get theirs."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple, Self

from akpca._base.batch import Batch
from akpca._base.constraints import Count
from akpca._base.time import Times

# A sensor is seen to have failed only some rows later. No event's time goes back further.
KEPT_ROWS = 5000


class Stretch(NamedTuple):
    """Some rows, and the times of the first and the last."""

    n_rows: Count
    start_time: datetime | timedelta | None
    end_time: datetime | timedelta | None

    @classmethod
    def of(cls, batch: Batch) -> Self:
        if batch.times is None:
            return cls(batch.n_rows, None, None)
        return cls(batch.n_rows, batch.times.moment(0), batch.times.moment(-1))


@dataclass(frozen=True, eq=False)
class Timeline:
    first_row: Count = 0
    times: Times | None = None  # from that row on

    def extend(self, first_row: int, times: Times | None) -> "Timeline":
        """With the times of the next rows. After a gap or a change of kind it starts afresh."""
        old = self.times
        if times is None or not len(times):
            return self
        if old is None or old.kind != times.kind or self.first_row + len(old) != first_row:
            return Timeline(first_row, times)
        return Timeline(self.first_row, Times.joined([old, times]))

    def shorten(self) -> "Timeline":
        n_dropped = 0 if self.times is None else len(self.times) - KEPT_ROWS
        if self.times is None or n_dropped <= 0:
            return self
        kept = self.times.at(slice(n_dropped, None))
        if n_dropped > KEPT_ROWS:  # a view would hold them all
            kept = Times.joined([kept])
        return Timeline(self.first_row + n_dropped, kept)

    def time_of(self, row: int) -> datetime | timedelta | None:
        if self.times is None or not 0 <= row - self.first_row < len(self.times):
            return None
        return self.times.moment(row - self.first_row)
