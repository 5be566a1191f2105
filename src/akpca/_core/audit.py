"""The deficit of a model, measured on its rows. It trusts nothing that a tracker keeps."""

import numpy as np

from akpca._core.exact import most_variance
from akpca._core.ritz import centred_scores
from akpca._core.subspace import Subspace
from akpca._core.tiles import gram_product

_NO_VARIANCE = 1e-14  # of the kernel values: identical rows show this much through rounding


def measured_deficit(model: Subspace, tol: float) -> float:
    """Measure a model whose support is all its rows, in a few passes over their Gram matrix.

    The scores, the stated variances and the span are each compared with the best possible. Too
    much variance is as wrong as too little: it means components that are no longer orthonormal.
    """
    kernel, weights, rank = model.kernel, model.mean_weights, model.rank
    rows, coefficients = kernel.lift(model.support), model.coefficients.T[:rank]
    products = gram_product(kernel, np.vstack([coefficients, weights]), rows)
    scores = centred_scores(products[:-1], weights)
    # Use a fresh anchor, because the model's own may be what has gone wrong.
    fresh = kernel.reanchor(model.support, weights)
    rows = fresh.lift(model.support)
    best = most_variance(fresh, rows, weights, len(model.variances), scores, tol)
    if best <= _NO_VARIANCE * abs(weights @ fresh.diagonal(rows)):
        return 0.0

    in_scores = ((products[:-1] - model.mean_scores[:rank, None]) ** 2 @ weights).sum()
    metric, covariance = coefficients @ products[:-1].T, (scores * weights) @ scores.T
    in_span = np.vdot(np.linalg.pinv(metric, hermitian=True), covariance)
    held = np.array([in_scores, model.variances.sum(), in_span])
    return min(float(np.abs(1 - held / best).max()), 1.0)
