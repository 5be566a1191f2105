"""Scoring the next rows together.

The detectors learn only between tiles of a fixed number of rows, and each row is scored by sums of
its own. So no result depends on how the rows are split into calls.
"""

import numpy as np

from akpca._base.time import Nanoseconds
from akpca._monitor.detectors.calendar import Timeliness
from akpca._monitor.detectors.modes import Aligned
from akpca._monitor.intake.stream import Readings
from akpca._monitor.result import MonitorResult, predicted_in
from akpca._monitor.state import MonitorState


class Tile:
    """The state's next rows, scored. They must not reach past the end of their tile."""

    def __init__(self, state: MonitorState, readings: Readings, times: Nanoseconds | None) -> None:
        """`times` are by the clock on the wall."""
        assert state.memory is not None
        reference, rows, n_variables = state.reference, readings.rows, state.n_variables
        units, forecast = reference.modes.units, reference.forecast
        self.readings, self.times = readings, times
        is_missing = np.isnan(rows)
        self.is_present = ~is_missing[:, :n_variables]
        self.n_missing = np.add.reduce(is_missing[:, :n_variables], axis=1)
        self.is_scored = self.n_missing < n_variables
        n_gaps = np.add.reduce(is_missing, axis=1)  # in the lags too
        self.is_learnable: list[bool] = (n_gaps <= rows.shape[1] // 2).tolist()

        scores = self.scores = reference.score(rows)
        filled, mode_shifts = scores.aligned
        errors = forecast.errors(filled)
        aligned, shifts = filled[:, :, : units.n_members], mode_shifts[:, :, : units.n_members]
        self.sightings = state.memory.look(units, aligned + shifts)
        self.deviations, self.errors = units.by_sensor(aligned), units.by_sensor(errors)
        self.predicted = units.by_sensor(forecast.predict(filled, errors) + shifts)
        if state.intake.context:
            self.predicted = self.predicted + readings.shifts / units.scale
        # Lists, since the loop over rows reads them quicker than arrays.
        self.indices = list(zip(*(chart.tolist() for chart in scores[:4]), strict=True))

        self.timeliness: Timeliness | None = None
        self.strays = [0.0] * len(rows)
        if state.calendar and times is not None:
            values = np.where(self.is_present, self.deviations, np.nan)
            self.calendar_rows = np.column_stack(
                [values, np.maximum(scores.kernel, scores.forecast)]
            )
            if state.calendar.known:
                self.timeliness = state.calendar.judge(self.calendar_rows, times)
                is_accepted = mode_shifts.any(axis=(0, 2))  # at whatever time it comes
                self.strays = (self.timeliness.strays.max(axis=1) * ~is_accepted).tolist()

    def aligned(self, i: int) -> Aligned:
        return self.scores.aligned.row(i)

    def write(self, result: MonitorResult, start: int) -> None:
        """Write what does not depend on earlier rows into `result`, from its row `start` on."""
        span, projection = slice(start, start + len(self.is_scored)), self.scores.projection
        result.missing[span], result.scored[span] = self.n_missing, self.is_scored
        result.t2[span], result.spe[span] = projection.t2, projection.spe
        result.scores[span] = projection.scores[:, : result.scores.shape[1]]
        predicted = predicted_in(result)
        predicted[span] = self.predicted
        if np.count_nonzero(self.is_scored) < len(self.is_scored):
            for numbers in result.t2, result.spe, result.scores, predicted:
                numbers[span][~self.is_scored] = np.nan
