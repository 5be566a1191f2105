"""A memory of all history in bounded space, which says whether a row is new to this plant.

It keeps a few hundred landmarks: rows that lie as far apart as possible. A row's novelty is its
distance from the nearest one, which under the RBF kernel is the one with the largest kernel value.
Landmarks from an alerted event are kept apart. They last only while rows like them go on coming,
so a standing fault is soon nothing new, but one that returns is.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Flags, Floats, Indices, spans
from akpca._base.constraints import NOT_NEGATIVE, POSITIVE, Count, require
from akpca._base.time import HOUR
from akpca._core.row_products import RightFactor
from akpca._monitor import tuning
from akpca._monitor.detectors.forecast import Moments, Units
from akpca._monitor.detectors.landmarks import Landmarks

_LONG_AGO = -1  # the row number of a training row
_TRAINING_BLOCK = 250


class Sightings(NamedTuple):
    """Rows as the memory sees them."""

    points: Floats
    distances: Floats
    nearest: Indices  # among the landmarks


class Span(NamedTuple):
    """Of rows."""

    start: int
    stop: Count


@dataclass(eq=False)
class Memory:
    """It never writes into its arrays, so a shallow copy is independent of it."""

    whitening: Annotated[Floats, "groups", "members", "members"]
    landmarks: Landmarks
    usual: Annotated[Floats, "usual distances", NOT_NEGATIVE]  # of the latest rows not kept apart
    limit: Annotated[float, POSITIVE]
    # The latest rows, which it learns later.
    points: Annotated[Floats, "waiting rows", "variables"]
    distances: Annotated[Floats, "waiting rows", NOT_NEGATIVE]
    rows: Annotated[Indices, "waiting rows"]
    # This tile's rows. It looks at them together at its end, which is quicker than one by one.
    unseen: Annotated[Floats, "groups", "unseen rows", "members"]
    unseen_rows: tuple[Count, ...] = ()
    alerted: tuple[Span, ...] = ()  # rows that it has yet to keep apart

    @classmethod
    def train(cls, units: Units, values: Floats, positions: Indices) -> tuple[Self, Floats]:
        """From grouped rows without lags or gaps. Also returns the novelty of each."""
        variances, axes = np.linalg.eigh(Moments.of(_soften(values)).covariance)
        roots = np.sqrt(np.maximum(variances, 0) + tuning.MEMORY_RIDGE)
        whitening = axes / roots[:, None] @ axes.mT
        points = np.ascontiguousarray(units.by_sensor(_soften(values) @ whitening))

        landmarks = Landmarks.of(points[:1], positions[:1], np.zeros(1, bool))
        for span in spans(len(points), _TRAINING_BLOCK, 1):
            squares = landmarks.geometry.squares_from(points[span]).min(axis=1)
            far = span.start + np.flatnonzero(squares > landmarks.spacing**2)
            if len(far):
                landmarks = landmarks.join(Landmarks.of(points[far], positions[far], far < 0))

        # A monitored row is never compared with the rows just before it, so these are not either.
        squares = np.maximum(landmarks.geometry.squares_from(points), 0.0)
        is_near = np.abs(positions[:, None] - landmarks.rows) <= min(
            tuning.MEMORY_DELAY, len(points) // 4
        )
        is_near[is_near.all(axis=1)] = False
        distances = np.sqrt(np.where(is_near, np.inf, squares).min(axis=1))

        landmarks = Landmarks.of(
            landmarks.points, np.full_like(landmarks.rows, _LONG_AGO), landmarks.is_apart
        )
        usual = distances[-tuning.USUAL_ROWS :]
        waiting = points[:0].copy(), np.zeros(0), np.zeros(0, np.intp), values[:, :0].copy()
        memory = cls(whitening, landmarks, usual, _limit_of(usual), *waiting)
        return memory, distances / memory.limit

    def look(self, units: Units, values: Floats) -> Sightings:
        """At grouped rows without lags or gaps. A distance over the `limit` is novel."""
        points = units.by_sensor(self._whiten(_soften(values)))
        squares = self.landmarks.geometry.squares_from(points)
        return Sightings(
            points, np.sqrt(np.abs(np.minimum.reduce(squares, axis=1))), squares.argmin(axis=1)
        )

    def explain(self, sightings: Sightings, row: int) -> Floats:
        """Each sensor's share of a row's distance."""
        squares = (sightings.points[row] - self.landmarks.points[sightings.nearest[row]]) ** 2
        return squares / (squares.sum() or 1.0)

    def note(self, values: Floats, rows: list[int]) -> None:
        """These grouped rows, with these numbers, have been monitored."""
        self.unseen = np.concatenate([self.unseen, values], axis=1)
        self.unseen_rows += tuple(rows)

    def keep_apart(self, start: int, stop: int) -> None:
        earlier = self.alerted
        if earlier and start <= earlier[-1].stop:
            start, earlier = min(start, earlier[-1].start), earlier[:-1]
        self.alerted = (*earlier, Span(start, stop))

    def accept(self, units: Units, values: Floats, start: int, n_rows: int) -> None:
        """These rows are usual from now on, and so are all since the row `start`."""
        old, points = self._catch_up(units, n_rows), np.array(self.look(units, values).points)
        long_ago = np.full(len(points), _LONG_AGO)
        old = old.with_marks(old.last_matched, old.is_apart & (old.rows < start))
        self.landmarks = old.join(Landmarks.of(points, long_ago, long_ago > 0))
        self.alerted = tuple(span for span in self.alerted if span.stop <= start)

    def learn(self, units: Units, n_rows: int, step: int) -> None:
        """At the end of a tile. The last rows wait, so that a fault just begun stays novel.

        `step` is the usual nanoseconds between rows, or 0.
        """
        landmarks, first_waiting = self._catch_up(units, n_rows), n_rows - tuning.MEMORY_DELAY
        is_forgotten = landmarks.is_apart & (
            landmarks.last_matched < n_rows - _forgetting_rows(step)
        )
        if 0 < np.count_nonzero(is_forgotten) < len(is_forgotten):
            landmarks = landmarks.keep(np.flatnonzero(~is_forgotten))

        is_due, is_alerted = self.rows < first_waiting, self._is_alerted(self.rows)
        is_new = is_due & (self.distances > landmarks.spacing)
        if is_new.any():
            landmarks = landmarks.join(
                Landmarks.of(self.points[is_new], self.rows[is_new], is_alerted[is_new])
            )
        self.landmarks = landmarks

        self.usual = np.append(self.usual, self.distances[is_due & ~is_alerted])[
            -tuning.USUAL_ROWS :
        ]
        self.limit = _limit_of(self.usual)
        self.points, self.distances = self.points[~is_due], self.distances[~is_due]
        self.rows = self.rows[~is_due]
        self.alerted = tuple(span for span in self.alerted if span.stop > first_waiting)

    def check(self) -> None:
        n_landmarks = len(self.landmarks.rows)
        require(
            0 < n_landmarks <= tuning.LANDMARKS and len(self.usual), "it should remember some rows"
        )
        require(self.unseen.shape[1] == len(self.unseen_rows), "each unseen row needs its number")

    @cached_property
    def _whiten(self) -> RightFactor:
        return RightFactor(self.whitening)

    def _catch_up(self, units: Units, n_rows: int) -> Landmarks:
        """Look at the unseen rows. Returns the landmarks, with their matches marked."""
        sightings = self.look(units, self.unseen)
        self.points = np.concatenate([self.points, sightings.points])
        self.distances = np.concatenate([self.distances, sightings.distances])
        self.rows = np.concatenate([self.rows, np.array(self.unseen_rows, np.intp)])
        self.unseen, self.unseen_rows = self.unseen[:, :0].copy(), ()
        last_matched = self.landmarks.last_matched.copy()
        last_matched[sightings.nearest] = n_rows
        is_apart = self.landmarks.is_apart | self._is_alerted(self.landmarks.rows)
        return self.landmarks.with_marks(last_matched, is_apart)

    def _is_alerted(self, rows: Indices) -> Flags:
        is_alerted = np.zeros(len(rows), bool)
        for start, stop in self.alerted:
            is_alerted |= (rows >= max(start, 0)) & (rows < stop)
        return is_alerted


def _forgetting_rows(step: int) -> int:
    """A fault that is back sooner than this is no news. Without times, rows may well be slow."""
    n_rows = tuning.FORGETTING_HOURS * HOUR // step if step else 0
    return min(max(n_rows, tuning.RECURRENCE_ROWS), tuning.FORGETTING_ROWS)


def _soften(deviations: Floats) -> Floats:
    """So that many sensors which move outweigh one that spikes."""
    return tuning.SOFTENING * np.arcsinh(deviations / tuning.SOFTENING)


def _limit_of(usual: Floats) -> float:
    place = int(tuning.USUAL_SHARE * (len(usual) - 1))
    margin = tuning.NOVELTY_MARGIN * float(np.partition(usual, place)[place])
    return max(margin, tuning.LEAST_NOVELTY)
