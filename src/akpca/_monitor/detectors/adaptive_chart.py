"""The T²/SPE chart that follows drift: kernel PCA of the latest learned rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.constraints import Within
from akpca._core.row_products import Projector
from akpca._core.subspace import Subspace
from akpca._core.window.state import Window
from akpca._core.window.tracker import WindowTracker
from akpca._monitor import tuning
from akpca._monitor.copies import shallow_copy
from akpca._monitor.detectors.donors import Donors
from akpca._monitor.detectors.kernel_chart import KernelChart

_TOLERANCE = 1e-2


@dataclass(eq=False)
class AdaptiveChart:
    """It keeps the scales and the limit of the `trained` chart, and takes standardised rows."""

    trained: KernelChart
    size: Annotated[int, Within(2)]
    rows: Annotated[Floats, "learned rows", "features"]  # oldest first
    mean: Annotated[Floats, "features"]  # of the values that were present
    tracker: WindowTracker | None = None  # until rows are learned, the trained chart serves

    @classmethod
    def start(cls, trained: KernelChart, window: int) -> Self:
        size = min(window, tuning.MAX_SUPPORT)
        return cls(trained, size, trained.subspace.support, np.zeros(len(trained.centre)))

    @cached_property
    def donors(self) -> Donors:
        return Donors(self.trained.subspace.support)

    @property
    def rank(self) -> int:
        return len(self._subspace.variances)

    @property
    def has_learned(self) -> bool:
        return self.tracker is not None

    @property
    def _subspace(self) -> Subspace:
        return (self.tracker or self.trained).subspace

    @cached_property
    def project(self) -> Projector:
        return Projector(self._subspace) if self.tracker else self.trained.project

    def index(self, rows: Floats) -> Floats:
        return self.trained.index(self.project(rows))

    def fill_gaps(self, rows: Floats, likely: Floats) -> Floats:
        """From `likely` or from a donor, whichever looks more normal: a gap must raise no alarm."""
        gaps = np.isnan(rows)
        likely = np.where(gaps, likely, rows)
        donated = np.where(gaps, self.donors.fill_gaps(rows - self.mean) + self.mean, rows)
        return np.where((self.index(likely) <= self.index(donated))[:, None], likely, donated)

    def learn(self, rows: Floats) -> Self:
        centred = rows - self.mean
        rows = self.donors.fill_many(centred) + self.mean
        chart = shallow_copy(self)  # unlike `replace`, it keeps the donors
        vars(chart).pop("project", None)
        chart.mean = self.mean + np.nansum(centred, axis=0) / max(self.size / 2, len(rows))
        chart.rows = np.vstack([self.rows, rows])[-self.size :]
        if self.tracker is None or 4 * len(rows) >= self.size:  # an exact solve is then quicker
            window = Window.empty(self._subspace.kernel.reanchor(chart.rows), self.size, None)
            chart.tracker = WindowTracker.fit(window.push(chart.rows), self.rank)
        else:
            chart.tracker = self.tracker.copy()
            chart.tracker.learn(rows, _TOLERANCE)
        return chart
