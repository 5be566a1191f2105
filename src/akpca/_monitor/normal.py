"""The model of normal: two charts, each of the anchors and of a window of guarded rows.

It takes rows with their lags, in the user's units.
"""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.constraints import Count
from akpca._core.subspace import Projection
from akpca._monitor import tuning
from akpca._monitor.anchors import Anchors, Origin, Settled, are_alike
from akpca._monitor.forecast import Forecast, Moments
from akpca._monitor.learner import Learner
from akpca._monitor.place import Baseline
from akpca._monitor.recipe import Recipe
from akpca._monitor.rows import is_sampled

_FEWEST_PLACE_ROWS = 100  # that stand for a state


class Judgement(NamedTuple):
    """Of some rows. An index is unsmoothed, and 1 at the limit."""

    indices: Floats  # of shape (rows, 2): place and forecast
    anchored: Floats  # the same, by the anchors alone
    projection: Projection  # T² and SPE of the adaptive model, and the anchors' scores
    settled: Settled  # with no gaps
    innovations: Floats  # of shape (rows, sensors)
    errors: Floats  # each sensor less what the others expect of it, in deviations
    worst_drops: Floats  # in the distance, if the worst sensor were put right
    points: Floats  # complete, in the learner's units

    def row(self, place: int) -> Settled:
        return Settled(*(part[:, place : place + 1] for part in self.settled))


@dataclass(frozen=True, eq=False)
class Normal:
    recipe: Recipe
    anchors: Anchors
    learner: Learner  # the place chart of the window
    window: Annotated[Floats, "groups", "window rows", "values"]  # and its rows, for the forecast
    n_offered: Count = 0
    original: Baseline | None = None  # the training rows' place, if that is not the learner's
    accepted: Baseline | None = None  # theirs and the accepted states'

    @property
    def trained(self) -> Baseline:
        return self.original or self.learner.baseline

    def limit(self, false_alarm_rate: float) -> float:
        recipe = self.recipe
        return float(recipe.limit or self.anchors.tail.limit(false_alarm_rate, recipe.smoothing))

    @cached_property
    def forecast(self) -> Forecast:
        anchors, n_rows = self.anchors, self.window.shape[1]
        if not n_rows:
            return anchors.forecast
        share = n_rows / (n_rows + self._size)
        return anchors.forecast_from(anchors.training.pooled(Moments.of(self.window), share))

    @cached_property
    def _usual_distance(self) -> float:
        """Rows from a quiet state thin the covariance, which must not make others look wild."""
        anchors = self.anchors
        now, first = self.forecast.mean_distance(anchors.training), anchors.own_distance
        return anchors.usual_distance * (now / first if now > first > 0 else 1.0)

    @cached_property
    def _first_limit(self) -> float:
        return self.limit(self.recipe.false_alarm_rate)

    @property
    def _size(self) -> int:
        return min(self.recipe.window, tuning.MAX_SUPPORT)

    def completed(self, rows: Floats) -> Settled:
        grouped, shifts = self.anchors.settled(rows)
        return Settled(self.forecast.filled(grouped), shifts)

    def judge(self, rows: Floats, limit: float) -> Judgement:
        anchors, units, learner = self.anchors, self.anchors.units, self.learner
        grouped, shifts = anchors.settled(rows)
        filled = self.forecast.filled(grouped)
        innovations = self.forecast.innovations(filled)
        forecast = then = _distances(innovations) / self._usual_distance / limit
        if self.forecast is not anchors.forecast:
            first = anchors.forecast.innovations(anchors.forecast.filled(grouped))
            then = _distances(first) / anchors.usual_distance / limit

        points = learner.baseline.standardised(rows)
        if np.isnan(points).any():
            likely = learner.baseline.standardised(units.ungrouped(filled + shifts))
            points = learner.filled(points, likely)
        projection = fixed = learner.project(points)
        baseline = self.accepted or self.trained
        if baseline is not learner.baseline or not learner.is_untaught:
            fixed = baseline.subspace.project(
                baseline.standardised(learner.baseline.restored(points))
            )
        stretch = limit / self._first_limit  # both limits follow the false alarm rate
        place_then = baseline.index(fixed) / stretch
        place = np.minimum(learner.baseline.index(projection) / stretch, place_then)
        repairs = self.forecast.repairs(filled)
        return Judgement(
            np.column_stack([place, forecast]),
            np.column_stack([place_then, then]),
            projection._replace(scores=fixed.scores),
            Settled(filled, shifts),
            units.by_sensor(innovations),
            units.by_sensor(repairs.errors),
            repairs.drops.max(axis=(0, 2)),
            points,
        )

    def taught(self, rows: Floats) -> Self:
        """With guarded rows. Past `MAX_SUPPORT` rows, the window holds an even sample."""
        positions = self.n_offered + np.arange(len(rows))
        n_offered = self.n_offered + len(rows)
        rows = rows[is_sampled(positions, self._size / self.recipe.window)][-self._size :]
        if not len(rows):
            return replace(self, n_offered=n_offered)
        random = np.random.default_rng(n_offered)
        filled = self.forecast.filled(self.anchors.settled(rows).rows, random)
        window = np.ascontiguousarray(np.hstack([self.window, filled])[:, -self._size :])
        learner = copy.copy(self.learner)
        learner.learn(learner.baseline.standardised(rows))
        return replace(self, learner=learner, window=window, n_offered=n_offered)

    def accepting(
        self, rows: Floats, events: tuple[int, ...], origin: Origin, limit: float
    ) -> Self:
        return self.with_anchors(self.anchors.accepting(rows, events, origin, limit))

    def refusing(self, event: int, profile: Floats) -> Self:
        """Without that event's state, those like it that no person accepted, and the window."""
        states = self.anchors.states
        kept = [state for state in states if event not in state.events]
        kept = [s for s in kept if s.origin != "rule" or not are_alike(profile, s.profile)]
        if len(kept) == len(states):
            return self
        learner = Learner.untaught(self.trained, self.recipe.window)
        fresh = replace(self, learner=learner, window=self.window[:, :0], original=None)
        return fresh.with_anchors(replace(self.anchors, states=tuple(kept)))

    def with_anchors(self, anchors: Anchors) -> Self:
        trained = self.trained
        blocks = [_padded_state(state.rows, trained) for state in anchors.states]
        accepted = trained.also_of(np.vstack(blocks)) if blocks else None
        return replace(self, anchors=anchors, accepted=accepted)


def _distances(innovations: Floats) -> Floats:
    return (innovations * innovations).sum(axis=2).sum(axis=0)


def _padded_state(rows: Floats, trained: Baseline) -> Floats:
    """Few rows have yet to show their variation, so training rows at their level stand in."""
    rows, support = rows[:, : len(trained.centre)], trained.subspace.support
    n_missing = max(_FEWEST_PLACE_ROWS - len(rows), 0)
    picks = np.linspace(0, len(support) - 1, n_missing).astype(int)
    return np.vstack([rows, np.median(rows, axis=0) + trained.scale * support[picks]])
