"""scikit-learn's `KernelPCA`, with our solver wherever that is quicker or smaller."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context, decomposition
from sklearn.exceptions import NotFittedError
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import pairwise_kernels

from akpca._base.arrays import Floats, spans
from akpca._base.limits import MAX_COMPONENTS, MAX_DEGREE
from akpca._core.batch import DENSE_COMPONENTS, Spectrum, gram_matrix
from akpca._core.caveats import narrow_kernel
from akpca._core.kernels import BY_NAME, Kernel, KernelRecipe, Lifted
from akpca._core.krylov import LARGE_ROWS
from akpca._core.neighbours import recovered_share
from akpca._core.rows import (
    Array,
    HostRows,
    Rows,
    beside,
    doubles,
    in_precision,
    is_on_host,
    is_sparse,
    namespace,
    row_spans,
    store_like,
    take_rows,
    to_host,
)
from akpca._core.tiles import gram_product
from akpca._estimators.inputs import as_rows, is_single
from akpca._estimators.model import Model, adopt
from akpca._estimators.reading import OutputNamesMixin
from akpca._estimators.values import check_values

_RESIDUAL = 3e-6  # this relative residual gives scores to more than six digits
_ROWS_FOR_EACH = 12  # with fewer rows for each component, a dense solver is quicker
_DENSE_ROWS = 900  # past this, a dense solver is slower than ours
_SOLVER_SETTINGS = (
    "n_components",
    "eigen_solver",
    "tol",
    "max_iter",
    "iterated_power",
    "random_state",
)
_KNOWN_ROWS = 2000  # among which `score` looks for neighbours
_PIECE_CELLS = 1 << 24  # of the rows, or of scikit-learn's kernel values, that are held at once


@dataclass(frozen=True, eq=False)
class _Learned:
    rows: Annotated[HostRows, "rows", "features"]
    is_single: bool
    kernel: Kernel | None  # None for one that only scikit-learn has
    spectrum: Spectrum
    dual_coefficients: Annotated[Floats | None, "rows", "features"] = None

    @property
    def precision(self) -> str:
        return "float32" if self.is_single else "float64"

    @cached_property
    def coefficients(self) -> Floats:
        return self.spectrum.coefficients

    def export(self, values: Floats) -> Array:
        return in_precision(beside(values, self.rows), self.precision)


class KernelPCA(OutputNamesMixin, decomposition.KernelPCA, Model):
    """A drop-in for `sklearn.decomposition.KernelPCA`, which stores no large Gram matrix.

    It has the same parameters, defaults, attributes and signs. The gain is on more than 3,000 rows
    with a few components and a linear, RBF, polynomial or cosine kernel. All components, other
    kernels, `eigen_solver="dense"` or a `max_iter` leave the work to scikit-learn's solvers.
    Rows may be sparse, float32 or, under scikit-learn's `array_api_dispatch`, on a GPU.

    Parameters
    ----------
    n_components : int, optional
        By default, all that are not zero.
    kernel : {"linear", "poly", "rbf", "sigmoid", "cosine", "precomputed"} or callable
    gamma, degree, coef0, kernel_params, alpha, fit_inverse_transform
        As in scikit-learn.
    eigen_solver, tol, max_iter, iterated_power, remove_zero_eig, random_state, copy_X, n_jobs
        As in scikit-learn. Our solver stops at a relative residual of `tol` or 3e-6, whichever
        is larger, and its result does not depend on `random_state`.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (n_components,)
    eigenvectors_ : ndarray of shape (n_rows, n_components)
    X_fit_, gamma_, dual_coef_, X_transformed_fit_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> from akpca import KernelPCA
    >>> X, _ = make_circles(4000, noise=0.05, random_state=0)
    >>> KernelPCA(2, kernel="rbf", gamma=2).fit_transform(X).shape
    (4000, 2)
    """

    _learned_type = _Learned
    _takes_any_storage = True
    _adjustable = ("copy_X", "n_jobs")

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Find the components of these rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
        y : ignored
        """
        rows, columns = self._first_rows(X)
        if self.fit_inverse_transform and is_sparse(rows):
            raise NotImplementedError("Inverse transform not implemented for sparse matrices!")
        precision = "float32" if is_single(X) else "float64"
        rows = in_precision(rows, precision)
        if self.copy_X:
            rows = rows.copy() if is_on_host(rows) else namespace(rows).asarray(rows, copy=True)
        kernel, spectrum = self._solve(rows, precision)
        if self.remove_zero_eig or self.n_components is None:
            spectrum = spectrum.without_nulls()
        learned = _Learned(rows, precision == "float32", kernel, spectrum)
        if self.fit_inverse_transform and self.kernel != "linear":
            learned = replace(learned, dual_coefficients=self._ridge(learned))
        if kernel:
            _warn_if_narrow(kernel, spectrum)
        adopt(self, columns, learned)
        return self

    def fit_transform(self, X: ArrayLike, y: Any = None, **params: Any) -> Any:
        """`fit`, and then the rows' own scores, which need no further pass."""
        self.fit(X, **params)
        return self._learned.export(self._learned.spectrum.scores)

    def transform(self, X: ArrayLike) -> Any:
        """The scores of rows, of shape (n_rows, n_components), in bounded working memory."""
        self._check_library(X, "transform")
        rows = self._rows(X)
        if not rows.shape[0]:
            as_rows(X, min_rows=1, as_stored=True)  # for scikit-learn's message
        return self._answer(self._scores(rows), X, rows)

    def inverse_transform(self, X: ArrayLike) -> Any:
        """Rows for these scores, by the ridge regression that `fit_inverse_transform` asks for.

        For the linear kernel they are exactly PCA's, mean included, which scikit-learn's are not.
        """
        if not self.fit_inverse_transform:
            raise NotFittedError(
                "The fit_inverse_transform parameter was not set to True when instantiating and "
                "hence the inverse transform is not available."
            )
        self._check_ready()
        learned, given = self._learned, as_rows(X, min_rows=1, as_stored=True)
        check_values(given)
        scores, known = doubles(to_host(given)), learned.spectrum.scores
        if scores.shape[1] != known.shape[1]:
            raise ValueError(
                f"X has {scores.shape[1]} columns, but the model has {known.shape[1]} components. "
                "Pass scores from transform."
            )
        if learned.dual_coefficients is not None:
            found = self._expand(scores, known, learned.dual_coefficients)
        else:
            rows = doubles(to_host(learned.rows))
            mean = rows.mean(axis=0)
            found = mean + scores @ (learned.coefficients.T @ (rows - mean))
        return self._answer(found, X, given)

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """The share of the rows' variance that can be recovered from their scores; at most 1.

        Each row is guessed as the mean of the 10 training rows that are nearest in the scores. Two
        kernels or gammas can be compared by it, so `GridSearchCV` needs no labels.
        """
        rows, learned = self._rows(X), self._learned
        places = np.random.default_rng(0).permutation(learned.rows.shape[0])[:_KNOWN_ROWS]
        known, scores = doubles(take_rows(learned.rows, places)), self._scores(rows)
        rows = store_like(doubles(to_host(rows)), known)
        return recovered_share(rows, scores, known, learned.spectrum.scores[places])

    @property
    def eigenvalues_(self) -> Array:
        return self._fitted.export(self._learned.spectrum.eigenvalues)

    @property
    def eigenvectors_(self) -> Array:
        return self._fitted.export(self._learned.spectrum.eigenvectors)

    @property
    def X_fit_(self) -> Rows:
        return in_precision(self._fitted.rows, self._learned.precision)

    @property
    def gamma_(self) -> float:
        return self._gamma(self._fitted.rows)

    @property
    def X_transformed_fit_(self) -> Array:
        return self._invertible.export(self._learned.spectrum.scores)

    @property
    def dual_coef_(self) -> Array:
        learned = self._invertible
        stored = learned.dual_coefficients
        return learned.export(self._ridge(learned) if stored is None else stored)

    @property
    def _invertible(self) -> _Learned:
        if not self.fit_inverse_transform:
            raise AttributeError("This attribute needs fit_inverse_transform=True.")
        return self._fitted

    def _check_settings(self) -> None:
        self._validate_params()
        if self.fit_inverse_transform and self.kernel == "precomputed":
            raise ValueError("Cannot fit_inverse_transform with a precomputed kernel.")

    def _gamma(self, rows: Rows) -> float:
        return 1 / rows.shape[1] if self.gamma is None else self.gamma

    def _own_kernel(self, rows: Rows) -> Kernel | None:
        """Our form of the kernel, or None unless it is positive definite."""
        if callable(self.kernel) or self.kernel not in BY_NAME or self.gamma == 0:
            return None
        is_plain = self.degree in range(1, MAX_DEGREE + 1) and self.coef0 >= 0
        if self.kernel == "poly" and not is_plain:
            return None
        degree = self.degree if is_plain else 1
        return KernelRecipe(self.kernel, self._gamma(rows), degree, self.coef0).resolve(rows)

    def _solve(self, rows: Rows, precision: str) -> tuple[Kernel | None, Spectrum]:
        """Choose a solver, and run it. The kernel is None if scikit-learn computed its values."""
        n_rows, kernel = rows.shape[0], self._own_kernel(rows)
        count, residual = min(self.n_components or n_rows, n_rows), max(self.tol, _RESIDUAL)
        is_theirs = self.eigen_solver == "dense" or self.max_iter is not None
        can_be_ours = self.n_components is not None and count <= MAX_COMPONENTS
        pays = _is_for_our_solver(n_rows, count, self.eigen_solver)
        if kernel and can_be_ours and pays and not is_theirs:
            return kernel, Spectrum.solve(kernel, rows, count, residual)

        # Our kernel values keep their digits far from the origin. They are shifted, though, so
        # they are used only for kernels to which the origin does not matter.
        used = kernel if kernel and kernel.ignores_origin else None
        if used:
            gram = gram_matrix(used, rows, precision)
        else:
            gram = self._pairwise(to_host(rows), None, self._gamma(rows))
        if kernel and self.eigen_solver == "auto" and not is_theirs:
            if solved := Spectrum.of_gram(gram, count, self.tol):
                return used, solved
            return kernel, Spectrum.solve(kernel, rows, count, residual)
        spectrum = self._by_scikit_learn(gram.copy() if self.kernel == "precomputed" else gram)
        if kernel and can_be_ours and len(spectrum.eigenvalues) < count:  # tied eigenvalues
            return kernel, Spectrum.solve(kernel, rows, count, residual)
        return used, spectrum

    def _by_scikit_learn(self, gram: Floats) -> Spectrum:
        settings = {name: getattr(self, name) for name in _SOLVER_SETTINGS}
        solver = decomposition.KernelPCA(kernel="precomputed", copy_X=False, **settings)
        means = gram.mean(axis=0, dtype=np.float64)
        is_checked = bool(np.isfinite(means).all())
        with config_context(
            array_api_dispatch=False, skip_parameter_validation=True, assume_finite=is_checked
        ):
            solver.fit(gram)
        return Spectrum(doubles(solver.eigenvalues_), doubles(solver.eigenvectors_), means)

    def _scores(self, rows: Rows) -> Floats:
        learned = self._learned
        kernel, coefficients = learned.kernel, learned.coefficients
        if kernel is None:
            products = self._expand(to_host(rows), to_host(self.X_fit_), coefficients)
        else:
            kernel.check_range(rows)
            support = kernel.lift(doubles(learned.rows))
            pieces = row_spans(rows, cells=_PIECE_CELLS)
            parts = (
                gram_product(kernel, coefficients.T, support, self._lift(rows[span, :]))
                for span in pieces
            )
            products = np.hstack(list(parts)).T
        return products - learned.spectrum.column_means @ coefficients

    def _lift(self, rows: Rows) -> Lifted:
        known = self._learned.rows
        return self._learned.kernel.lift(doubles(beside(store_like(rows, known), known)))

    def _expand(self, rows: Rows, known: Rows, weights: Floats) -> Floats:
        """scikit-learn's kernel values of the rows with the `known` ones, times the weights."""
        pieces = spans(rows.shape[0], max(_PIECE_CELLS // len(weights), 1))
        return np.vstack(
            [self._pairwise(rows[span], known, self.gamma_) @ weights for span in pieces]
        )

    def _pairwise(self, rows: Rows, known: Rows | None, gamma: float) -> Floats:
        with config_context(array_api_dispatch=False, skip_parameter_validation=True):
            settings = self._kernel_settings(gamma)
            values = pairwise_kernels(
                rows, known, self.kernel, filter_params=True, n_jobs=self.n_jobs, **settings
            )
        return values.toarray() if is_sparse(values) else values

    def _kernel_settings(self, gamma: float) -> dict[str, Any]:
        if callable(self.kernel):
            return self.kernel_params or {}
        return {"gamma": gamma, "degree": self.degree, "coef0": self.coef0}

    def _ridge(self, learned: _Learned) -> Floats:
        gram = self._pairwise(learned.spectrum.scores, None, self._gamma(learned.rows))
        with config_context(array_api_dispatch=False):
            ridge = KernelRidge(self.alpha, kernel="precomputed")
            return ridge.fit(gram, doubles(to_host(learned.rows))).dual_coef_

    def _answer(self, values: Floats, X: Any, rows: Rows) -> Array:
        precision = self._learned.precision if is_single(X) else "float64"
        return in_precision(beside(values, rows), precision)


def _is_for_our_solver(n_rows: int, count: int, solver: str) -> bool:
    is_against_dense = solver == "auto" and count >= DENSE_COMPONENTS
    return n_rows > max(_DENSE_ROWS if is_against_dense else LARGE_ROWS, _ROWS_FOR_EACH * count)


def _warn_if_narrow(kernel: Kernel, spectrum: Spectrum) -> None:
    n_rows = len(spectrum.column_means)
    variance = -float(spectrum.column_means.mean())  # for a kernel of distances, as it is shifted
    if caveat := narrow_kernel(kernel, np.full(n_rows, 1 / n_rows), variance, n_rows):
        warnings.warn(caveat.replace(", or fit again with gamma='median'", ""), stacklevel=3)
