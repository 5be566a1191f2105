"""A memory of all history in bounded space, which says whether a row is new to this plant.

It keeps a few hundred landmarks: rows that lie as far apart as possible. A row's novelty is its
distance from the nearest one, which under the RBF kernel is the one with the largest kernel value.
Landmarks from an alerted event are kept apart. They last only while rows like them go on coming,
so a standing fault is soon nothing new, but one that returns is.
"""

from dataclasses import dataclass, field
from typing import Annotated, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Flags, Floats, Indices, spans
from akpca._base.constraints import NOT_NEGATIVE, POSITIVE, Count, Mark, Within, require
from akpca._core.row_products import RightFactor, sum_of_squares
from akpca._monitor import tuning
from akpca._monitor.detectors.forecast import Moments, Units

_LONG_AGO = -1  # the row number of a training row
_LEAST_DISTANCE = 0.1  # that counts as usual. Without noise, every row could match a landmark.
_TRAINING_BLOCK = 250


class Sightings(NamedTuple):
    """Rows as the memory saw them."""

    points: Annotated[Floats, "sightings", "variables"]
    distances: Annotated[Floats, "sightings", NOT_NEGATIVE]
    nearest: Annotated[Indices, "sightings", Within(0)]

    def at(self, rows: Indices | Flags) -> "Sightings":
        return Sightings(self.points[rows], self.distances[rows], self.nearest[rows])


class Span(NamedTuple):
    """Of rows."""

    start: int
    stop: Count


@dataclass(frozen=True, eq=False)
class Landmarks:
    points: Annotated[Floats, "landmarks", "variables"]
    rows: Annotated[Indices, "landmarks"]  # at which they were seen
    last_matched: Annotated[Indices, "landmarks"]
    is_apart: Annotated[Flags, "landmarks"]
    squares: Annotated[Floats | None, Mark.UNSAVED] = None  # of the distances between them

    def __post_init__(self) -> None:
        if self.squares is None:
            object.__setattr__(
                self, "squares", _with_no_diagonal(_squares(self.points, self.points))
            )

    @classmethod
    def of(cls, points: Floats, rows: Indices, is_apart: Flags) -> Self:
        return cls(points, rows, rows, is_apart)

    @property
    def spacing(self) -> float:
        """A row that is nearer than this to a landmark would not become one."""
        assert self.squares is not None
        return float(np.sqrt(self.squares.min())) if len(self.rows) >= tuning.LANDMARKS else 0.0

    def join(self, new: "Landmarks") -> "Landmarks":
        """Of the two nearest each other, one goes, until they are few enough."""
        across = _squares(new.points, self.points)
        squares = np.block([[self.squares, across.T], [across, new.squares]])
        pairs = zip(self._columns, new._columns, strict=True)
        joined = Landmarks(*(np.concatenate(pair) for pair in pairs), squares=squares)  # type: ignore[misc]
        return joined.keep(_spread_out(squares, joined.is_apart))

    def keep(self, is_kept: Flags) -> "Landmarks":
        assert self.squares is not None
        squares = self.squares.compress(is_kept, axis=0).compress(is_kept, axis=1)
        return Landmarks(*(column[is_kept] for column in self._columns), squares=squares)  # type: ignore[misc]

    @property
    def _columns(self) -> tuple[np.ndarray, ...]:
        return self.points, self.rows, self.last_matched, self.is_apart


