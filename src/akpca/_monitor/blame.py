"""Which sensors are behind a row's index, and what they should have read."""

from typing import Annotated, NamedTuple

import numpy as np

from akpca._base.arrays import Floats
from akpca._monitor.anchors import Settled
from akpca._monitor.forecast import Forecast, Units
from akpca._monitor.learner import Learner
from akpca._monitor.normal import Judgement, Normal

_MAX_SUSPECTS = 64  # each costs two projections
_SATURATED = 0.01
_CULPRIT = 25.0  # a drop in the distance that chance does not give: five standard deviations


class Blame(NamedTuple):
    """Of one row, or summed over several. The arrays have one value for each variable."""

    drops: Annotated[Floats, "variables"]
    deviations: Annotated[Floats, "variables"]
    total: float

    @classmethod
    def none(cls, n_variables: int) -> "Blame":
        return cls(np.zeros(n_variables), np.zeros(n_variables), 0.0)

    @property
    def is_saturated(self) -> bool:
        """Far from all that the kernel knows, no single variable brings a row back."""
        return bool(self.total > 1 and self.drops.max() < _SATURATED * self.total)

    @property
    def contributions(self) -> Floats:
        return self.deviations if self.is_saturated else self.drops

    def plus(self, other: "Blame") -> "Blame":
        return Blame(
            self.drops + other.drops, self.deviations + other.deviations, self.total + other.total
        )


def blame(normal: Normal, judged: Judgement, row: int, present: np.ndarray) -> Blame:
    """Each variable's share of the row's index: what goes when it is put right, with its lags.

    It is by the chart that finds the row stranger, unless the kernel has saturated.
    """
    place, forecast = judged.indices[row]
    learner, point = normal.learner, judged.points[row]
    shares = forecast_shares(normal.forecast, normal.anchors.units, judged.row(row).rows)
    deviations = np.abs(point - learner.mean).reshape(-1, len(present)).max(axis=0) * present
    if place > min(forecast, 1.0):
        by_place = _place_shares(learner, point, deviations, present)
        if place > forecast or by_place.max() < _SATURATED:
            shares = by_place
    total = float(max(place, forecast))
    return Blame(total * shares * present, deviations, total)


def forecast_shares(forecast: Forecast, units: Units, row: Floats) -> Floats:
    forecast = forecast.blunted_for(row)
    drops = units.by_sensor(forecast.repairs(row).drops)[0]
    return drops / (forecast.joint_distances(row)[0] or 1.0)


def expected(normal: Normal, settled: Settled) -> Floats:
    """What each sensor should read, given the others, in the user's units."""
    forecast, units = normal.forecast, normal.anchors.units
    repaired = _repaired(forecast, settled.rows)
    values = (repaired + settled.shifts)[:, :, : units.groups.shape[1]]
    return units.restored(units.by_sensor(values - forecast.likely_errors(repaired)))


def foretold(normal: Normal, judged: Judgement, span: slice) -> Floats:
    """The same for a chart, in deviations: it has none of a sensor's own noise."""
    forecast, units = normal.forecast, normal.anchors.units
    rows, shifts = (part[:, span] for part in judged.settled)
    errors, is_misled = judged.errors[span], judged.worst_drops[span] > _CULPRIT
    if is_misled.any():
        rows, errors = rows.copy(), errors.copy()
        rows[:, is_misled] = _repaired(forecast, rows[:, is_misled])
        errors[is_misled] = units.by_sensor(forecast.repairs(rows[:, is_misled]).errors)
    n_members = units.groups.shape[1]
    return units.by_sensor(rows[:, :, :n_members] + shifts[:, :, :n_members]) - errors


def _repaired(forecast: Forecast, rows: Floats) -> Floats:
    """With the sensors that are plainly wrong put right, or they would mislead their neighbours."""
    repaired, _ = forecast.without_worst(rows, _CULPRIT)
    has_more = forecast.repairs(repaired).drops.max(axis=2, keepdims=True) > _CULPRIT
    if has_more.any():
        return np.where(has_more, forecast.without_culprits(rows, _CULPRIT), repaired)
    return repaired


def _place_shares(learner: Learner, row: Floats, deviations: Floats, present: np.ndarray) -> Floats:
    """Averaged over two ideas of right: a variable's mean, and what the others expect of it."""
    columns = np.arange(len(row)).reshape(-1, len(present)).T
    surprises = learner.filler.surprises(row - learner.mean, columns)
    suspicion = np.maximum(deviations, np.abs(surprises).max(axis=1)) * present
    suspects = np.argsort(-suspicion, kind="stable")[:_MAX_SUSPECTS]

    trials = np.tile(row, (2, len(suspects), 1))
    cells = np.arange(len(suspects))[:, None], columns[suspects]
    trials[0][cells] = learner.mean[columns[suspects]]
    trials[1][cells] -= surprises[suspects]
    index = learner.index(np.vstack([row, *trials]))
    drops = np.zeros(len(present))
    drops[suspects] = np.maximum(index[0] - index[1:].reshape(2, -1).mean(axis=0), 0.0)
    return drops * present / (index[0] or 1.0)
