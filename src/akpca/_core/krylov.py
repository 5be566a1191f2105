"""The leading eigenpairs of D Kc D, by passes over a Gram matrix that is never stored."""

import warnings
from typing import NamedTuple

import numpy as np

from akpca._base.arrays import Floats, quantile_rows
from akpca._base.memory import check_room
from akpca._base.progress import count_stage, report
from akpca._core.kernels import Kernel, Lifted
from akpca._core.ritz import centred_scores, magnitude_of
from akpca._core.rows import Rows, precision_of
from akpca._core.sketch import Sketch
from akpca._core.tiles import gram_product

LARGE_ROWS = 3000  # beyond this, passes over the Gram matrix take nearly all the time
_HUGE_ROWS = 48_000  # beyond this, the basis takes much of the memory, so it is kept smaller
_FEWEST_BLOCKS = 6  # of vectors that are held at once: two in the basis, their images, two at work
_MAX_PASSES = 100
_ROUGH_PASSES, _ROUGH_RESIDUAL = 40, 2e-3
_FEWEST_SPARE, _N_RANDOM = 3, 2
_LANES = 8  # vectors come in so many at once, so fewer would take as long
# A step with the sketch is predicted only if the residual is within this factor of the goal.
_MOST_GAIN = 100
_MARGIN = 5  # a predicted residual must be this far below the goal, since no pass smooths it
_CHECKED_ROWS = 512
_NEAR = 0.85  # of the last wanted eigenvalue. The sketch cannot tell a nearer one from it.
_FINE_RESIDUAL = 1e-9
_PASS = "solver pass"


class Eigenpairs(NamedTuple):
    vectors: Floats
    images: Floats  # under D Kc D
    spectrum: Floats
    products: Floats  # of each row with the mean


class Goal(NamedTuple):
    """When an iteration stops."""

    n_pairs: int
    residual: float  # the largest allowed for a pair, relative to its eigenvalue
    predicts: bool = False  # whether the last step may be taken without a pass
    most_passes: int = _MAX_PASSES
    fewest_passes: int = 1
    first_residual: float = 0.0  # one that is enough at the first pass


def leading_pairs(
    kernel: Kernel,
    rows: Rows,
    lifted: Lifted,
    weights: Floats,
    goal: Goal,
    spare: int,
) -> Eigenpairs:
    """Find the leading eigenpairs. Many rows get a preconditioner and single precision at first."""
    random, count = np.random.default_rng(0), goal.n_pairs
    check_room(
        _FEWEST_BLOCKS * count * len(lifted) * np.dtype(np.float64).itemsize,
        f"Finding {count:,} components of {len(lifted):,} rows",
        "Lower n_components, or use IncrementalKernelPCA.",
    )
    if len(lifted) <= LARGE_ROWS:
        block, sketch = random.standard_normal((count + spare + 8, len(lifted))), None
        goal = Goal(count, _FINE_RESIDUAL)
    else:
        report("sketching the Gram matrix")
        sketch = Sketch.of(kernel, rows, weights)
        width = count + max(spare, _FEWEST_SPARE) + _N_RANDOM
        width += -(width + 1) % _LANES  # the weights go with them
        known = sketch.leading_vectors(count, width - _N_RANDOM)
        n_random = max(width - len(known), _N_RANDOM)  # for whatever the sketch missed
        block = np.vstack([known, random.standard_normal((n_random, len(lifted)))])
        goal = goal._replace(residual=max(goal.residual, _FINE_RESIDUAL))
        if single := kernel.in_single_precision(lifted):
            # A step with the sketch multiplies a residual by about the first one.
            n_steps = 2 if goal.predicts else 1
            enough = goal.residual ** (1 / (1 + n_steps)) if sketch.resolves(count) else 0.0
            rough = Goal(count, _ROUGH_RESIDUAL, False, _ROUGH_PASSES, 2, enough)
            pairs = krylov(kernel, single, weights, block, len(block), rough, sketch)
            block = _correct(pairs, sketch)
            if len(pairs.spectrum) == len(block):  # one pass was enough, so few spares will be too
                n_near = np.count_nonzero(pairs.spectrum > _NEAR * pairs.spectrum[count - 1])
                block = block[: max(int(n_near), count + max(spare, 1))]
    found = krylov(kernel, lifted, weights, block, count + spare, goal, sketch)
    _warn_if_far(found, count)
    return found


