"""L. Hoegaerts, L. De Lathauwer, I. Goethals, J. Suykens, J. Vandewalle and B. De Moor,
"Efficiently updating and tracking the dominant kernel principal components", Neural Networks 20
(2007).

It keeps K ≈ Uᵀ diag(Λ) U for the window's uncentred Gram matrix K.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from akpca._base.arrays import Floats, pad
from akpca._base.constraints import POSITIVE, Within, require
from akpca._base.limits import MAX_COMPONENTS
from akpca._core.kernels import Kernel
from akpca._core.ritz import RANK_FLOOR
from akpca._core.subspace import Subspace
from akpca._core.tiles import gram_product
from akpca.baselines._algebra import find_leading
from akpca.baselines._base import Learned, WindowBaseline

_DENSE_ROWS = 1500


def _times_gram(kernel: Kernel, rows: Floats, vectors: Floats) -> Floats:
    shifted = gram_product(kernel, vectors, kernel.lift(rows))
    return shifted + kernel.shift * vectors.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class _Eigenpairs:
    kernel: Kernel
    rows: Annotated[Floats, "rows", "features"]  # oldest first
    values: Annotated[Floats, "rank", POSITIVE]
    vectors: Annotated[Floats, "rank", "rows"]
    width: Annotated[int, Within(1, MAX_COMPONENTS)]

    def step(self, row: Floats, window: int) -> Self:
        grown = self._update(row)
        return grown.downdate() if len(grown.rows) > window else grown

    def _update(self, row: Floats) -> Self:
        """K⁺ = pad(K) + q eᵀ + e qᵀ, with q the new column, its last entry halved."""
        rows, rank = np.vstack([self.rows, row]), len(self.values)
        column = self.kernel(row[None], rows)[0] + self.kernel.shift
        along, outside = np.zeros(rank), column[:-1]
        for _ in range(2):  # the second round removes the first one's rounding
            more = self.vectors @ outside
            along, outside = along + more, outside - more @ self.vectors
        length = np.linalg.norm(outside)
        is_new = length > RANK_FLOOR * np.linalg.norm(column)

        basis = pad(
            np.vstack([self.vectors, outside / length if is_new else 0 * outside]), len(rows)
        )
        basis = np.vstack([basis, np.eye(1, len(rows), len(rows) - 1)])
        small = np.diag(np.r_[self.values, 0.0, 0.0])
        small[-1] = small[:, -1] = np.r_[along, length * is_new, column[-1]]
        return self.solve(rows, basis, small)

    def downdate(self) -> Self:
        basis, triangle = np.linalg.qr(self.vectors[:, 1:].T)
        signs = np.where(triangle.diagonal() < 0, -1.0, 1.0)
        triangle *= signs[:, None]
        return self.solve(self.rows[1:], (basis * signs).T, triangle * self.values @ triangle.T)

    def solve(self, rows: Floats, basis: Floats, small: Floats) -> Self:
        values, rotation = find_leading(small, self.width, RANK_FLOOR * small.trace())
        return replace(self, rows=rows, values=values, vectors=rotation @ basis)

    @cached_property
    def subspace(self) -> Subspace:
        """An uncentred subspace. It has no mean weights, so the kernel's shift is added back."""
        kernel, shift, n_rows = self.kernel, self.kernel.shift, len(self.rows)
        coefficients = self.vectors / np.sqrt(self.values)[:, None]
        # Approximate eigenvectors give skewed components, which would understate the error.
        metric = _times_gram(kernel, self.rows, coefficients) @ coefficients.T
        norms, axes = np.linalg.eigh(metric)
        straightening = axes / np.sqrt(np.maximum(norms, 1e-6)) @ axes.T
        coefficients = pad(coefficients.T @ straightening, self.width)
        return Subspace(
            kernel,
            self.rows,
            coefficients,
            mean_weights=np.zeros(n_rows),
            variances=pad(self.values / n_rows, self.width),
            total_variance=float(kernel.diagonal(kernel.lift(self.rows)).mean() + shift),
            mean_scores=-shift * coefficients.sum(axis=0),
            mean_norm=shift,
        )

    def check(self) -> None:
        require(len(self.values) <= self.width, "there should be at most `width` values")


class GramTracker(WindowBaseline):
    """Tracks the leading eigenpairs of a sliding window's Gram matrix, without centring it.

    The scheme is our equivalent of the one that the paper's abstract describes. Scores, variances
    and errors are about the origin of feature space, so the first component mostly holds the mean.
    Learning a row takes O(window) time; the first reading after it takes O(window²).

    Parameters
    ----------
    n_components : int, default=10
    window : int, default=1000
    kernel, gamma, degree, coef0
        As in `akpca.AdaptiveKernelPCA`.
    """

    _learned_type = Learned[_Eigenpairs]

    def _solve(self, kernel: Kernel, rows: Floats) -> _Eigenpairs:
        if not kernel.is_radial:  # any other anchor would move the origin
            kernel = replace(kernel, anchor=np.zeros_like(kernel.anchor))
        n_rows, width = len(rows), int(self.n_components)
        start = _Eigenpairs(kernel, rows, np.zeros(0), rows[:0], width)
        if n_rows <= max(_DENSE_ROWS, 4 * width):
            gram = kernel(rows, rows) + kernel.shift
            values, vectors = find_leading(gram, width, RANK_FLOOR * gram.trace())
            return replace(start, values=values, vectors=vectors)
        operator = LinearOperator(
            (n_rows, n_rows), lambda v: _times_gram(kernel, rows, v.reshape(1, -1)), dtype=float
        )
        values, vectors = eigsh(operator, width, v0=np.random.default_rng(0).normal(size=n_rows))
        return start.solve(rows, vectors.T, np.diag(values))
