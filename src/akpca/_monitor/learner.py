"""The model that follows drift. It takes rows in the baseline's units, with their lags."""

from typing import Self

import numpy as np

from akpca._arrays import Floats
from akpca._estimators.adaptive import AdaptiveKernelPCA
from akpca._monitor.baseline import Baseline
from akpca._monitor.calibration import MAX_SUPPORT
from akpca._monitor.gaps import Filler, completed
from akpca._monitor.rows import is_sampled
from akpca._state import State, StateReader
from akpca._subspace import Projection, Subspace

_TOLERANCE = 1e-2
_RESCALE_AT = 1.15
_STRAIN_ROWS = 25
_STRAINED = 0.125  # of the way from a typical index to the limit: about one standard error


class Learner:
    """An `AdaptiveKernelPCA` of the last `window` learned rows, or of an even sample of them."""

    def __init__(self, baseline: Baseline, window: int, standardize: bool) -> None:
        self.baseline = baseline
        self.filler = Filler(baseline.subspace.support)
        self._window = window
        self._standardize = standardize
        self._size = min(window, MAX_SUPPORT)
        self._rows = baseline.subspace.support  # oldest first
        self._spread = np.ones(self._rows.shape[1])  # the scales in use, over the baseline's
        self._n_offered = 0
        self._model: AdaptiveKernelPCA | None = None  # the baseline serves until rows are learned
        self.mean = np.zeros(self._rows.shape[1])  # of the values that were present
        self._subspace: Subspace = baseline.subspace
        self._strain = baseline.typical  # the mean index of the latest accepted rows

    @property
    def is_untaught(self) -> bool:
        return self._model is None

    def note_accepted(self, index: float) -> None:
        self._strain += (index - self._strain) / _STRAIN_ROWS

    def is_due(self, n_waiting: int) -> bool:
        """Learn promptly while normal rows fit badly. While they fit, larger batches cost less."""
        typical, batch = self.baseline.typical, min(max(self._window // 20, 25), 1000)
        if self._strain <= typical + _STRAINED * (1 - typical):
            batch = max(batch, min(5 * len(self._subspace.variances), self._window))
        return n_waiting >= batch

    def project(self, rows: Floats) -> Projection:
        return self._subspace.project(rows / self._spread)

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
        positions = self._n_offered + np.arange(len(rows))
        self._n_offered += len(rows)
        rows = rows[is_sampled(positions, self._size / self._window)][-self._size :]
        if not len(rows):
            return
        centred = rows - self.mean
        rows = completed(centred, self.filler) + self.mean
        self.mean = self.mean + np.nansum(centred, axis=0) / max(self._size / 2, len(rows))
        self._rows = np.vstack([self._rows, rows])[-self._size :]
        # Scales only widen: a sensor that falls quiet must not become a hair trigger.
        spread = np.maximum(self._rows.std(axis=0), 1.0) if self._standardize else self._spread
        if self._model is None or self._is_for_refit(len(rows), spread):
            self._spread = spread
            self._model = self._blank_model().fit(self._rows / spread)
        else:
            self._model.partial_fit(rows / self._spread)
        self._subspace = self._model.subspace_

    def _is_for_refit(self, n_new: int, spread: Floats) -> bool:
        """New scales need an exact solve, and for a large share of the window it is quicker."""
        has_moved = np.abs(np.log(spread / self._spread)).max() > np.log(_RESCALE_AT)
        return has_moved or 4 * n_new >= self._size

    def _blank_model(self) -> AdaptiveKernelPCA:
        kernel, count = self._subspace.kernel, len(self._subspace.variances)
        return AdaptiveKernelPCA(
            count, self._size, kernel=kernel.form, gamma=kernel.gamma, tol=_TOLERANCE
        )

    def export(self) -> State:
        return {
            "rows": self._rows,
            "spread": self._spread,
            "mean": self.mean,
            "strain": self._strain,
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
        learner._strain = state.number("strain", low=0)
        if state.has("model"):
            learner._model = AdaptiveKernelPCA._restore(state.group("model"))
            state.require(learner._model.n_features_in_ == width, "model", f"{width} wide")
            learner._subspace = learner._model.subspace_
        return learner
