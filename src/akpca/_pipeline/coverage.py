"""Which stretches of time have been handled, with fingerprints of the rows, in bounded space."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Flags, Floats, Indices
from akpca._base.constraints import Count, require
from akpca._base.limits import MAX_VALUE
from akpca._base.time import DAY, Nanoseconds

N_GROUPS = 4  # of columns in a fingerprint, so that a few dead sensors leave some to compare
_ONE_READING = 2**32
_ROUNDING = 1e-6  # readings that agree to single precision are the same
_RECENT_ROWS = 4000  # each keeps its fingerprint: a repeated hour of one-second rows fits
_OLD_STRETCHES = 1000  # older rows are merged into so many stretches
_SLACK = 500  # entries, so that merging is not due after every row
_JUDGED_STEPS = 200  # the latest, which show how often rows come
_HOLE = 1.5  # times a long step. A single missing row leaves two steps.


class Fingerprints(NamedTuple):
    """For each row and each group of columns. Unlike a hash, they compare with a sensor missing."""

    sums: Annotated[Floats, "entries", "groups"]  # of the readings
    # How many readings there are, in the high half, and which, in the low. Negative if unknown.
    presence: Annotated[Nanoseconds, "entries", "groups"]

    @classmethod
    def of(cls, values: Floats) -> Self:
        is_present, columns = np.abs(values) <= MAX_VALUE, np.arange(values.shape[1])
        readings, codes = np.where(is_present, values, 0), is_present * (_ONE_READING + columns)
        groups = [slice(first, None, N_GROUPS) for first in range(N_GROUPS)]
        sums = np.column_stack([readings[:, group].sum(axis=1) for group in groups])
        return cls(sums, np.column_stack([codes[:, group].sum(axis=1) for group in groups]))

    def at(self, rows: int | Indices) -> "Fingerprints":
        return Fingerprints(self.sums[rows], self.presence[rows])

    def extend(self, later: "Fingerprints") -> "Fingerprints":
        sums = np.vstack([self.sums, later.sums])
        return Fingerprints(sums, np.vstack([self.presence, later.presence]))

    def is_repeated_by(self, new: "Fingerprints") -> bool | None:
        """Of one row each. None if there is nothing to compare. The new may lack readings."""
        is_alike = self.presence == new.presence
        has_fewer = new.presence // _ONE_READING < self.presence // _ONE_READING
        has_others = ~is_alike & ~has_fewer & (self.presence >= 0)
        is_changed = is_alike & (np.abs(self.sums - new.sums) > _ROUNDING * np.abs(new.sums))
        if has_others.any() or is_changed.any():
            return False
        return True if (is_alike & (new.presence > 0)).any() else None


@dataclass(frozen=True, eq=False)
class Coverage:
    """Entries in the order of handling. Each is one row, or a stretch of old ones."""

    starts: Annotated[Nanoseconds, "entries"]
    ends: Annotated[Nanoseconds, "entries"]
    offsets: Annotated[Nanoseconds, "entries"]  # from UTC to the clock on the wall
    row_numbers: Annotated[Nanoseconds, "entries"]  # of each entry's first row
    fingerprints: Fingerprints  # likewise
    n_rows: Count = 0
    is_zoned: bool = True  # until a row comes with no zone

    @classmethod
    def empty(cls) -> Self:
        none = np.zeros(0, np.int64)
        return cls(none, none, none, none, Fingerprints.of(np.zeros((0, 1))))

    def __len__(self) -> int:
        return len(self.starts)

    def add(self, times: Nanoseconds, offsets: Nanoseconds, fingerprints: Fingerprints) -> Self:
        return replace(
            self,
            starts=np.append(self.starts, times),
            ends=np.append(self.ends, times),
            offsets=np.append(self.offsets, offsets),
            row_numbers=np.append(self.row_numbers, self.n_rows + np.arange(len(times))),
            fingerprints=self.fingerprints.extend(fingerprints),
            n_rows=self.n_rows + len(times),
        )

    def drop_zone(self) -> Self:
        """Between stamps with a zone and stamps without, only the clock on the wall compares."""
        starts, ends = self.starts + self.offsets, self.ends + self.offsets
        return replace(self, starts=starts, ends=ends, offsets=0 * self.offsets, is_zoned=False)

    def forget_readings(self) -> Self:
        """Rows with other columns have other fingerprints, so these go by their stamps alone."""
        sums, presence = self.fingerprints
        unknown = Fingerprints(np.zeros_like(sums), np.full_like(presence, -1))
        return replace(self, fingerprints=unknown)

    def swap_day_and_month(self) -> Self:
        """For when a later date has shown that the earlier ones were misread."""
        return replace(self, starts=_swap(self.starts), ends=_swap(self.ends))

    def is_inside_stretch(self, times: Nanoseconds) -> Flags:
        """Whether each time lies among old rows, whose fingerprints are no longer kept."""
        is_stretch = self.ends > self.starts
        if not is_stretch.any():
            return np.zeros(len(times), bool)
        order = np.argsort(self.starts[is_stretch])
        starts = self.starts[is_stretch][order]
        reach = np.maximum.accumulate(self.ends[is_stretch][order])
        before = np.searchsorted(starts, times) - 1
        return (before >= 0) & (times <= reach[before])

    def entry_before_hole(self, time: int) -> int | None:
        """If rows are missing at this time, the entry after which they stopped coming."""
        earlier = np.flatnonzero(self.starts <= time)
        later = self.starts[self.starts > time]
        if time < self.starts[0] or not len(later):
            return None
        entry = int(earlier[self.ends[earlier].argmax()])
        end = int(self.ends[entry])
        is_hole = end < time and int(later.min()) - end > self.longest_step
        return entry if is_hole else None

    @cached_property
    def usual_step(self) -> float:
        return self._step_quantile(0.5)

    @cached_property
    def longest_step(self) -> float:
        """The longest time between two rows that leaves no hole."""
        return _HOLE * self._step_quantile(0.9)

    def _step_quantile(self, share: float) -> float:
        steps = np.diff(self.ends[-_JUDGED_STEPS:].astype(float))
        steps = steps[steps > 0]
        return float(np.quantile(steps, share, method="lower")) if len(steps) else 0.0

    def compact(self, now: int) -> Self:
        """Merge the old entries into stretches. The longest holes between them survive."""
        if len(self) <= _RECENT_ROWS + _OLD_STRETCHES + _SLACK:
            return self
        n_old = len(self) - _RECENT_ROWS
        gaps = self.starts[1:n_old].astype(float) - self.ends[: n_old - 1]
        is_hole = gaps > self.longest_step
        # A stretch that reached to a stamp in the future would make new rows look old.
        is_fixed = (gaps < 0) | (is_hole & (self.starts[1:n_old] > now))
        # Among regular rows, the rounder a row's number, the longer its fingerprint is kept.
        numbers = self.row_numbers[1:n_old]
        ranking = np.lexsort((numbers & -numbers, gaps * is_hole, is_fixed))
        is_cut = is_fixed.copy()
        is_cut[ranking[-_OLD_STRETCHES:]] = True
        old = np.append(0, np.flatnonzero(is_cut) + 1)[-_OLD_STRETCHES - 1 :]
        firsts = np.append(old, np.arange(n_old, len(self)))
        lasts = np.append(firsts[1:], len(self)) - 1
        return replace(
            self,
            starts=self.starts[firsts],
            ends=self.ends[lasts],
            offsets=self.offsets[firsts],
            row_numbers=self.row_numbers[firsts],
            fingerprints=self.fingerprints.at(firsts),
        )

    def check(self) -> None:
        require(self.fingerprints.sums.shape[1] == N_GROUPS, "a fingerprint should have 4 groups")


def _swap(times: Nanoseconds) -> Nanoseconds:
    months = times.view("M8[ns]").astype("M8[M]")
    years = months.astype("M8[Y]")
    day, time_of_day = np.divmod(times - months.astype("M8[ns]").view(np.int64), DAY)
    month = (months - years).astype(np.int64)
    swapped = (years + day.astype("m8[M]")).astype("M8[ns]").view(np.int64) + month * DAY
    return np.where(day < 12, swapped + time_of_day, times)
