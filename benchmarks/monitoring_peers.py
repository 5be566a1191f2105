"""Other monitors behind the same two calls, `fit` and `track`."""

from types import SimpleNamespace

import numpy as np
from pyod.models.kpca import KPCA
from sklearn.preprocessing import StandardScaler

from akpca import KernelPCAMonitor
from akpca._monitor.learner import Learner


class PyODMonitor:
    """PyOD's `KPCA` on standardised rows, with 10 components and a held-out 99% quantile.

    With its own defaults it keeps every component and sets the limit in sample, so that
    nearly every new row alarms.
    """

    def fit(self, rows):
        self.scaler = StandardScaler().fit(rows)
        known, held_out = np.split(self.scaler.transform(rows), [len(rows) * 4 // 5])
        self.model = KPCA(n_selected_components=10).fit(known)
        self.limit = np.quantile(self.model.decision_function(held_out), 0.99)
        return self

    def track(self, rows):
        scores = self.model.decision_function(self.scaler.transform(rows))
        return SimpleNamespace(alarm=scores > self.limit)


class PyODDefaults:
    def fit(self, rows):
        self.scaler = StandardScaler().fit(rows)
        self.model = KPCA().fit(self.scaler.transform(rows))
        return self

    def track(self, rows):
        return SimpleNamespace(alarm=self.model.predict(self.scaler.transform(rows)) > 0)


class RefittingLearner(Learner):
    """Solves the window exactly after every 25 rows."""

    def is_due(self, n_waiting):
        return n_waiting >= 25

    def _is_for_refit(self, n_new, spread):
        return True


def with_exact_refits(monitor):
    """The same fitted monitor, up to its first re-baseline."""
    monitor._watch.learner.__class__ = RefittingLearner
    return monitor


# The PCA peers get the monitor's own lags, smoothing and out-of-sample limit.
MONITORS = {
    "`KernelPCAMonitor`": KernelPCAMonitor,
    "adaptive linear PCA": lambda: KernelPCAMonitor(kernel="linear"),
    "static linear PCA": lambda: KernelPCAMonitor(kernel="linear", learn=False),
    "static kernel PCA, chosen width": lambda: KernelPCAMonitor(learn=False),
    "static kernel PCA, median width": lambda: KernelPCAMonitor(gamma="median", learn=False),
    "PyOD `KPCA`, held-out limit": PyODMonitor,
    "PyOD `KPCA`, defaults": PyODDefaults,
}
