"""A summary fed by a stream. Blocks end at fixed row counts, however the rows arrive."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from akpca._arrays import Floats, Numbers
from akpca._kernels import Kernel
from akpca._limits import MAX_COMPONENTS
from akpca._state import State, StateReader
from akpca._subspace import Subspace
from akpca._trackers.landmarks.caveats import find_caveat
from akpca._trackers.landmarks.components import components, count_for_share
from akpca._trackers.landmarks.sample import Sample
from akpca._trackers.landmarks.summary import Plan, Summary

_BLOCK_ROWS = 512
_FEWEST_FADING_ROWS = 64


@dataclass(frozen=True, eq=False)
class LandmarkTracker:
    plan: Plan
    summary: Summary
    n_wanted: int = 1
    waiting: tuple[Sample, ...] = ()  # the rows of the unfinished block
    n_waiting: int = 0
    # Signs follow an earlier model, renewed as rows arrive and never by a read.
    guide: Subspace | None = None
    guide_rows: int = 0
    caveat: str | None = None  # why the guide cannot be trusted

    @classmethod
    def started(cls, kernel: Kernel, plan: Plan, rows: Numbers, weights: Floats) -> Self:
        """From rows of which at least one has weight."""
        first = next(row for row, weight in enumerate(weights) if weight > 0)
        row = _copied(rows[first : first + 1], weights[first : first + 1])
        return cls(plan, Summary.of_row(kernel, row)).fed(rows[first + 1 :], weights[first + 1 :])

    @property
    def kernel(self) -> Kernel:
        return self.summary.span.kernel

    @property
    def n_rows(self) -> int:
        return self.summary.n_rows + self.n_waiting

    @cached_property
    def current(self) -> Summary:
        """Of every row so far, for reading."""
        return self._with_waiting(hurried=True)

    @cached_property
    def subspace(self) -> Subspace:
        return components(self.current, self.n_wanted, self.guide)

    def fed(self, rows: Numbers, weights: Floats) -> Self:
        """With more rows. Those of weight 0 are skipped."""
        tracker = self
        while len(rows):
            room = tracker._block_rows() - tracker.n_waiting
            piece = _copied(rows[:room], weights[:room])
            rows, weights = rows[room:], weights[room:]
            if len(piece):
                if callable(self.kernel.form):  # it must fail now, not when the block ends
                    tracker.summary.span.locate(piece.rows)
                waiting = (*tracker.waiting, piece)
                tracker = replace(
                    tracker, waiting=waiting, n_waiting=tracker.n_waiting + len(piece)
                )
            if len(piece) == room:
                tracker = tracker._holding(tracker.closed())
                if tracker.guide is not None and tracker._guide_is_old():
                    tracker = tracker.guided(tracker.n_wanted)
        return tracker

    def closed(self) -> Summary:
        """Of every row so far, as if the block ended here."""
        return self._with_waiting(hurried=False)

    def merged(self, later: "LandmarkTracker") -> Self:
        summary = self.closed().merged(later.closed(), self.plan)
        return self._holding(summary).guided(self.n_wanted)

    def with_kernel(self, kernel: Kernel) -> Self:
        return self._holding(self.closed().with_kernel(kernel, self.plan))

    def guided(self, wanted: int | float) -> Self:
        """With a count or a share of components, whose present signs later ones will follow."""
        count = wanted if isinstance(wanted, int) else count_for_share(self.current, wanted)
        guide = components(self.current, count, self.guide)
        caveat = find_caveat(self.current, wanted)
        tracker = replace(self, n_wanted=count, guide=guide, guide_rows=self.n_rows, caveat=caveat)
        vars(tracker).update(current=self.current, subspace=guide)  # spare the next read
        return tracker

    def export(self) -> State:
        return {
            "seed": self.plan.seed,
            "summary": self.summary.export(),
            "n_wanted": self.n_wanted,
            "waiting": Sample.joined(*self.waiting).export() if self.waiting else None,
            "guide": self.guide and self.guide.export(),
            "guide_rows": self.guide_rows,
        }

    @classmethod
    def restore(
        cls, state: StateReader, n_features: int, n_landmarks: int, half_life: float | None
    ) -> Self:
        waiting = (
            [Sample.restore(state.group("waiting"), n_features)] if state.has("waiting") else []
        )
        tracker = cls(
            Plan(n_landmarks, half_life, state.integer("seed")),
            Summary.restore(state.group("summary"), n_features),
            state.integer("n_wanted", 1, MAX_COMPONENTS),
            tuple(waiting),
            sum(map(len, waiting)),
            Subspace.restore(state.group("guide"), n_features),
            state.integer("guide_rows"),
        )
        state.require(tracker.n_waiting < tracker._block_rows(), "waiting", "less than a block")
        state.require(len(tracker.summary.span) <= n_landmarks, "summary", "within n_landmarks")
        return tracker

    def _with_waiting(self, *, hurried: bool) -> Summary:
        if not self.waiting:
            return self.summary
        return self.summary.absorbed(Sample.joined(*self.waiting), self.plan, hurried=hurried)

    def _holding(self, summary: Summary) -> Self:
        return replace(self, summary=summary, waiting=(), n_waiting=0)

    def _memory(self) -> int:
        """About how many rows the model remembers."""
        return int(min(self.summary.n_rows, 1.5 * (self.plan.half_life or np.inf)))

    def _block_rows(self) -> int:
        """A small share of the memory, for a read may not fit the landmarks to waiting rows."""
        share = min(self.summary.n_rows // 3, max(_FEWEST_FADING_ROWS, self._memory() // 3))
        return min(max(share, 1), max(_BLOCK_ROWS, self.plan.n_landmarks))

    def _guide_is_old(self) -> bool:
        return self.n_rows - self.guide_rows >= self._memory() // 6


def _copied(rows: Numbers, weights: Floats) -> Sample:
    counted = weights > 0
    return Sample(np.asarray(rows[counted], dtype=np.float64, order="C"), weights[counted])
