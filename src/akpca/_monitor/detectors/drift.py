"""Sensors that creep. The window follows them, so they show only against the reference modes."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.constraints import NOT_NEGATIVE
from akpca._monitor import tuning
from akpca._monitor.detectors.modes import ReferenceModes

_MOST_SENSORS = 5  # of each group, that are looked for
_NOWHERE_NEAR = 1.0  # deviations. If no average has moved further, none has drifted.


@dataclass(frozen=True, eq=False)
class DriftChart:
    average: Annotated[Floats, "groups", "values"]  # of the latest rows outside any alarm
    alerted: Annotated[Floats, "variables", NOT_NEGATIVE]  # each sensor's error at the last alert

    def advance(self, grouped: Floats) -> Self:
        share = grouped.shape[1] / tuning.DRIFT_ROWS
        return replace(self, average=self.average + share * (grouped.mean(axis=1) - self.average))

    def errors(self, modes: ReferenceModes) -> Floats:
        """Those of the few sensors that best explain how far the average is out. Others get 0."""
        row, errors = self.average[:, None], np.zeros(len(self.alerted))
        if np.abs(row - modes.forecast.mean).max() < _NOWHERE_NEAR:
            return errors
        for _ in range(_MOST_SENSORS):
            row, found = modes.forecast.repair_worst(row, tuning.DRIFT_DEVIATIONS**2)
            if not found.any():
                break
            errors += modes.units.by_sensor(found)[0]
        return errors

    def readings(self, modes: ReferenceModes, shift: Floats, errors: Floats) -> Floats:
        """The actual and the expected average in the user's units, at the level of a mode."""
        units = modes.units
        actual = units.by_sensor((self.average + shift)[:, None, : units.n_members])[0]
        return units.restore(np.array([actual, actual - errors]))

    def decide(self, errors: Floats, n_rows: int) -> tuple[Self, bool]:
        """Alert if a sensor is far out for the first time, or twice as far as at the last alert."""
        sizes = np.abs(errors)
        if (sizes > np.maximum(2 * self.alerted, tuning.DRIFT_DEVIATIONS)).any():
            return replace(self, alerted=np.maximum(self.alerted, sizes)), True
        is_back = sizes < tuning.DRIFT_DEVIATIONS / 2  # so it can be alerted again
        fading = 0.5 ** (is_back * n_rows / tuning.DRIFT_HALF_LIFE)
        return replace(self, alerted=self.alerted * fading), False
