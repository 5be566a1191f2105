"""The first rows of a stream, from which a cold start takes its width and scales."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from akpca._arrays import Floats, Numbers
from akpca._state import State, StateReader

WARM_UP_ROWS = 300
# Fixed counts, so that the result does not depend on how the stream is cut into calls.
_CHECKPOINTS = (*range(1, 16), 16, 20, 25, 32, 40, 50, 64, 80, 100, 125, 150, 200, 250, 300)


@dataclass(frozen=True)
class WarmUp:
    rows: Floats

    @property
    def rows_to_checkpoint(self) -> int:
        return next(count for count in _CHECKPOINTS if count > len(self.rows)) - len(self.rows)

    @property
    def is_at_checkpoint(self) -> bool:
        return len(self.rows) in _CHECKPOINTS

    @property
    def is_over(self) -> bool:
        return len(self.rows) == WARM_UP_ROWS

    def extended(self, rows: Numbers) -> "WarmUp":
        """With at most `rows_to_checkpoint` more. A stream stuck on its first row has not begun."""
        if len(self.rows) == 1 and (rows == self.rows).all():
            return self
        return WarmUp(np.vstack([self.rows, rows]))

    def export(self) -> State:
        return {"rows": self.rows}

    @classmethod
    def restore(cls, state: StateReader, n_features: int) -> Self:
        rows = state.array("rows", None, n_features)
        state.require(0 < len(rows) < WARM_UP_ROWS, "rows", "the first rows of the stream")
        return cls(rows)
