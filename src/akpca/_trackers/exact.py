"""Exact kernel PCA of weighted rows: dense for a few hundred, block Krylov in tiles beyond.

With D = diag(√p) and Kc the centred Gram matrix, the variances are the eigenvalues of D Kc D.
An eigenvector x gives the coefficients D x, centred.
"""

import warnings
from typing import NamedTuple

import numpy as np

from akpca._arrays import Floats
from akpca._kernels import Kernel, Lifted
from akpca._limits import MAX_COMPONENTS
from akpca._subspace import Subspace
from akpca._trackers.gram import gram_product
from akpca._trackers.ritz import Directions, centred_scores, rayleigh_ritz, steady_signs

_DENSE_ROWS = 512
_DENSE_ROWS_FOR_MANY = 3000  # when so many components are wanted that iterating would not pay
_PILOT_ROWS = 1500
_LARGE_ROWS = 6000  # from here on, passes over K are the whole cost
_MAX_PASSES = 100


class Solution(NamedTuple):
    components: Directions
    variances: Floats
    n_wanted: int
    mean_products: Floats
    diagonal: Floats
    magnitude: float


def solve(
    kernel: Kernel, rows: Floats, weights: Floats, wanted: int | float, spare: int = 0
) -> Solution:
    """The leading components: a count or a share of the variance, and up to `spare` more."""
    lifted = kernel.lift(rows)
    diagonal = kernel.diagonal(lifted)
    count = wanted if isinstance(wanted, int) else max(32, min(len(rows) // 8, 256))
    while True:
        dense = len(rows) <= max(_DENSE_ROWS, min(12 * count, _DENSE_ROWS_FOR_MANY), 4 * count)
        if dense:
            vectors, spectrum, products, gram = _decompose(kernel, lifted, weights)
        else:
            vectors, spectrum, products, scores = _iterate(kernel, rows, weights, count, spare)
        if isinstance(wanted, int):
            break
        needed = wanted * (weights @ (diagonal - products))
        reached = np.flatnonzero(np.cumsum(spectrum) >= needed)
        if len(reached) and (dense or reached[0] < count):
            count = int(reached[0]) + 1
            break
        if dense:  # rounding hides the last of the variance
            count = max(1, int(np.count_nonzero(spectrum > 1e-12 * spectrum[0])))
            break
        count *= 2
        if count > 2 * MAX_COMPONENTS:
            break
    if count > MAX_COMPONENTS:
        raise ValueError(
            f"A share of {wanted} of the variance takes more than {MAX_COMPONENTS:,} components, "
            "the limit. Ask for a smaller share or a count, or lower gamma."
        )

    coefficients = _coefficients(vectors[: count + spare], weights)
    basis = Directions(coefficients, coefficients @ gram if dense else scores[: count + spare])
    # The lengths before centring: what cancels there is rounding, and must not be scaled up.
    lengths = np.sqrt(vectors[: count + spare] ** 2 @ weights)
    basis = basis.mixed(np.diag(1 / lengths))
    magnitude = float(max(np.abs(diagonal).max(), np.abs(products).max()))
    ritz = rayleigh_ritz(basis, weights, magnitude)
    components = basis.mixed(ritz.mixing)
    components = components.mixed(np.diagflat(steady_signs(components.scores, weights)))
    return Solution(components, ritz.variances, count, products, diagonal, magnitude)


def as_subspace(kernel: Kernel, rows: Floats, weights: Floats, solution: Solution) -> Subspace:
    """The wanted components of a solution, with zeros beyond its rank."""
    width = solution.n_wanted
    rank = min(width, len(solution.variances))
    coefficients, summary = np.zeros((len(rows), width)), np.zeros((2, width))
    coefficients[:, :rank] = solution.components.coefficients[:rank].T
    summary[:, :rank] = solution.variances[:rank], solution.components.scores[:rank] @ weights
    return Subspace(
        kernel,
        rows,
        coefficients,
        weights,
        variances=summary[0],
        total_variance=max(float(weights @ (solution.diagonal - solution.mean_products)), 0.0),
        mean_scores=summary[1],
        mean_norm=float(weights @ solution.mean_products),
    )


def exact_subspace(kernel: Kernel, rows: Floats, wanted: int | float) -> Subspace:
    """Exact kernel PCA of equally weighted rows."""
    weights = np.full(len(rows), 1 / len(rows))
    return as_subspace(kernel, rows, weights, solve(kernel, rows, weights, wanted))


def _coefficients(vectors: Floats, weights: Floats) -> Floats:
    coefficients = vectors * np.sqrt(weights)
    coefficients -= coefficients.sum(axis=1, keepdims=True) * weights
    return coefficients


def _decompose(
    kernel: Kernel, rows: Lifted, weights: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    gram = kernel.block(rows, rows)
    products = gram @ weights
    roots = np.sqrt(weights)
    centred = gram - products[:, None] - (products - weights @ products)
    centred *= roots[:, None] * roots
    spectrum, vectors = np.linalg.eigh(centred)
    return vectors.T[::-1], spectrum[::-1], products, gram


def _iterate(
    kernel: Kernel, rows: Floats, weights: Floats, count: int, spare: int
) -> tuple[Floats, Floats, Floats, Floats]:
    """Block Krylov with thick restarts. Each step is one pass over K."""
    large = len(rows) > _LARGE_ROWS
    width = max(count + spare + 8, 64 if large else 0)
    # An eigenvalue's error is the square of its residual's.
    tolerance = 1e-6 if large else 1e-9
    room = width * (3 if len(rows) > 8 * _LARGE_ROWS else 6)
    basis, images = np.empty((2, room, len(rows)))
    roots = np.sqrt(weights)

    block = _orthonormal(_starting_block(kernel, rows, weights, width), basis[:0])
    lifted = kernel.lift(rows)
    scores = gram_product(kernel, lifted, np.vstack([_coefficients(block, weights), weights]))
    scores, products = scores[:-1], scores[-1].copy()
    rounding = 1e-14 * np.abs(products).max()
    size = 0
    for n_passes in range(1, _MAX_PASSES + 1):
        basis[size : size + len(block)] = block
        images[size : size + len(block)] = centred_scores(scores, weights) * roots
        size += len(block)
        spectrum, rotation = np.linalg.eigh(basis[:size] @ images[:size].T)
        spectrum, rotation = spectrum[::-1], np.ascontiguousarray(rotation.T[::-1])
        block = rotation[:width] @ images[:size]
        block -= (spectrum[:width, None] * rotation[:width]) @ basis[:size]
        residuals = np.sqrt(np.einsum("ij,ij->i", block, block))
        unsettled = residuals > tolerance * spectrum[:width] + rounding + 1e-14 * spectrum[0]
        if n_passes == _MAX_PASSES:
            _warn_if_far(residuals[:count], spectrum[0])
            break
        if not unsettled[:count].any():
            break
        if size + width > room:
            kept = room // 2 if room > 3 * width else 2 * width
            basis[:kept] = rotation[:kept] @ basis[:size]
            images[:kept] = rotation[:kept] @ images[:size]
            size, rotation = kept, np.eye(kept)
        block = _orthonormal(block[unsettled], basis[:size])
        scores = gram_product(kernel, lifted, _coefficients(block, weights))

    leading = rotation[: count + spare]
    vectors = leading @ basis[:size]
    mean_scores = _coefficients(vectors, weights) @ products
    return vectors, spectrum, products, leading @ images[:size] / roots + mean_scores[:, None]


def _starting_block(kernel: Kernel, rows: Floats, weights: Floats, width: int) -> Floats:
    """Random vectors or, where passes are dear, the components of a sample of the rows."""
    random = np.random.default_rng(0)
    block = random.standard_normal((width, len(rows)))
    if len(rows) > _LARGE_ROWS and 4 * width < _PILOT_ROWS:
        sample = rows[random.choice(len(rows), _PILOT_ROWS, replace=False, p=weights)]
        flat = np.full(_PILOT_ROWS, 1 / _PILOT_ROWS)
        # A few vectors stay random, for whatever the sample missed.
        rough = solve(kernel, sample, flat, 1, spare=width - 5)._replace(n_wanted=width - 4)
        pilot = as_subspace(kernel, sample, flat, rough)
        block[: pilot.rank] = pilot.project(rows).scores.T[: pilot.rank] * np.sqrt(weights)
    return block


def _orthonormal(block: Floats, basis: Floats) -> Floats:
    """What `block` adds to the orthonormal `basis`."""
    for _ in range(2):  # the second round removes the first one's rounding
        block /= np.sqrt(np.einsum("ij,ij->i", block, block))[:, None]
        block -= (block @ basis.T) @ basis
        norms, axes = np.linalg.eigh(block @ block.T)
        new = norms > 1e-13
        block = (axes[:, new] / np.sqrt(norms[new])).T @ block
    return block


def _warn_if_far(residuals: Floats, largest_variance: float) -> None:
    error = residuals.max() / largest_variance
    if error > 1e-4:
        warnings.warn(
            f"The exact solve stopped at a relative residual of {error:.0e}, because the leading "
            "variances are nearly equal. A smaller gamma usually separates them.",
            stacklevel=2,
        )
