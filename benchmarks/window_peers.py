"""What a row of `AdaptiveKernelPCA` is measured against."""

import numba
import numpy as np
from sklearn.decomposition import KernelPCA
from sklearn.metrics.pairwise import rbf_kernel
from threadpoolctl import threadpool_limits

from akpca._core.window.compiled_kernels import kernel_rows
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
def _only_kernel_rows(kernel, columns, count, rows, values):
    for row in range(len(rows) - 1):
        kernel_rows(kernel, columns, count, rows[row : row + 2], values)


def floor(model, rows):
    """Seconds a row for the two kernel rows alone."""
    buffers = buffers_of(model)
    state = buffers.kernel, buffers.columns, len(buffers.rows)
    _only_kernel_rows(*state, rows[:2], buffers.work)
    return timed(_only_kernel_rows, *state, rows, buffers.work)[1] / len(rows)


def buffers_of(model):
    return model._learned.tracker._run.buffers
