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

    longest_step: Annotated[Floats, "variables", NOT_NEGATIVE]  # 0 where it cannot be one
    middle: Annotated[Floats, "variables"]
    since: Annotated[Floats, "variables"]
    n_rows: Count = 0

    @classmethod
    def for_training(cls, rows: Floats, roles: list[Role]) -> Self:
        """A possible angle may have crossed north, or left the circle, in these rows already."""
        given = np.array(roles)
        is_open = given == Role.POSSIBLE_ANGLE
        if is_open.any():
            given[is_open] = infer_roles(rows[:, is_open])
        is_angle, is_possible = given == Role.ANGLE, given == Role.POSSIBLE_ANGLE
        radians = np.radians(np.where(is_angle | is_possible, rows, 0.0))
        middle = np.degrees(np.angle(np.nansum(np.exp(1j * radians), axis=0))) % TURN
        return cls(longest_crossing(rows) * is_possible, middle, np.where(is_angle, -1.0, _NOT_YET))

    @classmethod
    def none(cls, n_variables: int) -> Self:
        return cls(np.zeros(n_variables), np.zeros(n_variables), np.full(n_variables, _NOT_YET))

    def after(self, stream: Floats) -> tuple[Self, NDArray[np.bool_]]:
        """And for each value whether it is an angle. The first row of `stream` is not new."""
        crossings, rows = crosses_north(stream, self.longest_step), stream[1:]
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
        is_wound = np.atleast_2d(is_angle)[:, None] & (values >= -TURN / 2) & (values <= TURN)
        return np.where(is_wound, unwound, values).reshape(rows.shape)

    def wound(self, rows: Floats, at_row: float = np.inf) -> Floats:
        return np.where(self.known & (self.since <= at_row), rows % TURN, rows)


def _near(angles: Floats, others: Floats) -> Floats:
    return angles - TURN * np.round((angles - others) / TURN)
