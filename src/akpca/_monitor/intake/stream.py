"""From the monitored columns to the rows that the detectors read.

Failed sensors become gaps, angles are unwrapped, the inputs' effects are taken off, and lags are
added. Lags do not reach across a pause.
"""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Flags, Floats, Indices
from akpca._base.constraints import Mark, require
from akpca._monitor.intake.angles import Angles
from akpca._monitor.intake.context import Context, Corrected
from akpca._monitor.intake.health import SensorHealth
from akpca._monitor.rows import add_lags


class Readings(NamedTuple):
    """Each has an entry for each row."""

    values: Floats  # as they came
    rows: Floats  # as the detectors read them
    shifts: Floats  # what the inputs had added to each value
    is_failed: Flags
    rests: Indices  # for how many rows each sensor has rested, in each of the three ways

    def at(self, rows: int | slice) -> "Readings":
        return Readings._make(each[rows] for each in self)


@dataclass(frozen=True, eq=False)
class Intake:
    last_rows: Annotated[Floats, "lags", "variables", Mark.GAPS]
    health: SensorHealth
    angles: Angles
    context: Context | None = None

    def advance(
        self,
        values: Floats,
        is_held: Flags,
        is_start: list[bool],
        first_row: int,
        dead_rows: int | None,
    ) -> tuple[Self, Readings]:
        carried = self.health.carry_forward(values)
        health, is_failed, rests = self.health.advance(values, is_held, carried, dead_rows)
        angles, is_angle = self.angles.advance(carried, first_row)
        working, context = np.where(is_failed, np.nan, values), self.context
        if context:
            context, (working, shifts) = context.advance(angles.unwrap(working, is_angle), is_start)
        else:
            shifts = np.zeros(values.shape)
        rows = self._add_lags(working, is_start)
        last_rows = rows[-1].reshape(-1, values.shape[1])[-2::-1].copy()
        readings = Readings(values, angles.unwrap(rows, is_angle), shifts, is_failed, rests)
        return type(self)(last_rows, health, angles, context), readings

    def _add_lags(self, values: Floats, is_start: list[bool]) -> Floats:
        lags, stream = len(self.last_rows), np.concatenate([self.last_rows, values])
        if any(is_start):
            runs = np.cumsum([False] * lags + is_start)
            return add_lags(stream, np.arange(lags, len(stream)), lags, runs)
        by_lag = [stream[start : start + len(values)] for start in range(lags, -1, -1)]
        return np.concatenate(by_lag, axis=1)

    def prepare_apart(self, values: Floats) -> Corrected:
        """For rows that are no part of the stream."""
        if self.context is None:
            return Corrected(values, np.broadcast_to(0.0, values.shape))
        return self.context.correct_apart(self.angles.unwrap(values, self.angles.known))

    def lag_apart(self, values: Floats, positions: Indices) -> Floats:
        """These positions of prepared rows. The first ones lack lags."""
        lags = len(self.last_rows)
        rows = add_lags(values, positions, lags).reshape(len(positions), lags + 1, -1)
        rows[positions[:, None] < np.arange(lags + 1)] = np.nan
        return self.angles.unwrap(rows.reshape(len(positions), -1), self.angles.known)

    @property
    def inputs(self) -> Indices:
        return self.context.features.columns if self.context else np.zeros(0, np.intp)

    def check(self) -> None:
        require(len(self.health.last_values) == len(self.angles.middle), "variables should agree")
