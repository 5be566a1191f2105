"""V. Franc and V. Hlaváč's method, from their Statistical Pattern Recognition Toolbox."""

import numpy as np

from akpca._base.arrays import Floats, as_floats, pad
from akpca._base.limits import MAX_LANDMARKS, MAX_WINDOW_CELLS
from akpca._core.kernels import Kernel, KernelFunction
from akpca._core.ritz import RANK_FLOOR, steady_signs
from akpca._core.subspace import Subspace
from akpca._estimators import settings
from akpca.baselines._algebra import find_leading
from akpca.baselines._base import Baseline

_SMALL_RESIDUAL = 1e-6  # of the largest at the start


class GreedyKernelPCA(Baseline):
    """Linear PCA in the span of rows chosen greedily, each the worst explained by those before.

    It follows the authors' toolbox without its look-ahead, except that the span is affine: it
    passes through a central row, not through the origin of feature space.

    Parameters
    ----------
    n_components : int, default=10
    n_landmarks : int, default=256
        The most rows to choose. It stops sooner once every residual is negligible.
    kernel, gamma, degree, coef0
        As in `akpca.AdaptiveKernelPCA`.
    """

    _most_rows = 10_000_000

    def __init__(
        self,
        n_components: int = 10,
        *,
        n_landmarks: int = 256,
        kernel: str | KernelFunction = "rbf",
        gamma: float | str | None = "median",
        degree: int = 3,
        coef0: float = 1,
    ) -> None:
        super().__init__(n_components, kernel=kernel, gamma=gamma, degree=degree, coef0=coef0)
        self.n_landmarks = n_landmarks

    def _check_settings(self) -> None:
        super()._check_settings()
        settings.check_count("n_landmarks", self.n_landmarks, 2, MAX_LANDMARKS)

    def _solve(self, kernel: Kernel, rows: Floats) -> Subspace:
        most = max(MAX_WINDOW_CELLS // len(rows), 2)
        count = min(self.n_landmarks, len(rows))
        limit = f"at most {most:,}, the limit for {len(rows):,} rows"
        settings.require(count <= most, "n_landmarks", self.n_landmarks, limit)
        chosen, coordinates, residuals = _pivoted_cholesky(kernel, rows, count)
        triangle = coordinates[:, chosen[1:]]
        mean = coordinates.mean(axis=1)
        coordinates -= mean[:, None]
        covariance = coordinates @ coordinates.T / len(rows)
        variances, axes = find_leading(
            covariance, self.n_components, RANK_FLOOR * covariance.trace()
        )
        axes *= steady_signs(axes @ coordinates, np.full(len(rows), 1 / len(rows)))[:, None]

        # Coordinates are along differences from the first landmark, which so gets minus the sum.
        weights = as_floats(np.linalg.solve(np.triu(triangle), np.vstack([mean, axes]).T))
        weights = np.vstack([-weights.sum(axis=0), weights])
        weights[0, 0] += 1
        return Subspace.from_expansion(
            kernel,
            rows[chosen],
            pad(weights[:, 1:], self.n_components),
            weights[:, 0].copy(),
            pad(variances, self.n_components),
            float(covariance.trace() + residuals.mean()),
        )


def _pivoted_cholesky(kernel: Kernel, rows: Floats, count: int) -> tuple[list[int], Floats, Floats]:
    """The chosen rows; all rows' coordinates about the first; and their squared residuals."""
    lifted = kernel.lift(rows)

    def column(index: int) -> Floats:
        return kernel.block(lifted[index : index + 1], lifted)[0]

    origin = int(((lifted.points - kernel.anchor) ** 2).sum(axis=1).argmin())
    with_origin = column(origin)
    residuals = kernel.diagonal(lifted) - 2 * with_origin + with_origin[origin]
    floor = max(_SMALL_RESIDUAL * residuals.max(), RANK_FLOOR * abs(with_origin[origin]))
    chosen, coordinates = [origin], np.empty((count - 1, len(rows)))
    for size in range(count - 1):
        pivot = int(residuals.argmax())
        if residuals[pivot] <= floor:
            break
        products = column(pivot) - with_origin - (with_origin[pivot] - with_origin[origin])
        products -= coordinates[:size, pivot] @ coordinates[:size]
        coordinates[size] = products / np.sqrt(residuals[pivot])
        residuals -= coordinates[size] ** 2
        chosen.append(pivot)
    return chosen, coordinates[: len(chosen) - 1], np.maximum(residuals, 0.0)
