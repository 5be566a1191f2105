"""Keeping a few wild values out of a kernel's scales and gamma.

One reading of 10,000 in a column near 1 would inflate that column's standard deviation so much
that its real changes no longer count, and the scales stay fixed long after the reading has gone.
"""

import math

import numpy as np

from akpca._base.arrays import Flags, Floats
from akpca._core.rows import Rows, filled_columns, is_sparse

# How many values at each end of a column may be wild: this share of them, or a handful...
_EXTREME_SHARE, _HANDFUL = 0.005, 5
# ...but only one in so many. Fewer rows than this do not show what is usual.
_ROWS_FOR_EACH_EXTREME = 10
# A wild value lies beyond the others by so many times their range: 25 deviations or more.
_WILD_RANGES = 10


def replace_wild_values(rows: Rows) -> Rows:
    """Put its column's median in place of each wild value. Rows with none are not copied.

    >>> rows = np.append(np.linspace(0, 2, 20), 1e4)[:, None]
    >>> float(replace_wild_values(rows).max())
    2.0
    """
    if rows.shape[0] < _ROWS_FOR_EACH_EXTREME:
        return rows
    # In a sparse column that is mostly empty, a rare value is the signal.
    columns = filled_columns(rows) if is_sparse(rows) else np.arange(rows.shape[1])
    values = rows[:, columns].toarray() if is_sparse(rows) else rows
    places, among = np.nonzero(_find_wild(values))
    if not len(places):
        return rows
    result = rows.tolil() if is_sparse(rows) else rows.copy()
    result[places, columns[among]] = np.median(values, axis=0)[among]
    return result.tocsr() if is_sparse(rows) else result


def _find_wild(values: Floats) -> Flags:
    n_rows = len(values)
    n_extreme = max(math.ceil(_EXTREME_SHARE * n_rows), _HANDFUL)
    n_extreme = min(n_extreme, n_rows // _ROWS_FOR_EACH_EXTREME)
    low, high = np.sort(values, axis=0)[[n_extreme, -1 - n_extreme]]
    # A column that is otherwise constant has only its level to judge by, and at 0 it has nothing.
    usual_range = np.where(high > low, high - low, np.abs(high))
    reach = np.where(usual_range > 0, _WILD_RANGES * usual_range, np.inf)
    return (values < low - reach) | (values > high + reach)
