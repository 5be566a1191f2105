"""Columns in degrees, such as a wind direction, for which 359 is next to 1."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray

from akpca._base.arrays import Floats
from akpca._base.batch import Role
from akpca._base.constraints import NOT_NEGATIVE, Count
from akpca._base.roles import TURN, crosses_north, infer_roles, longest_crossing

_NOT_YET = 2.0**62


@dataclass(frozen=True, eq=False)
class Angles:
    """A possible angle becomes one once it is seen to cross north smoothly."""

    longest_step: Annotated[Floats, "variables", NOT_NEGATIVE]  # over north; 0 for others
    middle: Annotated[Floats, "variables"]  # the mean direction in training
    since: Annotated[Floats, "variables"]  # the row from which it is an angle
    n_rows: Count = 0

    @classmethod
    def train(cls, rows: Floats, roles: list[Role]) -> Self:
        """A possible angle may have crossed north, or left the circle, in these rows already."""
        given = np.array(roles)
        is_open = given == Role.POSSIBLE_ANGLE
        if is_open.any():
            given[is_open] = infer_roles(rows[:, is_open])
        is_angle, is_possible = given == Role.ANGLE, given == Role.POSSIBLE_ANGLE
        radians = np.radians(np.where(is_angle | is_possible, rows, 0.0))
        middle = np.degrees(np.angle(np.nansum(np.exp(1j * radians), axis=0))) % TURN
        return cls(longest_crossing(rows) * is_possible, middle, np.where(is_angle, -1.0, _NOT_YET))

    def advance(self, stream: Floats) -> tuple[Self, NDArray[np.bool_]]:
        """Also returns which values are angles. The first row of `stream` is not new."""
        crossings, n_rows = crosses_north(stream, self.longest_step), self.n_rows + len(stream) - 1
        if not np.count_nonzero(crossings):
            return type(self)(self.longest_step, self.middle, self.since, n_rows), self.known
        first = np.where(crossings.any(axis=0), self.n_rows + crossings.argmax(axis=0), _NOT_YET)
        since = np.minimum(self.since, first)
        is_angle = np.arange(self.n_rows, n_rows)[:, None] >= since
        return replace(self, since=since, n_rows=n_rows), is_angle

    @property
    def known(self) -> NDArray[np.bool_]:
        return self.since < _NOT_YET

    def unwrap(self, rows: Floats, is_angle: NDArray[np.bool_]) -> Floats:
        """Add whole turns, so that each angle is near its middle, and its lags are near it."""
        if not np.count_nonzero(is_angle):
            return rows
        values = rows.reshape(len(rows), -1, len(self.middle))
        now = _near(values[:, :1], self.middle)
        unwound = _near(values, np.where(np.isnan(now), self.middle, now))
        is_wound = np.atleast_2d(is_angle)[:, None] & (values >= -TURN / 2) & (values <= TURN)
        return np.where(is_wound, unwound, values).reshape(rows.shape)

    def wrap(self, rows: Floats, at_row: float = np.inf) -> Floats:
        return np.where(self.known & (self.since <= at_row), rows % TURN, rows)


def _near(angles: Floats, others: Floats) -> Floats:
    return angles - TURN * np.round((angles - others) / TURN)
