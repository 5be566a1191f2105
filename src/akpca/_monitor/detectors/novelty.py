"""The detector that says whether a row is unlike the latest rows, normal or not.

It is a forecast chart that learns every row, so it gets used to a standing fault, and notices
when something else happens.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.constraints import POSITIVE, Cache
from akpca._monitor import tuning
from akpca._monitor.detectors.base import Detector, Scores
from akpca._monitor.detectors.forecast import Forecast, Moments, Units
from akpca._monitor.detectors.limits import moving_average

# Deviations. Taking a larger value out of the moments again would leave its rounding error behind.
_ROUNDING_SAFE = 100.0


@dataclass(frozen=True, eq=False)
class NoveltyDetector(Detector):
    units: Units
    rows: Annotated[Floats, "groups", "novelty rows", "values"]
    limit: Annotated[float, POSITIVE]
    cache: Annotated[Moments | None, Cache(version=1)] = None  # of the rows, updated as they pass

    @classmethod
    def train(cls, units: Units, grouped: Floats, held_out: Floats) -> Self:
        """`held_out` are the out-of-sample innovations of the rows."""
        surprise = _surprise(held_out)
        levels = moving_average(surprise, tuning.NOVELTY_SMOOTHING, float(np.median(surprise)))
        limit = tuning.NOVELTY_MARGIN * max(float(np.quantile(levels, 0.99)), 1.0)
        return cls(units, grouped[:, -tuning.NOVELTY_ROWS :].copy(), limit)

    @cached_property
    def forecast(self) -> Forecast:
        return Forecast.of(self._moments, self.units.n_members, 0.0, self.rows.shape[1])

    def score(self, rows: Floats) -> Scores:
        filled = self.forecast.fill_gaps(self.units.group(rows))
        index = _surprise(self.forecast.innovations(filled)) / self.limit
        return Scores(index, self.units.by_sensor(self.forecast.repairs(filled).errors))

    def learn(self, rows: Floats, seed: int) -> Self:
        arrivals = self.forecast.fill_gaps(self.units.group(rows), np.random.default_rng(seed))
        n_rows = self.rows.shape[1] + arrivals.shape[1]
        n_leaving = max(n_rows - tuning.NOVELTY_ROWS, 0)
        leavers, stayers = np.split(self.rows, [n_leaving], axis=1)
        moments = self._moments.pool(Moments.of(arrivals), arrivals.shape[1] / n_rows)
        if n_leaving:
            moments = moments.pool(Moments.of(leavers), -n_leaving / (n_rows - n_leaving))
        is_safe = np.abs(leavers).max(initial=0.0) <= _ROUNDING_SAFE
        return replace(
            self, rows=np.hstack([stayers, arrivals]), cache=moments if is_safe else None
        )

    @cached_property
    def _moments(self) -> Moments:
        return self.cache or Moments.of(self.rows)


def _surprise(innovations: Floats) -> Floats:
    """A sum of squares in which many sensors that move outweigh one that spikes."""
    return tuning.SPIKE * np.log1p(innovations**2 / tuning.SPIKE).sum(axis=2).sum(axis=0)
