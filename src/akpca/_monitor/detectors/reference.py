"""The detector that raises alarms: a T²/SPE chart and a forecast chart of normal operation.

Each chart knows the reference modes, which it never forgets, and a window of recent normal rows,
with which it follows drift.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.constraints import Count, Mark
from akpca._core.row_products import sum_of_squares
from akpca._core.subspace import Projection
from akpca._monitor.detectors.adaptive_chart import AdaptiveChart
from akpca._monitor.detectors.forecast import Forecast, Moments
from akpca._monitor.detectors.kernel_chart import KernelChart
from akpca._monitor.detectors.modes import Aligned, Origin, ReferenceModes, are_alike
from akpca._monitor.recipe import Recipe
from akpca._monitor.rows import is_sampled

_FEWEST_MODE_ROWS = 100  # that stand for a mode in the T²/SPE chart


class ReferenceScores(NamedTuple):
    """Each has an entry for each row. The indices are before smoothing, and 1 is their limit."""

    kernel: Floats  # the index of the T²/SPE chart
    forecast: Floats
    fixed_kernel: Floats  # the same two, against the reference modes alone
    fixed_forecast: Floats
    projection: Projection  # T² and SPE of the adaptive chart, and the fixed chart's scores
    aligned: Aligned  # with the gaps filled
    deviations: Floats  # of the aligned rows, of shape (rows, sensors)
    innovations: Floats  # of the same shape
    errors: Floats  # grouped: each sensor less what the others expect of it
    points: Floats  # standardised for the T²/SPE chart, with the gaps filled


@dataclass(frozen=True, eq=False)
class ReferenceModel:
    """It takes rows with their lags, in the user's units and with NaN for a gap."""

    recipe: Recipe
    modes: ReferenceModes
    adaptive_chart: AdaptiveChart
    window: Annotated[Floats, "groups", "window rows", "values"]  # of the forecast chart
    n_offered: Count = 0  # rows that it was given to learn
    mode_chart: KernelChart | None = None  # of the training rows and the accepted modes, if any
    false_alarm_rate: Annotated[float | None, Mark.UNSAVED] = None  # if not that of the recipe

    def __post_init__(self) -> None:
        if self.modes.accepted and self.mode_chart is None and self.uses_kernel_chart:
            rows = np.vstack([_pad_mode(mode.rows, self.trained) for mode in self.modes.accepted])
            object.__setattr__(self, "mode_chart", self.trained.extend(rows))

    @property
    def trained(self) -> KernelChart:
        return self.adaptive_chart.trained

    @cached_property
    def uses_kernel_chart(self) -> bool:
        """Under a wide kernel it sees nothing new, so it only gives T², SPE and the scores."""
        return self.recipe.has_custom_kernel or not self.trained.is_wide

    @cached_property
    def limit(self) -> float:
        """Of the forecast chart, as a multiple of a normal row's mean distance."""
        return self._limit_at(self.false_alarm_rate or self.recipe.false_alarm_rate)

    def at_rate(self, false_alarm_rate: float) -> Self:
        if false_alarm_rate == (self.false_alarm_rate or self.recipe.false_alarm_rate):
            return self
        return replace(self, false_alarm_rate=false_alarm_rate)

    @cached_property
    def forecast(self) -> Forecast:
        modes, n_rows = self.modes, self.window.shape[1]
        if not n_rows:
            return modes.forecast
        share = n_rows / (n_rows + self.adaptive_chart.size)
        return modes.forecast_from(modes.training.pool(Moments.of(self.window), share))

    def complete(self, rows: Floats) -> Aligned:
        grouped, shifts = self.modes.align(rows)
        return Aligned(self.forecast.fill_gaps(grouped), shifts)

    def score(self, rows: Floats) -> ReferenceScores:
        modes, units = self.modes, self.modes.units
        grouped, shifts = modes.align(rows)
        filled = self.forecast.fill_gaps(grouped)
        innovations, errors = self.forecast.examine(filled)
        innovations = units.by_sensor(innovations)
        forecast = fixed_forecast = sum_of_squares(innovations) / self._farthest
        if self.forecast is not modes.forecast:
            fixed = grouped if filled is grouped else modes.forecast.fill_gaps(grouped)
            distances = sum_of_squares(units.by_sensor(modes.forecast.innovations(fixed)))
            fixed_forecast = distances / (modes.usual_distance * self.limit)

        points = self.trained.standardise(rows)
        if filled is not grouped and np.isnan(points).any():
            likely = self.trained.standardise(units.ungroup(filled + shifts))
            points = self.adaptive_chart.fill_gaps(points, likely)
        kernel, fixed_kernel, projection = self._score_points(points)
        indices, aligned = (kernel, forecast, fixed_kernel, fixed_forecast), Aligned(filled, shifts)
        deviations = units.by_sensor(filled[:, :, : units.n_members])
        return ReferenceScores(
            *indices, projection, aligned, deviations, innovations, errors, points
        )

    def learn(self, rows: Floats, seed: int) -> Self:
        """A window of more than `MAX_SUPPORT` rows is held as an even sample."""
        size, positions = self.adaptive_chart.size, self.n_offered + np.arange(len(rows))
        n_offered = self.n_offered + len(rows)
        rows = rows[is_sampled(positions, size / self.recipe.window)][-size:]
        if not len(rows):
            return replace(self, n_offered=n_offered)
        filled = self.forecast.fill_gaps(self.modes.align(rows).rows, np.random.default_rng(seed))
        window = np.ascontiguousarray(np.hstack([self.window, filled])[:, -size:])
        chart = self.adaptive_chart
        if self.uses_kernel_chart:
            chart = chart.learn(self.trained.standardise(rows))
        return replace(self, adaptive_chart=chart, window=window, n_offered=n_offered)

    def accept(self, rows: Floats, events: tuple[int, ...], origin: Origin) -> Self:
        modes = self.modes.accept(rows, events, origin, self.limit)
        return replace(self, modes=modes, mode_chart=None)

    def reject(self, event: int, profile: Floats) -> Self:
        """Forget this event's mode, and similar modes that no person accepted.

        The window is emptied too, because it may hold their rows.
        """
        kept = [mode for mode in self.modes.accepted if event not in mode.events]
        kept = [m for m in kept if m.origin != "rule" or not are_alike(profile, m.profile)]
        if len(kept) == len(self.modes.accepted):
            return self
        return replace(
            self,
            modes=replace(self.modes, accepted=tuple(kept)),
            adaptive_chart=AdaptiveChart.start(self.trained, self.recipe.window),
            window=self.window[:, :0],
            mode_chart=None,
        )

    def _score_points(self, points: Floats) -> tuple[Floats, Floats, Projection]:
        """The index of the T²/SPE chart, the same without its window, and the projection."""
        if not self.uses_kernel_chart:
            zeros = np.zeros(len(points))
            return zeros, zeros, self.adaptive_chart.project(points)
        chart = self.mode_chart or self.trained
        projection = fixed = self.adaptive_chart.project(points)
        if self.mode_chart or self.adaptive_chart.has_learned:
            fixed = chart.project(chart.standardise(self.trained.restore(points)))
        fixed_index = chart.index(fixed) / self._limit_ratio
        index = np.minimum(self.trained.index(projection) / self._limit_ratio, fixed_index)
        return index, fixed_index, projection._replace(scores=fixed.scores)

    @cached_property
    def _limit_ratio(self) -> float:
        """A new false alarm rate moves the T²/SPE chart's limit as it moves the forecast's."""
        return self.limit / self._limit_at(self.recipe.false_alarm_rate)

    def _limit_at(self, false_alarm_rate: float) -> float:
        recipe = self.recipe
        return float(recipe.limit or self.modes.tail.limit(false_alarm_rate, recipe.smoothing))

    @cached_property
    def _farthest(self) -> float:
        """The distance at the limit.

        A window of quiet rows shrinks the covariance, yet the training rows must stay normal.
        """
        now, first = self.forecast.mean_distance(self.modes.training), self.modes.own_distance
        return self.limit * self.modes.usual_distance * (now / first if now > first > 0 else 1.0)


def _pad_mode(rows: Floats, trained: KernelChart) -> Floats:
    """A few rows show too little variation, so add training rows, moved to the mode's level."""
    rows, support = rows[:, : len(trained.centre)], trained.subspace.support
    n_missing = max(_FEWEST_MODE_ROWS - len(rows), 0)
    picks = np.linspace(0, len(support) - 1, n_missing).astype(int)
    return np.vstack([rows, np.median(rows, axis=0) + trained.scale * support[picks]])
