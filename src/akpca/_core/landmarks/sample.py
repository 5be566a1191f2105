"""Weighted rows, and thinning them to a few that stand for all."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from akpca._arrays import Floats, Indices, quantile_rows
from akpca._schema import POSITIVE, require


@dataclass(frozen=True, eq=False)
class Sample:
    rows: Annotated[Floats, "rows", "features"]
    weights: Annotated[Floats, "rows", POSITIVE]

    @classmethod
    def joined(cls, *samples: "Sample") -> Self:
        rows = np.concatenate([sample.rows for sample in samples])
        return cls(rows, np.concatenate([sample.weights for sample in samples]))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: slice | Indices) -> "Sample":
        return Sample(self.rows[which], self.weights[which])

    @property
    def shares(self) -> Floats:
        return self.weights / self.weights.sum()

    def faded(self, factors: float | Floats) -> "Sample":
        return Sample(self.rows, np.maximum(self.weights * factors, np.finfo(float).tiny))

    def thinned(self, size: int, random: np.random.Generator) -> "Sample":
        """At most `size` rows, whose weighted sum of anything is that of all rows on average.

        Rows heavier than a threshold stay as they are. The others stay with a chance in proportion
        to their weight, and then weigh the threshold.
        """
        if (self.rows[-1] == self.rows[0]).all() and (self.rows == self.rows[0]).all():
            return Sample(self.rows[:1].copy(), self.weights.sum(keepdims=True))
        if len(self) <= size:
            return self
        order = np.argsort(self.weights, kind="stable")
        rising, n_dropped = self.weights[order], len(self) - size
        # Were the lightest k rows to share what places the others leave, each would weigh this.
        thresholds = np.cumsum(rising)[n_dropped:] / np.arange(1, size + 1)
        n_drawn = int(thresholds.argmin()) + 1
        light = random.permutation(order[: n_dropped + n_drawn])
        drawn = light[quantile_rows(self.weights[light], np.full(n_drawn, random.random()))]
        kept = self[np.sort(np.concatenate([drawn, order[len(light) :]]))]
        return Sample(kept.rows, np.maximum(kept.weights, thresholds[n_drawn - 1]))

    def check(self) -> None:
        require(len(self), "a sample should have rows")
