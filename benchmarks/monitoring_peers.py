"""Other monitors with the same methods. All get the monitor's smoothing and out-of-sample limit."""

from types import SimpleNamespace

import numpy as np
from river import anomaly, preprocessing
from scipy.signal import lfilter
from sklearn.decomposition import PCA
from sklearn.model_selection import KFold
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from benchmarks.monitoring_protocols import NEAR

SMOOTHING = 0.12


class StaticMonitor:
    """Every run of alarms is an alert. `scorer` turns normal rows into a function of new ones."""

    def __init__(self, scorer):
        self.scorer = scorer

    def fit(self, rows):
        self.scaler = StandardScaler().fit(rows)
        rows = self.scaler.transform(rows)
        folds = KFold(5).split(rows)
        held_out = np.concatenate([self.scorer(rows[known])(rows[new]) for known, new in folds])
        self.usual = np.median(held_out)
        self.limit = np.quantile(self._smoothed(held_out), 0.99)
        self.score = self.scorer(rows)
        return self

    def track(self, rows):
        alarm = self._smoothed(self.score(self.scaler.transform(rows))) > self.limit
        at = np.flatnonzero(alarm)
        starts = at[np.diff(at, prepend=-np.inf) > NEAR]
        self.events_ = [SimpleNamespace(kind="alarm", announced_at=row) for row in starts]
        return SimpleNamespace(alarm=alarm)

    def _smoothed(self, scores):
        return self.usual + lfilter([SMOOTHING], [1, SMOOTHING - 1], scores - self.usual)


def linear_pca(rows):
    """T² and SPE, each over its mean, mixed one part to three."""
    pca = PCA(0.96, svd_solver="full").fit(rows)

    def statistics(new):
        scores = pca.transform(new)
        residuals = new - pca.inverse_transform(scores)
        return np.column_stack([scores**2 @ (1 / pca.explained_variance_), (residuals**2).sum(1)])

    weights = np.array([1, 3]) / np.maximum(statistics(rows).mean(axis=0), 1e-9)
    return lambda new: statistics(new) @ weights


def nearest_neighbours(rows):
    index = NearestNeighbors(n_neighbors=5).fit(rows)
    return lambda new: index.kneighbors(new)[0].mean(axis=1)


class HalfSpaceTrees(StaticMonitor):
    """River's, which goes on learning. Its limit is from the later training rows."""

    def __init__(self):
        self.trees = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)

    def fit(self, rows):
        self.scaler = StandardScaler().fit(rows)
        later = self.score(self.scaler.transform(rows))[max(len(rows) // 2, 250) :]
        self.usual = np.median(later)
        self.limit = np.quantile(self._smoothed(later), 0.99)
        return self

    def score(self, rows):
        scores = []
        for sample in (dict(enumerate(row)) for row in rows.tolist()):
            scores.append(self.trees.score_one(sample))
            self.trees.learn_one(sample)
        return np.array(scores)


SCORERS = {"static PCA": linear_pca, "5 nearest neighbours": nearest_neighbours}
