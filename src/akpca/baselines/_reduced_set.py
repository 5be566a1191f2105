"""T.-J. Chin and D. Suter, "Incremental kernel principal component analysis", IEEE Transactions
on Image Processing 16 (2007).
"""

import numpy as np

from akpca._base.arrays import Floats, pad, spans
from akpca._base.limits import MAX_LANDMARKS
from akpca._core.exact import exact_subspace
from akpca._core.kernels import Kernel, KernelFunction
from akpca._core.ritz import Directions
from akpca._core.subspace import Subspace
from akpca._estimators import settings
from akpca.baselines._algebra import components_within, unit_coefficients
from akpca.baselines._base import IncrementalBaseline

_FIXED_POINT_STEPS = 8
_NOTHING_NEW = 1e-8  # a squared distance from the span, over the largest kernel value


class ReducedSetKernelPCA(IncrementalBaseline):
    """Incremental kernel PCA of all rows, kept small by rewriting it over a few built points.

    It follows second-hand accounts of the paper. The points are fixed-point pre-images for the
    RBF kernel, and chosen among the rows for the others. Nothing is ever forgotten.

    Parameters
    ----------
    n_components : int, default=10
    n_preimages : int, default=10
        Points built for the mean and for each component, whenever the model holds more than that.
    batch_size : int, default=100
        The most rows in one update. Each update may compress, so single rows are slow.
    kernel, gamma, degree, coef0
        As in `akpca.AdaptiveKernelPCA`.
    """

    def __init__(
        self,
        n_components: int = 10,
        *,
        n_preimages: int = 10,
        batch_size: int = 100,
        kernel: str | KernelFunction = "rbf",
        gamma: float | str | None = "median",
        degree: int = 3,
        coef0: float = 1,
    ) -> None:
        super().__init__(n_components, kernel=kernel, gamma=gamma, degree=degree, coef0=coef0)
        self.n_preimages = n_preimages
        self.batch_size = batch_size

    def _check_settings(self) -> None:
        super()._check_settings()
        most = MAX_LANDMARKS // (self.n_components + 1)
        settings.check_count("n_preimages", self.n_preimages, 1, most)
        settings.check_count("batch_size", self.batch_size, 1, MAX_LANDMARKS)

    def _solve(self, kernel: Kernel, rows: Floats) -> Subspace:
        first = rows[: self.batch_size].copy()
        model = exact_subspace(kernel, first, int(self.n_components))
        return self._extend(model, len(first), rows[len(first) :])

    def _advance(self, rows: Floats) -> Subspace:
        return self._extend(self._learned.state, self._learned.n_seen, rows)

    def _extend(self, model: Subspace, n_seen: int, rows: Floats) -> Subspace:
        for span in spans(len(rows), self.batch_size):
            model = _merge(model, n_seen + span.start, rows[span])
            if len(model.support) > (self.n_components + 1) * self.n_preimages:
                model = _compress(model, self.n_preimages)
        return model


def _merge(model: Subspace, n_seen: int, rows: Floats) -> Subspace:
    """Add the new rows' scatter, and that of the two means, to the components' own."""
    points, rank, n_all = np.vstack([model.support, rows]), model.rank, n_seen + len(rows)
    old_mean = pad(model.mean_weights, len(points))
    arrivals = np.eye(len(rows), len(points), len(model.support))
    new_mean = arrivals.mean(axis=0)
    old = pad(model.coefficients.T[:rank], len(points))
    terms = np.vstack([old, arrivals - new_mean, old_mean - new_mean])
    shares = np.r_[np.ones(len(rows)), n_seen * len(rows) / n_all] / n_all
    moments = np.r_[model.variances[:rank] * n_seen / n_all, shares]

    gram = model.kernel(points, points)
    added = shares @ np.einsum("ij,ij->i", terms[rank:] @ gram, terms[rank:])
    total = model.total_variance * n_seen / n_all + max(added, 0.0)
    mean = (n_seen * old_mean + len(rows) * new_mean) / n_all
    return _diagonalise(model, points, gram, terms, moments, mean, total)


def _diagonalise(
    like: Subspace,
    points: Floats,
    gram: Floats,
    terms: Floats,
    moments: Floats,
    mean: Floats,
    total_variance: float,
) -> Subspace:
    """The model of the covariance Σᵢ moments[i] tᵢ tᵢᵀ, for `terms` t over `points`."""
    width = len(like.variances)
    terms = terms - terms.mean(axis=1, keepdims=True)  # rounding in the sums would grow
    directions = Directions(terms, terms @ gram)
    variances, components = components_within(
        unit_coefficients(directions), directions, np.diag(moments), width, np.abs(gram).max()
    )
    coefficients = pad(components.coefficients.T, width)
    return Subspace.from_expansion(
        like.kernel, points, coefficients, mean, pad(variances, width), total_variance
    )


def _compress(model: Subspace, n_preimages: int) -> Subspace:
    """Build points for the mean and each component in turn, each for what is still missing."""
    kernel, n_old, rank = model.kernel, len(model.support), model.rank
    room = n_old + (rank + 1) * n_preimages
    points = pad(model.support.T, room).T.copy()
    gram = np.zeros((room, room))
    gram[:n_old, :n_old] = kernel(model.support, model.support)
    floor = _NOTHING_NEW * np.abs(gram).max()

    def place(point: Floats, index: int) -> None:
        points[index] = point
        values = kernel(point[None], points[: index + 1])[0]
        gram[index, : index + 1] = gram[: index + 1, index] = values

    # Directions are differences from a first point, the row nearest the mean.
    missing = pad(np.vstack([model.mean_weights, model.coefficients.T[:rank]]), room)
    place(points[(gram.diagonal() - 2 * gram @ missing[0])[:n_old].argmin()], n_old)
    missing[0, n_old] = -1.0
    basis, size = np.zeros((room - n_old, room)), 1
    for target in np.repeat(np.arange(rank + 1), n_preimages)[1:]:
        index = n_old + size
        products = (gram @ missing[target])[: n_old + 1]
        start = points[np.abs(products - products[-1]).argmax()]
        place(_pre_image(kernel, points[:index], missing[target, :index], start), index)
        direction = np.zeros(room)
        direction[[n_old, index]] = -1.0, 1.0
        for _ in range(2):  # the second round removes the first one's rounding
            direction -= (basis[:size] @ (gram @ direction)) @ basis[:size]
        scores = gram @ direction
        if (norm := direction @ scores) > floor:
            basis[size] = direction / np.sqrt(norm)
            missing -= np.outer(missing @ scores / norm, direction)
            size += 1

    # On the built points, what is missing is the negative of what has been found.
    built = slice(n_old, n_old + size)
    found, moments = -missing[:, built], model.variances[:rank]
    return _diagonalise(
        model, points[built].copy(), gram[built, built], found[1:], moments, found[0],
        model.total_variance,
    )  # fmt: skip


def _pre_image(kernel: Kernel, points: Floats, weights: Floats, start: Floats) -> Floats:
    """A point whose product with Σ weights[i] φ(points[i]) is large. The weights sum to 0."""
    if not kernel.is_gaussian:
        return start
    lifted, offsets = kernel.lift(points), points - start
    best, height, trial = start, 0.0, start
    for _ in range(_FIXED_POINT_STEPS):
        shifted = weights * kernel.block(kernel.lift(trial[None]), lifted)[0]
        if abs(product := shifted.sum()) <= 1.001 * height:
            break
        best, height = trial, abs(product)
        trial = start + (weights + shifted) @ offsets / product
        if kernel.gamma * ((trial - start) ** 2).sum() > 100:  # too far from every row
            break
    return best
