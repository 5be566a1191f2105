"""Weighted rows, and thinning them to a few that stand for all."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from akpca._base.arrays import Floats, Indices, quantile_rows
from akpca._base.constraints import POSITIVE, require
from akpca._core.rows import HostRows, are_all_alike, doubles, stack_rows, take_rows, to_host


@dataclass(frozen=True, eq=False)
class Sample:
    rows: Annotated[HostRows, "rows", "features"]  # on a device only while a block is learned
    weights: Annotated[Floats, "rows", POSITIVE]

    @classmethod
    def join(cls, *samples: "Sample") -> "Sample":
        if len(samples) == 1:
            return samples[0]
        rows = stack_rows(*(sample.rows for sample in samples))
        return cls(rows, np.concatenate([sample.weights for sample in samples]))

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, which: slice | Indices) -> "Sample":
        rows = self.rows[which, :] if isinstance(which, slice) else take_rows(self.rows, which)
        return Sample(rows, self.weights[which])

    def on_host(self) -> "Sample":
        return Sample(to_host(self.rows), self.weights)

    @property
    def shares(self) -> Floats:
        return self.weights / self.weights.sum()

    def fade(self, factors: float | Floats) -> "Sample":
        return Sample(self.rows, np.maximum(self.weights * factors, np.finfo(float).tiny))

    def thin(self, size: int, random: np.random.Generator, *later: "Sample") -> "Sample":
        """Up to `size` of these and the `later` rows, with the same weighted sums on average."""
        parts = self, *later
        weights = np.concatenate([part.weights for part in parts])
        firsts = (part.rows[:1, :] for part in parts)
        if all(are_all_alike(part.rows) for part in parts) and are_all_alike(stack_rows(*firsts)):
            return Sample(doubles(take_rows(self.rows, np.array([0]))), weights.sum(keepdims=True))
        kept, weights = _survivors(weights, size, random)
        starts = np.cumsum([0, *map(len, parts)])
        shares = np.split(kept, np.searchsorted(kept, starts[1:-1]))
        rows = (
            take_rows(part.rows, own - start)
            for part, own, start in zip(parts, shares, starts, strict=False)
        )
        return Sample(stack_rows(*map(doubles, rows)), weights)

    def draw(self, size: int, random: np.random.Generator) -> "Sample":
        """One row from each of `size` stretches of equal weight. A heavy row can come twice."""
        if len(self) <= size:
            return Sample(doubles(to_host(self.rows)), self.weights)
        places = quantile_rows(self.weights, random.random(size))
        return Sample(
            doubles(take_rows(self.rows, places)), np.full(size, self.weights.sum() / size)
        )

    def check(self) -> None:
        require(len(self), "a sample should have rows")


def _survivors(weights: Floats, size: int, random: np.random.Generator) -> tuple[Indices, Floats]:
    """Which rows stay, and their new weights.

    The lightest pairs of neighbouring rows are merged. One row of a pair is kept, with a chance in
    proportion to its weight, and gets both weights. So every stretch of the stream keeps its total
    weight, which a random draw from all the rows would not ensure.
    """
    kept, weights = np.arange(len(weights)), weights.copy()
    while len(kept) > size:
        sums = weights[:-1] + weights[1:]
        firsts = _light_pairs(sums, len(kept) - size, random)
        first_wins = random.random(len(firsts)) < weights[firsts] / sums[firsts]
        weights[firsts] = weights[firsts + 1] = sums[firsts]
        losers = firsts + first_wins
        kept, weights = np.delete(kept, losers), np.delete(weights, losers)
    return kept, weights


def _light_pairs(sums: Floats, count: int, random: np.random.Generator) -> Indices:
    """Among the `count` lightest pairs of neighbours, choose as many as share no row."""
    shuffled = random.permutation(len(sums))  # so that ties favour no part of the stream
    pairs = np.sort(shuffled[np.argsort(sums[shuffled], kind="stable")[:count]])
    starts_chain = np.diff(pairs, prepend=-2) > 1
    chain_start = np.maximum.accumulate(np.where(starts_chain, pairs, 0))
    return pairs[(pairs - chain_start) % 2 == 0]
