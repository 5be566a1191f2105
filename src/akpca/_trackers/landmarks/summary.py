"""All that is kept of a history: landmarks, the rows' moments in their span, and a sample."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from akpca._arrays import Floats
from akpca._kernels import Kernel
from akpca._state import State, StateReader
from akpca._trackers.landmarks.moments import Moments
from akpca._trackers.landmarks.sample import Sample
from akpca._trackers.landmarks.selection import candidates, central_row, local_means, most_useful
from akpca._trackers.landmarks.span import Span


class Plan(NamedTuple):
    """The settings that shape a summary."""

    n_landmarks: int
    half_life: float | None
    seed: int

    @property
    def sample_size(self) -> int:
        return max(1024, 2 * self.n_landmarks)

    def fading(self, age: float | Floats) -> Floats:
        return np.exp2(-age / (self.half_life or np.inf))

    def random(self, n_rows: int) -> np.random.Generator:
        """Draws depend on the place in the stream alone, so there is no state to save or spoil."""
        return np.random.default_rng([self.seed, n_rows])


@dataclass(frozen=True, eq=False)
class Summary:
    span: Span
    moments: Moments
    sample: Sample
    n_rows: int
    # As they were when the landmarks were last chosen; the weight fades like any other.
    chosen_weight: float
    chosen_missed: float

    @classmethod
    def of_row(cls, kernel: Kernel, row: Sample) -> Self:
        span = Span.through(kernel, row.rows)
        return cls(span, Moments.of(row, span), row, 1, float(row.weights[0]), 0.0)

    def absorbed(self, block: Sample, plan: Plan, *, hurried: bool = False) -> "Summary":
        """With the next rows. Most blocks only add to the moments; a few change the landmarks."""
        block = block.faded(plan.fading(np.arange(len(block), dtype=float)[::-1]))
        past = self._faded(float(plan.fading(len(block))))
        n_rows = self.n_rows + len(block)
        random = plan.random(n_rows)
        sample = Sample.joined(past.sample, block).thinned(plan.sample_size, random)
        single = self.span.allows_single(past.moments.missed)
        moments = past.moments.pooled(Moments.of(block, self.span, single=single))
        summary = replace(past, moments=moments, sample=sample, n_rows=n_rows)
        if not summary._needs_landmarks(plan, hurried):
            return summary

        span = _with_candidates(self.span, block, sample, plan, random)
        moments = past._moments_in(span).pooled(Moments.of(block, span))
        return _pruned(span, moments, sample, n_rows, plan)

    def merged(self, later: "Summary", plan: Plan) -> "Summary":
        """With the summary of the rows that came next."""
        past = self._faded(float(plan.fading(later.n_rows)))
        n_rows = self.n_rows + later.n_rows
        sample = Sample.joined(past.sample, later.sample)
        sample = sample.thinned(plan.sample_size, plan.random(n_rows))
        rows = np.vstack([self.span.landmarks, later.span.landmarks])
        kernel = self.span.kernel
        span = Span.through(kernel, np.vstack([central_row(kernel, rows, sample), rows]))
        moments = past._moments_in(span).pooled(later._moments_in(span))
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

    def export(self) -> State:
        parts = {name: getattr(self, name).export() for name in ("span", "moments", "sample")}
        return vars(self) | parts

    @classmethod
    def restore(cls, state: StateReader, n_features: int) -> Self:
        span = Span.restore(state.group("span"), n_features)
        return cls(
            span,
            Moments.restore(state.group("moments"), len(span) - 1),
            Sample.restore(state.group("sample"), n_features),
            state.integer("n_rows", low=1),
            state.number("chosen_weight", low=0),
            state.number("chosen_missed", low=0),
        )

    def _faded(self, factor: float) -> "Summary":
        return replace(
            self,
            moments=self.moments.faded(factor),
            sample=self.sample.faded(factor),
            chosen_weight=self.chosen_weight * factor,
        )

    def _moments_in(self, span: Span) -> Moments:
        if len(self.sample) == self.n_rows:
            return Moments.of(self.sample, span)
        return self.moments.widened(self.span, span, self.sample)

    def _needs_landmarks(self, plan: Plan, hurried: bool) -> bool:
        """Whether they miss more than when they were chosen, or half the weight is newer."""
        moments = self.moments
        if self.n_rows <= plan.n_landmarks:
            return True
        rise = moments.missed - self.chosen_missed
        if hurried:
            negligible = 1e-9 if len(self.span) < plan.n_landmarks else 1e-2
            return rise > 0.25 * self.chosen_missed + negligible * moments.total_variance
        is_stale = moments.weight > 2 * self.chosen_weight
        return is_stale or rise > 0.05 * self.chosen_missed + 1e-9 * moments.total_variance


def _with_candidates(
    span: Span, block: Sample, sample: Sample, plan: Plan, random: np.random.Generator
) -> Span:
    """The span about a new origin, filled up and then widened by the block's share of weight."""
    origin = central_row(span.kernel, np.vstack([span.landmarks, block.rows]), sample)
    span = Span.through(span.kernel, np.vstack([origin, span.landmarks]))
    share = max(block.weights.sum() / sample.weights.sum(), 0.25)
    count = plan.n_landmarks - len(span) + max(16, round(share * plan.n_landmarks))
    rows = candidates(span, block, count, random)
    if len(span) >= plan.n_landmarks and len(rows) == count:
        # The farthest stay as they are, for only an outlier itself can span an outlier.
        rows[count // 2 :] = local_means(span.kernel, rows[count // 2 :], block)
    return Span.through(span.kernel, np.vstack([span.landmarks, rows])) if len(rows) else span


def _pruned(span: Span, moments: Moments, sample: Sample, n_rows: int, plan: Plan) -> Summary:
    if len(span) > plan.n_landmarks:
        wide, span = span, Span.through(span.kernel, most_useful(span, moments, plan.n_landmarks))
        moments = moments.narrowed(wide, span)
    return Summary(span, moments, sample, n_rows, moments.weight, moments.missed)
