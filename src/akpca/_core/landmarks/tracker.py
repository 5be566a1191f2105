"""A summary fed by a stream. Blocks end at fixed row counts, however the rows arrive.

Choosing landmarks costs as much as measuring thousands of rows, so blocks are long where they can
be. A read must not lag that far behind. It learns the unfinished block, for itself alone, up to the
end of the last whole *stretch*: a part that is short enough for the landmarks to keep up.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.constraints import Count, Mark, Within, require
from akpca._base.limits import MAX_COMPONENTS
from akpca._base.progress import report
from akpca._base.threads import one_blas_thread
from akpca._core.coordinates import Alignment
from akpca._core.kernels import Kernel
from akpca._core.landmarks.aligning import Bearings
from akpca._core.landmarks.caveats import find_caveat
from akpca._core.landmarks.components import components, count_for_share
from akpca._core.landmarks.sample import Sample
from akpca._core.landmarks.summary import Plan, Summary
from akpca._core.landmarks.survey import summarise_at_once, summarise_roughly
from akpca._core.rows import Rows, beside, doubles, store_like, take_rows
from akpca._core.subspace import Subspace

_STRETCH_ROWS = 512
_FEWEST_FADING_ROWS = 64
_LONGEST_BLOCK_ROWS, _MOST_WAITING_CELLS = 16_384, 1 << 20
_STRETCHES_PER_STAGE = 8
_EAGER_ROWS = 128  # so few are quick to learn in short blocks
_GUIDES_PER_MEMORY = 6  # at most. Stable coordinates are reviewed with each.
_ROUGH_LANDMARKS, _ROUGH_PER_COMPONENT = 48, 4


@dataclass(frozen=True, eq=False)
class LandmarkTracker:
    plan: Plan
    summary: Summary
    n_wanted: Annotated[int, Within(1, MAX_COMPONENTS)] = 1
    waiting: tuple[Sample, ...] = ()  # the rows of the unfinished block
    # An earlier model, whose signs the components follow. Only new rows renew it, never a read.
    guide: Subspace | None = None
    guide_rows: Count = 0
    bearings: Annotated[Bearings | None, Mark.OPTIONAL] = None  # for stable coordinates
    caveat: Annotated[str | None, Mark.UNSAVED] = None  # why the guide cannot be trusted

    @classmethod
    def start(cls, kernel: Kernel, plan: Plan, rows: Rows, weights: Floats) -> Self:
        """Start a stream with these rows, of which at least one must have weight."""
        first = next(row for row, weight in enumerate(weights) if weight > 0)
        row = Sample(doubles(take_rows(rows, np.array([first]))), weights[[first]])
        return cls(plan, Summary.of_row(kernel, row)).feed(rows, weights, first + 1)

    @classmethod
    def of_all(cls, kernel: Kernel, plan: Plan, rows: Rows) -> Self:
        """Start with rows of weight 1 that are all at hand, and so need not be streamed."""
        weights = np.broadcast_to(1.0, rows.shape[0])
        if summary := summarise_at_once(kernel, plan, Sample(rows, weights)):
            return cls(plan, summary)
        return cls.start(kernel, plan, rows, weights)

    @property
    def kernel(self) -> Kernel:
        return self.summary.span.kernel

    @property
    def n_seen(self) -> int:
        return self.summary.n_rows + sum(map(len, self.waiting))

    @cached_property
    @one_blas_thread()
    def current(self) -> Summary:
        """The summary of every row so far. It changes the landmarks only if they miss much."""
        summary, stages = self.summary, {}
        for stop in self._find_stops():
            summary = stages[stop] = self._stages.get(stop) or self._with_waiting(summary, stop)
        vars(self).update(_stages=stages)
        if summary.n_rows == self.n_seen:
            return summary
        latest = self._take_waiting(summary.n_rows, self.n_seen)
        return summary.absorb(latest, self.plan, for_reading=True)

    @cached_property
    def subspace(self) -> Subspace:
        return components(self.current, self.n_wanted, self.guide)

    @cached_property
    def alignment(self) -> Alignment | None:
        """What turns the subspace's scores into stable ones, if the coordinates are stable."""
        return self.bearings.align(self.subspace, self.n_seen) if self.bearings else None

    def stabilize(self, old: Bearings | None = None) -> Self:
        """Keep the coordinates stable from now on, and near the `old` ones if there are any."""
        bearings = Bearings.begin(self.subspace, self.current.sample, self.n_seen, old)
        tracker = replace(self, bearings=bearings)
        vars(tracker).update(current=self.current, subspace=self.subspace)
        return tracker

    def feed(self, rows: Rows, weights: Floats, start: int = 0) -> Self:
        """Learn the rows from `start` on. Those of weight 0 are skipped."""
        tracker = self
        while start < len(weights):
            room = max(tracker.next_pause - tracker.n_seen, 1)
            span = slice(start, start := min(start + room, len(weights)))
            given = store_like(rows[span, :], self.summary.sample.rows)
            piece = _keep_weighted(given, weights[span])
            if len(piece):
                if self.kernel.can_fail:  # it must fail now, not when the block ends
                    tracker.summary.span.locate(piece.rows)
                tracker = tracker.append(piece)
            if len(piece) == room:
                tracker = tracker.pause(given)
            report("learning", start, len(weights), "rows")
        return tracker

    @property
    def next_pause(self) -> int:
        """The row count at which the block ends, or in the first block a stretch."""
        return self._cut_block()[-1] if self._is_first_block else self._block_end

    def append(self, piece: Sample) -> Self:
        tracker = replace(self, waiting=_append_piece(self.waiting, piece))
        vars(tracker).update(_stages=self._stages)
        return tracker

    def pause(self, latest: Rows) -> Self:
        """Learn a whole block, on the device of the `latest` rows, and renew the guide if due."""
        age, memory = self.n_seen - self.guide_rows, _memory(self.plan, self.n_seen)
        if self.n_seen < self._block_end:
            return self._renew_guide_roughly() if self.guide and age >= memory // 3 else self
        block = Sample.join(*self.waiting)
        moved = replace(self, waiting=(Sample(beside(block.rows, latest), block.weights),))
        tracker = self._with_summary(moved.close_block())
        is_due = self.guide and age >= memory // _GUIDES_PER_MEMORY
        return tracker.renew_guide(self.n_wanted) if is_due else tracker

    def close_block(self) -> Summary:
        """Summarise every row so far, as if the unfinished block ended here."""
        return self._with_waiting(self.summary, self.n_seen)

    @one_blas_thread()
    def merge(self, later: "LandmarkTracker") -> Self:
        summary = self.close_block().merge(later.close_block(), self.plan)
        return self._with_summary(summary).renew_guide(self.n_wanted)

    @one_blas_thread()
    def with_kernel(self, kernel: Kernel, wanted: int | float) -> Self:
        summary = self.close_block().with_kernel(kernel, self.plan)
        tracker = replace(self._with_summary(summary), bearings=None).renew_guide(wanted)
        return tracker.stabilize(self.bearings) if self.bearings else tracker

    def renew_guide(self, wanted: int | float) -> Self:
        """Solve for a count or a share of components, and keep them as the guide for signs."""
        count = wanted if isinstance(wanted, int) else count_for_share(self.current, wanted)
        guide = components(self.current, count, self.guide)
        caveat = find_caveat(self.current, wanted, self.plan.n_landmarks)
        tracker = self._with_guide(guide, self.current.sample, caveat)
        vars(tracker).update(current=self.current, subspace=guide)  # fill both caches
        return tracker

    def copy(self) -> Self:
        return self  # it never changes

    def check(self) -> None:
        require(len(self.summary.span) <= self.plan.n_landmarks, "there are too many landmarks")
        if self.bearings:
            is_shaped = self.bearings.targets.shape[1] == self.n_wanted
            require(is_shaped, "the bearings should have n_wanted columns")

    @property
    def _block_end(self) -> int:
        """The row count at which the waiting rows are learned."""
        return self.summary.n_rows + _block_rows(self.plan, self.summary)

    def _cut_block(self) -> list[int]:
        """The row counts at which the block starts and its stretches end, to the unfinished one."""
        cuts, end, n_seen = [self.summary.n_rows], self._block_end, self.n_seen
        while cuts[-1] <= n_seen and cuts[-1] < end:
            cuts.append(min(cuts[-1] + _stretch_rows(self.plan, cuts[-1]), end))
        return cuts

    def _find_stops(self) -> list[int]:
        """Where a read's own blocks end. The first seldom moves, so reads repeat little work."""
        cuts = self._cut_block()[:-1]
        return cuts[-1:] if self._is_first_block else [cuts[::_STRETCHES_PER_STAGE][-1], cuts[-1]]

    @cached_property
    def _stages(self) -> dict[int, Summary]:
        """The summaries that the last read made, by their stops."""
        return {}

    @property
    def _is_first_block(self) -> bool:
        """Whether it is a long one, and all earlier rows are still at hand."""
        return self.summary.has_every_row and _has_long_blocks(self.plan, self.summary)

    @one_blas_thread()
    def _renew_guide_roughly(self) -> Self:
        """The first block is too long for one guide, but signs need only a few landmarks."""
        count = max(_ROUGH_LANDMARKS, _ROUGH_PER_COMPONENT * self.n_wanted)
        plan = self.plan._replace(n_landmarks=min(count, self.plan.n_landmarks))
        summary = summarise_roughly(
            self.kernel, plan, Sample.join(self.summary.sample, *self.waiting)
        )
        guide = components(summary, self.n_wanted, self.guide)
        caveat = find_caveat(summary, self.n_wanted, self.plan.n_landmarks)
        return self._with_guide(guide, summary.sample, caveat)

    def _with_guide(self, guide: Subspace, sample: Sample, caveat: str | None) -> Self:
        n_seen, bearings = self.n_seen, self.bearings
        if bearings:
            memory = _memory(self.plan, n_seen)
            interval = max(memory // _GUIDES_PER_MEMORY, 1)
            bearings = bearings.review(guide, sample, n_seen, memory, interval)
        return replace(
            self,
            n_wanted=len(guide.variances),
            guide=guide,
            guide_rows=n_seen,
            bearings=bearings,
            caveat=caveat,
        )

    @one_blas_thread()
    def _with_waiting(self, summary: Summary, stop: int) -> Summary:
        """Add the waiting rows that `summary` lacks, up to a row count, as one block."""
        if stop == summary.n_rows:
            return summary
        block = self._take_waiting(summary.n_rows, stop)
        if self._is_first_block:
            rows = Sample.join(summary.sample, block)
            if at_once := summarise_at_once(self.kernel, self.plan, rows):
                return at_once
        return summary.absorb(block, self.plan)

    def _take_waiting(self, start: int, stop: int) -> Sample:
        return Sample.join(*self.waiting)[start - self.summary.n_rows : stop - self.summary.n_rows]

    def _with_summary(self, summary: Summary) -> Self:
        return replace(self, summary=summary, waiting=())


def _memory(plan: Plan, n_rows: int) -> int:
    """About how many rows the model remembers."""
    return int(min(n_rows, 1.5 * (plan.half_life or np.inf)))


def _stretch_rows(plan: Plan, n_rows: int) -> int:
    """Keep stretches short: until one ends, the landmarks of a read may not adapt to its rows."""
    share = min(n_rows // 3, max(_FEWEST_FADING_ROWS, _memory(plan, n_rows) // 3))
    return min(max(share, 1), max(_STRETCH_ROWS, plan.n_landmarks))


def _has_long_blocks(plan: Plan, summary: Summary) -> bool:
    return plan.takes_centres(summary.span.kernel) and summary.n_rows >= _EAGER_ROWS


def _block_rows(plan: Plan, summary: Summary) -> int:
    stretch = _stretch_rows(plan, summary.n_rows)
    if not _has_long_blocks(plan, summary):
        return stretch
    longest = min(_LONGEST_BLOCK_ROWS, _MOST_WAITING_CELLS // summary.sample.rows.shape[1])
    return max(stretch, longest if summary.has_every_row else min(longest, summary.n_rows // 3))


def _append_piece(pieces: tuple[Sample, ...], piece: Sample) -> tuple[Sample, ...]:
    """Each piece is kept twice as long as the next, so they are few and seldom copied."""
    while pieces and len(pieces[-1]) < 2 * len(piece):
        pieces, piece = pieces[:-1], Sample.join(pieces[-1], piece)
    return (*pieces, piece)


def _keep_weighted(rows: Rows, weights: Floats) -> Sample:
    """Copy the rows that have weight to the host."""
    counted = np.flatnonzero(weights > 0)
    return Sample(doubles(take_rows(rows, counted)), weights[counted])
