"""The model that follows drift. It takes rows in the baseline's units, with their lags."""

from typing import Self

import numpy as np

from akpca._arrays import Floats
from akpca._estimators.adaptive import AdaptiveKernelPCA
from akpca._monitor.baseline import Baseline
from akpca._monitor.calibration import MAX_SUPPORT
from akpca._monitor.gaps import completed
from akpca._monitor.rows import is_sampled
from akpca._state import State, StateReader
from akpca._subspace import Projection

_TOLERANCE = 1e-2
_RESCALE_AT = 1.25


class Learner:
    """An `AdaptiveKernelPCA` of the last `window` learned rows, or of an even sample of them."""

    def __init__(self, baseline: Baseline, window: int, standardize: bool) -> None:
        self.baseline = baseline
        self._window = window
        self._standardize = standardize
        self._size = min(window, MAX_SUPPORT)
        self._rows = baseline.subspace.support  # oldest first
        self._spread = np.ones(self._rows.shape[1])  # the scales in use, over the baseline's
        self._n_offered = 0
        self._model: AdaptiveKernelPCA | None = None  # the baseline serves until rows are learned
        self.mean = np.zeros(self._rows.shape[1])  # of the values that were present

    @property
    def batch(self) -> int:
        """How many rows to learn at once: a twentieth of the window."""
        return min(max(self._window // 20, 25), 1000)

    def project(self, rows: Floats) -> Projection:
        if self._model is None:
            return self.baseline.subspace.project(rows)
        return self._model.subspace_.project(rows / self._spread)

    def index(self, rows: Floats) -> Floats:
        return self.baseline.index(self.project(rows))

    def filled(self, rows: Floats) -> Floats:
        """Give each row's gaps the more normal of two guesses, so that a gap raises no alarm."""
        gaps = np.isnan(rows)
        if not gaps.any():
            return rows
        filler, centred = self.baseline.filler, rows - self.mean
        expected = np.where(gaps, filler.expected(centred) + self.mean, rows)
        lifelike = np.where(gaps, filler.lifelike(centred) + self.mean, rows)
        return np.where((self.index(expected) <= self.index(lifelike))[:, None], expected, lifelike)

    def learn(self, rows: Floats) -> None:
        positions = self._n_offered + np.arange(len(rows))
        self._n_offered += len(rows)
        rows = rows[is_sampled(positions, self._size / self._window)][-self._size :]
        if not len(rows):
            return
        centred = rows - self.mean
        rows = completed(centred, self.baseline.filler) + self.mean
        self.mean = self.mean + np.nansum(centred, axis=0) / max(self._size / 2, len(rows))
        self._rows = np.vstack([self._rows, rows])[-self._size :]
        # Scales only widen: a sensor that falls quiet must not become a hair trigger.
        spread = np.maximum(self._rows.std(axis=0), 1.0) if self._standardize else self._spread
        if self._model is None or self._has_outgrown(spread):
            self._refit(spread)
        else:
            self._model.partial_fit(rows / self._spread)

    def _has_outgrown(self, spread: Floats) -> bool:
        return np.abs(np.log(spread / self._spread)).max() > np.log(_RESCALE_AT)

    def _refit(self, spread: Floats) -> None:
        subspace = self.baseline.subspace
        self._model = AdaptiveKernelPCA(
            len(subspace.variances),
            self._size,
            kernel=subspace.kernel.form,
            gamma=subspace.kernel.gamma,
            tol=_TOLERANCE,
        ).fit(self._rows / spread)
        self._spread = spread

    def export(self) -> State:
        return {
            "rows": self._rows,
            "spread": self._spread,
            "mean": self.mean,
            "n_offered": self._n_offered,
            "model": None if self._model is None else self._model._export(),
        }

    @classmethod
    def restore(
        cls, state: StateReader, baseline: Baseline, window: int, standardize: bool
    ) -> Self:
        learner = cls(baseline, window, standardize)
        width = len(baseline.centre)
        learner._rows = state.array("rows", None, width)
        learner._spread = state.array("spread", width)
        state.require((learner._spread >= 1).all(), "spread", "at least 1")
        learner.mean = state.array("mean", width)
        learner._n_offered = state.integer("n_offered")
        if state.has("model"):
            learner._model = AdaptiveKernelPCA._restore(state.group("model"))
            state.require(learner._model.n_features_in_ == width, "model", f"{width} wide")
        return learner
