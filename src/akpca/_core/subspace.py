"""The value that every method yields, and everything that is read from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np

from akpca._arrays import Floats, Numbers, as_floats, spans, tile_rows
from akpca._core.kernels import Kernel, Lifted
from akpca._core.tiles import gram_product
from akpca._schema import NOT_NEGATIVE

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
    support: Annotated[Floats, "support", "features"]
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
        support: Floats,
        coefficients: Floats,
        mean_weights: Floats,
        variances: Floats,
        total_variance: float,
    ) -> Self:
        """For a method that does not already know the mean's products."""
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

    def project(self, rows: Numbers) -> Projection:
        """Scores, T² and SPE of rows of shape (n_rows, n_features), in bounded working memory."""
        result = Projection(
            np.empty((len(rows), len(self.variances))), np.empty(len(rows)), np.empty(len(rows))
        )
        precisions = np.zeros_like(self.variances)
        np.divide(1.0, self.variances, out=precisions, where=self.variances > 0)
        n_at_once = min(tile_rows(max(rows.shape[1], len(self._vectors))), _MOST_ROWS_AT_ONCE)
        for span in spans(len(rows), n_at_once):
            lifted = self.kernel.lift(as_floats(rows[span]))
            products = gram_product(self.kernel, self._vectors, self._lifted_support, lifted)
            scores = products[:-1].T - self.mean_scores
            from_mean = self.kernel.diagonal(lifted) - 2 * products[-1]
            squares = scores * scores
            result.scores[span] = scores
            result.t2[span] = squares @ precisions
            result.spe[span] = np.maximum(from_mean + self.mean_norm - squares.sum(axis=1), 0.0)
        return result

    @cached_property
    def _vectors(self) -> Floats:
        return np.vstack([self.coefficients.T, self.mean_weights])

    @cached_property
    def _lifted_support(self) -> Lifted:
        return self.kernel.lift(self.support)
