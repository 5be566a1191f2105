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


def best_variances(rows, n_components, weights, kernel="rbf", gamma=1.0):
    """The leading variances alone, in extended precision, for rows of any offset and scale."""
    rows, weights = rows.astype(np.longdouble), weights.astype(np.longdouble)
    if kernel == "rbf":
        values = np.expm1(-gamma * np.array([((rows - row) ** 2).sum(axis=1) for row in rows]))
    elif kernel == "laplacian":
        values = np.expm1(-gamma * np.array([np.abs(rows - row).sum(axis=1) for row in rows]))
    elif kernel == "poly":  # (1 + u)³ − 1
        products = gamma * rows @ rows.T
        values = products * (3 + products * (3 + products))
    else:
        values = (rows - rows[-1]) @ (rows - rows[-1]).T
    values = values - weights @ values
    values = values - (values @ weights)[:, None]
    weighted = (np.sqrt(weights)[:, None] * values * np.sqrt(weights)).astype(float)
    return np.linalg.eigvalsh(weighted)[::-1][:n_components]


def true_deficit(model, seen):
    """Of a model of the last `window` rows, from its answers alone. Excess counts as error too."""
    rows = seen[-model.window :]
    if (rows == rows[0]).all():
        return float(model.rank_ > 0)
    weights = fading_weights(len(rows), model.half_life)
    best = best_variances(rows, model.n_components_, weights, model.kernel, model.gamma_).sum()
    scores = model.transform(rows)
    return abs(1 - (weights @ (scores - weights @ scores) ** 2).sum() / best)


def same_signs(scores, like):
    return scores * np.where((scores * like).sum(axis=0) < 0, -1, 1)
