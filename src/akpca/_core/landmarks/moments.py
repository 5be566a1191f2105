"""The mean and covariance of weighted rows, in the coordinates of a span."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Annotated, Self

import numpy as np

from akpca._base.arrays import Floats, as_floats, spans
from akpca._base.constraints import NOT_NEGATIVE, POSITIVE
from akpca._base.progress import reported
from akpca._base.threads import map_on_threads
from akpca._core.landmarks.sample import Sample
from akpca._core.landmarks.span import Span
from akpca._core.rows import beside, doubles, in_precision, precision_of, to_host

_TILE_ROWS = 2048
_SUMMED_ROWS, _TASK_ROWS = 1024, 2048  # a tile of kernel values, and what a thread takes at once
_ROWS_TO_SUM = 4  # for each landmark. With fewer, converting the sums costs more than they save.


@dataclass(frozen=True, eq=False)
class Moments:
    weight: Annotated[float, POSITIVE]
    mean: Annotated[Floats, "axes"]
    covariance: Annotated[Floats, "axes", "axes"]
    missed: Annotated[float, NOT_NEGATIVE]  # the mean squared distance of the rows from the span

    @classmethod
    def of(cls, sample: Sample, span: Span, *, single: bool = False) -> "Moments":
        cuts = reported(spans(len(sample), _TILE_ROWS), "summarising", len(sample), _TILE_ROWS)
        tiles = (sample[tile] for tile in cuts)
        return reduce(cls.pool, (cls._of_tile(tile, span, single) for tile in tiles))

    @classmethod
    def quickly(cls, sample: Sample, span: Span, missed: float) -> "Moments":
        """By the quickest way whose rounding is far below this `missed` variance."""
        is_many = isinstance(sample.rows, np.ndarray) and len(sample) > _ROWS_TO_SUM * len(span)
        if is_many and span.allows_sums(missed):
            return cls._from_sums(sample, span)
        return cls.of(sample, span, single=span.allows_single(missed))

    @classmethod
    def _from_sums(cls, sample: Sample, span: Span) -> "Moments":
        """Sum products of kernel values, and turn the sums into coordinates only once."""
        kernel, landmarks = span.kernel, span.kernel.lift(span.landmarks)
        weight = float(sample.weights.sum())

        def sum_over(task: slice) -> Floats:
            sums = np.zeros((len(span) + 1, len(span)))
            for tile in spans(task.stop, _SUMMED_ROWS, task.start):
                roots = np.sqrt(sample.weights[tile] / weight)
                values = kernel.block(kernel.lift(as_floats(sample.rows[tile])), landmarks)
                values *= roots[:, None]
                sums[0] += roots @ values
                sums[1:] += values.T @ values
            return sums

        parts = map_on_threads(sum_over, list(spans(len(sample), _TASK_ROWS)))
        means = reduce(add, reported(parts, "summarising", len(sample), _TASK_ROWS))
        mean = (means[0] - kernel.block(landmarks[:1], landmarks)[0]) @ span.axes
        covariance = span.axes.T @ (means[1:] - np.outer(means[0], means[0])) @ span.axes
        from_origin = -2 * means[0, 0]  # a radial kernel's shifted value with itself is 0
        missed = max(float(from_origin - mean @ mean - covariance.trace()), 0.0)
        return cls(weight, mean, (covariance + covariance.T) / 2, missed)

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
