"""The value that every method yields, and everything that is read from it."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from akpca._arrays import Floats, Numbers, as_floats, spans, tile_rows
from akpca._kernels import Kernel, Lifted
from akpca._state import State, StateReader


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
    support: Floats
    coefficients: Floats
    mean_weights: Floats
    variances: Floats
    total_variance: float
    mean_scores: Floats  # the mean's product with each component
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
        lifted = kernel.lift(support)
        tiles = spans(len(support), tile_rows(len(support)))
        products = np.concatenate([kernel.block(lifted[t], lifted) @ mean_weights for t in tiles])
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
        for span in spans(len(rows), tile_rows(max(self.support.shape))):
            lifted = self.kernel.lift(as_floats(rows[span]))
            values = self.kernel.block(lifted, self._lifted_support)
            scores = values @ self.coefficients - self.mean_scores
            from_mean = self.kernel.diagonal(lifted) - 2 * (values @ self.mean_weights)
            squares = scores * scores
            result.scores[span] = scores
            result.t2[span] = squares @ precisions
            result.spe[span] = np.maximum(from_mean + self.mean_norm - squares.sum(axis=1), 0.0)
        return result

    def export(self) -> State:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        return state | {"kernel": self.kernel.export()}

    @classmethod
    def restore(cls, state: StateReader, n_features: int) -> Self:
        support = state.array("support", None, n_features)
        variances = state.array("variances", None)
        return cls(
            Kernel.restore(state.group("kernel"), n_features),
            support,
            state.array("coefficients", len(support), len(variances)),
            state.array("mean_weights", len(support)),
            variances,
            state.number("total_variance", low=0),
            state.array("mean_scores", len(variances)),
            state.number("mean_norm"),
        )

    @cached_property
    def _lifted_support(self) -> Lifted:
        return self.kernel.lift(self.support)
