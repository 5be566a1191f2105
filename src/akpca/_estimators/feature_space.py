"""A fitted `KernelPCA` as a `Subspace`, and what is refused if its kernel has no feature space."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import eye_array

from akpca._base.arrays import Floats
from akpca._core.batch import Spectrum
from akpca._core.kernels import Kernel
from akpca._core.preimage import WeightedRows
from akpca._core.rows import Array, HostRows, doubles, to_host
from akpca._core.subspace import Subspace
from akpca._core.tiles import gram_product
from akpca._estimators.pairwise import Pairwise
from akpca._estimators.reading import SubspaceMixin

_OTHER_KERNEL = "Use a kernel such as 'rbf'."
# Components may exceed the total variance by this share of the kernel's values, through rounding.
_ROUNDING = 1e-4
# For each learned state. It is made when first needed, and stays out of pickles.
_SUBSPACES: WeakKeyDictionary[Any, Subspace] = WeakKeyDictionary()


class NoFeatureSpaceError(ValueError, AttributeError):
    """Like scikit-learn's `NotFittedError` it is both, so that `hasattr` answers False."""


class FeatureSpaceMixin(SubspaceMixin):
    """What `KernelPCA` has in common with our other classes, read from its `Spectrum`."""

    @property
    def _pairwise(self) -> Pairwise:
        raise NotImplementedError

    @property
    def subspace_(self) -> Subspace:
        _check_feature_space(self._pairwise, "subspace_")
        return self._current_subspace()

    @property
    def explained_variance_(self) -> Array:
        return self._fitted.export(self._learned.spectrum.variances)

    @property
    def explained_variance_ratio_(self) -> Array:
        check_definite(self._pairwise, "explained_variance_ratio_")
        return self._learned.export(_variance_shares(self._current_subspace()))

    @property
    def n_components_(self) -> int:
        return len(self._fitted.spectrum.eigenvalues)

    @property
    def rank_(self) -> int:
        return int(np.count_nonzero(self._fitted.spectrum.eigenvalues))

    def _read(self, X: ArrayLike, statistic: str) -> Any:
        if statistic == "spe":
            _check_feature_space(self._pairwise, "reconstruction_error")
        return super()._read(X, statistic)

    def _check_dense(self) -> None:
        _check_feature_space(self._pairwise, "denoise")
        super()._check_dense()

    def _current_subspace(self) -> Subspace:
        learned = self._fitted
        if learned not in _SUBSPACES:
            rows = doubles(to_host(learned.rows))
            _SUBSPACES[learned] = _subspace_for(
                self._pairwise, learned.kernel, rows, learned.spectrum
            )
        return _SUBSPACES[learned]

    def _sample(self) -> WeightedRows | None:
        if self._pairwise.kernel != "precomputed":
            return None
        return doubles(to_host(self._learned.rows)), self._current_subspace().mean_weights


def check_definite(pairwise: Pairwise, wanted: str, remedy: str = _OTHER_KERNEL) -> None:
    if pairwise.is_indefinite:
        raise NoFeatureSpaceError(
            f"{pairwise.name} is not positive definite, so it has no feature space, which {wanted} "
            f"needs. {remedy}"
        )


def _check_feature_space(pairwise: Pairwise, wanted: str) -> None:
    check_definite(pairwise, wanted)
    if pairwise.kernel == "precomputed":
        raise NoFeatureSpaceError(
            f"With kernel='precomputed' the model never sees the rows, which {wanted} needs. "
            "Fit on the rows, with the kernel's name or function."
        )


def _subspace_for(
    pairwise: Pairwise, kernel: Kernel | None, rows: HostRows, spectrum: Spectrum
) -> Subspace:
    """It gives the scores under any kernel. A distance or a total that does not exist is NaN.

    `kernel` is the one that the spectrum was found with, or None for scikit-learn's.
    """
    n_rows, coefficients, products = rows.shape[0], spectrum.coefficients, spectrum.column_means
    weights = np.full(n_rows, 1 / n_rows)
    if kernel is None and (kernel := pairwise.own_kernel(rows)):  # whose values are shifted
        products = gram_product(kernel, weights[None], kernel.lift(rows))[0]
    kernel = kernel or pairwise.their_kernel(rows.shape[1])
    if pairwise.kernel == "precomputed":
        diagonal, rows = rows.diagonal(), eye_array(n_rows, format="csr")
    else:
        diagonal = kernel.diagonal(kernel.lift(rows))
    return Subspace(
        kernel,
        rows,
        coefficients,
        weights,
        spectrum.variances,
        total_variance=float(np.maximum(weights @ (diagonal - products), 0.0)),
        mean_scores=products @ coefficients,
        mean_norm=float(weights @ products),
    )


def _variance_shares(subspace: Subspace) -> Floats:
    """Each component's share of the total. A user's kernel may prove to have no total."""
    held, total = subspace.variances.sum(), subspace.total_variance
    if held > total + _ROUNDING * (total + abs(subspace.mean_norm)):
        raise NoFeatureSpaceError(
            "The components hold more than the kernel's total variance, so it is not positive "
            f"definite, and has no explained_variance_ratio_. {_OTHER_KERNEL}"
        )
    return subspace.variances / (max(held, total) or 1.0)