@dataclass(eq=False)
class Memory:
    """It never writes into its arrays, so a shallow copy is independent of it."""

    whitening: Annotated[Floats, "groups", "members", "members"]
    landmarks: Landmarks
    usual: Annotated[Floats, "usual distances", NOT_NEGATIVE]  # of the latest rows not kept apart
    limit: Annotated[float, POSITIVE]
    waiting: Sightings  # the latest rows, which it learns later
    waiting_rows: Annotated[Indices, "sightings"]
    alerted: tuple[Span, ...] = ()  # rows that it has yet to keep apart
    _factors: Annotated[dict[str, RightFactor], Mark.UNSAVED] = field(default_factory=dict)

    @classmethod
    def train(cls, units: Units, values: Floats, positions: Indices) -> tuple[Self, Floats]:
        """From grouped rows without lags or gaps. Also returns the novelty of each."""
        variances, axes = np.linalg.eigh(Moments.of(_soften(values)).covariance)
        whitening = (
            axes / np.sqrt(np.maximum(variances, 0) + tuning.MEMORY_RIDGE)[:, None] @ axes.mT
        )
        points = np.ascontiguousarray(units.by_sensor(_soften(values) @ whitening))

        landmarks = Landmarks.of(points[:1], positions[:1], np.zeros(1, bool))
        for span in spans(len(points), _TRAINING_BLOCK, 1):
            is_far = (
                np.sqrt(_squares(points[span], landmarks.points).min(axis=1)) > landmarks.spacing
            )
            far = span.start + np.flatnonzero(is_far)
            landmarks = landmarks.join(Landmarks.of(points[far], positions[far], far < 0))

        # A monitored row is never compared with the rows just before it, so these are not either.
        gap = min(tuning.MEMORY_DELAY, len(points) // 4)
        squares = _squares(points, landmarks.points)
        is_near = np.abs(positions[:, None] - landmarks.rows) <= gap
        nearest = np.where(is_near, np.inf, squares).min(axis=1)
        distances = np.sqrt(np.where(np.isfinite(nearest), nearest, squares.min(axis=1)))

        long_ago = np.full(len(landmarks.rows), _LONG_AGO)
        landmarks = Landmarks.of(landmarks.points, long_ago, landmarks.is_apart)
        none = Sightings(points[:0].copy(), np.zeros(0), np.zeros(0, np.intp))
        usual = distances[-tuning.USUAL_ROWS :]
        memory = cls(whitening, landmarks, usual, _limit_of(usual), none, none.nearest)
        return memory, distances / memory.limit

    def look(self, units: Units, values: Floats) -> Sightings:
        """At grouped rows without lags or gaps. A distance over the `limit` is novel."""
        if not self._factors:
            to_squares = RightFactor(_as_columns(self.landmarks.points))
            self._factors = {"whitening": RightFactor(self.whitening), "to squares": to_squares}
        points = units.by_sensor(self._factors["whitening"](_soften(values)))
        partial = self._factors["to squares"](_with_ones(points))
        squares = np.minimum.reduce(partial, axis=1) + sum_of_squares(points)
        return Sightings(points, np.sqrt(np.maximum(squares, 0.0)), partial.argmin(axis=1))

    def explain(self, sightings: Sightings, row: int) -> Floats:
        """Each sensor's share of a row's distance."""
        squares = (sightings.points[row] - self.landmarks.points[sightings.nearest[row]]) ** 2
        return squares / (squares.sum() or 1.0)

    def note(self, sightings: Sightings, rows: Indices) -> None:
        """Of rows that were monitored."""
        self.waiting = Sightings(*map(np.concatenate, zip(self.waiting, sightings, strict=True)))
        self.waiting_rows = np.concatenate([self.waiting_rows, rows])

    def keep_apart(self, start: int, stop: int) -> None:
        earlier = self.alerted
        if earlier and start <= earlier[-1].stop:
            start, earlier = min(start, earlier[-1].start), earlier[:-1]
        self.alerted = (*earlier, Span(start, stop))

    def accept(self, units: Units, values: Floats, start: int) -> None:
        """These rows are usual from now on, and so are all since the row `start`."""
        old, points = self.landmarks, np.array(self.look(units, values).points)
        kept = Landmarks(
            old.points, old.rows, old.last_matched, old.is_apart & (old.rows < start), old.squares
        )
        long_ago = np.full(len(points), _LONG_AGO)
        self._replace_landmarks(kept.join(Landmarks.of(points, long_ago, long_ago > 0)))
        self.alerted = tuple(span for span in self.alerted if span.stop <= start)

    def learn(self, n_rows: int) -> None:
        """At the end of a tile. The last rows wait, so that a fault which has just begun is novel."""
        old, waiting, rows = self.landmarks, self.waiting, self.waiting_rows
        last_matched = old.last_matched.copy()
        last_matched[waiting.nearest] = n_rows
        is_apart = old.is_apart | self._is_alerted(old.rows)
        landmarks = Landmarks(old.points, old.rows, last_matched, is_apart, old.squares)
        is_forgotten = is_apart & (last_matched < n_rows - tuning.FORGETTING_ROWS)
        if is_forgotten.any() and not is_forgotten.all():
            landmarks = landmarks.keep(~is_forgotten)

        is_due, is_alerted = rows < n_rows - tuning.MEMORY_DELAY, self._is_alerted(rows)
        is_new = is_due & (waiting.distances > landmarks.spacing)
        if is_new.any():
            new = Landmarks.of(waiting.points[is_new], rows[is_new], is_alerted[is_new])
            landmarks = landmarks.join(new)

        self.usual = np.append(self.usual, waiting.distances[is_due & ~is_alerted])[
            -tuning.USUAL_ROWS :
        ]
        self.limit = _limit_of(self.usual)
        self.waiting = waiting.at(~is_due)
        self.waiting_rows = rows[~is_due]
        self.alerted = tuple(
            span for span in self.alerted if span.stop > n_rows - tuning.MEMORY_DELAY
        )
        self._replace_landmarks(landmarks)

    def check(self) -> None:
        n_landmarks = len(self.landmarks.rows)
        require(
            0 < n_landmarks <= tuning.LANDMARKS and len(self.usual), "it should remember some rows"
        )
        require(self.waiting.nearest.max(initial=0) < n_landmarks, "nearest should be landmarks")
        require(
            len(self.waiting_rows) == len(self.waiting.nearest), "each waiting row needs its number"
        )

    def _replace_landmarks(self, landmarks: Landmarks) -> None:
        if landmarks.points is not self.landmarks.points:
            self._factors = {}
            nearest = _squares(self.waiting.points, landmarks.points).argmin(axis=1)
            self.waiting = self.waiting._replace(nearest=nearest)
        self.landmarks = landmarks

    def _is_alerted(self, rows: Indices) -> Flags:
        is_alerted = np.zeros(len(rows), bool)
        for start, stop in self.alerted:
            is_alerted |= (rows >= max(start, 0)) & (rows < stop)
        return is_alerted


def _soften(deviations: Floats) -> Floats:
    """So that many sensors which move outweigh one that spikes."""
    return tuning.SOFTENING * np.arcsinh(deviations / tuning.SOFTENING)


def _limit_of(usual: Floats) -> float:
    place = int(tuning.USUAL_SHARE * (len(usual) - 1))
    return tuning.NOVELTY_MARGIN * max(float(np.partition(usual, place)[place]), _LEAST_DISTANCE)


def _with_ones(points: Floats) -> Floats:
    extended = np.ones((len(points), points.shape[1] + 1))
    extended[:, :-1] = points
    return extended


def _as_columns(points: Floats) -> Floats:
    """Times a row that ends in a 1, they give its squared distances less its own squared length."""
    return np.vstack([-2 * points.T, sum_of_squares(points)])


def _squares(left: Floats, right: Floats) -> Floats:
    """Squared distances, with the same digits for a pair in whatever order or company it comes."""
    lengths = sum_of_squares(left)[:, None] + sum_of_squares(right)
    return np.maximum(lengths - 2 * RightFactor(right.T)(left), 0.0)


def _with_no_diagonal(squares: Floats) -> Floats:
    np.fill_diagonal(squares, np.inf)
    return squares


def _spread_out(squares: Floats, is_apart: Flags) -> Flags:
    """Which to keep. Of a pair, the later one goes, unless only the earlier is kept apart."""
    is_kept, partners = np.ones(len(squares), bool), squares.argmin(axis=1)
    nearest, dropped = squares[np.arange(len(squares)), partners], np.zeros(len(squares))
    for _ in range(len(squares) - tuning.LANDMARKS):
        first = int(nearest.argmin())
        while not is_kept[partners[first]]:
            others = squares[first] + dropped
            partners[first] = others.argmin()
            nearest[first] = others[partners[first]]
            first = int(nearest.argmin())
        leaver = max(first, int(partners[first]), key=lambda each: (is_apart[each], each))
        is_kept[leaver], nearest[leaver], dropped[leaver] = False, np.inf, np.inf
    return is_kept
