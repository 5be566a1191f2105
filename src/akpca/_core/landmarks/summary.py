"""All that is kept of a history: landmarks, the rows' moments in their span, and a sample."""

from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.constraints import NOT_NEGATIVE, Cache, Count, Within, require
from akpca._base.limits import MAX_LANDMARKS
from akpca._core.kernels import Kernel
from akpca._core.landmarks.moments import Moments
from akpca._core.landmarks.sample import Sample
from akpca._core.landmarks.selection import (
    candidates,
    central_row,
    local_means,
    loneliest,
    most_useful,
)
from akpca._core.landmarks.span import Span
from akpca._core.rows import stacked

_SAMPLE_ROWS = 1024
_QUANTILE_ROWS = 4096  # which put a 5% threshold within a tenth of itself


class Plan(NamedTuple):
    """The settings that shape a summary."""

    n_landmarks: Annotated[int, Within(2, MAX_LANDMARKS)]
    half_life: Annotated[float | None, Within(1)]
    seed: Count
    is_random: bool = False  # landmarks chosen for coverage would favour outliers

    @property
    def sample_size(self) -> int:
        return max(_QUANTILE_ROWS if self.is_random else _SAMPLE_ROWS, 2 * self.n_landmarks)

    def fading(self, age: float | Floats) -> Floats:
        return np.exp2(-age / (self.half_life or np.inf))

    def random(self, n_rows: int) -> np.random.Generator:
        """Draws depend on the place in the stream alone, so there is no state to save or spoil."""
        return np.random.default_rng([self.seed, n_rows])


class LastChoice(NamedTuple):
    """The moments as they were when the landmarks were last chosen."""

    weight: Annotated[float, NOT_NEGATIVE]  # it fades like any other
    missed: Annotated[float, NOT_NEGATIVE]


@dataclass(frozen=True, eq=False)
class Summary:
    span: Span
    moments: Moments
    sample: Sample
    n_rows: Annotated[int, Within(1)]
    cache: Annotated[LastChoice | None, Cache(version=1)] = None  # None: they were just chosen

    @classmethod
    def of_row(cls, kernel: Kernel, row: Sample) -> Self:
        span = Span.through(kernel, row.rows)
        return cls(span, Moments.of(row, span), row, 1)

    @classmethod
    def drawn(cls, kernel: Kernel, rows: Sample, plan: Plan) -> Self:
        """Of all these rows at once, with random landmarks."""
        random = plan.random(len(rows))
        sample = rows.thinned(plan.sample_size, random)
        span = _drawn_span(kernel, sample, plan, random)
        return cls(span, Moments.of(rows, span), sample, len(rows))

    def absorbed(self, block: Sample, plan: Plan, *, hurried: bool = False) -> "Summary":
        """With the next rows. Most blocks only add to the moments; a few change the landmarks."""
        block = block.faded(plan.fading(np.arange(len(block), dtype=float)[::-1]))
        past = self.faded(float(plan.fading(len(block))))
        n_rows = self.n_rows + len(block)
        random = plan.random(n_rows)
        sample = past.sample.thinned(plan.sample_size, random, block)
        single = self.span.allows_single(past.moments.missed)
        moments = past.moments.pooled(Moments.of(block, self.span, single=single))
        summary = replace(past, moments=moments, sample=sample, n_rows=n_rows)
        if not summary.needs_landmarks(plan, hurried):
            return summary
        if plan.is_random:
            span = _drawn_span(self.span.kernel, sample, plan, random)
            both = Span.through(span.kernel, stacked(span.landmarks, self.span.landmarks))
            moments = past.moments_in(both).pooled(Moments.of(block, both))
            return Summary(span, moments.narrowed(both, span), sample, n_rows)

        span = _with_candidates(self.span, block.on_host(), sample, plan, random)
        moments = past.moments_in(span).pooled(Moments.of(block, span))
        return _pruned(span, moments, sample, n_rows, plan)

    def merged(self, later: "Summary", plan: Plan) -> "Summary":
        """With the summary of the rows that came next."""
        past = self.faded(float(plan.fading(later.n_rows)))
        n_rows = self.n_rows + later.n_rows
        sample = past.sample.thinned(plan.sample_size, plan.random(n_rows), later.sample)
        rows = stacked(self.span.landmarks, later.span.landmarks)
        kernel = self.span.kernel
        span = Span.through(kernel, stacked(central_row(kernel, rows, sample), rows))
        moments = past.moments_in(span).pooled(later.moments_in(span))
        return _pruned(span, moments, sample, n_rows, plan)

    def with_kernel(self, kernel: Kernel, plan: Plan) -> "Summary":
        """Under another kernel. This is exact while the sample holds every row."""
        sample = self.sample
        span = Span.through(kernel, sample.rows[:1])
        span = _with_candidates(span, sample, sample, plan, plan.random(self.n_rows))
        return _pruned(span, Moments.of(sample, span), sample, self.n_rows, plan)

    def within(self, plan: Plan) -> "Summary":
        """With no more landmarks than the plan allows."""
        return _pruned(self.span, self.moments, self.sample, self.n_rows, plan)

    def check(self) -> None:
        is_shaped = len(self.span) - 1 == self.span.axes.shape[1] == len(self.moments.mean)
        require(is_shaped, "there should be an axis and a mean for each landmark but the first")

    @property
    def _chosen(self) -> LastChoice:
        return self.cache or LastChoice(self.moments.weight, self.moments.missed)

    def faded(self, factor: float) -> "Summary":
        return replace(
            self,
            moments=self.moments.faded(factor),
            sample=self.sample.faded(factor),
            cache=LastChoice(self._chosen.weight * factor, self._chosen.missed),
        )

    def moments_in(self, span: Span) -> Moments:
        if len(self.sample) == self.n_rows:
            return Moments.of(self.sample, span)
        return self.moments.widened(self.span, span, self.sample)

    def needs_landmarks(self, plan: Plan, hurried: bool) -> bool:
        """Whether they miss more than when they were chosen, or half the weight is newer."""
        moments, chosen = self.moments, self._chosen
        is_stale = moments.weight > 2 * chosen.weight
        if plan.is_random:
            return is_stale
        if self.n_rows <= plan.n_landmarks:
            return True
        rise = moments.missed - chosen.missed
        if hurried:
            negligible = 1e-9 if len(self.span) < plan.n_landmarks else 1e-2
            return rise > 0.25 * chosen.missed + negligible * moments.total_variance
        return is_stale or rise > 0.05 * chosen.missed + 1e-9 * moments.total_variance


