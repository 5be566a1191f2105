"""Small tools for tables of rows: lags, scales, folds and even samples."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from akpca._base.arrays import Floats, Indices, Numbers, as_floats
from akpca._monitor import tuning

DEFAULT_LAGS = 2
_SURVEY_ROWS = 20_000
_GROSS_RANGES = 20
_STEP_DIGITS = 7  # above rounding, and below any noise
_LEAST_REPLAY = 50  # rows: coarse sensors repeat shorter runs by chance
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


def add_lags(rows: Floats, positions: Indices, lags: int, runs: Indices | None = None) -> Floats:
    """The rows at these positions, each followed by the `lags` rows before it, newest first.

    `runs` gives each row a number. A lag with another number than its row is a gap.
    """
    sources = np.maximum(positions[:, None] - np.arange(lags + 1), 0)
    lagged = rows.take(sources, axis=0)
    if runs is not None:
        lagged[runs[sources] != runs[positions, None]] = np.nan
    return lagged.reshape(-1, (lags + 1) * rows.shape[1])


def is_mostly_present(rows: Floats) -> NDArray[np.bool_]:
    return 2 * np.isnan(rows).sum(axis=1) <= rows.shape[1]


def find_gross_outliers(rows: Floats) -> NDArray[np.bool_]:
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
    centre, scale, _ = Scales.of(survey(rows))
    now, before = (np.nan_to_num((rows[at] - centre) / scale) for at in (positions, positions - 1))
    correlations = np.abs((now * before).mean(axis=0))
    return DEFAULT_LAGS if correlations.max() > max(0.2, 4 / np.sqrt(len(positions))) else 0


def split_folds(
    probes: Indices, support: Indices, lags: int, n_folds: int = tuning.FOLDS
) -> Iterator[tuple[Indices, NDArray]]:
    """Stretches of the probes' positions, and for each the support rows that lie apart from it."""
    for stretch in np.array_split(np.unique(probes), n_folds):
        first, last = stretch[[0, -1]]
        overlap = min(lags, len(stretch))
        fold = np.flatnonzero((probes >= first) & (probes <= last))
        yield fold, (support < first - overlap) | (support > last + overlap)


def find_originals(deviations: Floats) -> Indices:
    """Each row's own number or, in a stretch that repeats an earlier one, that of its original.

    Exports that overlap repeat their rows, and a copy must be held out with its original.
    """
    weights = np.random.default_rng(0).normal(size=deviations.shape[1])
    steps = np.diff(np.nan_to_num(deviations) @ weights, prepend=np.inf).round(_STEP_DIGITS)
    _, firsts, kinds = np.unique(steps, return_index=True, return_inverse=True)
    numbers = np.arange(len(steps))
    delays = numbers - firsts[kinds]
    runs = np.cumsum(np.diff(delays, prepend=0) != 0)
    return numbers - delays * (np.bincount(runs)[runs] >= _LEAST_REPLAY)


class Scales(NamedTuple):
    centre: Floats
    scale: Floats  # a constant column gets one that any real move exceeds
    is_constant: NDArray[np.bool_]

    @classmethod
    def of(cls, rows: Floats) -> Self:
        rows = rows[~np.isnan(rows).all(axis=1)]
        rows[:, np.isnan(rows).all(axis=0)] = 0.0
        median = np.nanmedian(rows, axis=0)
        offsets = rows - median
        deviations = np.nanstd(offsets, axis=0)
        is_constant = deviations <= 1e-13 * np.abs(median) + 1e-100
        within = np.quantile([_spread(part) for part in np.array_split(offsets, 8)], 0.7, axis=0)
        # A sensor that is mostly at rest has no usual spread to go by.
        n_moves = (np.abs(np.diff(offsets, axis=0)) > 0).sum(axis=0)
        has_usual = (within > deviations / tuning.KNEE) | (2 * n_moves > len(rows)) & (within > 0)
        has_levels = has_usual & (deviations > tuning.LEVELS_APART * within)
        capped = np.where(has_levels, within, deviations)
        # Rounding a constant to single precision is no move.
        rounding = np.where(np.abs(median) > 1e-90, 1e-7 * np.abs(median), 1e-12)
        centre = median + np.nanmean(offsets, axis=0)
        return cls(centre, np.where(is_constant, rounding, capped), is_constant)


def _spread(rows: Floats) -> Floats:
    """Standard deviations, and 0 for a column with no value."""
    n_present = np.maximum((~np.isnan(rows)).sum(axis=0), 1)
    centred = rows - np.nansum(rows, axis=0) / n_present
    return np.sqrt(np.nansum(centred**2, axis=0) / n_present)
