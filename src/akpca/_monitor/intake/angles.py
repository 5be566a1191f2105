"""Columns in degrees, such as a wind direction, for which 359 is next to 1."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray

from akpca._base.arrays import Floats
from akpca._base.batch import Role
from akpca._base.constraints import NOT_NEGATIVE
from akpca._base.roles import TURN, crosses_north, infer_roles, longest_crossing

_NOT_YET = 2.0**62


@dataclass(frozen=True, eq=False)
class Angles:
    """A possible angle becomes one once it is seen to cross north smoothly."""

    longest_step: Annotated[Floats, "variables", NOT_NEGATIVE]  # over north; 0 for others
    middle: Annotated[Floats, "variables"]  # the mean direction in training
    since: Annotated[Floats, "variables"]  # the row from which it is an angle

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

    def advance(self, stream: Floats, first_row: int) -> tuple[Self, NDArray[np.bool_]]:
        """Also returns which values are angles. `stream` starts one row before `first_row`."""
        crossings = crosses_north(stream, self.longest_step)
        if not np.count_nonzero(crossings):
            return self, self.known
        first = np.where(crossings.any(axis=0), first_row + crossings.argmax(axis=0), _NOT_YET)
        since = np.minimum(self.since, first)
        return replace(self, since=since), first_row + np.arange(len(crossings))[:, None] >= since

    @cached_property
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
