"""The value that every method yields, and everything that is read from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Floats, spans, tile_rows
from akpca._base.constraints import NOT_NEGATIVE
from akpca._base.threads import one_blas_thread
from akpca._core.kernels import Kernel, Lifted
from akpca._core.rows import (
    HostRows,
    Rows,
    beside,
    doubles,
    is_on_host,
    is_sparse,
    namespace,
    store_like,
)
from akpca._core.tiles import gram_product

_MOST_ROWS_AT_ONCE = 2048  # more would be no quicker


class Projection(NamedTuple):
    """How rows relate to the components.

    Attributes
    ----------
    scores : ndarray of shape (n_rows, n_components)
        Coordinates along the components.
    t2 : ndarray of shape (n_rows,)
        Hotelling's T²: the squared scores, each divided by its component's variance, summed.
    spe : ndarray of shape (n_rows,)
        Squared prediction error: the squared distance, in feature space, from the components.
    """

    scores: Floats
    t2: Floats
    spe: Floats

    @classmethod
    def from_table(cls, table: Floats) -> Self:
        """Views of a table whose columns are the scores, then T², then SPE."""
        return cls(table[:, :-2], table[:, -2], table[:, -1])


@dataclass(frozen=True, eq=False)
class Subspace:
    """Orthonormal components and a mean in feature space, as sums over support rows.

    It is a snapshot: later learning does not change it.

    Attributes
    ----------
    support : ndarray of shape (n_support, n_features)
        In the user's units.
    coefficients : ndarray of shape (n_support, n_components)
        Each column sums to 0. Columns beyond the rank are zero.
    mean_weights : ndarray of shape (n_support,)
        They sum to 1.
    variances : ndarray of shape (n_components,)
        In falling order, and zero beyond the rank.
    total_variance : float
        Of the data in feature space, inside the components or not.
    """

    kernel: Kernel
    support: Annotated[HostRows, "support", "features"]
    coefficients: Annotated[Floats, "support", "components"]
    mean_weights: Annotated[Floats, "support"]
    variances: Annotated[Floats, "components"]
    total_variance: Annotated[float, NOT_NEGATIVE]
    mean_scores: Annotated[Floats, "components"]  # the mean's product with each component
    mean_norm: float  # and with itself

    @classmethod
    def from_expansion(
        cls,
        kernel: Kernel,
        support: Rows,
        coefficients: Floats,
        mean_weights: Floats,
        variances: Floats,
        total_variance: float,
    ) -> Self:
        """Build a subspace, computing the mean's products with the components and itself."""
        products = gram_product(kernel, mean_weights[None], kernel.lift(support))[0]
        return cls(
            kernel,
            support,
            coefficients,
            mean_weights,
            variances,
            total_variance,
            mean_scores=products @ coefficients,
            mean_norm=float(products @ mean_weights),
        )

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.variances))

    @one_blas_thread()
    def project(self, rows: Rows) -> Projection:
        """Scores, T² and SPE of rows of shape (n_rows, n_features), in bounded working memory."""
        xp, n_rows, width = namespace(rows), rows.shape[0], len(self.variances)
        precisions = np.zeros_like(self.variances)
        np.divide(1.0, self.variances, out=precisions, where=self.variances > 0)
        vectors, mean_scores, precisions = (
            beside(each, rows) for each in (self._vectors, self.mean_scores, precisions)
        )
        shapes = (n_rows, width), (n_rows,), (n_rows,)
        result = Projection(*(xp.empty(n, dtype=xp.float64, device=vectors.device) for n in shapes))
        support = self._lifted_support
        if not is_on_host(rows) and not is_sparse(self.support):
            support = self.kernel.lift(beside(self.support, rows))
        n_cells = width + 1 if is_sparse(self.support) else max(rows.shape[1], width + 1)
        for span in spans(n_rows, min(tile_rows(n_cells), _MOST_ROWS_AT_ONCE)):
            lifted = self.kernel.lift(store_like(doubles(rows[span, :]), self.support))
            products = gram_product(self.kernel, vectors, support, lifted)
            scores = products[:-1, :].T - mean_scores
            from_mean = beside(self.kernel.diagonal(lifted), rows) - 2 * products[-1, :]
            squares = scores * scores
            result.scores[span, :] = scores
            result.t2[span] = squares @ precisions
            result.spe[span] = xp.maximum(from_mean + self.mean_norm - xp.sum(squares, axis=1), 0.0)
        return result

    @cached_property
    def _vectors(self) -> Floats:
        return np.vstack([self.coefficients.T, self.mean_weights])

    @cached_property
    def _lifted_support(self) -> Lifted:
        return self.kernel.lift(self.support)
