"""The model that follows drift. It takes rows in the baseline's units, with their lags."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from akpca._arrays import Floats
from akpca._core.kernels import KernelRecipe
from akpca._core.subspace import Projection, Subspace
from akpca._core.window.state import Window
from akpca._core.window.tracker import WindowTracker
from akpca._monitor.baseline import Baseline
from akpca._monitor.calibration import MAX_SUPPORT
from akpca._monitor.gaps import Filler, completed
from akpca._monitor.rows import is_sampled
from akpca._schema import NOT_NEGATIVE, Count, Within

_TOLERANCE = 1e-2
_RESCALE_AT = 1.15
_LEVEL_ROWS = 25
_POOR_FIT = 0.125  # of the way from a typical index to the limit: about one standard error


@dataclass(eq=False)
class Learner:
    """Kernel PCA of the last `window` learned rows, or of an even sample of them.

    It only ever rebinds its fields, so a shallow copy is a safe one.
    """

    baseline: Baseline
    window: Annotated[int, Within(2)]
    standardize: bool
    rows: Annotated[Floats, "learned rows", "features"]  # oldest first
    spread: Annotated[Floats, "features", Within(1)]  # the scales in use, over the baseline's
    mean: Annotated[Floats, "features"]  # of the values that were present
    level: Annotated[float, NOT_NEGATIVE]  # the mean index of the latest accepted rows
    n_offered: Count = 0
    tracker: WindowTracker | None = None  # the baseline serves until rows are learned

    @classmethod
    def untaught(cls, baseline: Baseline, window: int, standardize: bool) -> Self:
        rows, width = baseline.subspace.support, len(baseline.centre)
        spread, mean = np.ones(width), np.zeros(width)
        return cls(baseline, window, standardize, rows, spread, mean, baseline.typical)

    @cached_property
    def filler(self) -> Filler:
        return Filler(self.baseline.subspace.support)

    @property
    def _size(self) -> int:
        return min(self.window, MAX_SUPPORT)

    @property
    def _subspace(self) -> Subspace:
        return (self.tracker or self.baseline).subspace

    @property
    def is_untaught(self) -> bool:
        return self.tracker is None

    def note_accepted(self, index: float) -> None:
        self.level += (index - self.level) / _LEVEL_ROWS

    def is_due(self, n_waiting: int) -> bool:
        """Learn promptly while normal rows fit badly. While they fit, larger batches cost less."""
        typical, batch = self.baseline.typical, min(max(self.window // 20, 25), 1000)
        if self.level <= typical + _POOR_FIT * (1 - typical):
            batch = max(batch, min(5 * len(self._subspace.variances), self.window))
        return n_waiting >= batch

    def project(self, rows: Floats) -> Projection:
        return self._subspace.project(rows / self.spread)

    def index(self, rows: Floats) -> Floats:
        return self.baseline.index(self.project(rows))

    def filled(self, rows: Floats) -> Floats:
        """Give each row's gaps the more normal of two guesses, so that a gap raises no alarm."""
        gaps = np.isnan(rows)
        if not gaps.any():
            return rows
        filler, centred = self.filler, rows - self.mean
        expected = np.where(gaps, filler.expected(centred) + self.mean, rows)
        lifelike = np.where(gaps, filler.lifelike(centred) + self.mean, rows)
        return np.where((self.index(expected) <= self.index(lifelike))[:, None], expected, lifelike)

    def learn(self, rows: Floats) -> None:
        positions = self.n_offered + np.arange(len(rows))
        self.n_offered += len(rows)
        rows = rows[is_sampled(positions, self._size / self.window)][-self._size :]
        if not len(rows):
            return
        centred = rows - self.mean
        rows = completed(centred, self.filler) + self.mean
        self.mean = self.mean + np.nansum(centred, axis=0) / max(self._size / 2, len(rows))
        self.rows = np.vstack([self.rows, rows])[-self._size :]
        # Scales only widen: a sensor that falls quiet must not become a hair trigger.
        spread = np.maximum(self.rows.std(axis=0), 1.0) if self.standardize else self.spread
        if self.tracker is None or self._is_for_refit(len(rows), spread):
            self.spread = spread
            self.tracker = self._refitted(self.rows / spread)
        else:
            self.tracker = self.tracker.copy()
            self.tracker.learn(rows / self.spread, _TOLERANCE)

    def _is_for_refit(self, n_new: int, spread: Floats) -> bool:
        """New scales need an exact solve, and for a large share of the window it is quicker."""
        has_moved = np.abs(np.log(spread / self.spread)).max() > np.log(_RESCALE_AT)
        return has_moved or 4 * n_new >= self._size

    def _refitted(self, rows: Floats) -> WindowTracker:
        old, count = self._subspace.kernel, len(self._subspace.variances)
        kernel = KernelRecipe(old.form, old.gamma).resolved(rows)
        return WindowTracker.fitted(Window.empty(kernel, self._size, None).pushed(rows), count)
