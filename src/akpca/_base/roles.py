"""What a numeric column is, by how it behaves. All sources of rows share these rules."""

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.batch import Role
from akpca._base.time import DAY, HOUR, NO_TIME, Nanoseconds, Times

TURN = 360.0
_NEAR_NORTH = 30.0  # degrees: a crossing starts and ends within this
_LONG_STEP = 2.0  # times the longest ordinary step: a longer one is a failure, and no crossing
_RISING = 0.99  # of a counter's steps
_JITTER = 0.05  # of a clock's step
_EPOCH = 1e9  # seconds from 1970 to 2001
_FEWEST_RISES = 100  # without one fall, for a total that has not been reset yet
_ROUGH = 0.01  # of its usual step, by which the steps of such a total differ
_FEWEST_DAILY_RISES = 5  # for each reset: a switch that is turned off at midnight is no total
_ON_TIME = 0.8  # of a total's resets; summer time may move the others


def infer_roles(rows: Floats, times: Times | None = None) -> list[Role]:
    """A role for each column of consecutive rows, which may have gaps."""
    is_in_range = np.count_nonzero((rows < 0) | (rows > TURN), axis=0) == 0
    steps = np.diff(rows, axis=0)
    n_jumps = (np.abs(steps) > TURN / 2).sum(axis=0)
    n_crossings = crosses_north(rows, longest_crossing(rows)).sum(axis=0)
    # A drop to 0 from near 360 may be chance, but not most of a column's jumps.
    is_angle = is_in_range & (n_crossings > 0) & (3 * n_crossings >= n_jumps)
    seldom_falls = (steps < 0).sum(axis=0) <= (steps > 0).sum(axis=0) / _FEWEST_DAILY_RISES
    roles = []
    for i, column in enumerate(rows.T):
        if seldom_falls[i] and _counts_up(column, times):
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
    is_jump = np.abs(rows[1:] - rows[:-1]) + longest > TURN
    if not np.count_nonzero(is_jump):
        return is_jump
    low, high = np.minimum(rows[1:], rows[:-1]), np.maximum(rows[1:], rows[:-1])
    is_at_north = (low >= 0) & (low < _NEAR_NORTH) & (high <= TURN) & (high > TURN - _NEAR_NORTH)
    return is_at_north & (low + TURN - high < longest)


def _counts_up(column: Floats, times: Times | None) -> bool:
    is_known, walls = ~np.isnan(column), None
    if times and times.is_dated:
        is_known &= times.nanoseconds != NO_TIME
        walls = times.on_the_wall[is_known]
    return _is_counter(column[is_known]) or _is_total(column[is_known], walls)


def _is_counter(values: Floats) -> bool:
    """It rises with nearly every row, and not as a sensor that warms up does."""
    steps = np.diff(values)
    if not len(steps) or np.mean(steps > 0) < _RISING:
        return False
    low, high = np.quantile(steps, [0.25, 0.75])
    is_regular = high - low <= _JITTER * high
    return bool(is_regular or (values % 1 == 0).all() or values.min() >= _EPOCH)


def _is_total(values: Floats, walls: Nanoseconds | None) -> bool:
    """It never falls, except to start anew at the same hour of each day."""
    steps = np.diff(values)
    falls, n_rises = np.flatnonzero(steps < 0), np.count_nonzero(steps > 0)
    if not len(falls):
        if n_rises < _FEWEST_RISES:
            return False
        early, late = (half.sum() for half in np.array_split(steps, 2))
        is_rough = np.abs(np.diff(steps)).mean() > _ROUGH * steps.mean()
        return bool(is_rough and early / 2 <= late)  # a sensor warms up smoothly, and levels off
    if walls is None or n_rises < _FEWEST_DAILY_RISES * len(falls):
        return False
    if (values[falls + 1] > values[falls] / 2).any() or values.min() < 0:
        return False
    # One fall shows no habit, so it must be at midnight.
    hours = HOUR * np.arange(24 if len(falls) > 1 else 1)[:, None]
    is_on_time = (walls[falls + 1] - hours) // DAY > (walls[falls] - 1 - hours) // DAY
    return bool(is_on_time.mean(axis=1).max() >= _ON_TIME)
