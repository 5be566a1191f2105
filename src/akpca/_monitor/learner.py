"""The place chart that follows drift. It takes rows in its baseline's units."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.constraints import Within
from akpca._core.kernels import KernelRecipe
from akpca._core.subspace import Projection, Subspace
from akpca._core.window.state import Window
from akpca._core.window.tracker import WindowTracker
from akpca._monitor import tuning
from akpca._monitor.gaps import Filler, completed
from akpca._monitor.place import Baseline

_TOLERANCE = 1e-2


@dataclass(eq=False)
class Learner:
    """Kernel PCA of the latest learned rows.

    It only ever rebinds its fields, so a shallow copy is a safe one.
    """

    spread: Annotated[Floats, "features", Within(1)]  # 1, unless a first release widened a scale
    baseline: Baseline
    size: Annotated[int, Within(2)]
    rows: Annotated[Floats, "learned rows", "features"]  # oldest first
    mean: Annotated[Floats, "features"]  # of the values that were present
    tracker: WindowTracker | None = None  # the baseline serves until rows are learned

    @classmethod
    def untaught(cls, baseline: Baseline, window: int) -> Self:
        rows, width = baseline.subspace.support, len(baseline.centre)
        return cls(np.ones(width), baseline, min(window, tuning.MAX_SUPPORT), rows, np.zeros(width))

    @cached_property
    def filler(self) -> Filler:
        return Filler(self.baseline.subspace.support)

    @property
    def rank(self) -> int:
        return len(self._subspace.variances)

    @property
    def _subspace(self) -> Subspace:
        return (self.tracker or self.baseline).subspace

    @property
    def is_untaught(self) -> bool:
        return self.tracker is None

    def project(self, rows: Floats) -> Projection:
        return self._subspace.project(rows / self.spread)

    def index(self, rows: Floats) -> Floats:
        return self.baseline.index(self.project(rows))

    def filled(self, rows: Floats, likely: Floats) -> Floats:
        """Give each row's gaps the more normal of two guesses, so that a gap raises no alarm."""
        gaps = np.isnan(rows)
        likely = np.where(gaps, likely, rows)
        lifelike = np.where(gaps, self.filler.lifelike(rows - self.mean) + self.mean, rows)
        return np.where((self.index(likely) <= self.index(lifelike))[:, None], likely, lifelike)

    def learn(self, rows: Floats) -> None:
        centred = rows - self.mean
        rows = completed(centred, self.filler) + self.mean
        self.mean = self.mean + np.nansum(centred, axis=0) / max(self.size / 2, len(rows))
        self.rows = np.vstack([self.rows, rows])[-self.size :]
        if self.tracker is None or 4 * len(rows) >= self.size:  # an exact solve is then quicker
            self.tracker = self._refitted(self.rows / self.spread)
        else:
            self.tracker = self.tracker.copy()
            self.tracker.learn(rows / self.spread, _TOLERANCE)

    def _refitted(self, rows: Floats) -> WindowTracker:
        old, count = self._subspace.kernel, self.rank
        kernel = KernelRecipe(old.form, old.gamma).resolved(rows)
        return WindowTracker.fitted(Window.empty(kernel, self.size, None).pushed(rows), count)
