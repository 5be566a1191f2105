"""What a row of `AdaptiveKernelPCA` is measured against."""

import numpy as np
from sklearn.decomposition import KernelPCA
from sklearn.metrics.pairwise import rbf_kernel
from threadpoolctl import threadpool_limits

from benchmarks.measure import timed


def refit(window, gamma, solver="arpack"):
    return KernelPCA(10, kernel="rbf", gamma=gamma, eigen_solver=solver, random_state=0).fit(window)


def deficit(variance_held, window, gamma):
    return 1 - variance_held * len(window) / refit(window, gamma).eigenvalues_.sum()


def quickest_refit(window, gamma):
    """Seconds for scikit-learn's best solver and thread count, each by its median of 5 fits."""
    solvers = ["arpack", "randomized"] + ["dense"] * (len(window) <= 1000)
    medians = []
    for threads in (1, None):
        with threadpool_limits(threads):
            for solver in solvers:
                medians.append(
                    np.median([timed(refit, window, gamma, solver)[1] for _ in range(5)])
                )
    return min(medians)


class CachedGram:
    """The strongest simple rival: keep the Gram matrix, and do one subspace iteration a row."""

    def __init__(self, window, gamma, n_tracked=18):
        self.rows, self.gamma, self.slot = window.copy(), gamma, 0
        self.gram = rbf_kernel(window, gamma=gamma)
        self.vectors = np.random.default_rng(0).normal(size=(len(window), n_tracked))
        for _ in range(30):
            self._iterate()

    def _iterate(self):
        basis = self.vectors - self.vectors.mean(axis=0)
        basis = basis @ np.linalg.inv(np.linalg.cholesky(basis.T @ basis)).T
        images = self.gram @ basis
        values, rotation = np.linalg.eigh(basis.T @ images)
        self.vectors = images @ (rotation / values)
        self.variance_held = values[-10:].sum() / len(basis)

    def learn(self, rows):
        for row in rows:
            self.rows[self.slot] = row
            values = np.exp(-self.gamma * ((self.rows - row) ** 2).sum(axis=1))
            self.gram[self.slot] = self.gram[:, self.slot] = values
            self.slot = (self.slot + 1) % len(self.rows)
            self._iterate()
