"""From the user's rows to the monitor's: usable columns, lags, scales and even samples."""

import numpy as np
from numpy.typing import NDArray

from akpca._arrays import Floats, Indices, Numbers, as_floats

DEFAULT_LAGS = 2
_SURVEY_ROWS = 20_000
_GROSS_RANGES = 20
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def is_sampled(positions: Indices, share: float) -> NDArray[np.bool_]:
    """Pick this share of rows evenly. A fixed stride could alias with a cycle of the process."""
    return positions * _GOLDEN_RATIO % 1 < share


def even_sample(positions: Indices, size: int) -> Indices:
    """At most `size` of these positions, in order."""
    return positions[is_sampled(np.arange(len(positions)), size / len(positions))][-size:]


def survey(rows: Numbers) -> Floats:
    """Enough of the rows to judge their columns by."""
    return as_floats(rows[even_sample(np.arange(len(rows)), _SURVEY_ROWS)])


def lagged(rows: Floats, positions: Indices, lags: int) -> Floats:
    """The rows at these positions, each followed by the `lags` rows before it, newest first."""
    return rows[positions[:, None] - np.arange(lags + 1)].reshape(-1, (lags + 1) * rows.shape[1])


def is_mostly_present(rows: Floats) -> NDArray[np.bool_]:
    return 2 * np.isnan(rows).sum(axis=1) <= rows.shape[1]


def gross_outliers(rows: Floats) -> NDArray[np.bool_]:
    """Values so far from the rest of their column that one of them would set its scale."""
    sample = survey(rows)
    sample[:, np.isnan(sample).all(axis=0)] = 0.0
    low = np.nanquantile(sample, 0.01, axis=0, method="higher")
    high = np.nanquantile(sample, 0.99, axis=0, method="lower")
    margin = np.where(high > low, _GROSS_RANGES * (high - low), np.inf)
    return (rows < low - margin) | (rows > high + margin)


def choose_lags(rows: Floats) -> int:
    """Lags help where a row says something about the next. Elsewhere they only add noise."""
    positions = even_sample(np.arange(1, len(rows)), _SURVEY_ROWS)
    centre, scale = centre_and_scale(survey(rows))
    now, before = (np.nan_to_num((rows[at] - centre) / scale) for at in (positions, positions - 1))
    correlations = np.abs((now * before).mean(axis=0))
    return DEFAULT_LAGS if correlations.max() > max(0.2, 4 / np.sqrt(len(positions))) else 0


def centre_and_scale(rows: Floats, standardize: bool = True) -> tuple[Floats, Floats]:
    """Means and standard deviations. A constant column gets a scale that any real move exceeds."""
    centre = np.nanmedian(rows, axis=0)
    offsets = rows - centre
    deviations = np.nanstd(offsets, axis=0)
    is_constant = deviations <= 1e-13 * np.abs(centre) + 1e-100
    # Rounding a constant to single precision is no move.
    hair = np.where(np.abs(centre) > 1e-90, 1e-7 * np.abs(centre), 1e-12)
    scale = np.where(is_constant, hair, deviations if standardize else 1.0)
    return centre + np.nanmean(offsets, axis=0), scale
