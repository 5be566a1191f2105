"""Finding training rows that are not normal operation, which would blind the monitor."""

import numpy as np

from akpca._base.arrays import Flags, Floats
from akpca._monitor import tuning
from akpca._monitor.detectors.limits import moving_average
from akpca._monitor.rows import find_gross_outliers, survey


def find_dirty_rows(rows: Floats) -> tuple[Flags, Flags]:
    """The rows that are abnormal even without a model, and the wild values in them."""
    is_idle = _unless_most(_idle_rows(rows))
    active = np.where(is_idle[:, None], np.nan, rows) if is_idle.any() else rows
    spans = _spans_out(active)
    is_wild = find_gross_outliers(active) | (spans > tuning.ABSURD_SPANS)
    is_far = (spans > tuning.FAR_SPANS).mean(axis=1) >= tuning.FAR_SHARE
    is_dirty = is_idle | is_far | is_wild.any(axis=1)
    return (is_dirty if _unless_most(is_dirty).any() else is_idle), is_wild


def _unless_most(flags: Flags) -> Flags:
    """If hardly any rows would be left, they are all there is to learn from."""
    return flags & (np.count_nonzero(~flags) >= 2 * tuning.MIN_ROWS)


def _idle_rows(rows: Floats) -> Flags:
    """Runs of identical rows: a machine at rest, or a logger that repeats itself."""
    is_same = (rows[1:] == rows[:-1]) | (np.isnan(rows[1:]) & np.isnan(rows[:-1]))
    runs = np.cumsum(np.append(False, ~is_same.all(axis=1)))
    lengths = np.bincount(runs)
    # Relative to the usual run, since slow sensors repeat their values all the time.
    longest = tuning.IDLE_ROWS * np.median(lengths)
    return (lengths[runs] >= longest) & ~np.isnan(rows).all(axis=1)


def find_dirty_stretches(index: Floats, smoothing: float) -> Flags:
    """Where an out-of-sample index is far above its usual level, smoothed from either side."""
    usual = float(np.median(index))
    forwards = moving_average(index, smoothing, usual)
    backwards = moving_average(index[::-1], smoothing, usual)[::-1]
    limit = tuning.DIRTY_LEVEL * np.quantile(forwards, 0.9)
    return np.minimum(forwards, backwards) > limit


def _spans_out(rows: Floats) -> Floats:
    """Each value's distance from its column's median, in spans from its 5% to its 95% quantile."""
    sample = survey(rows)
    sample[:, np.isnan(sample).all(axis=0)] = 0.0
    low, median, high = np.nanquantile(sample, [0.05, 0.5, 0.95], axis=0)
    is_varying = high - low > 1e-13 * np.abs(median) + 1e-100
    return np.abs(rows - median) / np.where(is_varying, high - low, np.inf)
