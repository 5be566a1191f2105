"""Kernel PCA by the textbook, for comparison. It imports nothing from the package."""

import numpy as np


def gram(left, right, kernel="rbf", gamma=1.0, degree=3, coef0=1):
    if callable(kernel):
        return kernel(left, right)
    if kernel == "rbf":
        return np.exp(-gamma * np.array([((right - row) ** 2).sum(axis=1) for row in left]))
    if kernel == "laplacian":
        return np.exp(-gamma * np.array([np.abs(right - row).sum(axis=1) for row in left]))
    if kernel == "poly":
        return (gamma * left @ right.T + coef0) ** degree
    if kernel == "cosine":
        left, right = (rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in (left, right))
    return left @ right.T


def fading_weights(n_rows, half_life=None):
    """Oldest first."""
    weights = 0.5 ** (np.arange(n_rows)[::-1] / (half_life or np.inf))
    return weights / weights.sum()


class NaiveKernelPCA:
    def __init__(self, rows, n_components, half_life=None, weights=None, **kernel):
        self.rows, self.kernel = np.array(rows, dtype=float), kernel
        self.weights = fading_weights(len(rows), half_life) if weights is None else weights
        self.weights = self.weights / self.weights.sum()
        self.gram = gram(self.rows, self.rows, **kernel)
        roots = np.sqrt(self.weights)
        values, vectors = np.linalg.eigh(roots[:, None] * self.centred(self.gram) * roots)
        values, vectors = values[::-1], vectors[:, ::-1]
        self.total_variance = values.sum()
        rank = min(n_components, (values > 1e-13 * np.abs(self.gram).max()).sum())
        self.variances = np.zeros(n_components)
        self.variances[:rank] = values[:rank]
        self.coefficients = np.zeros((len(rows), n_components))
        self.coefficients[:, :rank] = roots[:, None] * vectors[:, :rank] / np.sqrt(values[:rank])

    def centred(self, values):
        values = values - self.weights @ self.gram
        return values - (values @ self.weights)[:, None]

    def transform(self, rows):
        return self.centred(gram(rows, self.rows, **self.kernel)) @ self.coefficients

    def t2(self, rows):
        real = self.variances > 0
        return (self.transform(rows)[:, real] ** 2 / self.variances[real]).sum(axis=1)

    def spe(self, rows):
        own = np.array([gram(row[None], row[None], **self.kernel)[0, 0] for row in rows])
        with_mean = gram(rows, self.rows, **self.kernel) @ self.weights
        from_mean = own - 2 * with_mean + self.weights @ self.gram @ self.weights
        return from_mean - (self.transform(rows) ** 2).sum(axis=1)

    def deficit(self, scores):
        """Of orthonormal components that give these scores to the reference's own rows."""
        captured = (self.weights @ (scores - self.weights @ scores) ** 2).sum()
        return 1 - captured / self.variances.sum()


def same_signs(scores, like):
    return scores * np.where((scores * like).sum(axis=0) < 0, -1, 1)
