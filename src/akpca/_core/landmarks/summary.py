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
    ROWS_PER_CENTRE,
    candidates,
    central_row,
    centres,
    local_means,
    losses,
    most_useful,
)
from akpca._core.landmarks.span import Span
from akpca._core.rows import stack_rows

_SAMPLE_ROWS, _PROBE_ROWS = 1024, 512
_MOST_CELLS = 8_000_000  # of the sample for k-means


class Plan(NamedTuple):
    """The settings that shape a summary."""

    n_landmarks: Annotated[int, Within(2, MAX_LANDMARKS)]
    half_life: Annotated[float | None, Within(1)]
    seed: Count

    @property
    def sample_size(self) -> int:
        return max(_SAMPLE_ROWS, 2 * self.n_landmarks)

    def takes_centres(self, kernel: Kernel) -> bool:
        """Whether centres of k-means are good landmarks, which then need seldom be chosen.

        Where the kernel has a cusp, as the laplacian has, rows hold more than centres do.
        """
        fits = ROWS_PER_CENTRE * self.n_landmarks * len(kernel.anchor) <= _MOST_CELLS
        return fits and kernel.is_gaussian and not self.half_life

    def decay(self, age: float | Floats) -> Floats:
        return np.exp2(-age / (self.half_life or np.inf))

    def random(self, n_rows: int) -> np.random.Generator:
        """Random numbers depend only on the seed and the row count, so none need be saved."""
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

    def absorb(self, block: Sample, plan: Plan, *, for_reading: bool = False) -> "Summary":
        """Add the next rows. Most blocks only add to the moments; a few change the landmarks."""
        block = block.fade(plan.decay(np.arange(len(block), dtype=float)[::-1]))
        past = self.fade(float(plan.decay(len(block))))
        n_rows = self.n_rows + len(block)
        random = plan.random(n_rows)
        sample = past.sample.thin(plan.sample_size, random, block)
        missed = past.moments.missed
        is_long = len(block) > plan.sample_size and plan.takes_centres(self.span.kernel)
        # If a few rows already show that the landmarks must change, the rest need not be measured.
        for part in (block.draw(_PROBE_ROWS, random), block) if is_long else (block,):
            moments = past.moments.pool(Moments.quickly(part, self.span, missed))
            summary = replace(past, moments=moments, sample=sample, n_rows=n_rows)
            if summary.needs_landmarks(plan, for_reading):
                break
        else:
            return summary
        if is_long:
            chances = losses(self.span, block, missed)
            # The more the block has of all the weight, or of all that is missed, the more it gets.
            of_weight = block.weights.sum() / sample.weights.sum()
            of_loss = chances.sum() / (chances.sum() + missed * past.moments.weight or 1.0)
            span = summary.add_centres(block, chances, max(of_weight, of_loss), plan)
            moments = past.moments_in(span).pool(Moments.quickly(block, span, missed))
        else:
            span = _with_candidates(self.span, block.on_host(), sample, plan, random)
            moments = past.moments_in(span).pool(Moments.of(block, span))
        return _prune(span, moments, sample, n_rows, plan)

    def add_centres(self, block: Sample, chances: Floats, share: float, plan: Plan) -> Span:
        """A wider span, with candidates from many rows, and the origin moved."""
        kernel, rows = self.span.kernel, self.span.landmarks
        if chances.any():
            count, random = _count_candidates(self.span, plan, share), plan.random(self.n_rows + 1)
            rows = stack_rows(rows, centres(self.span, block, chances, count, random))
        return Span.through(kernel, stack_rows(central_row(kernel, rows, self.sample), rows))

    def merge(self, later: "Summary", plan: Plan) -> "Summary":
        """Add the summary of the rows that came next."""
        past = self.fade(float(plan.decay(later.n_rows)))
        n_rows = self.n_rows + later.n_rows
        sample = past.sample.thin(plan.sample_size, plan.random(n_rows), later.sample)
        rows = stack_rows(self.span.landmarks, later.span.landmarks)
        kernel = self.span.kernel
        span = Span.through(kernel, stack_rows(central_row(kernel, rows, sample), rows))
        moments = past.moments_in(span).pool(later.moments_in(span))
        return _prune(span, moments, sample, n_rows, plan)

    def with_kernel(self, kernel: Kernel, plan: Plan) -> "Summary":
        """Summarise again with another kernel. This is exact while the sample holds every row."""
        sample = self.sample
        span = Span.through(kernel, sample.rows[:1])
        span = _with_candidates(span, sample, sample, plan, plan.random(self.n_rows))
        return _prune(span, Moments.of(sample, span), sample, self.n_rows, plan)

    def within(self, plan: Plan) -> "Summary":
        """Prune the landmarks to as many as the plan allows."""
        return _prune(self.span, self.moments, self.sample, self.n_rows, plan)

    def check(self) -> None:
        is_shaped = len(self.span) - 1 == self.span.axes.shape[1] == len(self.moments.mean)
        require(is_shaped, "there should be an axis and a mean for each landmark but the first")

    @property
    def has_every_row(self) -> bool:
        return len(self.sample) == self.n_rows

    @property
    def _last_choice(self) -> LastChoice:
        return self.cache or LastChoice(self.moments.weight, self.moments.missed)

    def fade(self, factor: float) -> "Summary":
        return replace(
            self,
            moments=self.moments.fade(factor),
            sample=self.sample.fade(factor),
            cache=LastChoice(self._last_choice.weight * factor, self._last_choice.missed),
        )

    def moments_in(self, span: Span) -> Moments:
        if self.has_every_row:
            return Moments.of(self.sample, span)
        return self.moments.widen(self.span, span, self.sample)

    def needs_landmarks(self, plan: Plan, for_reading: bool) -> bool:
        """Whether they miss more than when they were chosen, or half the weight is newer."""
        moments, chosen = self.moments, self._last_choice
        is_stale = moments.weight > 2 * chosen.weight
        if self.n_rows <= plan.n_landmarks:
            return True
        rise = moments.missed - chosen.missed
        if for_reading:
            negligible = 1e-9 if len(self.span) < plan.n_landmarks else 1e-2
            return rise > 0.25 * chosen.missed + negligible * moments.total_variance
        return is_stale or rise > 0.05 * chosen.missed + 1e-9 * moments.total_variance


