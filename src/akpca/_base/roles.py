"""What a numeric column is, by how it behaves. All sources of rows share these rules."""

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.batch import Role
from akpca._base.time import Times

TURN = 360.0
_NEAR_NORTH = 30.0  # degrees: a crossing starts and ends within this
_LONG_STEP = 2.0  # times the longest ordinary step: a longer one is a failure, and no crossing
_RISING = 0.99  # of a counter's steps
_JITTER = 0.05  # of a clock's step
_EPOCH = 1e9  # seconds from 1970 to 2001


def infer_roles(rows: Floats, times: Times | None = None) -> list[Role]:
    """A role for each column of consecutive rows, which may have gaps."""
    is_in_range = np.count_nonzero((rows < 0) | (rows > TURN), axis=0) == 0
    n_jumps = (np.abs(np.diff(rows, axis=0)) > TURN / 2).sum(axis=0)
    n_crossings = crosses_north(rows, longest_crossing(rows)).sum(axis=0)
    # A drop to 0 from near 360 may be chance, but not most of a column's jumps.
    is_angle = is_in_range & (n_crossings > 0) & (3 * n_crossings >= n_jumps)
    roles = []
    for i, column in enumerate(rows.T):
        if _is_counter(column[~np.isnan(column)]):
            roles.append(Role.COUNTER)
        elif is_angle[i]:
            roles.append(Role.ANGLE)
        else:
            roles.append(Role.POSSIBLE_ANGLE if is_in_range[i] else Role.SENSOR)
    return roles


def longest_crossing(rows: Floats) -> Floats:
    """For each column, the longest step over north that would still be a smooth one."""
    steps = np.abs(np.diff(rows, axis=0))
    return _LONG_STEP * np.where(steps <= TURN / 2, steps, 0.0).max(axis=0, initial=0.0)


def crosses_north(rows: Floats, longest: Floats) -> np.ndarray:
    """For each step from one row to the next, and each column."""
    low, high = np.minimum(rows[1:], rows[:-1]), np.maximum(rows[1:], rows[:-1])
    is_at_north = (low >= 0) & (low < _NEAR_NORTH) & (high <= TURN) & (high > TURN - _NEAR_NORTH)
    return is_at_north & (low + TURN - high < longest)


def _is_counter(values: Floats) -> bool:
    """It rises with nearly every row, and not as a sensor that warms up does."""
    steps = np.diff(values)
    if not len(steps) or np.mean(steps > 0) < _RISING:
        return False
    low, high = np.quantile(steps, [0.25, 0.75])
    is_regular = high - low <= _JITTER * high
    return bool(is_regular or (values % 1 == 0).all() or values.min() >= _EPOCH)
