"""How much of a table's structure its scores keep, which compares kernels without labels.

Labels usually change little between neighbouring rows, and jump across gaps. So imagine random
targets that behave like that: Gaussian, with the inverse Laplacian of the rows' neighbour graph as
their covariance. Scores are good features if a linear regression on them predicts such targets for
unseen rows, and its mean R² over all the targets has a closed form.

Alone, that is content with scores that tell groups apart and nothing else. The variance that the
scores recover has the opposite fault: it prefers a linear map, which loses nothing and separates
nothing. Their geometric mean needs both.
"""

import math

import numpy as np

from akpca._base.arrays import Floats
from akpca._core.neighbours import NEIGHBOURS, nearest, recovered_share
from akpca._core.rows import Rows, stack_rows

# Of the known rows and of the unseen ones. The graph is factorised as a dense matrix.
_MOST_KNOWN, _MOST_UNSEEN = 1000, 500
# A link counts only this much unless both rows chose it, or a stray row would bridge a gap.
_ONE_SIDED = 0.02
# Added to the Laplacian, whose degrees are about 1. It bounds the weight of a group that has no
# link to the others, at several times that of the slowest change within a group.
_LEAK = 1e-4
# The regression's ridge, as a share of the scores' total variance. A component far smaller than
# that hardly counts, as for a regularised classifier.
_PENALTY = 0.01


def kept_structure(rows: Rows, scores: Floats, known: Rows, known_scores: Floats) -> float:
    """From 0 to 1, for unseen rows and their scores. The `known` rows come in random order."""
    recovered = recovered_share(rows, scores, known, known_scores)
    unseen = np.random.default_rng(0).permutation(len(scores))[:_MOST_UNSEEN]
    targets = _smooth_targets(stack_rows(known[:_MOST_KNOWN], rows[unseen]))
    predicted = _predicted_share(known_scores[:_MOST_KNOWN], scores[unseen], targets)
    return math.sqrt(max(recovered, 0.0) * max(predicted, 0.0))


def _smooth_targets(rows: Rows) -> Floats:
    """A square root of the targets' covariance. Its columns together stand for all the targets."""
    from scipy.linalg import cholesky, solve_triangular

    n_rows = rows.shape[0]
    links = np.zeros((n_rows, n_rows))
    # Each row finds itself too, and that link cancels in the Laplacian.
    np.put_along_axis(links, nearest(rows, rows, NEIGHBOURS + 1), 1 / NEIGHBOURS, axis=1)
    links = np.minimum(links, links.T) + _ONE_SIDED * np.maximum(links, links.T)
    laplacian = np.diag(links.sum(axis=1) + _LEAK) - links
    return solve_triangular(cholesky(laplacian), np.eye(n_rows))


def _predicted_share(known_scores: Floats, scores: Floats, targets: Floats) -> float:
    """The R² of a ridge regression. The targets of the known rows come first."""
    n_known, centre = len(known_scores), known_scores.mean(axis=0)
    known_targets, targets = np.split(targets - targets[:n_known].mean(axis=0), [n_known])
    left, lengths, axes = np.linalg.svd(known_scores - centre, full_matrices=False)
    if not lengths.any():
        return 0.0
    gains = lengths / (lengths**2 + _PENALTY * (lengths @ lengths))
    guesses = ((scores - centre) @ axes.T * gains) @ (left.T @ known_targets)
    return float(1 - ((targets - guesses) ** 2).sum() / (targets**2).sum())
