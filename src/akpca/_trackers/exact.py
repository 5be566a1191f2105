"""Exact kernel PCA of weighted rows: dense for a few hundred, block Krylov in tiles beyond.

With D = diag(√p) and Kc the centred Gram matrix, the variances are the eigenvalues of D Kc D.
An eigenvector x gives the coefficients D x, centred.
"""

import math
import warnings
from typing import NamedTuple

import numpy as np

from akpca._arrays import Floats
from akpca._kernels import Kernel, Lifted
from akpca._limits import MAX_COMPONENTS
from akpca._subspace import Subspace
from akpca._trackers.gram import gram_product
from akpca._trackers.ritz import Directions, centred_scores, rayleigh_ritz, steady_signs

TOL = 1e-8
_DENSE_ROWS = 512
_DENSE_ROWS_FOR_MANY = 3000  # when so many components are wanted that iterating would not pay
_PILOT_ROWS = 1500
_LARGE_ROWS = 6000  # from here on, passes over K are the whole cost
_LARGE_WIDTH = 56
_MAX_PASSES = 100
_ROUGH_PASSES, _ROUGH_RESIDUAL = 12, 7e-4


class Solution(NamedTuple):
    components: Directions
    variances: Floats
    n_wanted: int
    mean_products: Floats
    diagonal: Floats
    magnitude: float


class _Eigenpairs(NamedTuple):
    vectors: Floats
    images: Floats  # under D Kc D
    spectrum: Floats
    products: Floats  # of each row with the mean


def solve(
    kernel: Kernel,
    rows: Floats,
    weights: Floats,
    wanted: int | float,
    spare: int = 0,
    tol: float = TOL,
) -> Solution:
    """The leading components: a count or a share of the variance, and up to `spare` more.

    Many rows are solved to a relative error of `tol` in the variances, and fewer to rounding.
    """
    lifted = kernel.lift(rows)
    diagonal = kernel.diagonal(lifted)
    count = wanted if isinstance(wanted, int) else max(32, min(len(rows) // 8, 256))
    while True:
        dense = len(rows) <= max(_DENSE_ROWS, min(12 * count, _DENSE_ROWS_FOR_MANY), 4 * count)
        if dense:
            vectors, spectrum, products, gram = _decompose(kernel, lifted, weights)
        else:
            found = _iterate(kernel, rows, weights, count, spare, tol)
            vectors, spectrum, products = found.vectors, found.spectrum, found.products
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
    if dense:
        scores = coefficients @ gram
    else:
        scores = found.images[: count + spare] / np.sqrt(weights)
        scores += (coefficients @ products)[:, None]
    basis = Directions(coefficients, scores)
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
    kernel: Kernel, rows: Floats, weights: Floats, count: int, spare: int, tol: float
) -> _Eigenpairs:
    """Where passes are dear, most run in single precision and only the last in double."""
    large, width = len(rows) > _LARGE_ROWS, count + spare + 8
    block = _starting_block(kernel, rows, weights, max(width, _LARGE_WIDTH) if large else width)
    lifted = kernel.lift(rows)
    if large and (single := kernel.in_single_precision(lifted)):
        block = _power_step(
            _krylov(kernel, single, weights, block, count, width, _ROUGH_RESIDUAL, _ROUGH_PASSES)
        )[: count + max(spare, 8)]
    # An eigenvalue's error is about the square of its residual.
    residual = max(math.sqrt(tol) / 2, 1e-9) if large else 1e-9
    found = _krylov(kernel, lifted, weights, block, count, count + spare, residual, _MAX_PASSES)
    _warn_if_far(found, count)
    return found


def _krylov(
    kernel: Kernel,
    rows: Lifted,
    weights: Floats,
    block: Floats,
    count: int,
    n_returned: int,
    tolerance: float,
    most_passes: int,
) -> _Eigenpairs:
    """Block Krylov with thick restarts, until `count` pairs settle. A step is one pass over K."""
    width, precision = len(block), rows.factors.dtype
    room = width * (3 if len(rows) > 8 * _LARGE_ROWS else 6)
    basis, images = np.empty((2, room, len(rows)))
    roots = np.sqrt(weights)

    block = _orthonormal(block, basis[:0])
    first = np.vstack([_coefficients(block, weights), weights], dtype=precision)
    scores = gram_product(kernel, rows, first)
    scores, products = scores[:-1], scores[-1].astype(np.float64)
    rounding = 50 * float(np.finfo(precision).eps)
    size = 0
    for n_passes in range(1, most_passes + 1):
        basis[size : size + len(block)] = block
        images[size : size + len(block)] = centred_scores(scores, weights) * roots
        size += len(block)
        spectrum, rotation = np.linalg.eigh(basis[:size] @ images[:size].T)
        spectrum, rotation = spectrum[::-1], np.ascontiguousarray(rotation.T[::-1])
        block = rotation[:width] @ images[:size]
        block -= (spectrum[:width, None] * rotation[:width]) @ basis[:size]
        residuals = np.sqrt(np.einsum("ij,ij->i", block, block))
        floor = rounding * (np.abs(products).max() + spectrum[0])
        unsettled = residuals > tolerance * spectrum[:width] + floor
        if n_passes == most_passes or not unsettled[:count].any():
            break
        if size + width > room:
            kept = room // 2 if room > 3 * width else 2 * width
            basis[:kept] = rotation[:kept] @ basis[:size]
            images[:kept] = rotation[:kept] @ images[:size]
            size, rotation = kept, np.eye(kept)
        block = _orthonormal(block[unsettled], basis[:size])
        scores = gram_product(kernel, rows, _coefficients(block, weights).astype(precision))

    leading = rotation[:n_returned]
    return _Eigenpairs(leading @ basis[:size], leading @ images[:size], spectrum, products)


def _power_step(pairs: _Eigenpairs) -> Floats:
    """The images are better vectors at no cost, unless they are only rounding."""
    is_real = pairs.spectrum[: len(pairs.vectors), None] > 1e-5 * abs(pairs.spectrum[0])
    return np.where(is_real, pairs.images, pairs.vectors)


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


def _warn_if_far(pairs: _Eigenpairs, count: int) -> None:
    misses = pairs.images[:count] - pairs.spectrum[:count, None] * pairs.vectors[:count]
    worst, largest = np.linalg.norm(misses, axis=1).max(), pairs.spectrum[0]
    if largest > 1e-9 * np.abs(pairs.products).max() and (error := worst / largest) > 1e-4:
        warnings.warn(
            f"The exact solve stopped at a relative residual of {error:.0e}, because the leading "
            "variances are nearly equal. A smaller gamma usually separates them.",
            stacklevel=2,
        )
