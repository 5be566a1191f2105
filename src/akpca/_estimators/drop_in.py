"""scikit-learn's `KernelPCA`, with our solver wherever that is quicker or smaller."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import decomposition
from sklearn.exceptions import NotFittedError
from sklearn.utils._param_validation import Interval, StrOptions

from akpca._base import progress
from akpca._base.arrays import Floats
from akpca._core.batch import Spectrum
from akpca._core.caveats import narrow_kernel
from akpca._core.kernels import Kernel, Lifted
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
    precision_of,
    row_spans,
    store_like,
    to_host,
)
from akpca._core.tiles import gram_product
from akpca._estimators import solvers
from akpca._estimators.advice import advise
from akpca._estimators.feature_space import FeatureSpaceMixin, check_definite
from akpca._estimators.inputs import as_rows, is_single
from akpca._estimators.model import Model, adopt
from akpca._estimators.pairwise import PIECE_CELLS, Pairwise
from akpca._estimators.values import check_values

_THEIR_CHOICES = decomposition.KernelPCA._parameter_constraints  # noqa: SLF001
_FURTHER_CHOICES = {
    "n_components": [Interval(Real, 0, 1, closed="neither")],
    "kernel": [StrOptions({"laplacian"})],
    "gamma": [StrOptions({"median"})],
    "verbose": ["verbose"],
}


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

    def resolve(self, pairwise: Pairwise) -> Pairwise:
        """The settings, with the number that a median gamma came to."""
        if pairwise.gamma == "median" and self.kernel:
            return pairwise._replace(gamma=self.kernel.gamma)
        return pairwise

    def export(self, values: Floats) -> Array:
        return in_precision(beside(values, self.rows), self.precision)


class KernelPCA(FeatureSpaceMixin, decomposition.KernelPCA, Model):
    """A drop-in for `sklearn.decomposition.KernelPCA`, which stores no large Gram matrix.

    It has the same parameters, defaults, attributes and signs, and a few more. The gain is on more
    than 3,000 rows with a few components and a linear, RBF, laplacian, polynomial or cosine kernel.
    All components, other kernels, `eigen_solver="dense"` or a `max_iter` store the Gram matrix,
    and are refused if the machine's memory cannot hold it.
    Rows may be sparse, float32 or, under scikit-learn's `array_api_dispatch`, on a GPU.

    Parameters
    ----------
    n_components : int or float, optional
        A count, or a share of the variance between 0 and 1. By default, all that are not zero.
    kernel : {"linear", "poly", "rbf", "laplacian", "sigmoid", "cosine", "precomputed"} or callable
    gamma : float or "median", optional
        The kernel's inverse squared width. "median" is 1 / the median squared distance between
        rows (for "laplacian", the median city-block distance). By default it is 1 / n_features.
    degree, coef0, kernel_params, alpha, fit_inverse_transform
        As in scikit-learn.
    eigen_solver, tol, max_iter, iterated_power, remove_zero_eig, random_state, copy_X, n_jobs
        As in scikit-learn. Our solver stops at a relative residual of `tol` or 3e-6, whichever
        is larger, and its result does not depend on `random_state`.
    verbose : bool, default=False
        Show the progress of `fit` on standard error.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (n_components,)
    eigenvectors_ : ndarray of shape (n_rows, n_components)
    explained_variance_ : ndarray of shape (n_components,)
        The eigenvalues, divided by the number of rows.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Each component's share of the total variance in feature space. The sigmoid kernel has none.
    n_components_ : int
    rank_ : int
        How many components the rows support. The others score 0.
    subspace_ : Subspace
        Not for the sigmoid kernel or a precomputed one. Nor are `denoise` and
        `reconstruction_error`.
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
    _adjustable = ("copy_X", "n_jobs", "verbose")
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        name: [*_THEIR_CHOICES.get(name, []), *_FURTHER_CHOICES.get(name, [])]
        for name in _THEIR_CHOICES | _FURTHER_CHOICES
    }

    def __init__(
        self,
        n_components: int | float | None = None,
        *,
        kernel: str | Callable[..., float] = "linear",
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        fit_inverse_transform: bool = False,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        iterated_power: int | str = "auto",
        remove_zero_eig: bool = False,
        random_state: int | np.random.RandomState | None = None,
        copy_X: bool = True,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            n_components,
            kernel=kernel,
            gamma=gamma,
            degree=degree,
            coef0=coef0,
            kernel_params=kernel_params,
            alpha=alpha,
            fit_inverse_transform=fit_inverse_transform,
            eigen_solver=eigen_solver,
            tol=tol,
            max_iter=max_iter,
            iterated_power=iterated_power,
            remove_zero_eig=remove_zero_eig,
            random_state=random_state,
            copy_X=copy_X,
            n_jobs=n_jobs,
        )
        self.verbose = verbose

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
        with progress.task("Fitting", verbose=self.verbose):
            learned = self._learn(in_precision(rows, "float32" if is_single(X) else "float64"))
        self._warn_if_narrow(learned)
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
            found = self._pairwise.expand(scores, known, learned.dual_coefficients)
        else:
            rows = doubles(to_host(learned.rows))
            mean = rows.mean(axis=0)
            found = mean + scores @ (learned.coefficients.T @ (rows - mean))
        return self._answer(found, X, given)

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
        return self._pairwise.gamma

    @property
    def X_transformed_fit_(self) -> Array:
        return self._invertible.export(self._learned.spectrum.scores)

    @property
    def dual_coef_(self) -> Array:
        learned = self._invertible
        stored = learned.dual_coefficients
        if stored is None:  # the linear kernel's inverse does not need them
            scores = learned.spectrum.scores
            stored = solvers.fit_ridge(self._pairwise, scores, learned.rows, self.alpha)
        return learned.export(stored)

    @property
    def _invertible(self) -> _Learned:
        if not self.fit_inverse_transform:
            raise AttributeError("This attribute needs fit_inverse_transform=True.")
        return self._fitted

    def _check_settings(self) -> None:
        self._validate_params()
        if self.fit_inverse_transform and self.kernel == "precomputed":
            raise ValueError("Cannot fit_inverse_transform with a precomputed kernel.")
        pairwise = Pairwise.of(vars(self), n_features=1)
        if solvers.is_share(self.n_components):
            check_definite(pairwise, f"the share n_components={self.n_components}", "Give a count.")
        if self.gamma == "median" and not pairwise.is_ours:
            raise ValueError(
                f"gamma='median' does not work with {pairwise.name}. Give a number or None, or use "
                "a kernel such as 'rbf'."
            )

    def _learn(self, rows: Rows) -> _Learned:
        has_ridge = self.fit_inverse_transform and self.kernel != "linear"
        if has_ridge:  # now, and not after the long solve
            solvers.check_room_for_ridge(rows.shape[0])
        pairwise = Pairwise.of(vars(self), rows.shape[1])
        kernel, spectrum = solvers.find_spectrum(self, pairwise, rows)
        if self.remove_zero_eig or self.n_components is None:
            spectrum = spectrum.without_nulls()
        if self.copy_X:
            rows = rows.copy() if is_on_host(rows) else namespace(rows).asarray(rows, copy=True)
        learned = _Learned(rows, precision_of(rows) == "float32", kernel, spectrum)
        if not has_ridge:
            return learned
        ridge = solvers.fit_ridge(learned.resolve(pairwise), spectrum.scores, rows, self.alpha)
        return replace(learned, dual_coefficients=ridge)

    def _warn_if_narrow(self, learned: _Learned) -> None:
        kernel, means = learned.kernel, learned.spectrum.column_means
        weights = np.full(len(means), 1 / len(means))
        variance = -float(means.mean())  # for a kernel of distances, as it is shifted
        if kernel and (caveat := narrow_kernel(kernel, weights, variance, len(means))):
            warnings.warn(advise(caveat, self, kernel, learned.rows), stacklevel=3)

    @property
    def _pairwise(self) -> Pairwise:
        learned = self._fitted
        return learned.resolve(Pairwise.of(self._fitted_settings, self.n_features_in_))

    def _keeps_single(self) -> bool:
        return self._learned.is_single

    def _scores(self, rows: Rows) -> Floats:
        learned = self._learned
        kernel, coefficients = learned.kernel, learned.coefficients
        if kernel is None:
            products = self._pairwise.expand(to_host(rows), to_host(self.X_fit_), coefficients)
        else:
            kernel.check_range(rows)
            support = kernel.lift(doubles(learned.rows))
            pieces = row_spans(rows, cells=PIECE_CELLS)
            parts = (
                gram_product(kernel, coefficients.T, support, self._lift(rows[span, :]))
                for span in pieces
            )
            products = np.hstack(list(parts)).T
        return products - learned.spectrum.column_means @ coefficients

    def _lift(self, rows: Rows) -> Lifted:
        known = self._learned.rows
        return self._learned.kernel.lift(doubles(beside(store_like(rows, known), known)))
