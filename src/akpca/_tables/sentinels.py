"""Codes such as -9999, which loggers write where they have no reading."""

import numpy as np

from akpca._base.arrays import Floats
from akpca._tables.base import true_at

_NINES = [999, 999.9, 999.99, 999.25, 9999, 9999.9, 9999.99, 99999, 99999.9, 999999, 9999999]
_FULL_SCALE = [6999, 7999, 8888, 32767, 32768, 65535, 2**31 - 1, 2**31, 2**32 - 1]
_CODES = np.array([sign * code for code in _NINES + _FULL_SCALE for sign in (1, -1)])
# These are ordinary readings too, so they need to be both far and frequent.
_WEAK_CODES = np.array([sign * code for code in (99, 99.9, 99.99) for sign in (1, -1)])
_HUGE = 1e30  # such as 9.99e37
_MOST_HUGE_CODES = 3
_FAR = 3  # times the range of the column's other values
_NEAR = 0.05  # of the code. Where a pressure peaks at 999 hPa, most readings are that near.
_FREQUENT = 3
_KEPT_ROWS = 2000


class Sentinels:
    """Judges a code by its column's other values, in this block and in the rows that it keeps."""

    def __init__(self, units: list[str]) -> None:
        self._units, self._known = units, np.empty((0, len(units)))

    def find(self, values: Floats) -> list[tuple[int, float]]:
        """Each column and code. A code lies at an end of its column, which is quick to see."""
        ends = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
        found = []
        for column in true_at(_is_code(ends).any(axis=0)):
            seen = np.append(self._known[:, column], values[:, column])
            codes = _codes_among(seen[~np.isnan(seen)])
            if self._units[column] == "%":  # a load does leap from 0 to 99
                codes = [code for code in codes if not 0 < code < 100]
            found += [(column, code) for code in codes]
        n_kept = max(_KEPT_ROWS - len(self._known), 0)
        latest = values[:: max(len(values) // n_kept, 1)][:n_kept] if n_kept else values[-1:]
        self._known = np.vstack([self._known[-_KEPT_ROWS:], latest])
        return found


def is_sure_code(value: float) -> bool:
    """Whether a column that holds nothing else has no readings. One may well stay at 999."""
    is_odd = value <= -_CODES[0] or value >= _HUGE
    return is_odd and bool(_is_code(np.array(value)))


def is_code_beside(value: float, low: float, high: float) -> bool:
    """For a lone reading of a column whose others lie in this range."""
    return value in _codes_among(np.array([low, high, value]))


def _is_code(values: Floats) -> np.ndarray:
    rounded = np.round(np.clip(values, -_HUGE, _HUGE), 2)  # single precision blurs 999.9
    is_exact = np.abs(values - rounded) <= 1e-7 * np.abs(rounded)
    return (np.isin(rounded, [*_CODES, *_WEAK_CODES]) & is_exact) | (np.abs(values) >= _HUGE)


def _codes_among(values: Floats) -> list[float]:
    is_code, is_huge = _is_code(values), np.abs(values) >= _HUGE
    if len(np.unique(values[is_huge])) > _MOST_HUGE_CODES:  # they are what this column measures
        is_code &= ~is_huge
    others, found = values[~is_code], []
    for code, count in zip(*np.unique(values[is_code], return_counts=True), strict=True):
        is_weak = abs(code) < _CODES[0]
        if not len(others):
            if not is_weak:
                found.append(code)
            continue
        low, high = others.min(), others.max()
        if low == high == 0 and 0 < code < _HUGE and count >= _FREQUENT:  # a switch
            continue
        excess = max(low - code, code - high)
        is_far = excess > max(_FAR * (high - low), abs(code) / 2)
        n_near = np.count_nonzero(np.abs(others - code) < _NEAR * abs(code))
        is_piled_up = excess > 0 and count >= max(_FREQUENT, n_near)
        if (is_far and is_piled_up) or (not is_weak and (is_far or is_piled_up)):
            found.append(code)
    return found
