"""Small eigenproblems that more than one baseline solves."""

import numpy as np

from akpca._base.arrays import Floats
from akpca._core.ritz import RANK_FLOOR, Directions


def find_leading(matrix: Floats, count: int, floor: float) -> tuple[Floats, Floats]:
    """Up to `count` eigenvalues above `floor`, largest first, and their eigenvectors as rows.

    Vector i leans towards axis i, so a matrix in the last components' basis keeps their signs.
    """
    values, vectors = np.linalg.eigh(matrix)
    kept = np.flatnonzero(values > floor)[::-1][:count]
    rotation = vectors[:, kept].T
    return values[kept], rotation * np.where(rotation.diagonal() < 0, -1.0, 1.0)[:, None]


def components_within(
    span: Directions, terms: Directions, moments: Floats, count: int, magnitude: float
) -> tuple[Floats, Directions]:
    """The variances and components, within `span`, of the covariance Σᵢⱼ moments[i, j] tᵢ tⱼᵀ.

    The first `terms` t are the previous components, whose signs the new ones follow. `magnitude`
    is the largest kernel value in play, and `span` has coefficients of at most unit length.
    """
    floor = RANK_FLOOR * magnitude
    norms, axes = find_leading(span.coefficients @ span.scores.T, len(span.scores), floor)
    whitening = axes / np.sqrt(norms)[:, None]
    coordinates = whitening @ (span.coefficients @ terms.scores.T)
    variances, rotation = find_leading(coordinates @ moments @ coordinates.T, count, floor)
    flipped = (rotation @ coordinates).diagonal() < 0
    rotation[: len(flipped)][flipped] *= -1
    return variances, span.mix(rotation @ whitening)


def unit_coefficients(directions: Directions) -> Directions:
    lengths = np.linalg.norm(directions.coefficients, axis=1)
    return directions.rescale(1 / np.where(lengths > 0, lengths, 1.0))
