"""Reading a summary: its components."""

from dataclasses import replace

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.limits import MAX_COMPONENTS
from akpca._base.threads import one_blas_thread
from akpca._core.landmarks.summary import Summary
from akpca._core.ritz import leading_eigenpairs, steady_signs
from akpca._core.subspace import Subspace


def count_for_share(summary: Summary, share: float) -> int:
    """The fewest components that hold this share of the variance or, failing that, all."""
    variances, _ = _find_leading(summary, MAX_COMPONENTS)
    short = np.count_nonzero(np.cumsum(variances) < share * summary.moments.total_variance)
    return max(1, min(int(short) + 1, len(variances)))


@one_blas_thread()
def components(summary: Summary, count: int, previous: Subspace | None) -> Subspace:
    """The leading components, zero beyond the rank, with signs that agree with `previous`."""
    span, moments = summary.span, summary.moments
    leading, directions = _find_leading(summary, count)
    variances, coefficients = np.zeros(count), np.zeros((len(span), count))
    variances[: len(leading)], coefficients[:, : len(leading)] = leading, span.axes @ directions
    mean_weights = span.axes @ moments.mean
    mean_weights[0] += 1
    subspace = Subspace.from_expansion(
        span.kernel, span.landmarks, coefficients, mean_weights, variances, moments.total_variance
    )
    signs = _signs(subspace, summary, previous)
    return replace(
        subspace, coefficients=coefficients * signs, mean_scores=subspace.mean_scores * signs
    )


def _find_leading(summary: Summary, count: int) -> tuple[Floats, Floats]:
    """Up to `count` variances that stand above rounding, and their directions as columns."""
    mean = summary.moments.mean
    variances, directions = leading_eigenpairs(summary.moments.covariance, count)
    rounding = 1e-13 * variances.max(initial=0.0) + 1e-15 * summary.span.magnitude
    real = np.flatnonzero(variances > rounding + 1e-24 * (mean @ mean) + 1e-150)[:count]
    return variances[real], directions[real].T


def _signs(subspace: Subspace, summary: Summary, previous: Subspace | None) -> Floats:
    signs = np.ones(len(subspace.variances))
    known = 0 if previous is None else min(previous.rank, subspace.rank)
    if known < subspace.rank:
        scores = subspace.project(summary.sample.rows).scores.T
        signs = steady_signs(scores, summary.sample.shares)
    if previous is not None:
        # Coefficients times scores are products in feature space, whatever the two supports.
        scores = previous.project(subspace.support).scores[:, :known]
        agreement = np.einsum("ij,ij->j", subspace.coefficients[:, :known], scores)
        signs[:known] = np.where(agreement < 0, -1.0, 1.0)
    return signs
