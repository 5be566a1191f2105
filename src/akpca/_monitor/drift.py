"""Sensors that creep. The window follows them, so they show only against the anchors."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.constraints import NOT_NEGATIVE
from akpca._monitor import tuning
from akpca._monitor.anchors import Anchors

_MOST_SENSORS = 5  # of each group, that are looked for


@dataclass(frozen=True, eq=False)
class Drift:
    average: Annotated[Floats, "groups", "values"]  # of the latest rows outside any alarm
    announced: Annotated[Floats, "variables", NOT_NEGATIVE]  # each sensor's error at the time

    @classmethod
    def none(cls, anchors: Anchors) -> Self:
        return cls(anchors.training.mean, np.zeros(len(anchors.units.centre)))

    def after(self, grouped: Floats) -> Self:
        share = grouped.shape[1] / tuning.DRIFT_ROWS
        return replace(self, average=self.average + share * (grouped.mean(axis=1) - self.average))

    def errors(self, anchors: Anchors) -> Floats:
        """Of the sensors that best explain the average's distance from the anchors; else 0."""
        row, errors = self.average[:, None], np.zeros(len(self.announced))
        for _ in range(_MOST_SENSORS):
            row, found = anchors.forecast.without_worst(row, tuning.DRIFT_DEVIATIONS**2)
            if not found.any():
                break
            errors += anchors.units.by_sensor(found)[0]
        return errors

    def readings(self, anchors: Anchors, shift: Floats, errors: Floats) -> Floats:
        """In the user's units: the average at this accepted level, and that less these errors."""
        units = anchors.units
        actual = units.by_sensor((self.average + shift)[:, None, : units.groups.shape[1]])[0]
        return units.restored(np.array([actual, actual - errors]))

    def news(self, errors: Floats, n_rows: int) -> tuple[Self, bool]:
        """Whether a sensor is far out for the first time, or twice as far as when last told."""
        sizes = np.abs(errors)
        if (sizes > np.maximum(2 * self.announced, tuning.DRIFT_DEVIATIONS)).any():
            return replace(self, announced=np.maximum(self.announced, sizes)), True
        is_back = sizes < tuning.DRIFT_DEVIATIONS / 2  # so it can be told again
        fading = 0.5 ** (is_back * n_rows / tuning.DRIFT_HALF_LIFE)
        return replace(self, announced=self.announced * fading), False
