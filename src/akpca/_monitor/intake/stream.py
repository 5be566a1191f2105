"""Adding lags to the monitored columns, unwrapping angles, and making gaps of failed sensors."""

from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Flags, Floats, Indices
from akpca._base.constraints import Mark, require
from akpca._monitor.intake.angles import Angles
from akpca._monitor.intake.health import SensorHealth
from akpca._monitor.rows import add_lags


class Readings(NamedTuple):
    """Each has an entry for each row."""

    values: Floats  # as they came
    rows: Floats  # as the detectors read them
    is_failed: Flags
    n_failing: Indices  # for how many rows each sensor has repeated itself, or been missing

    def at(self, rows: int | slice) -> "Readings":
        return Readings(
            self.values[rows], self.rows[rows], self.is_failed[rows], self.n_failing[rows]
        )


@dataclass(frozen=True, eq=False)
class Intake:
    last_rows: Annotated[Floats, "lags", "variables", Mark.GAPS]
    health: SensorHealth
    angles: Angles

    def advance(self, values: Floats, is_held: Flags) -> tuple[Self, Readings]:
        health, is_failed, n_failing = self.health.advance(values, is_held)
        angles, is_angle = self.angles.advance(self.health.carry_forward(values))
        lags = len(self.last_rows)
        stream = np.vstack([self.last_rows, np.where(is_failed, np.nan, values)])
        rows = angles.unwrap(add_lags(stream, np.arange(lags, len(stream)), lags), is_angle)
        intake = replace(self, last_rows=stream[len(values) :].copy(), health=health, angles=angles)
        return intake, Readings(values, rows, is_failed, n_failing)

    def prepare_apart(self, values: Floats, positions: Indices) -> Floats:
        """These positions of rows that are no part of the stream. The first ones lack lags."""
        lags = len(self.last_rows)
        rows = add_lags(values, positions, lags).reshape(len(positions), lags + 1, -1)
        rows[positions[:, None] < np.arange(lags + 1)] = np.nan
        return self.angles.unwrap(rows.reshape(len(positions), -1), self.angles.known)

    def check(self) -> None:
        require(len(self.health.patience) == len(self.angles.middle), "variables should agree")
