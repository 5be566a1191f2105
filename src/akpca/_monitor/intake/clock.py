"""Time as the monitor counts it: pauses, starts, and lengths that users give.

A *tick* is a nanosecond if the training rows had times, and otherwise a row.
"""

from dataclasses import dataclass
from datetime import timedelta
from numbers import Integral
from typing import NamedTuple, Self

import numpy as np

from akpca._base.arrays import Flags, Indices
from akpca._base.constraints import Count
from akpca._base.notes import InputError
from akpca._base.time import NO_TIME, SECOND, Nanoseconds, Times, parse_duration, spoken, usual_step
from akpca._monitor import tuning

Length = int | str | timedelta  # rows, or a time such as "30min"

LONG_AGO = 2**61  # ticks. Counts stop here, so that they cannot overflow.


class Ticks(NamedTuple):
    """Each has an entry for each row."""

    is_start: Flags  # it is the first after a pause
    since_start: Indices


@dataclass(frozen=True)
class Clock:
    step: Count = 0  # the usual nanoseconds between rows; 0 without times
    pause: Count = 0  # a longer step is a pause
    settling: Count = 0  # the ticks that starts took in training
    last_time: int | None = None
    since_start: Count = LONG_AGO

    @classmethod
    def train(cls, times: Times | None) -> Self:
        step = 0 if times is None else round(usual_step(times.nanoseconds))
        if times is None or not step:
            return cls()
        steps = np.abs(np.diff(times.nanoseconds[times.nanoseconds != NO_TIME]))
        # A logger that writes in bursts, or only on a change, has long steps all the time.
        long_step = float(np.quantile(steps, tuning.ROUTINE_STEPS))
        return cls(step, min(round(max(tuning.PAUSE_STEPS * step, 2 * long_step)), LONG_AGO))

    def advance(self, times: Times | None, follows_stop: Flags) -> tuple[Self, Ticks]:
        """`follows_stop` marks rows that are known to be the first after a stop."""
        is_start, last_time = follows_stop, None
        if self.step and times is not None:
            first = NO_TIME if self.last_time is None else self.last_time
            stamps: Nanoseconds = np.concatenate([[first], times.nanoseconds])
            is_known = stamps != NO_TIME
            steps = np.where(is_known[1:] & is_known[:-1], stamps[1:] - stamps[:-1], self.step)
            is_start = is_start | (np.abs(steps) > self.pause)
            elapsed = np.where(is_start | (steps < 0), self.step, steps).cumsum()
            last_time = int(stamps[-1]) if is_known[-1] else None
        else:
            elapsed = (self.step or 1) * np.arange(1, len(is_start) + 1)
        since_start = self.since_start + elapsed
        if np.count_nonzero(is_start):
            since_start -= np.maximum.accumulate(np.where(is_start, since_start, 0))
        latest = min(int(since_start[-1]), LONG_AGO)
        clock = type(self)(self.step, self.pause, self.settling, last_time, latest)
        return clock, Ticks(is_start, since_start)

    def ticks_in(self, length: Length, setting: str) -> int:
        if isinstance(length, Integral):
            return min(int(length) * (self.step or 1), LONG_AGO)
        if not self.step:
            raise InputError(
                f"{setting} is a length of time, but the monitor's training rows had no times.",
                f"Give {{{setting}}} as a number of rows, or train on rows with times.",
            )
        return min(nanoseconds_in(length, setting), LONG_AGO)

    def in_words(self, ticks: int) -> str:
        return spoken(ticks) if self.step else f"{ticks:,} rows"


def nanoseconds_in(length: Length, setting: str) -> int:
    if isinstance(length, timedelta):
        return round(length.total_seconds() * SECOND)
    return parse_duration(str(length), setting)


def wall_times(times: Times | None) -> Nanoseconds | None:
    """By the clock on the wall, for rows with dates."""
    if times is None or not times.is_dated:
        return None
    return np.where(times.nanoseconds == NO_TIME, NO_TIME, times.on_the_wall)
