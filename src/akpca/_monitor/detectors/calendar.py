"""What is usual at each time of the day and of the week.

A cycle is cut into slots. For each of its last few turns, it keeps the lowest and the highest value
of every sensor in every slot, and of the index too. That answers two questions about a row: whether
it belongs to another time, and whether its alarm comes at this time anyway.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from scipy.ndimage import binary_opening

from akpca._base.arrays import Flags, Floats
from akpca._base.constraints import Mark, require
from akpca._base.time import DAY, MINUTE, NO_TIME, Nanoseconds
from akpca._monitor import tuning

Period = Literal["day", "week"]


class _Shape(NamedTuple):
    length: int
    n_slots: int
    n_turns: int  # that are kept. Eight days hold a whole weekend.


_SHAPES = {"day": _Shape(DAY, 48, 8), "week": _Shape(7 * DAY, 168, 3)}
PERIODS: tuple[Period, ...] = ("day", "week")
_MONDAY = 4 * DAY  # the first of 1970
_NEARLY = 0.999  # leaves room for rounding


class _Bands(NamedTuple):
    """Arrays of shape (2, slots, columns): the lows, negated, and the highs. NaN is unknown."""

    ever: Floats  # that any turn reached, in this slot or the next on either side
    repeated: Floats  # that two turns reached
    routine: Floats  # that half of the turns reached, and at least two
    # For each column:
    extent: Floats  # the routine values of all slots, with some room
    tolerance: Floats  # how far beyond its slot's band a value belongs to another time


@dataclass(frozen=True, eq=False)
class Turns:
    """The whole turns of a cycle, oldest first."""

    reaches: Annotated[Floats, "turns", "sides", "slots", "columns", Mark.GAPS]

    @cached_property
    def bands(self) -> _Bands:
        near = np.fmax.reduce([np.roll(self.reaches, shift, axis=2) for shift in (-1, 0, 1)])
        falling, counts = -np.sort(-near, axis=0), (~np.isnan(near)).sum(axis=0, keepdims=True)

        def reached_by(n_turns: np.ndarray) -> Floats:
            places = np.minimum(n_turns, len(falling)) - 1
            return np.where(counts > 1, np.take_along_axis(falling, places, axis=0), np.nan)[0]

        # Of two turns, neither can be told to be the odd one.
        repeated = reached_by(np.where(counts > 2, 2, 1))
        routine = reached_by(np.maximum(counts // 2, 2))
        extent = np.fmax.reduce(routine, axis=1)
        swing = extent.sum(axis=0)
        # How far turns stray by chance. The worst of three or more is let off: it may hold a fault.
        misses = np.sort(np.fmax.reduce(np.abs(near - routine), axis=(1, 2), initial=0.0), axis=0)
        chance = tuning.CHANCE_MARGIN * misses[-2 if len(misses) > 2 else -1]
        chance *= 1 + 1 / len(misses)  # few turns show only a part of it
        room = tuning.SWING_SHARE * swing
        tolerance = np.maximum(np.maximum(chance, room), tuning.LEAST_SWING)
        return _Bands(falling[0], repeated, routine, extent + room, tolerance)

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        """For each slot and sensor, the values between which none strays by as much as 1."""
        lows, highs = (self.bands.repeated + _NEARLY * self.bands.tolerance)[:, :, :-1]
        return -lows, highs.copy()

    @cached_property
    def routine_index(self) -> Floats:
        """For each slot, the index up to which an alarm is usual. A standing one is not."""
        indices = self.bands.routine[1, :, -1]
        known = np.sort(indices[~np.isnan(indices)])
        quiet = max(float(known[len(known) // 4]), 1.0) if len(known) else np.inf
        return np.where(
            indices > tuning.ROUTINE_MARGIN * quiet / 2, tuning.ROUTINE_MARGIN * indices, 0.0
        )


@dataclass(frozen=True, eq=False)
class Cycle:
    period: Period
    turn: int  # the number of the one under way
    reach: Annotated[Floats, "sides", "slots", "columns", Mark.GAPS]  # so far in that turn
    past: Turns

    @classmethod
    def start(cls, period: Period, n_columns: int) -> Self:
        reach = np.full((2, _SHAPES[period].n_slots, n_columns), np.nan)
        return cls(period, 0, reach, Turns(np.zeros((0, *reach.shape))))

    def slots(self, times: Nanoseconds) -> np.ndarray:
        length, n_slots, _ = _SHAPES[self.period]
        return (times - _MONDAY) % length // (length // n_slots)

    def learn(self, rows: Floats, times: Nanoseconds) -> Self:
        turns, slots = (times - _MONDAY) // _SHAPES[self.period].length, self.slots(times)
        cycle = self
        for start, stop in pairwise([*_starts_of_runs(turns), len(turns)]):
            if turns[start] != cycle.turn:
                cycle = cycle._begin(int(turns[start]))
            firsts, reach = _starts_of_runs(slots[start:stop]), cycle.reach.copy()
            for side, values in zip(reach, (-rows[start:stop], rows[start:stop]), strict=True):
                np.fmax.at(side, slots[start + firsts], np.fmax.reduceat(values, firsts))
            cycle = replace(cycle, reach=reach)
        return cycle

    def without_faults(self, rows: Floats, times: Nanoseconds) -> Floats:
        """Two weeks make a routine, which is too soon to stop alerting a large, new alarm."""
        if self.period != "week" or rows[:, -1].max() < tuning.LARGE_SIZE:
            return rows
        usual = self.past.bands.ever[1, self.slots(times), -1] if len(self.past.reaches) else 0.0
        is_fault = rows[:, -1] >= np.fmax(tuning.ROUTINE_MARGIN * usual, tuning.LARGE_SIZE)
        return np.where(is_fault[:, None], np.nan, rows)

    def check(self) -> None:
        require(
            self.reach.shape[:2] == (2, _SHAPES[self.period].n_slots),
            "slots should fill the period",
        )

    def _begin(self, turn: int) -> Self:
        past = self.past
        if not np.isnan(self.reach).all():
            reaches = np.concatenate([past.reaches, self.reach[None]])
            past = Turns(reaches[-_SHAPES[self.period].n_turns :])
        return replace(self, turn=turn, reach=np.full_like(self.reach, np.nan), past=past)


class Timeliness(NamedTuple):
    """Each has an entry for each row."""

    strays: Floats  # for each sensor: above 1 if its value belongs to another time
    expected: Floats  # for each sensor that strays, in deviations
    is_routine: Flags  # such an alarm comes at this time anyway


@dataclass(eq=False)
class Calendar:
    """Its rows are deviations, followed by the index. A shallow copy is independent of it."""

    cycles: tuple[Cycle, ...]  # the shortest first
    waiting: Annotated[Floats, "waiting rows", "columns", Mark.GAPS]
    waiting_times: Annotated[Nanoseconds, "waiting rows"]

    @classmethod
    def start(cls, periods: tuple[Period, ...], n_sensors: int) -> Self:
        cycles = tuple(
            Cycle.start(period, n_sensors + 1) for period in PERIODS if period in periods
        )
        return cls(cycles, np.zeros((0, n_sensors + 1)), np.zeros(0, np.int64))

    @property
    def known(self) -> list[Cycle]:
        return [cycle for cycle in self.cycles if len(cycle.past.reaches) > 1]

    def may_stray(self, values: Floats, times: Nanoseconds) -> bool:
        """A quick test of the sensors' deviations. If not, `judge` finds no stray over 1."""
        for cycle in self.known:
            (lows, highs), slots = cycle.past.bounds, cycle.slots(times)
            if np.count_nonzero((values < lows.take(slots, 0)) | (values > highs.take(slots, 0))):
                return True
        return False

    def judge(self, rows: Floats, times: Nanoseconds) -> Timeliness:
        """A longer cycle overrules a shorter: what came on any Sunday is not odd on a Sunday."""
        sides, has_time = np.stack([-rows, rows]), times != NO_TIME
        strays, expected = np.zeros((2, *rows.shape))
        is_routine = np.zeros(len(rows), bool)
        for cycle in self.cycles:
            if not len(cycle.past.reaches):
                continue
            bands, slots = cycle.past.bands, cycle.slots(times)
            strays[(sides <= bands.ever[:, slots] + bands.tolerance / 2).all(axis=0)] = 0.0
            band = bands.repeated[:, slots]
            beyond = np.fmax.reduce(sides - band, axis=0) / bands.tolerance
            is_stray = (beyond > strays) & (sides <= bands.extent[:, None]).all(axis=0)
            # An alarm may have become usual at this time, but its absence is no fault.
            is_stray &= cycle.past.routine_index[slots, None] == 0
            strays = np.where(is_stray, beyond, strays)
            expected = np.where(is_stray, (band[1] - band[0]) / 2, expected)
            is_unusual = np.logical_or.reduce(sides > bands.routine[:, slots] + bands.tolerance)
            is_routine |= (rows[:, -1] < cycle.past.routine_index[slots]) & ~is_unusual[:, :-1].any(
                axis=1
            )
        return Timeliness(
            strays[:, :-1] * has_time[:, None], expected[:, :-1], is_routine & has_time
        )

    def note(self, rows: Floats, times: Nanoseconds) -> None:
        self.waiting = np.concatenate([self.waiting, rows])
        self.waiting_times = np.concatenate([self.waiting_times, times])

    def learn(self, step: int, *, is_training: bool = False) -> None:
        """At the end of a tile. `step` is the usual nanoseconds between rows.

        A job takes some time. A spike is a fault, even if it comes at the same time each day.
        """
        has_time = self.waiting_times != NO_TIME
        rows, times = self.waiting[has_time], self.waiting_times[has_time]
        self.waiting, self.waiting_times = rows[:0].copy(), times[:0].copy()
        if not len(rows):
            return
        is_alarm = rows[:, -1] > 1
        n_rows = min(math.ceil(tuning.ROUTINE_MINUTES * MINUTE / step), tuning.LARGE_ALARMS)
        if is_alarm.any():
            rows[is_alarm & ~binary_opening(is_alarm, np.ones(n_rows)), -1] = 1.0
        self.cycles = tuple(
            cycle.learn(rows if is_training else cycle.without_faults(rows, times), times)
            for cycle in self.cycles
        )


def _starts_of_runs(values: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.append(True, values[1:] != values[:-1]))
