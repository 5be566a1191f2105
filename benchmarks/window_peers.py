"""What a row of `AdaptiveKernelPCA` is measured against."""

import numba
import numpy as np
from sklearn.decomposition import KernelPCA
from sklearn.metrics.pairwise import rbf_kernel
from threadpoolctl import threadpool_limits

from akpca._trackers.row_step import RBF, kernel_rows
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


@numba.njit
def _only_kernel_rows(settings, columns, count, rows, ledger):
    probes = np.empty((2, rows.shape[1]))
    for step in range(len(rows)):
        kernel_rows(RBF, settings, columns, count, step % count, rows[step], probes, ledger)


def floor(model, rows):
    """Seconds a row for the two kernel rows alone. It spoils the model."""
    ring = model._tracker.ring
    state = ring.kernel.packed, ring.columns, ring.count
    _only_kernel_rows(*state, rows[:1], ring.ledger)
    return timed(_only_kernel_rows, *state, rows, ring.ledger)[1] / len(rows)