def krylov(
    kernel: Kernel,
    rows: Lifted,
    weights: Floats,
    block: Floats,
    n_returned: int,
    goal: Goal,
    sketch: Sketch | None = None,
) -> Eigenpairs:
    """Block Krylov with thick restarts; with a sketch, Davidson's method. Each step is a pass."""
    width, precision = len(block), precision_of(rows.factors)
    room = width * (3 if len(rows) > _HUGE_ROWS else 6)
    basis, images = np.empty((2, room, len(rows)))
    roots = np.sqrt(weights)

    block = _orthonormalise(block, basis[:0])
    first = np.vstack([coefficients_of(block, weights), weights])
    scores = gram_product(kernel, first, rows, stage=count_stage(_PASS))
    scores, products = scores[:-1], scores[-1]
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
        worst = ((residuals - floor) / np.maximum(spectrum[:width], 1e-100))[: goal.n_pairs].max()
        is_enough = n_passes == 1 and max(worst, 0.0) < goal.first_residual
        if n_passes == goal.most_passes or is_enough or not awaited.any():
            break
        if sketch and goal.predicts and worst < _MOST_GAIN * goal.residual:
            leading = rotation[:width]
            pairs = Eigenpairs(leading @ basis[:size], leading @ images[:size], spectrum, products)
            if predicted := _predict(kernel, rows, weights, pairs, sketch, goal):
                return predicted
        if size + width > room:
            kept = room // 2 if room > 3 * width else 2 * width
            basis[:kept] = rotation[:kept] @ basis[:size]
            images[:kept] = rotation[:kept] @ images[:size]
            size, rotation = kept, np.eye(kept)
        block = block[unsettled]
        if sketch:
            block = sketch.precondition(block, spectrum[:width][unsettled], width - _N_RANDOM)
        block = _orthonormalise(block, basis[:size])
        coefficients = coefficients_of(block, weights)
        scores = gram_product(kernel, coefficients, rows, stage=count_stage(_PASS))

    leading = rotation[:n_returned]
    return Eigenpairs(leading @ basis[:size], leading @ images[:size], spectrum, products)


def coefficients_of(vectors: Floats, weights: Floats) -> Floats:
    coefficients = vectors * np.sqrt(weights)
    coefficients -= coefficients.sum(axis=1, keepdims=True) * weights
    return coefficients


def _correct(pairs: Eigenpairs, sketch: Sketch) -> Floats:
    """Improve the vectors without another pass. Those with negligible eigenvalues stay."""
    values = pairs.spectrum[: len(pairs.vectors)]
    real, vectors = values > 1e-5 * abs(values[0]), pairs.vectors.copy()
    residuals = pairs.images[real] - values[real, None] * vectors[real]
    steps = sketch.precondition(residuals, values[real], len(vectors) - _N_RANDOM)
    vectors[real] += steps / values[real, None]
    return vectors


def _predict(
    kernel: Kernel, rows: Lifted, weights: Floats, pairs: Eigenpairs, sketch: Sketch, goal: Goal
) -> Eigenpairs | None:
    """The pairs after a step with the sketch, if a sample of their residuals meets the goal."""
    count, roots = goal.n_pairs, np.sqrt(weights)
    vectors, values = pairs.vectors[:count], pairs.spectrum[:count, None]
    residuals = pairs.images[:count] - values * vectors
    steps = _correct(pairs, sketch)[:count] - vectors
    steps -= (steps @ vectors.T) @ vectors
    sizes = np.einsum("ij,ij->j", steps, steps)
    if not sizes.any():
        return None

    # Half of the draws go where the steps are large, since the sketch is worst there.
    chances = (weights + sizes / sizes.sum()) / 2
    places = quantile_rows(chances, np.random.default_rng(0).random(_CHECKED_ROWS))
    coefficients, rough = coefficients_of(steps, weights), kernel.in_single_precision(rows) or rows
    scores = gram_product(kernel, coefficients, rough, rough.take(places))
    images = (scores - (coefficients @ pairs.products)[:, None]) * roots[places]
    left = residuals[:, places] + images - values * steps[:, places]
    norms = np.sqrt((left * left / chances[places]).mean(axis=1))
    if (_MARGIN * norms > goal.residual * values[:, 0]).any():
        return None
    # Along the vectors themselves the new residuals are known, and they correct the eigenvalues.
    images = values * (vectors + steps) + (steps @ residuals.T) @ vectors
    return pairs._replace(vectors=vectors + steps, images=images)


def _orthonormalise(block: Floats, basis: Floats) -> Floats:
    """Give an orthonormal basis of what `block` adds to the orthonormal `basis`."""
    for _ in range(2):  # the second round removes the first one's rounding
        block /= np.sqrt(np.einsum("ij,ij->i", block, block))[:, None]
        block -= (block @ basis.T) @ basis
        norms, axes = np.linalg.eigh(block @ block.T)
        new = norms > 1e-13
        block = (axes[:, new] / np.sqrt(norms[new])).T @ block
    return block


def _warn_if_far(pairs: Eigenpairs, count: int) -> None:
    misses = pairs.images[:count] - pairs.spectrum[:count, None] * pairs.vectors[:count]
    worst, largest = np.linalg.norm(misses, axis=1).max(), pairs.spectrum[0]
    if largest > 1e-9 * np.abs(pairs.products).max() and (error := worst / largest) > 1e-4:
        warnings.warn(
            f"The exact solve stopped at a relative residual of {error:.0e}, because the leading "
            "variances are nearly equal. A smaller gamma usually separates them.",
            stacklevel=2,
        )
