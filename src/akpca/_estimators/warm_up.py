"""A tracker, and the first rows of its stream, from which a cold start takes its settings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Generic, NamedTuple, Self, TypeVar

import numpy as np

from akpca._base.arrays import Floats
from akpca._core.kernels import KernelRecipe
from akpca._core.landmarks.tracker import LandmarkTracker
from akpca._core.rows import (
    HostRows,
    Rows,
    are_all_alike,
    doubles,
    stack_rows,
    store_like,
    take_rows,
)
from akpca._core.subspace import Projection
from akpca._core.window.tracker import WindowTracker
from akpca._estimators.settings import count_or_share

WARM_UP_ROWS = 300
# Fixed counts, so that the result does not depend on how the stream is cut into calls.
_CHECKPOINTS = (*range(1, 17), 20, 25, 32, 40, 50, 64, 80, 100, 125, 150, 200, 250, WARM_UP_ROWS)

T = TypeVar("T", WindowTracker, LandmarkTracker)


class Recipe(NamedTuple):
    """The settings that may be left for the first rows to resolve."""

    kernel: KernelRecipe
    wanted: int | float
    is_stable: bool

    @classmethod
    def of(cls, model: Any) -> Self:
        settings = model.kernel, model.gamma, model.degree, model.coef0, model.standardize
        wanted = count_or_share(model.n_components)
        return cls(KernelRecipe(*settings), wanted, model.coordinates == "stable")

    @property
    def follows_rows(self) -> bool:
        return self.kernel.follows_rows or self.wanted < 1


@dataclass(frozen=True, eq=False)
class Stream(Generic[T]):
    tracker: T
    first_rows: Annotated[HostRows | None, "first rows", "features"] = None  # None once warmed up

    @classmethod
    def begin(cls, tracker: T, rows: Rows, recipe: Recipe) -> Self:
        """Begin with a tracker whose settings were resolved from `rows`."""
        # Identical rows give no scales or gamma, so those must come from later rows.
        waits = recipe.follows_rows and not tracker.subspace.rank
        tracker = tracker.stabilize() if recipe.is_stable else tracker
        return cls(tracker, rows[:1].copy() if waits else None)

    def draft(self, rows: Rows) -> "Stream[T]":
        """The stream to feed these rows to. It is a copy if a row could be refused part-way."""
        if self.first_rows is not None or self.tracker.kernel.can_fail:
            return Stream(self.tracker.copy(), self.first_rows)
        self.tracker.kernel.check_range(rows)
        return self

    def feed(
        self,
        rows: Rows,
        model: Any,
        learn: Callable[[T, slice], T],
        weights: Floats | None = None,
    ) -> "Stream[T]":
        """Give the rows to `learn` in spans, and resolve the settings anew at each checkpoint."""
        tracker, first, done, n_rows = self.tracker, self.first_rows, 0, rows.shape[0]
        while done < n_rows:
            n_due = n_rows if first is None else _to_checkpoint(first.shape[0])
            span = slice(done, min(done + n_due, n_rows))
            if self.first_rows is not None:  # `draft` could not know the kernel
                tracker.kernel.check_range(rows[span, :], first_row=done)
            tracker, done = learn(tracker, span), span.stop
            if first is None:
                break
            counted = np.arange(span.start, done)
            counted = counted if weights is None else counted[weights[span] > 0]
            longer = stack_rows(first, store_like(doubles(take_rows(rows, counted)), first))
            is_stuck = first.shape[0] == 1 and are_all_alike(longer)  # no warm-up yet
            if is_stuck or not len(counted):
                continue
            first = longer
            if first.shape[0] in _CHECKPOINTS:
                recipe = Recipe.of(model)
                tracker = tracker.with_kernel(recipe.kernel.resolve(first), recipe.wanted)
            if first.shape[0] >= WARM_UP_ROWS:
                first = None
        is_same = tracker is self.tracker and first is self.first_rows
        return self if is_same else Stream(tracker, first)


def _to_checkpoint(n_rows: int) -> int:
    return next((count - n_rows for count in _CHECKPOINTS if count > n_rows), 1)


def join_tables(tables: list[Floats], width: int) -> Projection:
    """Join results with `width` scores each. During the warm-up their number can vary."""
    if len(tables) == 1 and tables[0].shape[1] == width + 2:
        return Projection.from_table(tables[0])
    joined, start = np.zeros((sum(map(len, tables)), width + 2)), 0
    for table in tables:
        rows, shared = slice(start, start + len(table)), min(width, table.shape[1] - 2)
        joined[rows, :shared], joined[rows, -2:] = table[:, :shared], table[:, -2:]
        start = rows.stop
    return Projection.from_table(joined)
