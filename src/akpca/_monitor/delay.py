"""A fault begins before it is seen, so a row is learned only if the rows after it stay quiet."""

from dataclasses import dataclass, field
from typing import Annotated

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.constraints import NOT_NEGATIVE, Mark
from akpca._monitor import tuning
from akpca._monitor.detectors.reference import ReferenceModel

GappyRows = list[Annotated[Floats, "width", Mark.GAPS]]

_LEVEL_ROWS = 25
_LEAST_BATCH, _CALM_BATCH, _LARGEST_BATCH = 25, 200, 1000  # rows that are learned at once
_POOR_FIT = 0.125  # of the way from a typical index to the limit: about one standard error


@dataclass(eq=False)
class LearningDelay:
    queue: GappyRows = field(default_factory=list)
    released: GappyRows = field(default_factory=list)  # they have waited long enough
    level: Annotated[float, NOT_NEGATIVE] = 0.0  # the mean index of the latest queued rows

    def copy(self) -> "LearningDelay":
        return LearningDelay(list(self.queue), list(self.released), self.level)

    @property
    def is_releasing(self) -> bool:
        return len(self.queue) >= tuning.DELAY

    def offer(self, row: Floats, index: float, is_learnable: bool) -> bool:
        """Returns whether the row was queued. One with a high index empties the queue."""
        if index > tuning.GATE:
            self.withdraw()
            return False
        if is_learnable:
            if self.is_releasing:
                self.released.append(self.queue.pop(0))
            self.queue.append(row)
            self.level += (index - self.level) / _LEVEL_ROWS
        return is_learnable

    def withdraw(self) -> None:
        self.queue.clear()

    def is_due(self, reference: ReferenceModel) -> bool:
        """Learn promptly while normal rows fit badly. While they fit, larger batches cost less."""
        typical, window = min(1 / reference.limit, 1.0), reference.recipe.window
        batch = min(max(window // 20, _LEAST_BATCH), _LARGEST_BATCH)
        if self.level <= typical + _POOR_FIT * (1 - typical):
            batch = max(batch, min(_CALM_BATCH, window))
        return len(self.released) >= batch

    def take(self) -> Floats:
        rows, self.released = self.released, []
        return np.array(rows)
