"""Exact kernel PCA of weighted rows: dense for a few hundred, block Krylov in tiles beyond.

With D = diag(√p) and Kc the centred Gram matrix, the variances are the eigenvalues of D Kc D.
An eigenvector x gives the coefficients D x, centred.
"""

import math
from typing import NamedTuple

import numpy as np

from akpca._base.arrays import Floats, pad, quantile_rows
from akpca._base.limits import MAX_COMPONENTS
from akpca._base.progress import report
from akpca._base.threads import one_blas_thread
from akpca._core.kernels import Kernel, Lifted
from akpca._core.krylov import Goal, coefficients_of, krylov, leading_pairs
from akpca._core.ritz import (
    Directions,
    leading_eigenpairs,
    magnitude_of,
    rayleigh_ritz,
    rounding_lengths,
    steady_signs,
)
from akpca._core.rows import Rows, take_rows, to_host
from akpca._core.subspace import Subspace

TOL = 1e-8
_DENSE_ROWS = 512
_DENSE_ROWS_FOR_MANY = 3000  # for so many components that iterating would be slower
_SEARCH_WIDTH, _SEARCH_PASSES = 16, 3  # random vectors, and the passes that they get
# Past so many rows, a sample shows about how many components a share of the variance takes.
_GUESSED_ROWS, _SAMPLE_ROWS = 1500, 500
_GUESS_MARGIN = 1.3  # a sample's components fit it better than they fit all rows
_MOST_AT_FIRST = 256  # components for a share. They show soon enough if it is out of reach.


class Solution(NamedTuple):
    components: Directions
    variances: Floats
    n_wanted: int
    mean_products: Floats
    diagonal: Floats

    def subspace(self, kernel: Kernel, rows: Floats, weights: Floats) -> Subspace:
        """The wanted components, with zeros beyond the rank."""
        width = self.n_wanted
        return Subspace(
            kernel,
            rows,
            pad(self.components.coefficients[:width].T, width),
            weights,
            variances=pad(self.variances[:width], width),
            total_variance=max(float(weights @ (self.diagonal - self.mean_products)), 0.0),
            mean_scores=pad(self.components.scores[:width] @ weights, width),
            mean_norm=float(weights @ self.mean_products),
        )


@one_blas_thread()
def solve(
    kernel: Kernel,
    rows: Rows,
    weights: Floats,
    wanted: int | float,
    spare: int = 0,
    tol: float = TOL,
    *,
    predicts: bool = False,
) -> Solution:
    """The leading components: a count or a share of the variance, and up to `spare` more.

    Many rows are solved to a relative error of `tol` in the variances, and fewer to rounding.
    With `predicts` their scores are only as good as the components, which can save a pass.
    """
    lifted = kernel.lift(rows)
    diagonal = to_host(kernel.diagonal(lifted))
    residual = math.sqrt(tol) / 2  # an eigenvalue's error is about the square of its residual
    count = wanted if isinstance(wanted, int) else _guess_count(kernel, rows, weights, wanted)
    while True:
        is_dense = _is_for_dense(len(weights), count)
        if is_dense:
            report(f"decomposing a Gram matrix of {len(weights):,} rows")
            gram = to_host(kernel.block(lifted, lifted))
            products = gram @ weights
            n_pairs = count + spare if isinstance(wanted, int) else len(weights)
            spectrum, vectors = leading_eigenpairs(centre_gram(gram, weights), n_pairs)
        else:
            found = leading_pairs(
                kernel, rows, lifted, weights, Goal(count, residual, predicts), spare
            )
            vectors, images, spectrum, products = found
        if isinstance(wanted, int):
            break
        needed = wanted * (weights @ (diagonal - products))
        reached = np.flatnonzero(np.cumsum(spectrum) >= needed)
        if len(reached) and (is_dense or reached[0] < count):
            count = int(reached[0]) + 1
            break
        n_real = int(np.count_nonzero(spectrum > 1e-12 * spectrum[0]))
        if is_dense or n_real < count:  # rounding hides the last of the variance
            count = max(1, n_real)
            break
        # No further component holds more than the last of these.
        fewest = count + math.ceil((needed - spectrum[:count].sum()) / spectrum[count - 1])
        count = max(fewest, min(2 * count, MAX_COMPONENTS))
        if count > MAX_COMPONENTS:
            break
    if count > MAX_COMPONENTS:
        raise ValueError(
            f"A share of {wanted} of the variance takes more than {MAX_COMPONENTS:,} components, "
            "the limit. Ask for a smaller share or a count, or lower gamma."
        )

    vectors, roots = vectors[: count + spare], np.sqrt(weights)
    coefficients = coefficients_of(vectors, weights)
    if is_dense:
        scores = coefficients @ gram
    else:
        scores = images[: count + spare] / roots + (coefficients @ products)[:, None]
    magnitude = magnitude_of(diagonal, products, weights)
    # The lengths before centring: what cancels there is rounding, and must not be scaled up.
    lengths = rounding_lengths(vectors * roots, diagonal, magnitude)
    basis = Directions(coefficients, scores).rescale(1 / lengths)
    ritz = rayleigh_ritz(basis, weights, magnitude)
    components = basis.mix(ritz.mixing)
    components = components.rescale(steady_signs(components.scores, weights))
    return Solution(components, ritz.variances, count, products, diagonal)


def exact_subspace(kernel: Kernel, rows: Floats, wanted: int | float) -> Subspace:
    """Exact kernel PCA of equally weighted rows."""
    weights = np.full(len(rows), 1 / len(rows))
    return solve(kernel, rows, weights, wanted).subspace(kernel, rows, weights)


@one_blas_thread()
def most_variance(
    kernel: Kernel, rows: Lifted, weights: Floats, count: int, guesses: Floats, tol: float
) -> float:
    """The most variance that `count` components can hold, with an error well below `tol`.

    `guesses` are the scores of approximate components, from which the search starts.
    """
    if _is_for_dense(len(rows), count):
        spectrum = np.linalg.eigvalsh(centre_gram(kernel.block(rows, rows), weights))
        return float(spectrum[-count:].sum())
    # Good guesses converge at once, but a component that they miss takes a few passes to appear.
    block = np.random.default_rng(0).standard_normal((count + _SEARCH_WIDTH, len(rows)))
    block[: len(guesses)] = guesses * np.sqrt(weights)
    goal = Goal(count, math.sqrt(tol) / 10, fewest_passes=_SEARCH_PASSES)
    return float(krylov(kernel, rows, weights, block, count, goal).spectrum[:count].sum())


def _guess_count(kernel: Kernel, rows: Rows, weights: Floats, share: float) -> int:
    """How many components to try first. For few rows, so many that a dense solve finds them all."""
    if len(weights) <= _GUESSED_ROWS:
        return max(32, len(weights) // 8)
    places = quantile_rows(weights, np.random.default_rng(0).random(_SAMPLE_ROWS))
    equal = np.full(_SAMPLE_ROWS, 1 / _SAMPLE_ROWS)
    count = solve(kernel, take_rows(rows, places), equal, share).n_wanted
    return min(math.ceil(_GUESS_MARGIN * count), _MOST_AT_FIRST)


def _is_for_dense(n_rows: int, count: int) -> bool:
    return n_rows <= max(_DENSE_ROWS, min(12 * count, _DENSE_ROWS_FOR_MANY), 4 * count)


def centre_gram(gram: Floats, weights: Floats) -> Floats:
    """Centre and weight a Gram matrix, which gives D Kc D."""
    products, roots = gram @ weights, np.sqrt(weights)
    return (gram - products[:, None] - (products - weights @ products)) * (roots[:, None] * roots)
