"""Which sensors are behind a row's index, and what they should have read.

To repair a sensor is to give it, and its lags, the values that the other sensors expect.
"""

from typing import Annotated, NamedTuple

import numpy as np

from akpca._base.arrays import Flags, Floats
from akpca._monitor.detectors.adaptive_chart import AdaptiveChart
from akpca._monitor.detectors.forecast import Forecast, Units
from akpca._monitor.detectors.modes import Aligned
from akpca._monitor.detectors.reference import ReferenceModel, ReferenceScores

_MAX_SUSPECTS = 64  # each costs two projections
_SATURATED = 0.01  # of the index: if no repair takes off more, the kernel has saturated


class Contributions(NamedTuple):
    """Of one row, or summed over several. The arrays have one value for each variable."""

    drops: Annotated[Floats, "variables"]  # in the index, if the variable is repaired
    deviations: Annotated[Floats, "variables"]
    total: float  # the index

    @classmethod
    def of(cls, shares: Floats) -> "Contributions":
        return cls(shares, shares, 1.0)

    @property
    def is_saturated(self) -> bool:
        """Far from all that the kernel knows, no single repair brings a row back."""
        return bool(self.total > 1 and self.drops.max() < _SATURATED * self.total)

    @property
    def values(self) -> Floats:
        return self.deviations if self.is_saturated else self.drops

    def plus(self, other: "Contributions") -> "Contributions":
        return Contributions(
            self.drops + other.drops, self.deviations + other.deviations, self.total + other.total
        )


def find_contributions(
    reference: ReferenceModel, scores: ReferenceScores, row: int, is_present: Flags
) -> Contributions:
    """By the chart with the higher index, or by the T²/SPE chart if that has saturated."""
    by_kernel, by_forecast = scores.kernel[row], scores.forecast[row]
    chart, point = reference.adaptive_chart, scores.points[row]
    aligned = scores.aligned.row(row)
    shares = forecast_shares(reference.forecast, reference.modes.units, aligned.rows)
    deviations = np.abs(point - chart.mean).reshape(-1, len(is_present)).max(axis=0) * is_present
    if by_kernel > min(by_forecast, 1.0):
        kernel_shares = _kernel_shares(chart, point, deviations, is_present)
        if by_kernel > by_forecast or kernel_shares.max() < _SATURATED:
            shares = kernel_shares
    total = float(max(by_kernel, by_forecast))
    return Contributions(total * shares * is_present, deviations, total)


def forecast_shares(forecast: Forecast, units: Units, row: Floats) -> Floats:
    """The share of one grouped row's distance that repairing each sensor takes off."""
    forecast = forecast.regularize_for(row)
    drops = units.by_sensor(forecast.repairs(row).drops)[0]
    return drops / (forecast.joint_distances(row)[0] or 1.0)


def expected_values(reference: ReferenceModel, aligned: Aligned) -> Floats:
    """What each sensor should read, given the others, in the user's units."""
    forecast, units = reference.forecast, reference.modes.units
    repaired = forecast.repair(aligned.rows)  # a wrong sensor would distort the others
    values = (repaired + aligned.shifts)[:, :, : units.n_members]
    return units.restore(units.by_sensor(values - forecast.likely_errors(repaired)))


def _kernel_shares(
    chart: AdaptiveChart, row: Floats, deviations: Floats, is_present: Flags
) -> Floats:
    """The mean of two trials: a variable set to its mean, and to what the others expect of it."""
    columns = np.arange(len(row)).reshape(-1, len(is_present)).T
    residuals = chart.donors.residuals(row - chart.mean, columns)
    suspicion = np.maximum(deviations, np.abs(residuals).max(axis=1)) * is_present
    suspects = np.argsort(-suspicion, kind="stable")[:_MAX_SUSPECTS]

    trials = np.tile(row, (2, len(suspects), 1))
    cells = np.arange(len(suspects))[:, None], columns[suspects]
    trials[0][cells] = chart.mean[columns[suspects]]
    trials[1][cells] -= residuals[suspects]
    index = chart.index(np.vstack([row, *trials]))
    drops = np.zeros(len(is_present))
    drops[suspects] = np.maximum(index[0] - index[1:].reshape(2, -1).mean(axis=0), 0.0)
    return drops * is_present / (index[0] or 1.0)
