"""Weighted rows, and thinning them to a few that stand for all."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from akpca._arrays import Floats, Indices, quantile_rows
from akpca._core.rows import HostRows, are_all_alike, doubles, picked, stacked, to_host
from akpca._schema import POSITIVE, require


@dataclass(frozen=True, eq=False)
class Sample:
    rows: Annotated[HostRows, "rows", "features"]  # a passing block may lie on a device
    weights: Annotated[Floats, "rows", POSITIVE]

    @classmethod
    def joined(cls, *samples: "Sample") -> "Sample":
        if len(samples) == 1:
            return samples[0]
        rows = stacked(*(sample.rows for sample in samples))
        return cls(rows, np.concatenate([sample.weights for sample in samples]))

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, which: slice | Indices) -> "Sample":
        rows = self.rows[which, :] if isinstance(which, slice) else picked(self.rows, which)
        return Sample(rows, self.weights[which])

    def on_host(self) -> "Sample":
        return Sample(to_host(self.rows), self.weights)

    @property
    def shares(self) -> Floats:
        return self.weights / self.weights.sum()

    def faded(self, factors: float | Floats) -> "Sample":
        return Sample(self.rows, np.maximum(self.weights * factors, np.finfo(float).tiny))

    def thinned(self, size: int, random: np.random.Generator, *later: "Sample") -> "Sample":
        """Up to `size` of these and the `later` rows, with the same weighted sums on average."""
        parts = self, *later
        weights = np.concatenate([part.weights for part in parts])
        firsts = (part.rows[:1, :] for part in parts)
        if all(are_all_alike(part.rows) for part in parts) and are_all_alike(stacked(*firsts)):
            return Sample(doubles(picked(self.rows, np.array([0]))), weights.sum(keepdims=True))
        kept, least = _survivors(weights, size, random)
        starts = np.cumsum([0, *map(len, parts)])
        shares = np.split(kept, np.searchsorted(kept, starts[1:-1]))
        rows = (
            picked(part.rows, own - start)
            for part, own, start in zip(parts, shares, starts, strict=False)
        )
        return Sample(stacked(*map(doubles, rows)), np.maximum(weights[kept], least))

    def check(self) -> None:
        require(len(self), "a sample should have rows")


def _survivors(weights: Floats, size: int, random: np.random.Generator) -> tuple[Indices, float]:
    """Which rows stay, and a threshold.

    Rows heavier than that stay as they are. The others stay with a chance in proportion to their
    weight, and then weigh the threshold.
    """
    if len(weights) <= size:
        return np.arange(len(weights)), 0.0
    order = np.argsort(weights, kind="stable")
    rising, n_dropped = weights[order], len(weights) - size
    # Were the lightest k rows to share what places the others leave, each would weigh this.
    thresholds = np.cumsum(rising)[n_dropped:] / np.arange(1, size + 1)
    n_drawn = int(thresholds.argmin()) + 1
    light = random.permutation(order[: n_dropped + n_drawn])
    drawn = light[quantile_rows(weights[light], np.full(n_drawn, random.random()))]
    return np.sort(np.concatenate([drawn, order[len(light) :]])), thresholds[n_drawn - 1]
