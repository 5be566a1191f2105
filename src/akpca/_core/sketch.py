"""A Nyström approximation of D Kc D: the start of an iteration, and its preconditioner."""

from functools import reduce
from operator import add
from typing import NamedTuple, Self

import numpy as np

from akpca._base.arrays import Floats, Numbers, as_floats, quantile_rows, spans
from akpca._base.threads import map_on_threads
from akpca._core.kernels import Kernel
from akpca._core.landmarks.sample import Sample
from akpca._core.landmarks.selection import ROWS_PER_CENTRE, move_to_means
from akpca._core.landmarks.span import Span
from akpca._core.rows import Rows, is_sparse, take_rows, to_host

_FIRST_LANDMARKS = 96
# More landmarks save passes, whose time grows faster with the rows than the sketch's does.
_ROWS_PER_LANDMARK, _LANDMARKS = 40, (384, 512)
_MOST_CELLS = 50_000_000  # of the features, which are in single precision
_MOST_SURVEYED = 8_000_000  # cells of the sample for k-means
_TILE_ROWS = 1024
_SURE_DRAWS = 10  # landmarks expected among a component's rows, for it to be found
_NEAR = 0.7  # an eigenvalue above this share of the last wanted one joins the block
_MOST_NEAR = 64
_NEAREST = 0.95  # the sketch's eigenvalues are capped at this share of θ, so θ − s stays positive


class Sketch(NamedTuple):
    """U diag(spectrum) Uᵀ, where U is the features times the axes."""

    features: Numbers
    axes: Numbers
    spectrum: Floats
    resolution: float  # a component of more variance than this cannot have been overlooked

    @classmethod
    def of(cls, kernel: Kernel, rows: Rows, weights: Floats) -> Self:
        """Half of the landmarks go where the first ones miss, so that no small cluster is lost."""
        random = np.random.default_rng(0)
        n_landmarks = int(np.clip(len(weights) // _ROWS_PER_LANDMARK, *_LANDMARKS))
        n_landmarks = min(n_landmarks, max(_MOST_CELLS // len(weights), 2 * _FIRST_LANDMARKS))
        n_more = (n_landmarks - _FIRST_LANDMARKS) // 2
        first = random.permutation(quantile_rows(weights, random.random(_FIRST_LANDMARKS + n_more)))
        _, misses = _locate_all(
            Span.through(kernel, take_rows(rows, first[:_FIRST_LANDMARKS])), rows, 0
        )
        missed = weights * misses
        far = quantile_rows(missed, random.random(n_more)) if missed.any() else first[:0]
        landmarks = take_rows(rows, np.concatenate([first, np.unique(far)]))
        if kernel.is_gaussian and not is_sparse(rows):  # centres fit better, but would be dense
            size = min(
                ROWS_PER_CENTRE * len(landmarks), len(weights) // 2, _MOST_SURVEYED // rows.shape[1]
            )
            survey = Sample(rows, weights).draw(max(size, len(landmarks)), random)
            landmarks = move_to_means(kernel, landmarks, survey)
        span = Span.through(kernel, landmarks)

        features, _ = _locate_all(span, rows, missed.sum())
        mean, roots = weights.astype(np.float32) @ features, np.sqrt(weights, dtype=np.float32)

        def centre_and_square(tile: slice) -> Floats:
            part = features[tile]
            part -= mean
            part *= roots[tile, None]
            return as_floats(part.T @ part)

        squares = map_on_threads(centre_and_square, list(spans(len(weights), 4 * _TILE_ROWS)))
        spectrum, axes = np.linalg.eigh(reduce(add, squares))
        real = np.flatnonzero(spectrum > 1e-7 * spectrum.max(initial=0.0))[::-1]
        axes = (axes[:, real] / np.sqrt(spectrum[real])).astype(np.float32)
        return cls(
            features, axes, spectrum[real] * _unit(span) ** 2, _SURE_DRAWS * missed.sum() / n_more
        )

    def resolves(self, count: int) -> bool:
        """Whether the leading `count` components are surely among its own."""
        return len(self.spectrum) >= count and self.spectrum[count - 1] > self.resolution

    def leading_vectors(self, count: int, width: int) -> Floats:
        """Up to `width` eigenvectors, or more if their variances are near those of `count`."""
        last = self.spectrum[count - 1] if len(self.spectrum) >= count else np.inf
        n_near = min(int((self.spectrum > _NEAR * last).sum()), count + _MOST_NEAR)
        return (self.features @ self.axes[:, : max(width, n_near)]).T

    def precondition(self, residuals: Floats, values: Floats, n_held: int) -> Floats:
        """θ (θ − the approximation)⁻¹ times each residual, outside what the block holds."""
        sizes = np.abs(residuals).max(axis=1, keepdims=True) + 1e-300
        axes, values = self.axes[:, n_held:], np.maximum(values, 1e-300)[:, None]
        below = np.minimum(self.spectrum[n_held:], _NEAREST * values)
        along = (residuals / sizes).astype(np.float32) @ self.features @ axes
        along *= below / (values - below)
        return residuals + sizes * (along @ axes.T @ self.features.T)


def _unit(span: Span) -> float:
    """A unit for the coordinates that keeps them within the range of single precision."""
    return float(np.sqrt(np.abs(span.kernel(span.landmarks, span.landmarks)).max())) or 1.0


def _locate_all(span: Span, rows: Rows, missed: float) -> tuple[Numbers, Floats]:
    """The coordinates in units of `_unit`, and the squared residuals."""
    n_rows, unit, single = rows.shape[0], _unit(span), span.allows_single(missed)
    features, misses = np.empty((n_rows, len(span) - 1), np.float32), np.empty(n_rows)

    def locate(tile: slice) -> None:
        coordinates, residuals = span.locate(rows[tile, :], single=single)
        np.divide(to_host(coordinates), unit, out=features[tile])
        misses[tile] = to_host(residuals)

    run = map if span.kernel.can_fail else map_on_threads
    list(run(locate, list(spans(n_rows, _TILE_ROWS))))
    return features, misses
