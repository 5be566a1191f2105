"""What calibration yields: the units of a row, the first model, and the index with its limit."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from akpca._arrays import Floats
from akpca._core.subspace import Projection, Subspace
from akpca._schema import POSITIVE

_LARGEST_DEVIATION = 1e9  # further out is no more alarming, and a polynomial would overflow
_LARGEST_MEMORY = 4.0  # in limits
_T2_WEIGHT = 0.25  # the lesser part: under a narrow kernel, T² falls for a large fault


def standardised(rows: Floats, centre: Floats, scale: Floats) -> Floats:
    deviations = (rows - centre) / scale
    return np.minimum(np.maximum(deviations, -_LARGEST_DEVIATION), _LARGEST_DEVIATION)


def smoothed(memory: float, index: float, weight: float) -> tuple[float, float]:
    """One step of the moving average, and what it carries to the next row.

    A spike counts in full at once but is remembered as a modest one, so that its alarm ends soon.
    """
    past = (1 - weight) * memory
    return past + weight * index, past + weight * min(index, _LARGEST_MEMORY)


@dataclass(frozen=True, eq=False)
class Baseline:
    """Normal operation as calibrated. `subspace` takes standardised rows with their lags."""

    centre: Annotated[Floats, "features"]
    scale: Annotated[Floats, "features", POSITIVE]
    subspace: Subspace
    t2_mean: Annotated[float, POSITIVE]
    spe_mean: Annotated[float, POSITIVE]
    limit: Annotated[float, POSITIVE]

    @property
    def typical(self) -> float:
        """The mean index of normal rows."""
        return min(1 / self.limit, 1.0)

    def standardised(self, rows: Floats) -> Floats:
        return standardised(rows, self.centre, self.scale)

    def index(self, projection: Projection) -> Floats:
        """Before smoothing, and 1 at the limit."""
        t2, spe = projection.t2 / self.t2_mean, projection.spe / self.spe_mean
        return (_T2_WEIGHT * t2 + (1 - _T2_WEIGHT) * spe) / self.limit