def _with_candidates(
    span: Span, block: Sample, sample: Sample, plan: Plan, random: np.random.Generator
) -> Span:
    """Move the origin, and add candidates: more of them, the more weight the block has."""
    origin = central_row(span.kernel, stack_rows(span.landmarks, block.rows), sample)
    span = Span.through(span.kernel, stack_rows(origin, span.landmarks))
    count = _count_candidates(span, plan, block.weights.sum() / sample.weights.sum())
    rows = candidates(span, block, count, random)
    if len(span) >= plan.n_landmarks and rows.shape[0] == count:
        # The farthest are not averaged, because only an outlier itself can span an outlier.
        rows = stack_rows(rows[: count // 2], local_means(span.kernel, rows[count // 2 :], block))
    return Span.through(span.kernel, stack_rows(span.landmarks, rows)) if rows.shape[0] else span


def _count_candidates(span: Span, plan: Plan, share: float) -> int:
    """Enough to fill the plan, and a share of it more, from which the least useful are dropped."""
    return plan.n_landmarks - len(span) + max(16, round(max(share, 0.25) * plan.n_landmarks))


def _prune(span: Span, moments: Moments, sample: Sample, n_rows: int, plan: Plan) -> Summary:
    if len(span) > plan.n_landmarks:
        wide, span = span, Span.through(span.kernel, most_useful(span, moments, plan.n_landmarks))
        moments = moments.narrow(wide, span)
    return Summary(span, moments, sample, n_rows)
