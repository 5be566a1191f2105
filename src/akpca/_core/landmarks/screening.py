"""Keeping a group of outliers from hiding, by inflating a column's scale or by being learned."""

import numpy as np

from akpca._base.arrays import Flags, Floats
from akpca._core.neighbours import Surroundings
from akpca._core.rows import Rows, is_sparse

# A column's usual range leaves out the contamination at each end, within these bounds.
_END_SHARES = 0.1, 0.25
_FEWEST_ROWS = 10  # that show a usual range
_FAR_RANGES = 3.0  # beyond the usual range. In a normal column that is 9 deviations from the mean.
# That holds only if a column's middle half takes this share of the range. One that is nearly always
# the same, such as a pixel at an image's edge, needs its rare values, so only a gap marks far ones.
_LEAST_MIDDLE = 0.25
_GAP_RANGES = 1.25  # of the values below a gap. At 1, the step from 1 to 2 in a count would be one.
_HARMLESS_SHARE = 0.015  # fewer values than this stand 8 deviations out, even if they set the scale
_FENCE = 3.0  # Tukey's "far out": so many interquartile ranges above the upper quartile
_TWIN_GAP = 0.5  # a row has a twin if one is nearer than this times the usual nearest neighbour
_EDGE_RATIO = 1.1  # of reaches. Among evenly spread rows it stays near 1.
_CLEAR_RATIO = 3.0  # of reaches. It sets a row apart even where heavy tails make it common.
_ROUNDING = 1e-9


def replace_far_values(rows: Rows, contamination: float) -> Rows:
    """Put its column's median in place of each far value.

    >>> rows = np.append(np.linspace(0, 2, 20), [50, 50])[:, None]
    >>> float(replace_far_values(rows, 0.1).max())
    2.0
    """
    if rows.shape[0] < _FEWEST_ROWS:
        return rows
    share = float(np.clip(contamination, *_END_SHARES))
    if not is_sparse(rows):
        return _replace_in_dense(rows, share)
    from scipy.sparse import hstack

    n_filled = np.bincount(rows.indices, minlength=rows.shape[1])
    is_varied = 4 * n_filled >= rows.shape[0] - 1  # in the others, a rare value is the signal
    varied, others = np.flatnonzero(is_varied), np.flatnonzero(~is_varied)
    parts = type(rows)(_replace_in_dense(rows[:, varied].toarray(), share)), rows[:, others]
    return hstack(parts, format="csr")[:, np.argsort(np.append(varied, others))]


def find_remote(around: Surroundings, count: int) -> Flags:
    """The rows that lie apart, alone or in a group of up to `count`.

    Such a row must reach far for its `count` neighbours, and much farther than the last of them
    does. In a larger cluster, however loose, the neighbours reach as far as the row itself.
    """
    gaps, reaches, farthest, _ = around
    theirs, endless = reaches[farthest], np.where(reaches > 0, np.inf, 0.0)
    ratios = np.divide(reaches, theirs, out=endless, where=theirs > 0)
    is_apart = _is_far_out(reaches) & (_is_far_out(ratios) | (ratios > _CLEAR_RATIO))
    # Twins would explain each other perfectly, so for them it is enough to be among the farthest.
    usual_gap = np.median(gaps[gaps > 0]) if gaps.any() else 0.0  # copies say nothing of it
    has_twin = gaps < _TWIN_GAP * usual_gap
    is_among_farthest = reaches > np.sort(reaches)[-1 - count] * (1 + _ROUNDING)
    return is_apart | (has_twin & is_among_farthest)


def find_outer(around: Surroundings) -> Flags:
    """The rows at the edge of the others, or beyond: they reach farther than their neighbours."""
    return around.reaches > _EDGE_RATIO * around.reaches[around.farthest]


def _is_far_out(values: Floats) -> Flags:
    telling = values[(values > 0) & (values < np.inf)]  # the others come from many copies of a row
    low, high = np.quantile(telling, [0.25, 0.75]) if len(telling) else (0.0, 0.0)
    return values > (high + _FENCE * (high - low)) * (1 + _ROUNDING)


def _replace_in_dense(values: Floats, share: float) -> Floats:
    # Round inwards, or a far value could itself move an end.
    ranks = np.ceil(np.array([share, 0.25, 0.5]) * (len(values) - 1)).astype(np.intp)
    ordered = np.sort(values, axis=0)
    (low, lower_quartile, median), (high, upper_quartile, _) = ordered[ranks], ordered[-1 - ranks]
    has_spread = upper_quartile - lower_quartile > _LEAST_MIDDLE * np.abs(high - low)
    reach = np.where(has_spread, _FAR_RANGES * (high - low), np.inf)
    highest = np.minimum(high + reach, _find_gap(ordered, ranks[0]))
    lowest = np.maximum(low - reach, -_find_gap(-ordered[::-1], ranks[0]))
    return np.where((values < lowest) | (values > highest), median, values)


def _find_gap(ordered: Floats, n_end: int) -> Floats:
    """Where, in each column's `n_end` largest, a gap begins that is wider than all below it."""
    below, above = ordered[-1 - n_end : -1], ordered[-n_end:]
    n_telling = np.cumsum(ordered != ordered[len(ordered) // 2], axis=0)[-1 - n_end : -1]
    n_above = np.arange(n_end, 0, -1)[:, None]
    is_gap = (above - below > _GAP_RANGES * (below - ordered[0])) & (n_telling >= _FEWEST_ROWS)
    is_gap &= n_above >= _HARMLESS_SHARE * len(ordered)
    return np.where(is_gap, below, np.inf).min(axis=0)
