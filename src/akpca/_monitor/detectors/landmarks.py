"""A bounded set of points that lie as far apart as possible, for the memory."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from akpca._base.arrays import Flags, Floats, Indices
from akpca._base.constraints import Mark
from akpca._core.row_products import RightFactor, sum_of_squares
from akpca._monitor import tuning


class Points:
    """Each distance has the same digits in whatever order or company it is computed."""

    def __init__(self, points: Floats, bounds: Floats | None = None) -> None:
        self._factor, self._lengths = RightFactor(-2 * points.T), sum_of_squares(points)
        if bounds is None:
            squares = self.squares_from(points)
            np.fill_diagonal(squares, np.inf)
            bounds = squares.min(axis=1)
        # No square of a point's distance from another is less, and the least bound is reached. All
        # the squares would be the largest part of a monitor.
        self.bounds, self.closest = bounds, math.sqrt(max(bounds.min(), 0.0))

    def squares_from(self, others: Floats) -> Floats:
        """Of the distances of other points from these. Rounding can leave one just below 0."""
        return (sum_of_squares(others)[:, None] + self._lengths) + self._factor(others)


@dataclass(frozen=True, eq=False)
class Landmarks:
    points: Annotated[Floats, "landmarks", "variables"]
    rows: Annotated[Indices, "landmarks"]  # at which they were seen
    last_matched: Annotated[Indices, "landmarks"]
    is_apart: Annotated[Flags, "landmarks"]
    prepared: Annotated[Points | None, Mark.UNSAVED] = None

    @classmethod
    def of(cls, points: Floats, rows: Indices, is_apart: Flags) -> Self:
        return cls(points, rows, rows, is_apart)

    @cached_property
    def geometry(self) -> Points:
        return self.prepared or Points(self.points)

    @property
    def spacing(self) -> float:
        """A row that is nearer than this to a landmark would not become one."""
        return self.geometry.closest if len(self.rows) >= tuning.LANDMARKS else 0.0

    def with_marks(self, last_matched: Indices, is_apart: Flags) -> Self:
        return replace(self, last_matched=last_matched, is_apart=is_apart, prepared=self.geometry)

    def keep(self, places: Indices) -> "Landmarks":
        marks = self.last_matched[places], self.is_apart[places]
        return Landmarks(self.points[places], self.rows[places], *marks)

    def join(self, new: "Landmarks") -> "Landmarks":
        """Of the two that are nearest each other one goes, until they are few enough."""
        joined = Landmarks(
            np.concatenate([self.points, new.points]),
            np.concatenate([self.rows, new.rows]),
            np.concatenate([self.last_matched, new.last_matched]),
            np.concatenate([self.is_apart, new.is_apart]),
        )

        n_old, n_all = len(self.rows), len(joined.rows)
        geometry = Points(joined.points, np.zeros(n_all))
        to_new = geometry.squares_from(new.points)
        np.fill_diagonal(to_new[:, n_old:], np.inf)
        bounds = to_new.min(axis=0)
        bounds[:n_old] = np.minimum(bounds[:n_old], self.geometry.bounds)
        bounds[n_old:] = to_new.min(axis=1)
        is_kept = _spread_out(joined, geometry, bounds, dict(enumerate(to_new, n_old)))

        # The last ones move into the places that fall free.
        n_kept = min(n_all, tuning.LANDMARKS)
        places = np.arange(n_kept)
        places[~is_kept[:n_kept]] = n_kept + np.flatnonzero(is_kept[n_kept:])
        kept = joined.keep(places)
        return replace(kept, prepared=Points(kept.points, bounds[places]))


def _spread_out(
    landmarks: Landmarks, geometry: Points, bounds: Floats, squares: dict[int, Floats]
) -> Flags:
    """Which to keep. It raises `bounds` as points go, and adds the rows that it needs to `squares`.

    Of a pair, the later one goes, unless only the earlier is kept apart.
    """
    penalties, n_left = np.zeros(len(bounds)), len(bounds)
    ranks = list(zip(landmarks.is_apart.tolist(), landmarks.rows.tolist(), strict=True))
    while True:
        first = int(bounds.argmin())
        if first not in squares:
            squares[first] = geometry.squares_from(landmarks.points[first : first + 1])[0]
            squares[first][first] = np.inf
        others = squares[first] + penalties
        partner = int(others.argmin())
        if others[partner] > bounds[first]:  # its nearest has gone
            bounds[first] = others[partner]
        elif n_left > tuning.LANDMARKS:
            leaver = partner if ranks[partner] > ranks[first] else first
            bounds[leaver] = penalties[leaver] = np.inf
            n_left -= 1
        else:
            return penalties == 0
