"""Sensors that have frozen on one value, or gone dead. Both then count as gaps."""

from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from akpca._base.arrays import Flags, Floats, Indices
from akpca._base.constraints import POSITIVE, Count, Mark, Within, require
from akpca._monitor import tuning

_NEVER = 2.0**62
_MOST_ALLOWANCES = 10_000


class Allowance(NamedTuple):
    """A stretch of repeats or gaps that a person has marked as normal."""

    event: Count
    sensor: Count
    is_gap: bool
    n_rows: Count


@dataclass(frozen=True, eq=False)
class SensorHealth:
    patience: Annotated[Floats, "variables", POSITIVE]  # rows for which a value may repeat
    gap_patience: Annotated[Floats, "variables", POSITIVE]  # or be missing
    last_values: Annotated[Floats, "variables", Mark.GAPS]  # the latest that were present
    n_repeats: Annotated[Indices, "variables", Within(0)]
    n_missing: Annotated[Indices, "variables", Within(0)]
    allowances: tuple[Allowance, ...] = ()

    @classmethod
    def train(cls, rows: Floats, is_constant: Flags) -> Self:
        zeros = np.zeros(rows.shape[1], np.intp)
        never, unknown = np.full(rows.shape[1], _NEVER), np.full(rows.shape[1], np.nan)
        blank = cls(never, never, unknown, zeros, zeros)
        longest = (runs.max(axis=0) for runs in blank.count_runs(rows))
        repeats, gaps = (
            np.maximum(tuning.PATIENCE * run, tuning.LEAST_PATIENCE) for run in longest
        )
        return replace(
            blank, patience=np.where(is_constant, _NEVER, repeats), gap_patience=1.0 * gaps
        )

    def count_runs(
        self, rows: Floats, is_held: Flags | np.bool_ = np.False_
    ) -> tuple[Indices, Indices]:
        """How often each value has come in a row, gaps aside; and how long each gap has been.

        A value that is only held until the next reading has not come again.
        """
        is_present = ~np.isnan(rows)
        is_new = is_present & (rows != self.carry_forward(rows)[:-1])
        repeats = _count_since(is_new, is_present & ~is_held, self.n_repeats)
        return repeats, _count_since(is_present, ~is_present, self.n_missing)

    def advance(self, rows: Floats, is_held: Flags) -> tuple[Self, Flags, Indices]:
        """Also returns which values are of failed sensors, and how long each sensor has rested."""
        repeats, missing = self.count_runs(rows, is_held)
        most_repeats, most_missing = self.limits
        is_failed = (repeats >= most_repeats) | (missing >= most_missing)
        last = self.carry_forward(rows)[-1]
        health = replace(self, last_values=last, n_repeats=repeats[-1], n_missing=missing[-1])
        return health, is_failed, np.maximum(repeats, missing)

    @property
    def limits(self) -> Floats:
        """Both kinds of patience, as if the allowed rests had been seen in training."""
        limits = np.array([self.patience, self.gap_patience])
        for _, sensor, is_gap, n_rows in self.allowances:
            limits[int(is_gap), sensor] = max(limits[int(is_gap), sensor], tuning.PATIENCE * n_rows)
        return limits

    def allow(self, event: int, rests: list[Allowance]) -> Self:
        """These replace any allowances that the event had."""
        others = [allowance for allowance in self.allowances if allowance.event != event]
        return replace(self, allowances=(*others, *rests)[-_MOST_ALLOWANCES:])

    def check(self) -> None:
        last = max((allowance.sensor for allowance in self.allowances), default=0)
        require(last < len(self.patience), "an allowance should be for a sensor")

    def carry_forward(self, rows: Floats) -> Floats:
        """The last values and then the rows, with each gap at the value before it."""
        stream = np.concatenate([self.last_values[None], rows])
        if not np.isnan(rows).any():
            return stream
        sources = np.where(np.isnan(stream), 0, np.arange(len(stream))[:, None])
        return np.take_along_axis(stream, np.maximum.accumulate(sources), axis=0)


def _count_since(restarts: NDArray, counts: NDArray, start: Indices) -> Indices:
    """Down each column, the sum of `counts` from the latest of the `restarts` on."""
    totals = start + np.cumsum(counts, axis=0)
    return totals - np.maximum.accumulate(np.where(restarts, totals - counts, 0))
