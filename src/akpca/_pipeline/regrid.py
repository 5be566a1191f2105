"""One grid for variables that come at different rates: held readings, and means of intervals."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from akpca._base.arrays import Indices, spans, tile_rows
from akpca._base.batch import Batch, Role
from akpca._base.notes import InputError
from akpca._base.time import Nanoseconds, Times, spoken
from akpca._tables import Outline

TIME_LABEL = "time"
_MOST_INTERVALS = 1000  # for one step of the table
# Times the usual step. A longer silence is a pause, and gets no rows.
_PAUSE, _PAUSE_ON_CHANGE = 3, 100


def hold_readings(batch: Batch, last_values: Sequence[float]) -> Batch:
    """Each value stands until the next. So does a gap."""
    if not batch.is_held.any():
        return batch
    before = last_values or np.full(batch.values.shape[1], np.nan)
    sources = np.arange(1, batch.n_rows + 1)[:, None] * ~batch.is_held
    stream = np.vstack([before, batch.values])
    return replace(batch, values=np.take_along_axis(stream, np.maximum.accumulate(sources), 0))


class Interval(NamedTuple):
    """The latest one, with its rows so far."""

    rows: Batch
    is_closed: bool = False  # its mean has been given out


class Means(NamedTuple):
    batch: Batch
    n_read: Indices  # how many rows went into each


class Grid:
    """A row for each `length` of time, stamped with its start, and holding the mean."""

    def __init__(self, length: int, table: Outline, latest: Interval | None = None) -> None:
        step, is_sparse = table.step, table.is_sparse.any()
        if table.time_kind is None:
            raise InputError(
                f"{table.name} has no time.", "{every} needs a time column. Name it with {time}."
            )
        if step > _MOST_INTERVALS * length:
            raise InputError(
                f"An interval of {spoken(length)} is under a thousandth of the table's step, "
                f"{spoken(step)}.",
                "Give {every} a longer time.",
            )
        self._length, self._step, self.latest = length, step, latest
        self._longest_hole = (_PAUSE_ON_CHANGE if is_sparse else _PAUSE) * max(step / length, 1)

    def starts_of(self, times: Times | None) -> Nanoseconds:
        assert times is not None
        return times.nanoseconds - times.on_the_wall % self._length

    @property
    def is_complete(self) -> bool:
        """Whether the next row is due after the end of the latest interval."""
        if self.latest is None or self.latest.rows.times is None:
            return True
        times = self.latest.rows.times
        return times.nanoseconds[-1] + self._step >= self.starts_of(times)[-1] + self._length

    def add(self, batch: Batch) -> Iterator[Means]:
        """The intervals that these rows bring to an end."""
        was_closed = bool(self.latest and self.latest.is_closed)
        if self.latest and was_closed:
            is_reopened = (
                self.starts_of(self.latest.rows.times)[0] == self.starts_of(batch.times)[0]
            )
            if is_reopened:  # its further rows get a mean of their own
                self.latest, was_closed = None, False
        batch = Batch.joined([self.latest.rows, batch]) if self.latest else batch
        starts = self.starts_of(batch.times)
        firsts = np.flatnonzero(np.append(True, starts[1:] != starts[:-1]))
        self.latest = Interval(batch.at(slice(firsts[-1], None)))
        if len(firsts) > 1:
            means = _average(batch.at(slice(firsts[-1])), firsts[:-1])
            yield from self._fill_holes(means, starts[firsts], n_given=int(was_closed))

    def close(self) -> Iterator[Means]:
        """The latest interval, as far as it has come."""
        if self.latest and not self.latest.is_closed:
            rows, top = self.latest.rows, np.zeros(1, int)
            self.latest = Interval(rows.at(top), is_closed=True)
            start = self.starts_of(rows.times)[0]
            yield from self._fill_holes(_average(rows, top), np.array([start, start]), n_given=0)

    def _fill_holes(self, means: Means, starts: Nanoseconds, n_given: int) -> Iterator[Means]:
        """An empty interval holds the one before. `starts` ends with that of the next interval."""
        counts = np.diff(starts) // self._length
        counts = np.where((counts < 1) | (counts > self._longest_hole), 1, counts)
        ends = np.cumsum(counts)
        schema = replace(means.batch.schema, labels=(TIME_LABEL,))
        for span in spans(int(ends[-1]) - n_given, tile_rows(len(schema.columns))):
            numbers = n_given + np.arange(span.start, span.stop)
            sources = np.searchsorted(ends, numbers, side="right")
            rows, n_later = means.batch.at(sources), numbers - (ends - counts)[sources]
            assert rows.times is not None
            times = replace(rows.times, nanoseconds=starts[sources] + n_later * self._length)
            labels = np.array(times.written(), dtype=object)[:, None]
            is_held = rows.is_held | (n_later > 0)[:, None]
            rows = replace(rows, schema=schema, times=times, labels=labels, is_held=is_held)
            yield Means(rows, means.n_read[sources] * (n_later == 0))


def _average(batch: Batch, firsts: Indices) -> Means:
    is_angle, is_present = batch.schema.has_role(Role.ANGLE), ~np.isnan(batch.values)
    values = np.where(is_present, batch.values, 0.0)
    counts = np.add.reduceat(is_present, firsts, dtype=float)
    counts[counts == 0] = np.nan
    means = np.add.reduceat(values, firsts) / counts
    arrows = (np.exp(1j * np.radians(values)) * is_present)[:, is_angle]
    directions = np.angle(np.add.reduceat(arrows, firsts), deg=True) % 360
    means[:, is_angle] = np.where(np.isnan(counts[:, is_angle]), np.nan, directions)
    is_held = np.logical_and.reduceat(batch.is_held, firsts)
    rows = replace(batch.at(firsts), values=means, is_held=is_held)
    return Means(rows, np.diff(firsts, append=batch.n_rows))
