"""The times of the latest rows, from which events get theirs."""

import math
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta, timezone
from functools import partial
from typing import Annotated, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.constraints import Count, Mark, Within
from akpca._estimators.frames import Times
from akpca._monitor.events import Event, EventLog, Run

# A sensor is seen to have failed only some rows later. No event's time goes back further.
_KEPT_ROWS = 5000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def moment(microseconds: float, offset: float, is_elapsed: bool) -> datetime | timedelta | None:
    if math.isnan(microseconds):
        return None
    elapsed = timedelta(microseconds=microseconds)
    if is_elapsed:
        return elapsed
    if math.isnan(offset):
        return (_EPOCH + elapsed).replace(tzinfo=None)
    return (_EPOCH + elapsed).astimezone(timezone(timedelta(seconds=offset)))


class Stretch(NamedTuple):
    """Some rows, and the times of the first and the last."""

    n_rows: Count
    start_time: datetime | timedelta | None
    end_time: datetime | timedelta | None

    @classmethod
    def of_last(cls, n_rows: int, times: Times | None) -> Self:
        timeline = Timeline().after(times, n_rows)
        return cls(n_rows, timeline.time_of(n_rows - 1), timeline.time_of(0))


@dataclass(frozen=True, eq=False)
class Timeline:
    """It is empty until a row has come with a time."""

    microseconds: Annotated[Floats, "timed rows", Mark.GAPS, Within(-6e16, 2.5e17)] = field(
        default_factory=lambda: np.zeros(0)
    )
    offsets: Annotated[Floats, "timed rows", Mark.GAPS, Within(-86399, 86399)] = field(
        default_factory=lambda: np.zeros(0)
    )
    is_elapsed: bool = False

    def after(self, times: Times | None, n_rows: int) -> Self:
        if times is None and not len(self.offsets):
            return self
        times = times or Times(np.full(n_rows, np.nan), np.full(n_rows, np.nan), self.is_elapsed)
        microseconds = np.append(self.microseconds, times.microseconds)
        return type(self)(microseconds, np.append(self.offsets, times.offsets), times.is_elapsed)

    def shortened(self) -> Self:
        kept = self.microseconds[-_KEPT_ROWS:].copy(), self.offsets[-_KEPT_ROWS:].copy()
        return type(self)(*kept, self.is_elapsed)

    def time_of(self, age: int) -> datetime | timedelta | None:
        """Of the row so many before the latest."""
        if age >= len(self.offsets):
            return None
        return moment(self.microseconds[-1 - age], self.offsets[-1 - age], self.is_elapsed)

    def stamped(self, event: Event, n_rows: int) -> Event:
        """`n_rows` have come in all."""
        if not len(self.offsets):
            return event
        start = event.start
        if event.kind == "sensor":
            start = max(start, event.peak_row - _KEPT_ROWS)
        first, last = (self.time_of(n_rows - 1 - row) for row in (start, event.end))
        return replace(
            event,
            start_time=first if event.start_time is None else event.start_time,
            end_time=event.end_time if last is None else last,
        )

    def stamp(self, log: EventLog, before: EventLog, n_rows: int) -> None:
        """Give their times to the events that have changed since the log was as `before`."""
        if not len(self.offsets):
            return
        stamped = partial(self.stamped, n_rows=n_rows)

        def stamped_run(run: Run | None) -> Run | None:
            return run and replace(run, event=stamped(run.event))

        n_old = len(log.closed)
        while n_old and not (before.closed and log.closed[n_old - 1] is before.closed[-1]):
            n_old -= 1
        if n_old < len(log.closed):
            log.closed = (*log.closed[:n_old], *map(stamped, log.closed[n_old:]))
        log.sensors = tuple(map(stamped, log.sensors))
        log.alarm, log.escalation = stamped_run(log.alarm), stamped_run(log.escalation)
