"""A bounded set of points that lie as far apart as possible, for the memory."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Flags, Floats, Indices
from akpca._base.constraints import Mark
from akpca._core.row_products import RightFactor, sum_of_squares
from akpca._monitor import tuning


class Spread(NamedTuple):
    squares: Floats  # of the distances between some points
    least: float  # of those


class Points:
    """Each distance has the same digits in whatever order or company it is computed."""

    def __init__(self, points: Floats, spread: Spread | None = None) -> None:
        self._factor, self._lengths = RightFactor(-2 * points.T), sum_of_squares(points)
        if spread is None:
            squares = self.squares_from(points)
            np.fill_diagonal(squares, np.inf)
            spread = Spread(squares, float(squares.min()))
        self.squares, self.closest = spread.squares, math.sqrt(max(spread.least, 0.0))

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
        n_old, n_all = len(self.rows), len(self.rows) + len(new.rows)
        squares = np.empty((n_all, n_all))
        squares[:n_old, :n_old] = self.geometry.squares
        squares[n_old:, n_old:] = new.geometry.squares
        squares[n_old:, :n_old] = self.geometry.squares_from(new.points)
        squares[:n_old, n_old:] = squares[n_old:, :n_old].T
        joined = Landmarks(
            np.concatenate([self.points, new.points]),
            np.concatenate([self.rows, new.rows]),
            np.concatenate([self.last_matched, new.last_matched]),
            np.concatenate([self.is_apart, new.is_apart]),
        )

        # The last ones move into the places that fall free, so that few distances move with them.
        is_kept, least = _spread_out(squares, joined)
        n_kept = min(n_all, tuning.LANDMARKS)
        free, movers = np.flatnonzero(~is_kept[:n_kept]), n_kept + np.flatnonzero(is_kept[n_kept:])
        places = np.arange(n_kept)
        places[free] = movers
        squares[free] = squares[movers]
        squares[:, free] = squares[:, movers]
        kept = joined.keep(places)
        return replace(kept, prepared=Points(kept.points, Spread(squares[:n_kept, :n_kept], least)))


def _spread_out(squares: Floats, landmarks: Landmarks) -> tuple[Flags, float]:
    """Which to keep, and the least square among those.

    Of a pair, the later one goes, unless only the earlier is kept apart.
    """
    found = squares.argmin(axis=1)
    nearest, penalties = squares[np.arange(len(squares)), found], np.zeros(len(squares))
    partners, gone = found.tolist(), set[int]()
    ranks = list(zip(landmarks.is_apart.tolist(), landmarks.rows.tolist(), strict=True))
    while True:
        first = int(nearest.argmin())
        partner = partners[first]
        if partner in gone:
            others = squares[first] + penalties
            partners[first] = partner = int(others.argmin())
            nearest[first] = others[partner]
        elif len(squares) - len(gone) > tuning.LANDMARKS:
            leaver = partner if ranks[partner] > ranks[first] else first
            nearest[leaver] = penalties[leaver] = np.inf
            gone.add(leaver)
        else:
            return penalties == 0, float(nearest[first])
