"""A summary fed by a stream. Blocks end at fixed row counts, however the rows arrive."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.constraints import Count, Mark, Within, require
from akpca._base.limits import MAX_COMPONENTS
from akpca._base.threads import one_blas_thread
from akpca._core.kernels import Kernel
from akpca._core.landmarks.caveats import find_caveat
from akpca._core.landmarks.components import components, count_for_share
from akpca._core.landmarks.sample import Sample
from akpca._core.landmarks.summary import Plan, Summary
from akpca._core.landmarks.survey import summarise_at_once
from akpca._core.rows import Rows, doubles, is_on_host, store_like, take_rows
from akpca._core.subspace import Subspace

_BLOCK_ROWS = 512
_FEWEST_FADING_ROWS = 64


@dataclass(frozen=True, eq=False)
class LandmarkTracker:
    plan: Plan
    summary: Summary
    n_wanted: Annotated[int, Within(1, MAX_COMPONENTS)] = 1
    waiting: tuple[Sample, ...] = ()  # the rows of the unfinished block
    # An earlier model, whose signs the components follow. Only new rows renew it, never a read.
    guide: Subspace | None = None
    guide_rows: Count = 0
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
        if summary := summarise_at_once(kernel, plan, rows):
            return cls(plan, summary)
        return cls.start(kernel, plan, rows, np.broadcast_to(1.0, rows.shape[0]))

    @property
    def kernel(self) -> Kernel:
        return self.summary.span.kernel

    @property
    def n_seen(self) -> int:
        return self.summary.n_rows + sum(map(len, self.waiting))

    @cached_property
    def current(self) -> Summary:
        """The summary of every row so far. It changes the landmarks only if they miss much."""
        return self._with_waiting(for_reading=True)

    @cached_property
    def subspace(self) -> Subspace:
        return components(self.current, self.n_wanted, self.guide)

    def feed(self, rows: Rows, weights: Floats, start: int = 0) -> Self:
        """Learn the rows from `start` on. Those of weight 0 are skipped."""
        tracker, plan = self, self.plan
        while start < len(weights):
            room = max(_block_rows(plan, tracker.summary) - sum(map(len, tracker.waiting)), 1)
            span = slice(start, start := min(start + room, len(weights)))
            piece = _keep_weighted(
                store_like(rows[span, :], self.summary.sample.rows), weights[span], room
            )
            if len(piece):
                if self.kernel.can_fail:  # it must fail now, not when the block ends
                    tracker.summary.span.locate(piece.rows)
                tracker = replace(tracker, waiting=_append_piece(tracker.waiting, piece))
            if len(piece) == room:
                tracker = replace(tracker, summary=tracker.close_block(), waiting=())
                guide_age = tracker.n_seen - tracker.guide_rows
                if tracker.guide and guide_age >= _memory(plan, tracker.summary) // 6:
                    tracker = tracker.renew_guide(tracker.n_wanted)
        return tracker

    def hold_back(self, rows: Rows) -> Self:
        """Add rows to the unfinished block without learning them, however long it gets."""
        rows = store_like(rows, self.summary.sample.rows)
        piece = _keep_weighted(rows, np.ones(rows.shape[0]), room=-1)
        return replace(self, waiting=_append_piece(self.waiting, piece)) if len(piece) else self

    def close_block(self) -> Summary:
        """Summarise every row so far, as if the unfinished block ended here."""
        return self._with_waiting(for_reading=False)

    @one_blas_thread()
    def merge(self, later: "LandmarkTracker") -> Self:
        summary = self.close_block().merge(later.close_block(), self.plan)
        return self._with_summary(summary).renew_guide(self.n_wanted)

    @one_blas_thread()
    def with_kernel(self, kernel: Kernel, wanted: int | float) -> Self:
        return self._with_summary(self.close_block().with_kernel(kernel, self.plan)).renew_guide(
            wanted
        )

    def renew_guide(self, wanted: int | float) -> Self:
        """Solve for a count or a share of components, and keep them as the guide for signs."""
        count = wanted if isinstance(wanted, int) else count_for_share(self.current, wanted)
        guide = components(self.current, count, self.guide)
        caveat = find_caveat(self.current, wanted, self.plan.n_landmarks)
        tracker = replace(self, n_wanted=count, guide=guide, guide_rows=self.n_seen, caveat=caveat)
        vars(tracker).update(current=self.current, subspace=guide)  # fill both caches
        return tracker

    def copy(self) -> Self:
        return self  # it never changes

    def check(self) -> None:
        require(len(self.summary.span) <= self.plan.n_landmarks, "there are too many landmarks")

    @one_blas_thread()
    def _with_waiting(self, *, for_reading: bool) -> Summary:
        if not self.waiting:
            return self.summary
        return self.summary.absorb(Sample.join(*self.waiting), self.plan, for_reading=for_reading)

    def _with_summary(self, summary: Summary) -> Self:
        return replace(self, summary=summary, waiting=())


def _memory(plan: Plan, summary: Summary) -> int:
    """About how many rows the model remembers."""
    return int(min(summary.n_rows, 1.5 * (plan.half_life or np.inf)))


def _block_rows(plan: Plan, summary: Summary) -> int:
    """Keep blocks short: until one ends, the landmarks may not adapt to its rows."""
    share = min(summary.n_rows // 3, max(_FEWEST_FADING_ROWS, _memory(plan, summary) // 3))
    return min(max(share, 1), max(_BLOCK_ROWS, plan.n_landmarks))


def _append_piece(pieces: tuple[Sample, ...], piece: Sample) -> tuple[Sample, ...]:
    """Each piece is kept twice as long as the next, so they are few and seldom copied."""
    while pieces and len(pieces[-1]) < 2 * len(piece):
        pieces, piece = pieces[:-1], Sample.join(pieces[-1], piece)
    return (*pieces, piece)


def _keep_weighted(rows: Rows, weights: Floats, room: int) -> Sample:
    """Copy the rows that have weight to the host. A whole block on a device stays there."""
    counted = np.flatnonzero(weights > 0)
    stays = len(counted) == room and not is_on_host(rows)
    return Sample(doubles(rows if stays else take_rows(rows, counted)), weights[counted])
