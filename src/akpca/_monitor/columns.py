"""Which of the user's columns are monitored, and which training values count."""

import warnings
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from akpca._arrays import Floats, Indices, Numbers, as_floats
from akpca._monitor.rows import gross_outliers
from akpca._schema import require

_CALLER_OF_FIT = 3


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
        return columns

    @property
    def monitored(self) -> list[str]:
        return [self.names[i] for i in self.kept]

    @property
    def left_out(self) -> list[str]:
        return [self.names[i] for i in np.setdiff1d(np.arange(len(self.names)), self.kept)]

    def of(self, rows: Numbers) -> Floats:
        """A copy of the monitored columns."""
        return as_floats(rows.take(self.kept, axis=1))

    def training_values(self, rows: Numbers) -> Floats:
        """The same, with gaps for gross outliers: a single one would blind the monitor."""
        values = self.of(rows)
        gross = gross_outliers(values)
        if gross.any():
            names = ", ".join(self.names[i] for i in self.kept[gross.any(axis=0)])
            warnings.warn(
                "Training values far beyond the rest of their column count as missing: "
                f"{gross.sum()} in {names}.",
                stacklevel=_CALLER_OF_FIT,
            )
            values[gross] = np.nan
        return values

    def check(self) -> None:
        is_valid = np.array_equal(self.kept, np.intersect1d(self.kept, np.arange(len(self.names))))
        require(len(self.kept) and is_valid, "kept should be column numbers in rising order")
