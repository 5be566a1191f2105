"""The cursor says of each dated row whether it is new, seen before, or late.

A row is seen if its stamp and its readings are those of a row that was handled. Any other row is
new, unless it is older than the rows already handled and no change of the clock explains that.
The rules look only at the rows before it, so a table cut into overlapping files is sorted as the
whole table would be.
"""

from collections import deque
from enum import Enum, IntEnum, auto
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from akpca._base.arrays import Floats
from akpca._base.batch import Batch
from akpca._base.time import HOUR, NO_TIME, Nanoseconds
from akpca._pipeline.coverage import Coverage, Fingerprints

_MOST_WRONG_STAMPS = 4  # in a row. More than these are a clock that was set.
_LATEST_ROWS = 2 * _MOST_WRONG_STAMPS + 1  # so that their median is a right stamp
_LONGEST_SETBACK = 2 * HOUR  # no zone sets its clocks back by more at the end of summer
_MOST_UNFOLDED = 64  # batches, and rows in each
_FEWEST_REPLAYED = 50  # rows at once. A pipe that starts with fewer is a live feed.


class Fate(IntEnum):
    NEW = 0
    SEEN = 1
    LATE = 2


class _Likeness(Enum):
    """How a row compares with the rows that were handled at its time."""

    NONE = auto()  # there was none
    SAME = auto()
    OTHER = auto()  # they had other readings
    UNKNOWN = auto()  # there are no readings to compare


class _Match(NamedTuple):
    likeness: _Likeness
    is_latest: bool = False  # it is the last row that was handled


_NO_MATCH, _OLD_MATCH = _Match(_Likeness.NONE), _Match(_Likeness.UNKNOWN)


