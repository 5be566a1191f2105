"""Exact components in scikit-learn's terms: eigenpairs of the centred Gram matrix."""

from functools import partial
from typing import Annotated, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.constraints import NOT_NEGATIVE
from akpca._base.progress import report
from akpca._core import exact
from akpca._core.kernels import Kernel, Lifted
from akpca._core.ritz import centred_scores
from akpca._core.rows import Rows, doubles, in_precision, precision_of, row_spans, to_host

# scikit-learn's rules: when its "auto" is the dense solver, and which eigenvalues count as 0.
DENSE_COMPONENTS, _FEW_ROWS = 10, 200
_ROUNDING = {"float64": 1e-12, "float32": 2e-7}


class Spectrum(NamedTuple):
    eigenvalues: Annotated[Floats, "components", NOT_NEGATIVE]
    eigenvectors: Annotated[Floats, "rows", "components"]
    column_means: Annotated[Floats, "rows"]  # of the Gram matrix, before centring

    @classmethod
    def solve(cls, kernel: Kernel, rows: Rows, wanted: int | float, residual: float) -> Self:
        """Solve for a count or a share without storing the Gram matrix, unless it is small.

        Null components are 0.
        """
        weights = np.full(rows.shape[0], 1 / rows.shape[0])
        found = exact.solve(
            kernel, doubles(rows), weights, wanted, tol=(2 * residual) ** 2, predicts=True
        )
        scores, rank = centred_scores(found.components.scores, weights), len(found.variances)
        values, vectors = np.zeros(found.n_wanted), np.zeros((len(weights), found.n_wanted))
        values[:rank] = found.variances * len(weights)
        vectors[:, :rank] = scores.T / np.linalg.norm(scores, axis=1)
        return cls(values, vectors, found.mean_products)

    @classmethod
    def of_gram(cls, gram: Floats, count: int, tol: float) -> Self | None:
        """Solve a positive definite Gram matrix as scikit-learn would, with fewer reads of it.

        It is overwritten. The result is None if LAPACK or ARPACK fails, as when eigenvalues tie.
        """
        from scipy.sparse.linalg import ArpackError

        means = gram.mean(axis=0, dtype=np.float64)
        if not np.isfinite(means).all():
            return None
        gram -= means.astype(gram.dtype)
        gram -= (means - means.mean()).astype(gram.dtype)[:, None]
        try:
            values, vectors = _decompose(gram, count, tol)
        except (ArpackError, np.linalg.LinAlgError):
            return None
        if len(values) < count:
            return None
        order = values.argsort()[::-1]
        values, vectors = doubles(values[order]), doubles(vectors[:, order])
        values[values < _ROUNDING[precision_of(gram)] * max(values[0], 0.0)] = 0
        vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(count)])
        return cls(values, vectors, means)

    @property
    def variances(self) -> Floats:
        return self.eigenvalues / len(self.column_means)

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

    def up_to(self, share: float) -> Self:
        """Of a whole spectrum, the fewest components that hold this share of the variance."""
        sums = np.cumsum(self.eigenvalues)
        count = int(np.searchsorted(sums, share * sums[-1])) + 1
        vectors = self.eigenvectors[:, :count].copy()
        return self._replace(eigenvalues=self.eigenvalues[:count], eigenvectors=vectors)

    def without_nulls(self) -> Self:
        is_real = self.eigenvalues > 0
        vectors = self.eigenvectors.compress(is_real, axis=1)
        return self._replace(eigenvalues=self.eigenvalues[is_real], eigenvectors=vectors)


def _decompose(matrix: Floats, count: int, tol: float) -> tuple[Floats, Floats]:
    """The leading eigenvalues in any order, and their vectors. Only one triangle is read."""
    from scipy.linalg import eigh, get_blas_funcs
    from scipy.sparse.linalg import LinearOperator, eigsh

    size, columns = len(matrix), np.asfortranarray(matrix.T)
    if size <= _FEW_ROWS or count >= DENSE_COMPONENTS:
        wanted = size - count, size - 1
        return eigh(columns, subset_by_index=wanted, overwrite_a=True, check_finite=False)
    multiply = partial(get_blas_funcs("symv", (columns,)), 1.0, columns)
    start = np.random.default_rng(0).uniform(-1, 1, size).astype(matrix.dtype)
    operator = LinearOperator(matrix.shape, multiply, dtype=matrix.dtype)
    return eigsh(operator, count, which="LA", tol=tol, v0=start)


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
        report("computing the Gram matrix", band.stop, len(lifted), "rows")
    return gram
