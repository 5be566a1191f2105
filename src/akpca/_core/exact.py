"""Exact kernel PCA of weighted rows: dense for a few hundred, block Krylov in tiles beyond.

With D = diag(√p) and Kc the centred Gram matrix, the variances are the eigenvalues of D Kc D.
An eigenvector x gives the coefficients D x, centred.
"""

import math
import warnings
from typing import NamedTuple

import numpy as np

from akpca._arrays import Floats, padded
from akpca._core.kernels import Kernel, Lifted
from akpca._core.ritz import (
    Directions,
    centred_scores,
    magnitude_of,
    rayleigh_ritz,
    rounding_lengths,
    steady_signs,
)
from akpca._core.subspace import Subspace
from akpca._core.tiles import gram_product
from akpca._limits import MAX_COMPONENTS

TOL = 1e-8
_DENSE_ROWS = 512
_DENSE_ROWS_FOR_MANY = 3000  # when so many components are wanted that iterating would not pay
_PILOT_ROWS = 1500
_LARGE_ROWS = 6000  # from here on, passes over K are the whole cost
_LARGE_WIDTH = 56
_MAX_PASSES = 100
_SEARCH_WIDTH, _SEARCH_PASSES = 16, 3  # random vectors, and the passes that they get
_ROUGH_PASSES, _ROUGH_RESIDUAL = 12, 7e-4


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
            padded(self.components.coefficients[:width].T, width),
            weights,
            variances=padded(self.variances[:width], width),
            total_variance=max(float(weights @ (self.diagonal - self.mean_products)), 0.0),
            mean_scores=padded(self.components.scores[:width] @ weights, width),
            mean_norm=float(weights @ self.mean_products),
        )


class _Eigenpairs(NamedTuple):
    vectors: Floats
    images: Floats  # under D Kc D
    spectrum: Floats
    products: Floats  # of each row with the mean


class _Goal(NamedTuple):
    """When an iteration stops."""

    n_pairs: int
    residual: float  # of each pair, over its eigenvalue
    most_passes: int = _MAX_PASSES
    fewest_passes: int = 1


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
        is_dense = _is_for_dense(len(rows), count)
        if is_dense:
            gram = kernel.block(lifted, lifted)
            products = gram @ weights
            spectrum, vectors = np.linalg.eigh(_centred(gram, weights))
            spectrum, vectors = spectrum[::-1], vectors.T[::-1]
        else:
            vectors, images, spectrum, products = _iterate(kernel, rows, weights, count, spare, tol)
        if isinstance(wanted, int):
            break
        needed = wanted * (weights @ (diagonal - products))
        reached = np.flatnonzero(np.cumsum(spectrum) >= needed)
        if len(reached) and (is_dense or reached[0] < count):
            count = int(reached[0]) + 1
            break
        if is_dense:  # rounding hides the last of the variance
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

    vectors, roots = vectors[: count + spare], np.sqrt(weights)
    coefficients = _coefficients(vectors, weights)
    if is_dense:
        scores = coefficients @ gram
    else:
        scores = images[: count + spare] / roots + (coefficients @ products)[:, None]
    magnitude = magnitude_of(diagonal, products, weights)
    # The lengths before centring: what cancels there is rounding, and must not be scaled up.
    lengths = rounding_lengths(vectors * roots, diagonal, magnitude)
    basis = Directions(coefficients, scores).scaled(1 / lengths)
    ritz = rayleigh_ritz(basis, weights, magnitude)
    components = basis.mixed(ritz.mixing)
    components = components.scaled(steady_signs(components.scores, weights))
    return Solution(components, ritz.variances, count, products, diagonal)


def exact_subspace(kernel: Kernel, rows: Floats, wanted: int | float) -> Subspace:
    """Exact kernel PCA of equally weighted rows."""
    weights = np.full(len(rows), 1 / len(rows))
    return solve(kernel, rows, weights, wanted).subspace(kernel, rows, weights)


