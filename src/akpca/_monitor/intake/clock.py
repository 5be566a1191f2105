"""Time as the monitor counts it: pauses, starts, and lengths that users give.

A *tick* is a nanosecond if the training rows had times, and otherwise a row.
"""

from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple, Self

import numpy as np

from akpca._base.constraints import Count
from akpca._base.notes import InputError
from akpca._base.time import NO_TIME, SECOND, Length, Nanoseconds, Times, spoken_roughly, usual_step
from akpca._monitor import tuning

LONG_AGO = 2**61  # ticks. Counts stop here, so that they cannot overflow.


class Ticks(NamedTuple):
    """Each has an entry for each row."""

    is_start: list[bool]  # it is the first after a pause
    since_start: list[int]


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

    def advance(self, times: Times | None, follows_stop: list[bool]) -> tuple[Self, Ticks]:
        """`follows_stop` marks rows that are known to be the first after a stop."""
        stamps = [NO_TIME] * len(follows_stop)
        if self.step and times is not None:
            stamps = times.nanoseconds.tolist()
        ticks, usual = Ticks([], []), self.step or 1
        last, since_start = self.last_time, self.since_start
        for stamp, is_start in zip(stamps, follows_stop, strict=True):
            now = None if stamp == NO_TIME else stamp
            step = None if now is None or last is None else now - last
            has_paused = is_start or (step is not None and abs(step) > self.pause)
            since_start += usual if step is None or step < 0 else step
            last, since_start = now, 0 if has_paused else min(since_start, LONG_AGO)
            ticks.is_start.append(has_paused)
            ticks.since_start.append(since_start)
        return type(self)(self.step, self.pause, self.settling, last, since_start), ticks

    def ticks_in(self, given: int | str | timedelta, setting: str) -> int:
        length = Length.parse(given, setting)
        if not length.seconds:
            return min(length.n_rows * (self.step or 1), LONG_AGO)
        if not self.step:
            raise InputError(
                f"{setting} is a length of time, but the monitor's training rows had no times.",
                f"Give {{{setting}}} as a number of rows, or train on rows with times.",
            )
        return min(round(length.seconds * SECOND), LONG_AGO)

    def in_words(self, ticks: int) -> str:
        return spoken_roughly(ticks) if self.step else f"{ticks:,} rows"


def wall_times(times: Times | None) -> Nanoseconds | None:
    """By the clock on the wall, for rows with dates."""
    if times is None or not times.is_dated:
        return None
    return np.where(times.nanoseconds == NO_TIME, NO_TIME, times.on_the_wall)