class Cursor:
    def __init__(self, coverage: Coverage) -> None:
        self.coverage = coverage
        self.begin(is_pipe=False)

    @property
    def coverage(self) -> Coverage:
        self._fold()
        return self._coverage

    @coverage.setter
    def coverage(self, coverage: Coverage) -> None:
        self._coverage, self._unfolded = coverage, list[tuple[Nanoseconds, Nanoseconds, Floats]]()
        self._end = int(coverage.ends.max(initial=NO_TIME))

    def begin(self, *, is_pipe: bool) -> None:
        """Start on the next file or pipe. On a pipe, no row is late: they arrive in true order."""
        self._is_pipe = is_pipe
        self._latest = deque(self.coverage.ends[-_LATEST_ROWS:].tolist(), _LATEST_ROWS)
        self._has_caught_up = not self._latest  # the next row follows the last one handled
        self._is_foreign = False  # the last old row that could be compared had other readings
        self._last_time, self._last_fate = NO_TIME, Fate.NEW
        self._n_leading = 0
        self.began_behind = False  # the first new row is older than those handled
        self._begin_sweep()

    @property
    def now(self) -> int:
        """How far the rows have come. As a median, it is not moved by a few wrong stamps."""
        return median_low(self._latest) if self._latest else NO_TIME

    @property
    def is_in_doubt(self) -> bool:
        """Whether this file's rows were taken as seen for their stamps alone, and all are old."""
        return self._last_fate is Fate.SEEN and not self._n_same and not self._has_caught_up

    def sort(self, batch: Batch) -> NDArray[np.int8]:
        """The fate of each row. The new ones count as handled from now on."""
        fates = np.full(batch.n_rows, Fate.NEW, np.int8)
        if batch.times is None or not batch.times.is_dated:
            return fates
        if batch.times.kind == "local" and self._coverage.is_zoned:
            self.coverage = self.coverage.drop_zone()
            self.begin(is_pipe=self._is_pipe)
        times, offsets = batch.times.nanoseconds, batch.times.offsets
        if not self._coverage.is_zoned:
            times, offsets = np.where(times == NO_TIME, times, times + offsets), 0 * offsets
        if len(times) <= _MOST_UNFOLDED and self._goes_on(times.tolist()):
            self._take_all(times, offsets, batch.values)
            return fates
        dated = np.flatnonzero(times != NO_TIME)
        if not len(dated):
            return fates
        if self._last_time == NO_TIME:
            self._n_leading = self._count_leading(times[dated])
        fingerprints = Fingerprints.of(batch.values)
        steps_back = np.flatnonzero(times[dated][1:] < times[dated][:-1]) + 1
        for start, stop in pairwise([0, *steps_back, len(dated)]):
            rows = dated[start:stop]
            fates[rows] = self._sort_sweep(times[rows], fingerprints.at(rows))
            new = rows[fates[rows] == Fate.NEW]
            self.coverage = self.coverage.add(times[new], offsets[new], fingerprints.at(new))
        self.coverage = self.coverage.compact(self.now)
        return fates

    def _goes_on(self, times: list[int]) -> bool:
        """Whether each is later than all before it, as nearly every row of a live feed is."""
        is_under_way = self._last_time != NO_TIME and self._has_caught_up
        return is_under_way and all(a < b for a, b in pairwise([self._end, *times]))

    def _take_all(self, times: Nanoseconds, offsets: Nanoseconds, values: Floats) -> None:
        """Adding to the coverage copies it, so that waits until it is needed."""
        for time in times.tolist():
            self._note(time, _NO_MATCH, Fate.NEW)
            self._end = time
        self._unfolded.append((times, offsets, values))
        if len(self._unfolded) >= _MOST_UNFOLDED:
            self._fold()

    def _fold(self) -> None:
        if self._unfolded:
            times, offsets, values = map(np.concatenate, zip(*self._unfolded, strict=True))
            coverage = self._coverage.add(times, offsets, Fingerprints.of(values))
            self.coverage = coverage.compact(self.now)

    def _begin_sweep(self) -> None:
        """A sweep is a run of rows whose time does not go back. It meets each old row once."""
        self._n_matchable = self.coverage.n_rows
        self._matched: set[int] = set()
        self._n_same = self._n_other = 0

    def _count_leading(self, times: Nanoseconds) -> int:
        """A few old stamps at the top of a file, right before its new rows, are wrong stamps."""
        is_ahead = times[: _MOST_WRONG_STAMPS + 1] >= self.now
        return int(is_ahead.argmax())

    def _sort_sweep(self, times: Nanoseconds, fingerprints: Fingerprints) -> list[Fate]:
        if times[0] < self._last_time:
            self._begin_sweep()
        matches = self._match(times, fingerprints)
        if self._is_pipe and self._last_time == NO_TIME and len(times) < _FEWEST_REPLAYED:
            # A live feed does not replay old rows, so its clock is behind.
            self._is_foreign = all(match is _OLD_MATCH for match in matches.values())
        fates: list[Fate] = []
        last_match = max(matches, default=-1)
        for row, time in enumerate(times.tolist()):
            if self._has_caught_up and row > last_match and time >= self.now:
                break  # from here on, all are new
            match = matches.get(row, _NO_MATCH)
            fates.append(self._decide(time, match.likeness))
            self._note(time, match, fates[-1])
        for time in times[len(fates) :][-_LATEST_ROWS:].tolist():
            self._note(time, _NO_MATCH, Fate.NEW)
        return fates + [Fate.NEW] * (len(times) - len(fates))

    def _match(self, times: Nanoseconds, fingerprints: Fingerprints) -> dict[int, _Match]:
        """For each row at a time that is covered."""
        coverage = self.coverage
        n_entries = int(np.searchsorted(coverage.row_numbers, self._n_matchable))
        starts = coverage.starts[:n_entries]
        inside = np.flatnonzero(coverage.is_inside_stretch(times))
        matches = dict.fromkeys(inside.tolist(), _OLD_MATCH)
        for row in np.flatnonzero(np.isin(times, starts)).tolist():
            match = self._compare(np.flatnonzero(starts == times[row]), fingerprints.at(row))
            if match.likeness is _Likeness.SAME or row not in matches:
                matches[row] = match
            self._n_same += match.likeness is _Likeness.SAME
            self._n_other += match.likeness is _Likeness.OTHER and times[row] <= self._latest[-1]
        return matches

    def _compare(self, entries: NDArray[np.intp], fingerprint: Fingerprints) -> _Match:
        """Rows that share a stamp go by their order, so each entry answers for one row."""
        coverage, likeness = self.coverage, _Likeness.NONE
        for entry in entries.tolist():
            number = int(coverage.row_numbers[entry])
            if number in self._matched:
                continue
            is_repeat = coverage.fingerprints.at(entry).is_repeated_by(fingerprint)
            if is_repeat is False:
                likeness = _Likeness.OTHER
                continue
            self._matched.add(number)
            likeness = _Likeness.SAME if is_repeat else _Likeness.UNKNOWN
            return _Match(likeness, is_latest=number == coverage.n_rows - 1)
        return _Match(likeness)

    def _decide(self, time: int, likeness: _Likeness) -> Fate:
        if likeness is _Likeness.SAME:
            return Fate.SEEN
        if not self._latest:
            return Fate.NEW
        follows = 0 < time - self._latest[-1] <= self.coverage.longest_step
        is_overlap = self._n_same > 0 and self._n_same >= self._n_other
        if likeness is _Likeness.UNKNOWN and not self._has_caught_up and not self._is_foreign:
            is_top = self._last_time == NO_TIME
            return Fate.NEW if is_top and follows else Fate.SEEN
        if self._is_pipe or follows:
            return Fate.NEW
        is_among_old = is_overlap or self._last_fate is Fate.LATE
        if likeness is _Likeness.OTHER and is_among_old and not self._has_caught_up:
            return Fate.LATE  # a row that has been revised
        behind = self.now - time
        if behind <= 0:
            return Fate.NEW
        if self._has_caught_up and self._last_fate is not Fate.LATE and behind <= _LONGEST_SETBACK:
            return Fate.NEW  # even if its time is missing from the first pass of that hour
        if (entry := self.coverage.entry_before_hole(time)) is not None:
            return Fate.NEW if self._is_clock_put_right(time, entry) else Fate.LATE
        if self._has_caught_up:
            return Fate.NEW  # within a file, a clock that goes back is believed
        is_explained = self._n_leading > 0 or behind <= _LONGEST_SETBACK
        return Fate.NEW if is_explained and not is_overlap else Fate.LATE

    def _is_clock_put_right(self, time: int, entry: int) -> bool:
        """If the rows since a hole would have filled it up to this time, their clock ran ahead."""
        coverage = self.coverage
        if self._last_fate is Fate.LATE or entry + 1 == len(coverage):
            return False
        n_since = coverage.n_rows - int(coverage.row_numbers[entry + 1])
        return time - int(coverage.ends[entry]) >= n_since * coverage.usual_step

    def _note(self, time: int, match: _Match, fate: Fate) -> None:
        if fate is Fate.SEEN:
            self._has_caught_up = match.is_latest
        if fate is Fate.NEW:
            if not self._has_caught_up and self._n_leading <= 0:
                self.began_behind |= time < self.now - (0 if self._is_pipe else _LONGEST_SETBACK)
            self._has_caught_up = True
            self._latest.append(time)
        if match.likeness in (_Likeness.SAME, _Likeness.OTHER):
            self._is_foreign = match.likeness is _Likeness.OTHER
        self._n_leading -= 1
        self._last_time, self._last_fate = time, fate
