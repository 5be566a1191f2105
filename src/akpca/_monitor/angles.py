"""Columns in degrees, such as a wind direction, for which 359 is next to 1."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray

from akpca._base.arrays import Floats
from akpca._base.constraints import NOT_NEGATIVE, Count

_TURN = 360.0
_NEAR_NORTH = 30.0  # degrees: a crossing starts and ends within this
_LONG_STEP = 2.0  # times the longest in training: a longer one is a failure, and no crossing
_NOT_YET = 2.0**62


@dataclass(frozen=True, eq=False)
class Angles:
    """Unless it is given as one, a column is an angle once it is seen to cross north smoothly."""

    longest_step: Annotated[Floats, "variables", NOT_NEGATIVE]  # 0 where it cannot be one
    middle: Annotated[Floats, "variables"]
    since: Annotated[Floats, "variables"]
    n_rows: Count = 0

    @classmethod
    def for_training(cls, rows: Floats, is_given: NDArray[np.bool_]) -> Self:
        is_in_range = ~((rows < 0) | (rows > _TURN)).any(axis=0)
        steps = np.diff(rows, axis=0)
        is_jump = np.abs(steps) > _TURN / 2
        longest = np.where(is_jump | np.isnan(steps), 0.0, np.abs(steps)).max(axis=0) * is_in_range
        radians = np.radians(np.where(is_in_range | is_given, rows, 0.0))
        middle = np.degrees(np.angle(np.nansum(np.exp(1j * radians), axis=0))) % _TURN
        angles = cls(_LONG_STEP * longest, middle, np.full(rows.shape[1], _NOT_YET))
        # A drop to 0 from near 360 may be chance, but not most of a column's jumps.
        n_crossings = angles.crossings(rows).sum(axis=0)
        is_angle = (n_crossings > 0) & (3 * n_crossings >= is_jump.sum(axis=0))
        return replace(angles, since=np.where(is_angle | is_given, -1.0, _NOT_YET))

    @classmethod
    def none(cls, n_variables: int) -> Self:
        return cls(np.zeros(n_variables), np.zeros(n_variables), np.full(n_variables, _NOT_YET))

    def after(self, stream: Floats) -> tuple[Self, NDArray[np.bool_]]:
        """And for each value whether it is an angle. The first row of `stream` is not new."""
        crossings, rows = self.crossings(stream), stream[1:]
        first = np.where(crossings.any(axis=0), self.n_rows + crossings.argmax(axis=0), _NOT_YET)
        since = np.minimum(self.since, first)
        is_angle = self.n_rows + np.arange(len(rows))[:, None] >= since
        return replace(self, since=since, n_rows=self.n_rows + len(rows)), is_angle

    @property
    def known(self) -> NDArray[np.bool_]:
        return self.since < _NOT_YET

    def unwound(self, rows: Floats, is_angle: NDArray[np.bool_]) -> Floats:
        """Rows with their lags: each angle near its middle, and its lags near itself."""
        if not is_angle.any():
            return rows
        values = rows.reshape(len(rows), -1, len(self.middle))
        now = _near(values[:, :1], self.middle)
        unwound = _near(values, np.where(np.isnan(now), self.middle, now))
        is_wound = np.atleast_2d(is_angle)[:, None] & (values >= -_TURN / 2) & (values <= _TURN)
        return np.where(is_wound, unwound, values).reshape(rows.shape)

    def wound(self, rows: Floats, at_row: float = np.inf) -> Floats:
        return np.where(self.known & (self.since <= at_row), rows % _TURN, rows)

    def crossings(self, rows: Floats) -> NDArray[np.bool_]:
        low, high = np.minimum(rows[1:], rows[:-1]), np.maximum(rows[1:], rows[:-1])
        is_at_north = (low >= 0) & (low < _NEAR_NORTH) & (high <= _TURN)
        is_at_north &= high > _TURN - _NEAR_NORTH
        return is_at_north & (low + _TURN - high < self.longest_step)


def _near(angles: Floats, others: Floats) -> Floats:
    return angles - _TURN * np.round((angles - others) / _TURN)
