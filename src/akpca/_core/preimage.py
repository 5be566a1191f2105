"""From scores back to rows.

A point of the subspace is ψ = Σᵢ gᵢ φ(xᵢ), with g = mean weights + coefficients · scores. Its
pre-image is found in up to three stages:

1. Read-out: Σᵢ gᵢ xᵢ. It is exact for the linear and cosine kernels, which stop here.
2. Correction: a kernel ridge regression from the support rows' scores to what their read-out
   misses, with the penalty from generalised cross-validation.
3. For the RBF kernel, the fixed-point iteration of Mika et al. 1999, pulled towards that estimate.
   Alone, the iteration blurs wide rows and the regression keeps the noise of narrow ones.

A few landmarks are too few to build rows from. If a model also keeps a sample of its rows, ψ is
first rewritten as a sum over that sample.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np
from scipy.spatial.distance import cdist

from akpca._base.arrays import Floats, Indices, Numbers, as_floats, spans, tile_rows
from akpca._core.kernels import Kernel
from akpca._core.subspace import Subspace

_MOST_EXAMPLES = 2000
_MOST_CENTRES = 512
_FADED = 1 / 16  # of the largest weight: older rows no longer describe the model
_PENALTIES = np.logspace(-10, 2, 25)  # as shares of the largest eigenvalue
_TETHER = 1.5  # the weight of the regression's estimate, against 1 for the fixed point
_MOST_STEPS = 50

WeightedRows = tuple[Floats, Floats]  # the weights sum to 1

_INVERSES: WeakKeyDictionary[Subspace, "_Inverse"] = WeakKeyDictionary()


def pre_images(subspace: Subspace, scores: Numbers, sample: WeightedRows | None) -> Floats:
    """Rows, in the user's units, for scores of shape (n_rows, n_components)."""
    inverse = _inverse_of(subspace, sample)
    rows = np.empty((len(scores), subspace.support.shape[1]))
    for span in spans(len(scores), inverse.tile_rows):
        rows[span] = inverse(as_floats(scores[span]))
    return rows


def denoise_rows(subspace: Subspace, rows: Numbers, sample: WeightedRows | None) -> Floats:
    """The pre-images of the rows' own scores."""
    inverse = _inverse_of(subspace, sample)
    result = np.empty(rows.shape)
    for span in spans(len(rows), inverse.tile_rows):
        originals = as_floats(rows[span])
        result[span] = inverse(subspace.project(originals).scores, originals)
    return result


def _inverse_of(subspace: Subspace, sample: WeightedRows | None) -> "_Inverse":
    if subspace not in _INVERSES:
        _INVERSES[subspace] = _Inverse(subspace, _expansion(subspace, sample))
    return _INVERSES[subspace]


class _Expansion(NamedTuple):
    """ψ weighs `rows` by mean_weights + coefficients · scores."""

    rows: Floats
    mean_weights: Floats
    coefficients: Floats


def _expansion(subspace: Subspace, sample: WeightedRows | None) -> _Expansion:
    if sample is None or subspace.kernel.is_linear:
        return _Expansion(subspace.support, subspace.mean_weights, subspace.coefficients)
    # The weights of a linear regression on the scores. For exact components of the sample itself,
    # these are their own coefficients.
    rows, weights = sample
    scores = subspace.project(rows).scores
    mean, roots = weights @ scores, np.sqrt(weights)[:, None]
    coefficients = roots * np.linalg.pinv(roots * (scores - mean), rtol=1e-7).T
    return _Expansion(rows, weights - coefficients @ mean, coefficients)


class _Inverse:
    """Works on points: rows as the kernel sees them, less its anchor."""

    def __init__(self, subspace: Subspace, expansion: _Expansion) -> None:
        self.expansion = expansion
        self.kernel = kernel = subspace.kernel
        self.points = kernel.rescale(expansion.rows) - kernel.anchor
        self.tile_rows = tile_rows(max(*self.points.shape, _MOST_CENTRES))
        self.regression = _Regression.fit(subspace, expansion, self.points)

    def __call__(self, scores: Floats, originals: Floats | None = None) -> Floats:
        kernel, expansion = self.kernel, self.expansion
        points = self.regression(scores)
        if kernel.is_gaussian:
            expansions = expansion.mean_weights + scores @ expansion.coefficients.T
            _climb(kernel, self.points, expansions, points)
        return kernel.restore_units(points + kernel.anchor, originals, expansion.rows)


