"""Rayleigh-Ritz: the best components within the span of a few feature-space directions.

Directions are rows here, one entry for each row of the window:

    coefficients  Aᵀ        direction i is Σₙ A[n, i] φ(xₙ)
    scores        (K A)ᵀ    its products with the window's own rows, uncentred
    weights       p         the window's weights
    magnitude     κ         the size of the kernel values in play, which sets the level of rounding
"""

from contextlib import suppress
from typing import Annotated, NamedTuple

import numpy as np

from akpca._base.arrays import Floats

RANK_FLOOR = 1e-12  # a squared length below this share of κ may be only rounding
_SMALL_MATRIX = 64  # up to this size, a few eigenpairs take as long as all


class Directions(NamedTuple):
    coefficients: Annotated[Floats, "directions", "rows"]
    scores: Annotated[Floats, "directions", "rows"]

    def join(self, other: "Directions") -> "Directions":
        return Directions(
            np.vstack([self.coefficients, other.coefficients]),
            np.vstack([self.scores, other.scores]),
        )

    def mix(self, mixing: Floats) -> "Directions":
        return Directions(mixing @ self.coefficients, mixing @ self.scores)

    def rescale(self, factors: Floats) -> "Directions":
        return Directions(self.coefficients * factors[:, None], self.scores * factors[:, None])

    def centre(self, weights: Floats, mean_products: Floats) -> "Directions":
        """Subtract the multiple of the mean that makes each direction's coefficients sum to 0."""
        sums = self.coefficients.sum(axis=1, keepdims=True)
        return Directions(self.coefficients - sums * weights, self.scores - sums * mean_products)


class Ritz(NamedTuple):
    """Every component within a span, by falling variance."""

    mixing: Floats  # a row of weights on the given directions for each component
    variances: Floats
    metric: Floats  # the given directions' products with each other


def magnitude_of(diagonal: Floats, mean_products: Floats, weights: Floats) -> float:
    """Compute κ. Rows count by their weight, so that a faded outlier no longer raises it."""
    sizes = np.maximum(np.abs(diagonal), np.abs(mean_products))
    return float((sizes * weights).max() / weights.max())


def rounding_lengths(coefficients: Floats, diagonal: Floats, magnitude: float) -> Floats:
    """Norms of coefficients, to which the rounding in their products is proportional.

    They are Euclidean, except that a faded row counts more if its kernel values exceed κ.
    """
    excess = np.maximum(np.abs(diagonal) / (magnitude or 1.0), 1.0)
    return np.sqrt((coefficients * coefficients) @ excess)


def rayleigh_ritz(basis: Directions, weights: Floats, magnitude: float) -> Ritz:
    """Solve within `basis`, whose coefficients had about unit length before any cancellation.

    Directions that rounding alone could account for are left out, so the rank can be anything.
    Scaling by feature-space norms instead would blow that rounding up to unit length.
    """
    metric = basis.coefficients @ basis.scores.T
    metric = (metric + metric.T) / 2
    norms, axes = np.linalg.eigh(metric)
    real = norms > max(RANK_FLOOR * magnitude, 1e-14 * norms.max(initial=0.0))
    whitening = (axes[:, real] / np.sqrt(norms[real])).T

    # Whiten the scores, not their covariance: that would square the condition number.
    spread = whitening @ basis.scores
    spread -= (spread @ weights)[:, None]
    spread *= np.sqrt(weights)
    variances, rotation = np.linalg.eigh(spread @ spread.T)
    kept = np.flatnonzero(variances > RANK_FLOOR * magnitude * weights.max())[::-1]
    return Ritz(rotation[:, kept].T @ whitening, variances[kept], metric)


def centred_scores(scores: Floats, weights: Floats) -> Floats:
    return scores - (scores @ weights)[:, None]


def steady_signs(scores: Floats, weights: Floats, previous: Floats | None = None) -> Floats:
    """Signs that make each component agree with its `previous` scores.

    A component with no predecessor follows scikit-learn: its largest score is positive.
    """
    centred = centred_scores(scores, weights)
    known = 0 if previous is None else min(len(previous), len(scores))
    agreement = np.empty(len(scores))
    if previous is not None:
        agreement[:known] = (centred[:known] * previous[:known]) @ weights
    fresh = centred[known:]
    agreement[known:] = fresh[np.arange(len(fresh)), np.abs(fresh).argmax(axis=1)]
    return np.where(agreement < 0, -1.0, 1.0)


def leading_eigenpairs(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """At least `count` eigenvalues of a symmetric matrix, largest first, and vectors as rows."""
    size = len(matrix)
    values = vectors = np.zeros(0)
    if size > _SMALL_MATRIX and 4 * count < size:
        from scipy.linalg import eigh

        wanted = size - count, size - 1
        with suppress(np.linalg.LinAlgError):
            values, vectors = eigh(matrix, subset_by_index=wanted, check_finite=False)
    if len(values) < count:  # when they tie, LAPACK can fail at a subset or return too few
        values, vectors = np.linalg.eigh(matrix)
    return values[::-1], vectors.T[::-1]
