"""The mean and covariance of weighted rows, in the coordinates of a span."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Annotated, Self

import numpy as np

from akpca._base.arrays import Floats, as_floats, spans
from akpca._base.constraints import NOT_NEGATIVE, POSITIVE
from akpca._core.landmarks.sample import Sample
from akpca._core.landmarks.span import Span
from akpca._core.rows import beside, doubles, in_precision, precision_of, to_host

_TILE_ROWS = 2048


@dataclass(frozen=True, eq=False)
class Moments:
    weight: Annotated[float, POSITIVE]
    mean: Annotated[Floats, "axes"]
    covariance: Annotated[Floats, "axes", "axes"]
    missed: Annotated[float, NOT_NEGATIVE]  # the mean squared distance of the rows from the span

    @classmethod
    def of(cls, sample: Sample, span: Span, *, single: bool = False) -> "Moments":
        tiles = (sample[tile] for tile in spans(len(sample), _TILE_ROWS))
        return reduce(cls.pool, (cls._of_tile(tile, span, single) for tile in tiles))

    @classmethod
    def _of_tile(cls, tile: Sample, span: Span, single: bool) -> "Moments":
        spread, residuals = span.locate(doubles(tile.rows), single=single)
        shares = in_precision(beside(tile.shares, spread), precision_of(spread))
        mean = shares @ spread
        spread -= mean
        spread *= shares[:, None] ** 0.5
        mean, covariance = (as_floats(to_host(each)) for each in (mean, spread.T @ spread))
        return cls(
            float(tile.weights.sum()), mean, covariance, float(tile.shares @ to_host(residuals))
        )

    @property
    def total_variance(self) -> float:
        return max(float(np.trace(self.covariance)), 0.0) + self.missed

    @property
    def missed_share(self) -> float:
        return self.missed / self.total_variance if self.missed else 0.0

    def fade(self, factor: float) -> Self:
        return replace(self, weight=self.weight * factor)

    def pool(self, other: "Moments") -> "Moments":
        """The moments of both sets of rows together."""
        weight = self.weight + other.weight
        mine, theirs = self.weight / weight, other.weight / weight
        gap = other.mean - self.mean
        covariance = np.outer(mine * theirs * gap, gap)
        covariance += mine * self.covariance
        covariance += theirs * other.covariance
        mean = mine * self.mean + theirs * other.mean
        return Moments(weight, mean, covariance, mine * self.missed + theirs * other.missed)

    def widen(self, old: Span, new: Span, sample: Sample) -> "Moments":
        """Convert to a span that contains the old one, with the help of a sample of the rows.

        The rows are gone, and taking their new coordinates as zero would shrink the variances at
        every change of landmarks. So the sample is measured in both spans, and its known error in
        the old one corrects its moments in the new one: a control variate.
        """
        before, after = Moments.of(sample, old), Moments.of(sample, new)
        projection = old.projection_onto(new)
        return Moments(
            self.weight,
            after.mean + (self.mean - before.mean) @ projection,
            after.covariance + projection.T @ (self.covariance - before.covariance) @ projection,
            max(after.missed + self.missed - before.missed, 0.0),
        )

    def narrow(self, old: Span, new: Span) -> "Moments":
        """Convert to a span that lies within the old one and has the same origin."""
        projection = old.projection_onto(new)
        mean, covariance = self.mean @ projection, projection.T @ self.covariance @ projection
        lost = self.mean @ self.mean - mean @ mean + self.covariance.trace() - covariance.trace()
        return Moments(self.weight, mean, covariance, max(self.missed + float(lost), 0.0))
