"""Scoring rows together, with results that do not depend on how rows are split into calls.

The last bit of a matrix product depends on the matrix's shape, and on a row's place in it. So rows
are scored in tiles of one size, each in the slot that its number gives it, and the detectors learn
only between tiles.
"""

import numpy as np

from akpca._monitor.explain import predict
from akpca._monitor.intake.stream import Readings
from akpca._monitor.result import MonitorResult, predicted_in
from akpca._monitor.rows import is_mostly_present
from akpca._monitor.state import MonitorState

TILE_ROWS = 25


class Tile:
    """The state's next rows, scored. They must not reach past the end of their tile.

    `scores` has an entry for each slot of the tile, and the other attributes one for each row.
    """

    def __init__(self, state: MonitorState, readings: Readings) -> None:
        self.readings, self._reference = readings, state.reference
        rows, first_slot = readings.rows, state.n_rows % TILE_ROWS
        self.slots = slice(first_slot, first_slot + len(rows))
        self.is_present = ~np.isnan(rows[:, : state.n_variables])
        self.is_scored = np.count_nonzero(self.is_present, axis=1) > 0

        lags = state.reference.recipe.lags
        padded = np.tile(state.reference.modes.units.centre, (TILE_ROWS, lags + 1))
        padded[self.slots][self.is_scored] = rows[self.is_scored]
        self.scores, novelty = state.reference.score(padded), state.novelty.score(padded)
        self.residuals = (
            (self.scores.residuals[self.slots] * self.is_present)[self.is_scored],
            novelty.residuals[self.slots][self.is_scored],
        )
        # Lists, since the loop over rows reads them quicker than arrays.
        indices = np.hstack([self.scores.indices, self.scores.fixed_indices])
        self.indices: list[list[float]] = indices[self.slots].tolist()
        self.novelty: list[float] = novelty.index[self.slots].tolist()
        self.is_learnable: list[bool] = is_mostly_present(rows).tolist()
        self.n_failed: list[int] = np.count_nonzero(readings.is_failed, axis=1).tolist()

    def write(self, result: MonitorResult, start: int) -> None:
        """Write what does not depend on earlier rows into `result`, from its row `start` on."""
        span, projection = slice(start, start + len(self.is_scored)), self.scores.projection
        result.missing[span], result.scored[span] = (~self.is_present).sum(axis=1), self.is_scored
        result.t2[span], result.spe[span] = projection.t2[self.slots], projection.spe[self.slots]
        result.scores[span] = projection.scores[self.slots, : result.scores.shape[1]]
        predicted = predicted_in(result)
        predicted[span] = predict(self._reference, self.scores, self.slots)
        if not self.is_scored.all():
            for numbers in result.t2, result.spe, result.scores, predicted:
                numbers[span][~self.is_scored] = np.nan
