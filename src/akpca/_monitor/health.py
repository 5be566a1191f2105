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


class Verdicts(NamedTuple):
    """For each row and sensor."""

    is_failed: NDArray[np.bool_]
    n_rows: Indices  # for which it has repeated itself, or been missing


class Allowance(NamedTuple):
    """A rest that a person has called normal."""

    event: Count
    sensor: Count
    is_gap: bool
    n_rows: Count


@dataclass(frozen=True, eq=False)
class Health:
    patience: Annotated[Floats, "variables", POSITIVE]  # rows for which a value may repeat
    gap_patience: Annotated[Floats, "variables", POSITIVE]  # or be missing
    last_values: Annotated[Floats, "variables", Mark.GAPS]  # the latest that were present
    n_repeats: Annotated[Indices, "variables", Within(0)]
    n_missing: Annotated[Indices, "variables", Within(0)]
    allowances: tuple[Allowance, ...] = ()

    @classmethod
    def for_training(cls, rows: Floats, is_constant: NDArray[np.bool_], stride: float = 1) -> Self:
        """`stride` is how many rows each of these stands for."""
        zeros = np.zeros(rows.shape[1], np.intp)
        never, unknown = np.full(rows.shape[1], _NEVER), np.full(rows.shape[1], np.nan)
        blank = cls(never, never, unknown, zeros, zeros)
        longest = (stride * runs.max(axis=0) for runs in blank.runs(rows))
        repeats, gaps = (
            np.maximum(tuning.PATIENCE * run, tuning.LEAST_PATIENCE) for run in longest
        )
        return replace(
            blank, patience=np.where(is_constant, _NEVER, repeats), gap_patience=1.0 * gaps
        )

    def runs(self, rows: Floats, is_held: Flags | np.bool_ = np.False_) -> tuple[Indices, Indices]:
        """How often each value has come in a row, gaps aside; and how long each gap has been.

        A value that is only held until the next reading has not come again.
        """
        is_present = ~np.isnan(rows)
        is_new = is_present & (rows != self.carried(rows)[:-1])
        repeats = _counted_since(is_new, is_present & ~is_held, self.n_repeats)
        return repeats, _counted_since(is_present, ~is_present, self.n_missing)

    def after(self, rows: Floats, is_held: Flags) -> tuple[Self, Verdicts]:
        repeats, missing = self.runs(rows, is_held)
        most_repeats, most_missing = self.limits
        is_failed = (repeats >= most_repeats) | (missing >= most_missing)
        last = self.carried(rows)[-1]
        health = replace(self, last_values=last, n_repeats=repeats[-1], n_missing=missing[-1])
        return health, Verdicts(is_failed, np.maximum(repeats, missing))

    @property
    def limits(self) -> Floats:
        """Both kinds of patience, as if the allowed rests had been seen in training."""
        limits = np.array([self.patience, self.gap_patience])
        for _, sensor, is_gap, n_rows in self.allowances:
            limits[int(is_gap), sensor] = max(limits[int(is_gap), sensor], tuning.PATIENCE * n_rows)
        return limits

    def allowing(self, event: int, rests: list[Allowance]) -> Self:
        """With these in place of any that the event had."""
        others = [allowance for allowance in self.allowances if allowance.event != event]
        return replace(self, allowances=(*others, *rests)[-_MOST_ALLOWANCES:])

    def check(self) -> None:
        last = max((allowance.sensor for allowance in self.allowances), default=0)
        require(last < len(self.patience), "an allowance should be for a sensor")

    def carried(self, rows: Floats) -> Floats:
        """The last values and then the rows, with each gap at the value before it."""
        stream = np.concatenate([self.last_values[None], rows])
        if not np.isnan(rows).any():
            return stream
        sources = np.where(np.isnan(stream), 0, np.arange(len(stream))[:, None])
        return np.take_along_axis(stream, np.maximum.accumulate(sources), axis=0)


def _counted_since(restarts: NDArray, counts: NDArray, start: Indices) -> Indices:
    """Down each column, the sum of `counts` from the latest of the `restarts` on."""
    totals = start + np.cumsum(counts, axis=0)
    return totals - np.maximum.accumulate(np.where(restarts, totals - counts, 0))