def _drawn_span(kernel: Kernel, sample: Sample, plan: Plan, random: np.random.Generator) -> Span:
    """Through at most half of the rows, so that the others can show how a new row fares.

    None is a lonely one: an outlier that is a landmark would hide half of its error.
    """
    allowed = np.delete(np.arange(len(sample)), loneliest(kernel, sample))
    count = min(plan.n_landmarks, max(len(sample) // 2, 1))
    rows = sample[random.permutation(allowed)[:count]].rows
    return Span.through(kernel, stacked(central_row(kernel, rows, sample), rows))


def _with_candidates(
    span: Span, block: Sample, sample: Sample, plan: Plan, random: np.random.Generator
) -> Span:
    """The span about a new origin, filled up and then widened by the block's share of weight."""
    origin = central_row(span.kernel, stacked(span.landmarks, block.rows), sample)
    span = Span.through(span.kernel, stacked(origin, span.landmarks))
    share = max(block.weights.sum() / sample.weights.sum(), 0.25)
    count = plan.n_landmarks - len(span) + max(16, round(share * plan.n_landmarks))
    rows = candidates(span, block, count, random)
    if len(span) >= plan.n_landmarks and rows.shape[0] == count:
        # The farthest stay as they are, for only an outlier itself can span an outlier.
        rows = stacked(rows[: count // 2], local_means(span.kernel, rows[count // 2 :], block))
    return Span.through(span.kernel, stacked(span.landmarks, rows)) if rows.shape[0] else span


def _pruned(span: Span, moments: Moments, sample: Sample, n_rows: int, plan: Plan) -> Summary:
    if len(span) > plan.n_landmarks:
        wide, span = span, Span.through(span.kernel, most_useful(span, moments, plan.n_landmarks))
        moments = moments.narrowed(wide, span)
    return Summary(span, moments, sample, n_rows)
