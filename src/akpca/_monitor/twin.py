"""What is news: a forecast chart with no guard, which learns the latest rows whatever they were."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np

from akpca._arrays import Floats
from akpca._monitor import tuning
from akpca._monitor.forecast import Forecast, Moments, Units
from akpca._monitor.limits import moving_average
from akpca._schema import POSITIVE


class News(NamedTuple):
    """Of some rows."""

    surprise: Floats  # before smoothing, and 1 at the limit
    errors: Floats  # each sensor less what the others expect of it, in deviations


@dataclass(frozen=True, eq=False)
class Twin:
    rows: Annotated[Floats, "groups", "twin rows", "values"]
    limit: Annotated[float, POSITIVE]
    n_members: Annotated[int, POSITIVE]

    @classmethod
    def for_training(cls, grouped: Floats, held_out: Floats) -> Self:
        """`held_out` are the out-of-sample innovations of the rows."""
        surprise = _surprise(held_out)
        levels = moving_average(surprise, tuning.TWIN_SMOOTHING, float(np.median(surprise)))
        limit = tuning.TWIN_MARGIN * max(float(np.quantile(levels, 0.99)), 1.0)
        return cls(grouped[:, -tuning.TWIN_ROWS :].copy(), limit, held_out.shape[2])

    @cached_property
    def forecast(self) -> Forecast:
        return Forecast.of(Moments.of(self.rows), self.n_members, 0.0, self.rows.shape[1])

    def news(self, grouped: Floats, units: Units) -> News:
        filled = self.forecast.filled(grouped)
        surprise = _surprise(self.forecast.innovations(filled)) / self.limit
        return News(surprise, units.by_sensor(self.forecast.repairs(filled).errors))

    def taught(self, grouped: Floats, random: np.random.Generator) -> Self:
        rows = np.hstack([self.rows, self.forecast.filled(grouped, random)])
        return replace(self, rows=np.ascontiguousarray(rows[:, -tuning.TWIN_ROWS :]))


def _surprise(innovations: Floats) -> Floats:
    """Many sensors that move outweigh one that spikes."""
    return tuning.SPIKE * np.log1p(innovations**2 / tuning.SPIKE).sum(axis=2).sum(axis=0)
