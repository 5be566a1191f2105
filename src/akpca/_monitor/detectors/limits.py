"""Smoothing an index, and the limit that normal rows cross at a given rate."""

from typing import Annotated, NamedTuple, Self

import numpy as np
from scipy.signal import lfilter
from scipy.special import chdtri, ndtr, stdtrit

from akpca._base.arrays import Floats
from akpca._base.constraints import NOT_NEGATIVE, Within
from akpca._monitor import tuning

_CAP = 4.0  # times the limit
_FEWEST_INDEPENDENT = 30
_HEAVY_TAIL = 1.4  # the index of a curved process is more skewed than that of a Gaussian one


def smooth(average: float, index: float, weight: float) -> tuple[float, float]:
    """One step of a moving average. Returns its value, and what it carries to the next row.

    A value counts in full for its own row. It is capped before it is carried on, so one spike
    raises an alarm for a few rows and not for hundreds.
    """
    past = (1 - weight) * average
    return past + weight * index, past + weight * (index if index < _CAP else _CAP)


def moving_average(index: Floats, weight: float, start: float) -> Floats:
    return lfilter([weight], [1, weight - 1], index - start) + start


def cap_glitches(values: Floats) -> Floats:
    """A few wild rows in training must not lift the limit above real faults."""
    return np.minimum(values, 3 * np.quantile(values, 0.99) or np.inf)


class Tail(NamedTuple):
    """The smoothed index of normal rows, as a shifted and scaled χ² distribution."""

    mean: Annotated[float, NOT_NEGATIVE]
    deviation: Annotated[float, NOT_NEGATIVE]
    n_independent: Annotated[float, Within(2)]

    @classmethod
    def of(cls, index: Floats, smoothing: float) -> Self:
        levels = moving_average(index, smoothing, index.mean())
        upper = np.quantile(levels, 0.75)
        quiet, loud = tuning.QUIET_LEVEL * upper, tuning.LOUD_LEVEL * upper
        levels = levels[(levels >= quiet) & (levels <= loud)]
        mean, variance = float(levels.mean()), float(levels.var())
        if variance <= 1e-12 * mean**2:
            return cls(mean, 0.0, _FEWEST_INDEPENDENT)
        persistence = (levels[1:] - mean) @ (levels[:-1] - mean) / (len(levels) * variance)
        n_independent = len(levels) * (1 - persistence) / (1 + persistence)
        return cls(mean, variance**0.5, max(float(n_independent), _FEWEST_INDEPENDENT))

    def limit(self, false_alarm_rate: float, smoothing: float) -> float:
        if not self.deviation:
            return 2.0
        # A slow index shows few independent values, so allow for their chance as Student's t does.
        n = self.n_independent
        deviate = stdtrit(n - 1, false_alarm_rate) * np.sqrt(1 + 1 / n)
        # A moving average of χ² values is more skewed than a χ² with its mean and variance.
        averaging = (2 - smoothing) ** 2 / (3 - 3 * smoothing + smoothing**2)
        skew = _HEAVY_TAIL * averaging * 2 * self.deviation / self.mean
        freedom = 8 / skew**2
        quantile = (chdtri(freedom, max(ndtr(deviate), 1e-300)) - freedom) / np.sqrt(2 * freedom)
        return float(max(self.mean + quantile * self.deviation, 1e-6))