@dataclass(frozen=True)
class _Regression:
    """Stages 1 and 2: an affine map of the scores, plus Gaussian bumps about some of them."""

    affine: Floats  # the intercept is its first row
    centres: Floats
    radius: float
    heights: Floats

    def __call__(self, scores: Floats) -> Floats:
        bumps = _bumps(scores, self.centres, self.radius)
        return _with_ones(scores) @ self.affine + bumps @ self.heights

    @classmethod
    def fit(cls, subspace: Subspace, expansion: _Expansion, points: Floats) -> Self:
        affine = np.column_stack([expansion.mean_weights, expansion.coefficients]).T @ points
        examples = _examples(expansion.mean_weights)
        spare = len(examples) - subspace.rank - 1  # degrees of freedom that the read-out leaves
        if subspace.kernel.is_linear or not subspace.rank or spare < 2:
            return cls(affine, subspace.coefficients[:0], 1.0, points[:0].copy())

        scores = subspace.project(expansion.rows[examples]).scores
        centres, radius = scores[:_MOST_CENTRES], 2 * np.sqrt(subspace.variances.sum())
        bumps = _bumps(scores, centres, radius)
        # The bumps may add only what is not affine, or their penalty would bias the read-out.
        trend = np.linalg.pinv(_with_ones(scores / radius), rtol=1e-7) @ bumps
        trend[1:] /= radius
        bumps -= _with_ones(scores) @ trend
        # Whitened, so that the penalty falls on the roughness of the map, as in kernel ridge.
        norms, axes = np.linalg.eigh(_bumps(centres, centres, radius))
        whitening = axes[:, norms > 1e-8] / np.sqrt(norms[norms > 1e-8])
        misses = points[examples] - _with_ones(scores) @ affine
        heights = whitening @ _ridge(bumps @ whitening, misses, spare)
        return cls(affine - trend @ heights, centres, radius, heights)


def _examples(weights: Floats) -> Indices:
    """The support rows to learn from, shuffled. Weights of both signs say nothing about age."""
    floor = _FADED * weights.max() if weights.min() >= 0 else -np.inf
    return np.random.default_rng(0).permutation(np.flatnonzero(weights >= floor))[:_MOST_EXAMPLES]


def _with_ones(scores: Floats) -> Floats:
    return np.column_stack([np.ones(len(scores)), scores])


def _bumps(scores: Floats, centres: Floats, radius: float) -> Floats:
    return np.exp(-cdist(scores / radius, centres / radius, "sqeuclidean"))


def _ridge(inputs: Floats, targets: Floats, freedom: int) -> Floats:
    """Ridge coefficients, with the penalty that generalised cross-validation prefers."""
    spectrum, axes = np.linalg.eigh(inputs.T @ inputs)
    real = spectrum > max(1e-12 * spectrum[-1], 1e-16)
    spectrum, axes = spectrum[real], axes[:, real]
    products = axes.T @ (inputs.T @ targets)
    explained = np.einsum("ij,ij->i", products, products) / spectrum
    unexplained = max(np.vdot(targets, targets) - explained.sum(), 0.0)

    penalties = _PENALTIES[:, None] * spectrum.max(initial=0.0)
    shrinkage = penalties / (spectrum + penalties)
    left = freedom - (1 - shrinkage).sum(axis=1)
    errors = (unexplained + shrinkage**2 @ explained) / np.maximum(left, 1) ** 2
    # A fit that nearly interpolates leaves too few degrees of freedom to estimate its error.
    best = np.where(left >= freedom / 4, errors, np.inf).argmin()
    return axes @ (products / (spectrum + penalties[best])[:, None])


def _climb(kernel: Kernel, support: Floats, expansions: Floats, points: Floats) -> None:
    """Move each point z, in place, up log⟨φ(z), ψ⟩ − tether × gamma |z − its start|².

    A point stops when a step fails to raise that, so a vanishing denominator does no harm.
    """
    kernel = replace(kernel, anchor=np.zeros_like(kernel.anchor), offset=None, scale=None)
    lifted = kernel.lift(support)
    starts, read_outs = points.copy(), expansions @ support
    excess = expansions.sum(axis=1) - 1  # 0, unless the model is uncentred
    rounding = 1e-12 * np.abs(expansions).sum(axis=1)
    heights = np.full(len(points), -np.inf)
    moving = np.flatnonzero(rounding < 1)
    trials = points[moving]
    for _ in range(_MOST_STEPS):
        terms = expansions[moving] * kernel.block(kernel.lift(trials), lifted)
        overlaps = terms.sum(axis=1) + excess[moving]  # ⟨φ(z), ψ⟩ − 1, as the kernel is shifted
        usable = 1 + overlaps > rounding[moving]
        penalty = _TETHER * kernel.gamma * ((trials - starts[moving]) ** 2).sum(axis=1)
        reached = np.log1p(np.where(usable, overlaps, 0.0)) - penalty
        rose = usable & (reached - 1e-11 * np.abs(reached) > heights[moving])
        moving = moving[rose]
        if not len(moving):
            return
        points[moving], heights[moving] = trials[rose], reached[rose]
        fixed = (read_outs[moving] + terms[rose] @ support) / (1 + overlaps[rose, None])
        trials = (fixed + _TETHER * starts[moving]) / (1 + _TETHER)
