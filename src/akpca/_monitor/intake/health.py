"""Sensors that have frozen on one value, or gone dead. Both then count as gaps."""

from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Flags, Floats, Indices
from akpca._base.constraints import POSITIVE, Count, Mark, Within, require
from akpca._monitor import tuning

_NEVER = 2.0**62
REPEATS, GAPS, HOLDS = range(3)
_FEWEST_RESTS = 20  # among which one can be called an exception
_MOST_ALLOWANCES = 10_000


class Allowance(NamedTuple):
    """A stretch of repeats or gaps that a person has marked as normal."""

    event: Count
    sensor: Count
    is_gap: bool
    n_rows: Count


@dataclass(frozen=True, eq=False)
class SensorHealth:
    """A sensor can rest in three ways: it repeats a value, is missing, or sends no new reading.

    In that order, `patience` has the rows for which each may last, and `rests` how long it has.
    """

    patience: Annotated[Floats, "rests", "variables", POSITIVE]
    rests: Annotated[Indices, "rests", "variables", Within(0)]
    last_values: Annotated[Floats, "variables", Mark.GAPS]  # the latest that were present
    allowances: tuple[Allowance, ...] = ()

    @classmethod
    def train(cls, rows: Floats, is_held: Flags, is_constant: Flags) -> Self:
        shape = 3, rows.shape[1]
        blank = cls(np.full(shape, _NEVER), np.zeros(shape, np.intp), np.full(shape[1], np.nan))
        patience = np.empty(shape)
        for kind, counts in enumerate(blank.count_rests(rows, is_held, blank.carry_forward(rows))):
            patience[kind] = [_patience_for(kind, column) for column in counts.T]
        patience[REPEATS, is_constant] = _NEVER
        return replace(blank, patience=patience)

    @property
    def is_constant(self) -> Flags:
        """In training."""
        return self.patience[REPEATS] >= _NEVER

    def count_rests(self, rows: Floats, is_held: Flags, carried: Floats) -> Indices:
        """Of shape (rests, rows, variables). A value that is only held has not been repeated."""
        is_missing = np.isnan(rows)
        is_absent, has_moved = is_missing | is_held, carried[1:] != carried[:-1]
        if not np.count_nonzero(is_absent):
            rests = np.zeros((len(self.rests), *rows.shape), np.intp)
            rests[REPEATS] = _count(self.rests[REPEATS], ~is_absent, has_moved)
            return rests
        counts = np.array([~is_absent, is_missing, is_held])
        return _count(self.rests, counts, np.array([has_moved, ~is_missing, ~is_absent]))

    def advance(
        self, rows: Floats, is_held: Flags, carried: Floats, dead_rows: int | None
    ) -> tuple[Self, Flags, Indices]:
        """Also returns which values are of failed sensors, and the rests at each row."""
        rests = self.count_rests(rows, is_held, carried)
        is_failed = np.logical_or.reduce(rests >= self._limits(dead_rows)[:, None])
        health = type(self)(self.patience, rests[:, -1], carried[-1], self.allowances)
        return health, is_failed, rests.swapaxes(0, 1)

    def _limits(self, dead_rows: int | None) -> Floats:
        """The patience, under the user's setting and the marks."""
        limits = self.patience
        if dead_rows is not None:
            # A sensor that rested for longer than that in training goes on being allowed to.
            is_lively = limits <= max(tuning.LEAST_PATIENCE, tuning.GAP_PATIENCE * dead_rows)
            is_lively[GAPS] = True
            limits = np.where(is_lively, max(dead_rows, 2), limits)
        if self.allowances:
            limits = limits.copy()
        for _, sensor, is_gap, n_rows in self.allowances:
            kinds = [GAPS] if is_gap else [REPEATS, HOLDS]
            limits[kinds, sensor] = np.maximum(limits[kinds, sensor], tuning.PATIENCE * n_rows)
        return limits

    def allow(self, event: int, rests: list[Allowance]) -> Self:
        """These replace any allowances that the event had."""
        others = [allowance for allowance in self.allowances if allowance.event != event]
        return replace(self, allowances=(*others, *rests)[-_MOST_ALLOWANCES:])

    def check(self) -> None:
        last = max((allowance.sensor for allowance in self.allowances), default=0)
        require(len(self.patience) == 3, "there should be three kinds of rest")
        require(last < len(self.last_values), "an allowance should be for a sensor")

    def carry_forward(self, rows: Floats) -> Floats:
        """The last values and then the rows, with each gap at the value before it."""
        stream = np.concatenate([self.last_values[None], rows])
        if not np.count_nonzero(np.isnan(rows)):
            return stream
        sources = np.where(np.isnan(stream), 0, np.arange(len(stream))[:, None])
        return np.take_along_axis(stream, np.maximum.accumulate(sources), axis=0)


def _count(before: Indices, counts: Flags, restarts: Flags) -> Indices:
    """Running totals down the rows, which are the last axis but one."""
    if counts.shape[-2] == 1:
        return np.where(restarts, 0, before[..., None, :]) + counts
    totals = before[..., None, :] + counts.cumsum(axis=-2)
    return totals - np.maximum.accumulate(restarts * (totals - counts), axis=-2)


def _patience_for(kind: int, counts: Indices) -> float:
    """From how long one sensor had rested at each training row."""
    is_last = (counts[1:] < counts[:-1]) | (counts[1:] <= 1)
    lengths = np.sort(counts[np.append(is_last, True)])
    usual = int(lengths[-1])
    # One long rest, as for a repair, says nothing of how the sensor behaves.
    if len(lengths) >= _FEWEST_RESTS and usual < len(counts) / 2:
        usual = int(lengths[-2])
    is_regular = kind == HOLDS and usual <= tuning.GAP_PATIENCE * np.median(
        lengths[lengths > 0] if usual else 0
    )
    factor = tuning.GAP_PATIENCE if kind == GAPS or is_regular else tuning.PATIENCE
    return max(factor * usual, tuning.LEAST_PATIENCE)
