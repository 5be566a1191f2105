"""What is news: a forecast chart with no guard, which learns the latest rows whatever they were."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.constraints import POSITIVE, Cache
from akpca._monitor import tuning
from akpca._monitor.forecast import Forecast, Moments, Units
from akpca._monitor.limits import moving_average

_ROUNDING_SAFE = 100.0  # deviations: a larger value would leave its rounding behind in the moments


class News(NamedTuple):
    """Of some rows."""

    surprise: Floats  # before smoothing, and 1 at the limit
    errors: Floats  # each sensor less what the others expect of it, in deviations


@dataclass(frozen=True, eq=False)
class Twin:
    rows: Annotated[Floats, "groups", "twin rows", "values"]
    limit: Annotated[float, POSITIVE]
    n_members: Annotated[int, POSITIVE]
    cache: Annotated[Moments | None, Cache(version=1)] = None  # of the rows, kept up as they pass

    @classmethod
    def for_training(cls, grouped: Floats, held_out: Floats) -> Self:
        """`held_out` are the out-of-sample innovations of the rows."""
        surprise = _surprise(held_out)
        levels = moving_average(surprise, tuning.TWIN_SMOOTHING, float(np.median(surprise)))
        limit = tuning.TWIN_MARGIN * max(float(np.quantile(levels, 0.99)), 1.0)
        return cls(grouped[:, -tuning.TWIN_ROWS :].copy(), limit, held_out.shape[2])

    @cached_property
    def forecast(self) -> Forecast:
        return Forecast.of(self._moments, self.n_members, 0.0, self.rows.shape[1])

    def news(self, grouped: Floats, units: Units) -> News:
        filled = self.forecast.filled(grouped)
        surprise = _surprise(self.forecast.innovations(filled)) / self.limit
        return News(surprise, units.by_sensor(self.forecast.repairs(filled).errors))

    def taught(self, grouped: Floats, random: np.random.Generator) -> Self:
        arrivals = self.forecast.filled(grouped, random)
        n_rows = self.rows.shape[1] + arrivals.shape[1]
        n_leaving = max(n_rows - tuning.TWIN_ROWS, 0)
        leavers, stayers = np.split(self.rows, [n_leaving], axis=1)
        moments = self._moments.pooled(Moments.of(arrivals), arrivals.shape[1] / n_rows)
        if n_leaving:
            moments = moments.pooled(Moments.of(leavers), -n_leaving / (n_rows - n_leaving))
        is_safe = np.abs(leavers).max(initial=0.0) <= _ROUNDING_SAFE
        return replace(
            self, rows=np.hstack([stayers, arrivals]), cache=moments if is_safe else None
        )

    @cached_property
    def _moments(self) -> Moments:
        return self.cache or Moments.of(self.rows)


def _surprise(innovations: Floats) -> Floats:
    """Many sensors that move outweigh one that spikes."""
    return tuning.SPIKE * np.log1p(innovations**2 / tuning.SPIKE).sum(axis=2).sum(axis=0)
