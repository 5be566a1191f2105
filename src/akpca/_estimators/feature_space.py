"""A fitted `KernelPCA` as a `Subspace`, and what is refused if its kernel has no feature space."""

import numpy as np
from scipy.sparse import eye_array

from akpca._base.arrays import Floats
from akpca._core.batch import Spectrum
from akpca._core.kernels import Kernel
from akpca._core.rows import HostRows
from akpca._core.subspace import Subspace
from akpca._core.tiles import gram_product
from akpca._estimators.pairwise import Pairwise

_OTHER_KERNEL = "Use a kernel such as 'rbf'."
# Components may exceed the total variance by this share of the kernel's values, through rounding.
_ROUNDING = 1e-4


class NoFeatureSpaceError(ValueError, AttributeError):
    """Like scikit-learn's `NotFittedError` it is both, so that `hasattr` answers False."""


def check_definite(pairwise: Pairwise, wanted: str, remedy: str = _OTHER_KERNEL) -> None:
    if pairwise.is_indefinite:
        raise NoFeatureSpaceError(
            f"{pairwise.name} is not positive definite, so it has no feature space, which {wanted} "
            f"needs. {remedy}"
        )


def check_feature_space(pairwise: Pairwise, wanted: str) -> None:
    check_definite(pairwise, wanted)
    if pairwise.kernel == "precomputed":
        raise NoFeatureSpaceError(
            f"With kernel='precomputed' the model never sees the rows, which {wanted} needs. "
            "Fit on the rows, with the kernel's name or function."
        )


def subspace_for(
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


def variance_shares(subspace: Subspace) -> Floats:
    """Each component's share of the total. A user's kernel may prove to have no total."""
    held, total = subspace.variances.sum(), subspace.total_variance
    if held > total + _ROUNDING * (total + abs(subspace.mean_norm)):
        raise NoFeatureSpaceError(
            "The components hold more than the kernel's total variance, so it is not positive "
            f"definite, and has no explained_variance_ratio_. {_OTHER_KERNEL}"
        )
    return subspace.variances / (max(held, total) or 1.0)
