"""From the monitored columns to the rows that the charts read: with lags, less failed sensors."""

from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from akpca._base.arrays import Flags, Floats, Indices
from akpca._base.constraints import Mark, require
from akpca._monitor.angles import Angles
from akpca._monitor.health import Health
from akpca._monitor.rows import lagged


class Intaken(NamedTuple):
    """Each has an entry for each row."""

    values: Floats  # as they came
    rows: Floats
    is_failed: NDArray[np.bool_]
    n_failing: Indices

    def at(self, rows: int | slice) -> "Intaken":
        return Intaken(
            self.values[rows], self.rows[rows], self.is_failed[rows], self.n_failing[rows]
        )


@dataclass(frozen=True, eq=False)
class Intake:
    last_rows: Annotated[Floats, "lags", "variables", Mark.GAPS]
    health: Health
    angles: Angles

    def after(self, values: Floats, is_held: Flags) -> tuple[Self, Intaken]:
        health, verdicts = self.health.after(values, is_held)
        angles, is_angle = self.angles.after(self.health.carried(values))
        lags = len(self.last_rows)
        stream = np.vstack([self.last_rows, np.where(verdicts.is_failed, np.nan, values)])
        rows = angles.unwound(lagged(stream, np.arange(lags, len(stream)), lags), is_angle)
        intake = replace(self, last_rows=stream[len(values) :].copy(), health=health, angles=angles)
        return intake, Intaken(values, rows, *verdicts)

    def alone(self, values: Floats, positions: Indices) -> Floats:
        """Some of consecutive rows that are no part of the stream, so the first lack their lags."""
        lags = len(self.last_rows)
        rows = lagged(values, positions, lags).reshape(len(positions), lags + 1, -1)
        rows[positions[:, None] < np.arange(lags + 1)] = np.nan
        return self.angles.unwound(rows.reshape(len(positions), -1), self.angles.known)

    def check(self) -> None:
        require(len(self.health.patience) == len(self.angles.middle), "variables should agree")
