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
from akpca._core.landmarks.survey import surveyed
from akpca._core.rows import Rows, doubles, is_on_host, picked, stored_like
from akpca._core.subspace import Subspace

_BLOCK_ROWS = 512
_FEWEST_FADING_ROWS = 64


@dataclass(frozen=True, eq=False)
class LandmarkTracker:
    plan: Plan
    summary: Summary
    n_wanted: Annotated[int, Within(1, MAX_COMPONENTS)] = 1
    waiting: tuple[Sample, ...] = ()  # the rows of the unfinished block
    # Signs follow an earlier model, renewed as rows arrive and never by a read.
    guide: Subspace | None = None
    guide_rows: Count = 0
    caveat: Annotated[str | None, Mark.UNSAVED] = None  # why the guide cannot be trusted

    @classmethod
    def started(cls, kernel: Kernel, plan: Plan, rows: Rows, weights: Floats) -> Self:
        """From rows of which at least one has weight."""
        first = next(row for row, weight in enumerate(weights) if weight > 0)
        row = Sample(doubles(picked(rows, np.array([first]))), weights[[first]])
        return cls(plan, Summary.of_row(kernel, row)).fed(rows, weights, first + 1)

    @classmethod
    def of_all(cls, kernel: Kernel, plan: Plan, rows: Rows) -> Self:
        """From rows of weight 1, which need not be taken one block after another."""
        if summary := surveyed(kernel, plan, rows):
            return cls(plan, summary)
        return cls.started(kernel, plan, rows, np.broadcast_to(1.0, rows.shape[0]))

    @property
    def kernel(self) -> Kernel:
        return self.summary.span.kernel

    @property
    def n_seen(self) -> int:
        return self.summary.n_rows + sum(map(len, self.waiting))

    @cached_property
    def current(self) -> Summary:
        """Of every row so far, for reading."""
        return self._with_waiting(hurried=True)

    @cached_property
    def subspace(self) -> Subspace:
        return components(self.current, self.n_wanted, self.guide)

    def fed(self, rows: Rows, weights: Floats, start: int = 0) -> Self:
        """With the rows from `start` on. Those of weight 0 are skipped."""
        tracker, plan = self, self.plan
        while start < len(weights):
            room = max(_block_rows(plan, tracker.summary) - sum(map(len, tracker.waiting)), 1)
            span = slice(start, start := min(start + room, len(weights)))
            piece = _counted(
                stored_like(rows[span, :], self.summary.sample.rows), weights[span], room
            )
            if len(piece):
                if self.kernel.can_fail:  # it must fail now, not when the block ends
                    tracker.summary.span.locate(piece.rows)
                tracker = replace(tracker, waiting=_appended(tracker.waiting, piece))
            if len(piece) == room:
                tracker = replace(tracker, summary=tracker.closed(), waiting=())
                guide_age = tracker.n_seen - tracker.guide_rows
                if tracker.guide and guide_age >= _memory(plan, tracker.summary) // 6:
                    tracker = tracker.guided(tracker.n_wanted)
        return tracker

    def awaiting(self, rows: Rows) -> Self:
        """With more rows in its unfinished block, however long that gets."""
        rows = stored_like(rows, self.summary.sample.rows)
        piece = _counted(rows, np.ones(rows.shape[0]), room=-1)
        return replace(self, waiting=_appended(self.waiting, piece)) if len(piece) else self

    def closed(self) -> Summary:
        """Of every row so far, as if the block ended here."""
        return self._with_waiting(hurried=False)

    @one_blas_thread()
    def merged(self, later: "LandmarkTracker") -> Self:
        summary = self.closed().merged(later.closed(), self.plan)
        return self._holding(summary).guided(self.n_wanted)

    @one_blas_thread()
    def with_kernel(self, kernel: Kernel, wanted: int | float) -> Self:
        return self._holding(self.closed().with_kernel(kernel, self.plan)).guided(wanted)

    def guided(self, wanted: int | float) -> Self:
        """With a count or a share of components, whose present signs later ones will follow."""
        count = wanted if isinstance(wanted, int) else count_for_share(self.current, wanted)
        guide = components(self.current, count, self.guide)
        caveat = find_caveat(self.current, wanted, self.plan.n_landmarks)
        tracker = replace(self, n_wanted=count, guide=guide, guide_rows=self.n_seen, caveat=caveat)
        vars(tracker).update(current=self.current, subspace=guide)  # spare the next read
        return tracker

    def copy(self) -> Self:
        return self  # it never changes

    def check(self) -> None:
        require(len(self.summary.span) <= self.plan.n_landmarks, "there are too many landmarks")

    @one_blas_thread()
    def _with_waiting(self, *, hurried: bool) -> Summary:
        if not self.waiting:
            return self.summary
        return self.summary.absorbed(Sample.joined(*self.waiting), self.plan, hurried=hurried)

    def _holding(self, summary: Summary) -> Self:
        return replace(self, summary=summary, waiting=())


def _memory(plan: Plan, summary: Summary) -> int:
    """About how many rows the model remembers."""
    return int(min(summary.n_rows, 1.5 * (plan.half_life or np.inf)))


def _block_rows(plan: Plan, summary: Summary) -> int:
    """A small share of the memory, for a read may not fit the landmarks to waiting rows."""
    share = min(summary.n_rows // 3, max(_FEWEST_FADING_ROWS, _memory(plan, summary) // 3))
    return min(max(share, 1), max(_BLOCK_ROWS, plan.n_landmarks))


def _appended(pieces: tuple[Sample, ...], piece: Sample) -> tuple[Sample, ...]:
    """Each piece is kept twice as long as the next, so they are few and seldom copied."""
    while pieces and len(pieces[-1]) < 2 * len(piece):
        pieces, piece = pieces[:-1], Sample.joined(pieces[-1], piece)
    return (*pieces, piece)


def _counted(rows: Rows, weights: Floats, room: int) -> Sample:
    """A copy on the host, unless they are a whole block on a device, which need not wait."""
    counted = np.flatnonzero(weights > 0)
    stays = len(counted) == room and not is_on_host(rows)
    return Sample(doubles(rows if stays else picked(rows, counted)), weights[counted])
