"""Scoring the next rows together.

The detectors learn only between tiles of a fixed number of rows, and each row is scored by sums of
its own. So no result depends on how the rows are split into calls.
"""

from functools import cached_property

import numpy as np

from akpca._base.arrays import Flags, Floats
from akpca._base.time import Nanoseconds
from akpca._monitor.detectors.calendar import Timeliness
from akpca._monitor.detectors.memory import Sightings
from akpca._monitor.detectors.modes import Aligned
from akpca._monitor.detectors.reference import ReferenceScores
from akpca._monitor.intake.stream import Readings
from akpca._monitor.result import MonitorResult, predicted_in
from akpca._monitor.rows import is_mostly_present
from akpca._monitor.state import MonitorState


class Tile:
    """The state's next rows, scored. They must not reach past the end of their tile.

    What the loop over rows reads is in lists, which it reads quicker than arrays. What only a
    row in alarm needs is computed on demand.
    """

    def __init__(self, state: MonitorState, readings: Readings, times: Nanoseconds | None) -> None:
        """`times` are by the clock on the wall."""
        reference, rows, n_variables = state.reference, readings.rows, state.n_variables
        units, forecast = reference.modes.units, reference.forecast
        self.readings, self.times = readings, times
        self._units, self._memory, self._calendar = units, state.memory, state.calendar
        is_gap = np.isnan(rows)
        self._is_missing = is_gap[:, :n_variables]
        self._n_missing, self.is_learnable = [0] * len(rows), [True] * len(rows)
        if np.count_nonzero(is_gap):
            self._n_missing = self._is_missing.sum(axis=1).tolist()
            self.is_learnable = is_mostly_present(rows).tolist()
        self.is_scored = [count < n_variables for count in self._n_missing]

        scores = self.scores = reference.score(rows)
        self.indices = list(zip(*[chart.tolist() for chart in scores[:4]], strict=True))
        (filled, mode_shifts), errors = scores.aligned, scores.errors
        values, predicted = filled[:, :, : units.n_members], forecast.predict(filled, errors)
        if reference.modes.accepted:
            shifts = mode_shifts[:, :, : units.n_members]
            values, predicted = values + shifts, predicted + shifts
        self.values = values  # grouped, without lags or gaps
        self.errors, self._predicted = units.by_sensor(errors), units.by_sensor(predicted)
        if state.intake.context:
            self._predicted = units.soften(units.restore(self._predicted) + readings.shifts)

        self.strays = [0.0] * len(rows)  # only those over 1 count
        if state.calendar and times is not None:
            self.calendar_rows = as_calendar_rows(scores, self._is_missing)
            if state.calendar.may_stray(scores.deviations, times) and self.timeliness:
                is_accepted = mode_shifts.any(axis=(0, 2))  # at whatever time it comes
                self.strays = (self.timeliness.strays.max(axis=1) * ~is_accepted).tolist()

    @cached_property
    def sightings(self) -> Sightings:
        return self._memory.look(self._units, self.values)

    @cached_property
    def timeliness(self) -> Timeliness | None:
        if self._calendar is None or self.times is None or not self._calendar.known:
            return None
        return self._calendar.judge(self.calendar_rows, self.times)

    @cached_property
    def is_present(self) -> Flags:
        return ~self._is_missing

    def aligned(self, i: int) -> Aligned:
        return self.scores.aligned.row(i)

    def write(self, result: MonitorResult, start: int) -> None:
        """Write what does not depend on earlier rows into `result`, from its row `start` on."""
        span, projection = slice(start, start + len(self.is_scored)), self.scores.projection
        result.missing[span], result.scored[span] = self._n_missing, self.is_scored
        result.t2[span], result.spe[span] = projection.t2, projection.spe
        result.scores[span] = projection.scores[:, : result.scores.shape[1]]
        predicted = predicted_in(result)
        predicted[span] = self._predicted
        if not all(self.is_scored):
            for numbers in (
                result.index,
                result.drift,
                result.t2,
                result.spe,
                result.scores,
                predicted,
            ):
                numbers[span][~result.scored[span]] = np.nan


def as_calendar_rows(scores: ReferenceScores, is_missing: Flags) -> Floats:
    """The deviations with their gaps, followed by the index."""
    index = np.maximum(scores.kernel, scores.forecast)
    return np.concatenate([np.where(is_missing, np.nan, scores.deviations), index[:, None]], axis=1)
