"""Which of the user's columns are monitored."""

import warnings
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from akpca._base.arrays import Floats, Indices, Numbers, as_floats
from akpca._base.constraints import require

_CALLER_OF_FIT = 3
_COUNTER_ROWS = 2000
_RISING = 0.99  # of a counter's steps
_JITTER = 0.05  # of a clock's step
_EPOCH = 1e9  # seconds from 1970 to 2001


@dataclass(frozen=True, eq=False)
class Columns:
    names: list[str]
    kept: Annotated[Indices, "kept"]

    @classmethod
    def for_training(cls, rows: Numbers, names: list[str]) -> Self:
        """Keep the columns with a value in at least half of the rows that have any."""
        present = ~np.isnan(rows)
        n_rows = max(present.any(axis=1).sum(), 1)
        columns = cls(names, np.flatnonzero(2 * present.sum(axis=0) >= n_rows))
        if not len(columns.kept):
            raise ValueError(
                "Every column is empty in more than half of the training rows. "
                "Train on a fuller stretch, or resample the sensors to a common time step."
            )
        if columns.left_out:
            warnings.warn(
                f"Left out, because mostly empty in training: {', '.join(columns.left_out)}.",
                stacklevel=_CALLER_OF_FIT,
            )
        is_counter = _are_counters(columns.of(rows[-_COUNTER_ROWS:]))
        if is_counter.all() or not is_counter.any():
            return columns
        counters = ", ".join(names[i] for i in columns.kept[is_counter])
        warnings.warn(
            f"Left out, because they only count up, as a row number or a clock does: {counters}.",
            stacklevel=_CALLER_OF_FIT,
        )
        return cls(names, columns.kept[~is_counter])

    @property
    def monitored(self) -> list[str]:
        return [self.names[i] for i in self.kept]

    @property
    def left_out(self) -> list[str]:
        return [self.names[i] for i in np.setdiff1d(np.arange(len(self.names)), self.kept)]

    def of(self, rows: Numbers) -> Floats:
        """A copy of the monitored columns."""
        return as_floats(rows.take(self.kept, axis=1))

    def check(self) -> None:
        is_valid = np.array_equal(self.kept, np.intersect1d(self.kept, np.arange(len(self.names))))
        require(len(self.kept) and is_valid, "kept should be column numbers in rising order")


def _are_counters(rows: Floats) -> np.ndarray:
    """Columns that rise with nearly every row, and not as a sensor that warms up does."""
    is_counter = np.zeros(rows.shape[1], dtype=bool)
    for i, column in enumerate(rows.T):
        values = column[~np.isnan(column)]
        steps = np.diff(values)
        if not len(steps) or np.mean(steps > 0) < _RISING:
            continue
        low, high = np.quantile(steps, [0.25, 0.75])
        is_regular = high - low <= _JITTER * high
        is_counter[i] = is_regular or (values % 1 == 0).all() or values.min() >= _EPOCH
    return is_counter
