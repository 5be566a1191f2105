"""Exact components in scikit-learn's terms: eigenpairs of the centred Gram matrix."""

from typing import Annotated, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.constraints import NOT_NEGATIVE
from akpca._core import exact
from akpca._core.kernels import Kernel, Lifted
from akpca._core.ritz import centred_scores
from akpca._core.rows import Rows, doubles, in_precision, row_spans, to_host


class Spectrum(NamedTuple):
    eigenvalues: Annotated[Floats, "components", NOT_NEGATIVE]
    eigenvectors: Annotated[Floats, "rows", "components"]
    column_means: Annotated[Floats, "rows"]  # of the Gram matrix, before centring

    @classmethod
    def solve(cls, kernel: Kernel, rows: Rows, count: int, residual: float) -> Self:
        """Solve without storing the Gram matrix, unless it is small. Null components are 0."""
        weights = np.full(rows.shape[0], 1 / rows.shape[0])
        found = exact.solve(kernel, doubles(rows), weights, count, tol=(2 * residual) ** 2)
        scores, rank = centred_scores(found.components.scores, weights), len(found.variances)
        values, vectors = np.zeros(count), np.zeros((len(weights), count))
        values[:rank] = found.variances * len(weights)
        vectors[:, :rank] = scores.T / np.linalg.norm(scores, axis=1)
        return cls(values, vectors, found.mean_products)

    @property
    def scores(self) -> Floats:
        """The scores of the training rows."""
        return self.eigenvectors * np.sqrt(self.eigenvalues)

    @property
    def coefficients(self) -> Floats:
        """A row's scores are its kernel values, less the column means, times these."""
        roots = np.sqrt(self.eigenvalues)
        coefficients = self.eigenvectors / np.where(roots > 0, roots, np.inf)
        return coefficients - coefficients.mean(axis=0)

    def without_nulls(self) -> Self:
        is_real = self.eigenvalues > 0
        vectors = self.eigenvectors.compress(is_real, axis=1)
        return self._replace(eigenvalues=self.eigenvalues[is_real], eigenvectors=vectors)


def gram_matrix(kernel: Kernel, rows: Rows, precision: str) -> Floats:
    """The whole Gram matrix, on the host. Only one triangle is computed."""
    lifted = kernel.lift(doubles(rows))
    if kernel.is_linear:
        single_or_double = Lifted(lifted.points, in_precision(lifted.factors, precision))
        return np.require(to_host(kernel.block(single_or_double, single_or_double)), None, "W")
    gram = np.empty((len(lifted), len(lifted)), precision)
    for band in row_spans(rows, len(lifted)):
        values = to_host(kernel.block(lifted[band], lifted[band.start :]))
        gram[band, band.start :], gram[band.start :, band] = values, values.T
    return gram