def most_variance(
    kernel: Kernel, rows: Lifted, weights: Floats, count: int, guesses: Floats, tol: float
) -> float:
    """What `count` components can hold, right to well within `tol`. `guesses` are their scores."""
    if _is_for_dense(len(rows), count):
        spectrum = np.linalg.eigvalsh(_centred(kernel.block(rows, rows), weights))
        return float(spectrum[-count:].sum())
    # Good guesses settle at once, but a component that they miss takes a few passes to rise.
    block = np.random.default_rng(0).standard_normal((count + _SEARCH_WIDTH, len(rows)))
    block[: len(guesses)] = guesses * np.sqrt(weights)
    goal = _Goal(count, math.sqrt(tol) / 10, fewest_passes=_SEARCH_PASSES)
    return float(_krylov(kernel, rows, weights, block, count, goal).spectrum[:count].sum())


def _is_for_dense(n_rows: int, count: int) -> bool:
    return n_rows <= max(_DENSE_ROWS, min(12 * count, _DENSE_ROWS_FOR_MANY), 4 * count)


def _coefficients(vectors: Floats, weights: Floats) -> Floats:
    coefficients = vectors * np.sqrt(weights)
    coefficients -= coefficients.sum(axis=1, keepdims=True) * weights
    return coefficients


def _centred(gram: Floats, weights: Floats) -> Floats:
    """D Kc D."""
    products, roots = gram @ weights, np.sqrt(weights)
    return (gram - products[:, None] - (products - weights @ products)) * (roots[:, None] * roots)


def _iterate(
    kernel: Kernel, rows: Floats, weights: Floats, count: int, spare: int, tol: float
) -> _Eigenpairs:
    """Where passes are dear, most run in single precision and only the last in double."""
    large, width = len(rows) > _LARGE_ROWS, count + spare + 8
    block = _starting_block(kernel, rows, weights, max(width, _LARGE_WIDTH) if large else width)
    lifted = kernel.lift(rows)
    if large and (single := kernel.in_single_precision(lifted)):
        goal = _Goal(count, _ROUGH_RESIDUAL, _ROUGH_PASSES)
        block = _power_step(_krylov(kernel, single, weights, block, width, goal))
        block = block[: count + max(spare, 8)]
    # An eigenvalue's error is about the square of its residual.
    residual = max(math.sqrt(tol) / 2, 1e-9) if large else 1e-9
    found = _krylov(kernel, lifted, weights, block, count + spare, _Goal(count, residual))
    _warn_if_far(found, count)
    return found


def _krylov(
    kernel: Kernel, rows: Lifted, weights: Floats, block: Floats, n_returned: int, goal: _Goal
) -> _Eigenpairs:
    """Block Krylov with thick restarts. A step is one pass over K."""
    width, precision = len(block), rows.factors.dtype
    room = width * (3 if len(rows) > 8 * _LARGE_ROWS else 6)
    basis, images = np.empty((2, room, len(rows)))
    roots = np.sqrt(weights)

    block = _orthonormal(block, basis[:0])
    first = np.vstack([_coefficients(block, weights), weights], dtype=precision)
    scores = gram_product(kernel, first, rows)
    scores, products = scores[:-1], scores[-1].astype(np.float64)
    rounding = 50 * float(np.finfo(precision).eps)
    magnitude, size = magnitude_of(products, products, weights), 0
    for n_passes in range(1, goal.most_passes + 1):
        basis[size : size + len(block)] = block
        images[size : size + len(block)] = centred_scores(scores, weights) * roots
        size += len(block)
        spectrum, rotation = np.linalg.eigh(basis[:size] @ images[:size].T)
        spectrum, rotation = spectrum[::-1], np.ascontiguousarray(rotation.T[::-1])
        block = rotation[:width] @ images[:size]
        block -= (spectrum[:width, None] * rotation[:width]) @ basis[:size]
        residuals = np.sqrt(np.einsum("ij,ij->i", block, block))
        floor = rounding * (magnitude + spectrum[0])
        unsettled = residuals > goal.residual * spectrum[:width] + floor
        awaited = unsettled if n_passes < goal.fewest_passes else unsettled[: goal.n_pairs]
        if n_passes == goal.most_passes or not awaited.any():
            break
        if size + width > room:
            kept = room // 2 if room > 3 * width else 2 * width
            basis[:kept] = rotation[:kept] @ basis[:size]
            images[:kept] = rotation[:kept] @ images[:size]
            size, rotation = kept, np.eye(kept)
        block = _orthonormal(block[unsettled], basis[:size])
        scores = gram_product(kernel, _coefficients(block, weights).astype(precision), rows)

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
        pilot = rough.subspace(kernel, sample, flat)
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
