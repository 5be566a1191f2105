"""What a column of times says about the order of its rows."""

from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from akpca._base.arrays import Flags, Indices
from akpca._base.time import DAY, HOUR, NO_TIME, Nanoseconds, usual_step
from akpca._tables.stamps import ANY_YEAR, midnights

Direction = Literal["oldest first", "newest first", "in no order"]

REACH = 20  # rows or steps: a stray lies within this of its place, and so many judge a step back
_MOST_STRAYS = 3  # in a row
_SHUFFLED = 0.3  # of the steps, against the direction of the rest
_FEWEST_STEPS = 20
YEAR = 366 * DAY
_NEW_YEAR = int(np.datetime64(f"{ANY_YEAR}-01-01", "ns").astype(np.int64))
_LEAP_DAY = 59  # its number in the year, from 0


def direction_of(times: Nanoseconds) -> Direction:
    steps = np.sign(np.diff(times[times != NO_TIME]))
    n_back, n_on = np.sum(steps < 0), np.sum(steps > 0)
    if min(n_back, n_on) > max(_SHUFFLED * (n_back + n_on), _FEWEST_STEPS):
        return "in no order"
    return "newest first" if n_back > max(n_on, 1) else "oldest first"


def last_known(is_known: Flags) -> Indices:
    """For each row, the last one up to it that is known; at the top, the first that is."""
    rows = np.where(is_known, np.arange(len(is_known)), is_known.argmax())
    return np.maximum.accumulate(rows)


def without_far_stamps(times: Nanoseconds) -> Nanoseconds:
    """A stamp that lies far from those around it is replaced by the one before it."""
    is_new = np.append(True, times[1:] != times[:-1])
    distinct = times[is_new]
    if len(distinct) < _MOST_STRAYS:
        return times
    around = sliding_window_view(np.pad(distinct, _MOST_STRAYS, "reflect"), 2 * _MOST_STRAYS + 1)
    middles = np.sort(around, axis=1)[:, _MOST_STRAYS]
    is_near = np.abs(distinct.astype(float) - middles) <= REACH * usual_step(distinct)
    return distinct[last_known(is_near)][np.cumsum(is_new) - 1]


def stretches(times: Nanoseconds) -> Indices:
    """For each row, how often the clock has been set back before it."""
    is_reset = np.zeros(len(times), bool)
    for first in np.flatnonzero(times[1:] < times[:-1]) + 1:
        before, after = times[max(first - REACH, 0) : first], times[first : first + REACH]
        n_overlapping = min(np.sum(before >= after[0]), np.sum(after <= before[-1]))
        is_replay = n_overlapping > 1 and after[0] in before
        is_reset[first] = n_overlapping > _MOST_STRAYS or is_replay or _repeats_hour(before, after)
    return np.cumsum(is_reset)


def _repeats_hour(before: Nanoseconds, after: Nanoseconds) -> bool:
    """The end of summer time, which shows even where a file has few rows on one side of it."""
    step = usual_step(np.append(before, after))
    is_same_hour = before[-1] // HOUR == after[0] // HOUR
    is_whole_hour = abs(before[-1] + step - after[0] - HOUR) < step / 2
    return bool(is_same_hour and is_whole_hour and 2 * step < HOUR)  # or two rows were swapped


class Turns:
    """Counts the midnights, or the New Years, that a clock without a date or a year has passed.

    Each step is taken the short way round, so a wrong stamp is undone by the next one.
    """

    def __init__(self, period: int) -> None:
        self._period, self._last, self.count = period, NO_TIME, 0

    def of(self, times: Nanoseconds) -> tuple[Indices, Nanoseconds]:
        """The count at each of these known times, and the step to it, the short way round."""
        steps = np.diff(times, prepend=times[:1] if self._last == NO_TIME else self._last)
        turns = np.round(-steps / self._period).astype(np.int64)
        counts = self.count + np.cumsum(turns)
        if len(times):
            self._last, self.count = int(times[-1]), int(counts[-1])
        return counts, steps + turns * self._period


class Days(Turns):
    def __init__(self) -> None:
        super().__init__(DAY)

    def unwrap(self, times: Nanoseconds) -> Nanoseconds:
        times, is_known = times.copy(), times != NO_TIME
        known = times[is_known]
        # On a pipe, it may turn out to be a duration, which goes on past 24 hours.
        times[is_known] += self.of(known)[0] * (known < DAY) * DAY
        return times


class Years(Turns):
    def __init__(self, first_year: int) -> None:
        super().__init__(YEAR)
        self.count = first_year

    def unwrap(self, times: Nanoseconds) -> Nanoseconds:
        """From dates in `ANY_YEAR`. The 29th of February moves the count on to a leap year."""
        times, is_known = times.copy(), times != NO_TIME
        within = times[is_known] - _NEW_YEAR
        years, steps = self.of(within)
        is_trusted = (within // DAY == _LEAP_DAY) & (np.abs(steps) <= 2 * DAY)
        while (is_early := is_trusted & (years % 4 > 0)).any():
            first = is_early.argmax()
            self.count += int(-years[first] % 4)
            years[first:] += -years[first] % 4
        within -= DAY * ((years % 4 > 0) & (within // DAY > _LEAP_DAY))
        ones = np.ones(len(years))
        times[is_known] = midnights(years.astype(float), ones, ones) + within
        return times
