"""Which variables are behind a row's index."""

from typing import Annotated, NamedTuple

import numpy as np

from akpca._arrays import Floats
from akpca._monitor.learner import Learner

_MAX_SUSPECTS = 64  # each costs a projection
_SATURATED = 0.01


class Blame(NamedTuple):
    """Of one row, or summed over several. The arrays have one value for each variable."""

    drops: Annotated[Floats, "variables"]
    deviations: Annotated[Floats, "variables"]
    total: float

    @property
    def is_saturated(self) -> bool:
        """Far from all that the kernel knows, no single variable brings a row back."""
        return bool(self.total > 1 and self.drops.max() < _SATURATED * self.total)

    @property
    def contributions(self) -> Floats:
        return self.deviations if self.is_saturated else self.drops

    def plus(self, other: "Blame") -> "Blame":
        return Blame(
            self.drops + other.drops, self.deviations + other.deviations, self.total + other.total
        )


def blame(learner: Learner, row: Floats, present: np.ndarray) -> Blame:
    """How far the index drops when each variable, with its lags, is put right.

    The drop is averaged over two ideas of right: its mean, and what the other variables expect of
    it, since a sensor can stray from them and still sit at its mean. `row` is complete, but only
    the variables that were `present` are blamed.
    """
    columns = np.arange(len(row)).reshape(-1, len(present)).T
    centred = row - learner.mean
    surprises = learner.filler.surprises(centred, columns)
    deviations = np.abs(centred[columns]).max(axis=1) * present
    suspicion = np.maximum(deviations, np.abs(surprises).max(axis=1)) * present
    suspects = np.argsort(-suspicion, kind="stable")[:_MAX_SUSPECTS]

    trials = np.tile(row, (2, len(suspects), 1))
    cells = np.arange(len(suspects))[:, None], columns[suspects]
    trials[0][cells] = learner.mean[columns[suspects]]
    trials[1][cells] -= surprises[suspects]
    index = learner.index(np.vstack([row, *trials]))
    drops = np.zeros(len(present))
    drops[suspects] = np.maximum(index[0] - index[1:].reshape(2, -1).mean(axis=0), 0.0)
    return Blame(drops * present, deviations, float(index[0]))
