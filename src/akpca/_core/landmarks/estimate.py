"""How much variance a summary's components miss because they must lie in the landmarks' span."""

import math

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.threads import one_blas_thread
from akpca._core.exact import centre_gram
from akpca._core.landmarks.summary import Summary
from akpca._core.ritz import leading_eigenpairs
from akpca._core.subspace import Subspace

_ESTIMATE_ROWS = 2048
_ROWS_PER_HALF_LIFE = 2 / math.log(2)  # fading rows average as well as so many equal ones


@one_blas_thread()
def deficit_estimate(summary: Summary, subspace: Subspace, half_life: float | None) -> float:
    """The share of variance that the components would gain if they could leave the span.

    The sample gives two gains. One is what endless rows would have. The other is the sample's own,
    which also counts the directions that chance favours among so few. Chance fades with the square
    root of the rows, and that places the gain of all the rows between the two.
    """
    if not subspace.rank:
        return 0.0
    sample = summary.sample.thin(_ESTIMATE_ROWS, np.random.default_rng(0))
    shares, variances = sample.shares, subspace.variances[: subspace.rank]
    inside = summary.span.locate(sample.rows)[0]
    outside = summary.span.residual_gram(sample.rows, inside)
    scores = subspace.project(sample.rows).scores[:, : subspace.rank]
    endless = _gain_of_endless_rows(outside, shares[:, None] * scores / np.sqrt(variances))
    own = _gain_of_sample(inside, outside, shares, len(subspace.variances))

    n_rows = min(summary.n_rows, _ROWS_PER_HALF_LIFE * (half_life or math.inf))
    has_all = len(sample) == summary.n_rows
    sampled = 1.0 if has_all else min(1 / float(shares @ shares) / n_rows, 1.0)
    gain = endless + (own - endless) * math.sqrt(sampled)
    return gain / (gain + float(variances.sum()))


def _gain_of_endless_rows(outside: Floats, loads: Floats) -> float:
    """To first order a component u of variance λ gains |r|² / λ, for the part r of C u outside."""
    with_itself = outside.diagonal() @ np.square(loads).sum(axis=1)  # only the sample has these
    return max(float(np.vdot(loads, outside @ loads) - with_itself), 0.0)


def _gain_of_sample(inside: Floats, outside: Floats, shares: Floats, count: int) -> float:
    """The variance of the sample's exact components, less that of its best ones in the span."""
    spread = np.sqrt(shares)[:, None] * (inside - shares @ inside)
    gram = centre_gram(outside, shares)
    exact, within = (
        leading_eigenpairs(matrix, count)[0][:count].sum()
        for matrix in (gram + spread @ spread.T, spread.T @ spread)
    )
    return max(float(exact - within), 0.0)
