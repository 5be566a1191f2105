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
    n_failing: Indices  # for how many rows each sensor has rested

    def at(self, rows: int | slice) -> "Readings":
        failures = self.is_failed[rows], self.n_failing[rows]
        return Readings(self.values[rows], self.rows[rows], self.shifts[rows], *failures)


@dataclass(frozen=True, eq=False)
class Intake:
    last_rows: Annotated[Floats, "lags", "variables", Mark.GAPS]
    health: SensorHealth
    angles: Angles
    context: Context | None = None

    def advance(
        self, values: Floats, is_held: Flags, is_start: Flags, dead_rows: int | None
    ) -> tuple[Self, Readings]:
        carried = self.health.carry_forward(values)
        health, is_failed, n_failing = self.health.advance(values, is_held, carried, dead_rows)
        angles, is_angle = self.angles.advance(carried)
        working, context = np.where(is_failed, np.nan, values), self.context
        if context:
            context, (working, shifts) = context.advance(angles.unwrap(working, is_angle))
        else:
            shifts = np.zeros(values.shape)

        lags, stream = len(self.last_rows), np.concatenate([self.last_rows, working])
        runs = None
        if np.count_nonzero(is_start):
            runs = np.append(np.zeros(lags, int), is_start.cumsum())
        rows = add_lags(stream, np.arange(lags, len(stream)), lags, runs)
        last_rows = stream[len(values) :].copy()
        if runs is not None:
            last_rows[runs[len(values) :] != runs[-1]] = np.nan
        readings = Readings(values, angles.unwrap(rows, is_angle), shifts, is_failed, n_failing)
        return type(self)(last_rows, health, angles, context), readings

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
