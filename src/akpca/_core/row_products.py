"""Products whose last digit does not depend on how many rows are multiplied at once.

BLAS sums in an order that follows the shape of the matrices. The monitor must give the same results
however its rows are split into calls, so it scores with these instead.
"""

import math

import numpy as np

from akpca._base.arrays import Floats, aligned_zeros
from akpca._core import native
from akpca._core.rows import expm1_in_place
from akpca._core.subspace import Projection, Subspace


class RightFactor:
    """A matrix, or a stack of them. Calling it gives `rows @ matrix`."""

    def __init__(self, matrix: Floats) -> None:
        stack = matrix if matrix.ndim == 3 else matrix[None]
        n_stacked, depth, self._width = stack.shape
        padded = aligned_zeros(n_stacked * depth, self._width)
        self._stack = padded.reshape(n_stacked, depth, padded.shape[1])
        self._stack[:, :, : self._width] = stack

    def __call__(self, rows: Floats) -> Floats:
        stacked = np.ascontiguousarray(rows if rows.ndim == 3 else rows[None])
        if native.instruction_set is None:  # one row at a time, so that the shape never changes
            products = (stacked[:, :, None] @ self._stack[:, None])[:, :, 0]
        else:
            products = np.empty((*stacked.shape[:2], self._stack.shape[2]))
            native.engine.multiply_rows(native.instruction_set, stacked, self._stack, products)
        return products[:, :, : self._width] if rows.ndim == 3 else products[0, :, : self._width]


def sum_of_squares(rows: Floats) -> Floats:
    """Along the last axis, which NumPy sums in the same order for any number of rows."""
    return np.add.reduce(rows * rows, axis=-1)


class Projector:
    """`Subspace.project`, for a few dense rows."""

    def __init__(self, subspace: Subspace) -> None:
        self._subspace, kernel = subspace, subspace.kernel
        self._vectors = RightFactor(np.column_stack([subspace.coefficients, subspace.mean_weights]))
        self._precisions = 1 / np.where(subspace.variances > 0, subspace.variances, np.inf)
        self._support = kernel.lift(subspace.support)
        if kernel.is_gaussian:
            # The factors end in a half squared length, negated, and a 1. See `Rbf.lift`.
            self._factors = RightFactor(self._support.factors[:, :-2].T)
            self._halves = self._support.factors[:, -2].copy()

    def __call__(self, rows: Floats) -> Projection:
        subspace = self._subspace
        values, diagonal = self._kernel_values(rows)
        products = self._vectors(values)
        scores = products[:, :-1] - subspace.mean_scores
        squares = scores * scores
        from_mean = (diagonal + subspace.mean_norm) - 2 * products[:, -1]
        spe = np.maximum(from_mean - np.add.reduce(squares, axis=1), 0.0)
        return Projection(scores, np.add.reduce(squares * self._precisions, axis=1), spe)

    def _kernel_values(self, rows: Floats) -> tuple[Floats, Floats | float]:
        """With the support, and of each row with itself."""
        kernel = self._subspace.kernel
        if not kernel.is_gaussian:
            lifted = [kernel.lift(row[None]) for row in rows]
            values = np.vstack([kernel.block(row, self._support) for row in lifted])
            return values, np.concatenate([kernel.diagonal(row) for row in lifted])
        centred = (kernel.rescale(rows) - kernel.anchor) * math.sqrt(2 * kernel.gamma)
        exponents = self._factors(centred) + self._halves
        exponents -= 0.5 * sum_of_squares(centred)[:, None]
        return expm1_in_place(exponents), 0.0
