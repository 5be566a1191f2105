"""How `KernelPCA` is fitted: the choice of a solver, and the memory that a stored matrix takes."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn import config_context, decomposition
from sklearn.kernel_ridge import KernelRidge

from akpca._base.arrays import Floats
from akpca._base.limits import MAX_COMPONENTS
from akpca._base.memory import check_room, room_for
from akpca._base.progress import report
from akpca._core.batch import DENSE_COMPONENTS, Spectrum, gram_matrix
from akpca._core.kernels import Kernel
from akpca._core.krylov import LARGE_ROWS
from akpca._core.rows import Rows, doubles, precision_of, to_host
from akpca._estimators.pairwise import Pairwise

_RESIDUAL = 3e-6  # this relative residual gives scores to more than six digits
_ROWS_FOR_EACH = 12  # with fewer rows for each component, a dense solver is quicker
_DENSE_ROWS = 900  # past this, a dense solver is slower than ours
_SOLVER_SETTINGS = ("eigen_solver", "tol", "max_iter", "iterated_power", "random_state")


def is_share(n_components: Any) -> bool:
    return not isinstance(n_components, Integral | None)


def find_spectrum(model: Any, pairwise: Pairwise, rows: Rows) -> tuple[Kernel | None, Spectrum]:
    """Choose a solver, and run it. The kernel is None if scikit-learn computed its values."""
    n_rows, kernel = rows.shape[0], pairwise.own_kernel(rows)
    changes = _changes_for_our_solver(model, pairwise, n_rows)
    if kernel and not changes:
        count = _count(model, n_rows)
        if is_share(model.n_components) or _is_for_our_solver(n_rows, count, model.eigen_solver):
            return kernel, _by_our_solver(model, kernel, rows)
    job = f"With these settings, the Gram matrix of {n_rows:,} × {n_rows:,} values is stored. That"
    remedy = "Fit on fewer rows."
    if changes:
        remedy = f"To fit without it, {', and '.join(changes)}. Otherwise fit on fewer rows."
    with room_for(_gram_bytes(model, kernel, rows), job, remedy):
        return _by_stored_gram(model, pairwise, kernel, rows)


def check_room_for_ridge(n_rows: int) -> None:
    check_room(*_describe_ridge(n_rows))


def fit_ridge(pairwise: Pairwise, scores: Floats, rows: Rows, alpha: float) -> Floats:
    """The dual coefficients of a kernel ridge regression from the scores to the rows."""
    from scipy.linalg import cho_factor, cho_solve

    report("fitting the inverse transform")
    targets = doubles(to_host(rows))
    with room_for(*_describe_ridge(len(scores))):
        gram = pairwise.values(scores)
        gram.flat[:: len(gram) + 1] += alpha
        try:  # in place, where KernelRidge would make copies
            return cho_solve(cho_factor(gram.T, overwrite_a=True), targets)
        except np.linalg.LinAlgError:  # it then falls back on least squares
            with config_context(array_api_dispatch=False):
                ridge = KernelRidge(alpha, kernel="precomputed")
                return ridge.fit(pairwise.values(scores), targets).dual_coef_


def _describe_ridge(n_rows: int) -> tuple[int, str, str]:
    return (
        n_rows**2 * np.dtype(np.float64).itemsize,
        f"fit_inverse_transform=True stores a matrix of {n_rows:,} × {n_rows:,} values. That",
        "Leave it False and call denoise, which stores none. Otherwise fit on fewer rows, or use "
        "the inverse_transform of IncrementalKernelPCA.",
    )


def _count(model: Any, n_rows: int) -> int:
    """How many components to solve for. On a stored Gram matrix, a share needs them all."""
    is_count = isinstance(model.n_components, Integral)
    return min(int(model.n_components), n_rows) if is_count else n_rows


def _changes_for_our_solver(model: Any, pairwise: Pairwise, n_rows: int) -> list[str]:
    """What a user would have to change for no Gram matrix to be stored."""
    changes = []
    if not pairwise.is_ours:
        changes.append(f"replace {pairwise.name} with one such as kernel='rbf'")
    if model.n_components is None:
        changes.append("set n_components to a count such as 10, or to a share such as 0.9")
    elif not is_share(model.n_components) and _count(model, n_rows) > MAX_COMPONENTS:
        changes.append(f"lower n_components to {MAX_COMPONENTS:,} or less")
    if model.eigen_solver == "dense":
        changes.append("set eigen_solver='auto'")
    if model.max_iter is not None:
        changes.append("set max_iter=None")
    return changes


def _is_for_our_solver(n_rows: int, count: int, solver: str) -> bool:
    is_against_dense = solver == "auto" and count >= DENSE_COMPONENTS
    return n_rows > max(_DENSE_ROWS if is_against_dense else LARGE_ROWS, _ROWS_FOR_EACH * count)


def _is_solved_in_place(model: Any, kernel: Kernel | None) -> bool:
    """Whether we decompose the stored matrix ourselves, or leave that to scikit-learn."""
    return kernel is not None and model.eigen_solver == "auto" and model.max_iter is None


def _gram_bytes(model: Any, kernel: Kernel | None, rows: Rows) -> int:
    """The least that a fit on the stored matrix takes. scikit-learn's own takes no less."""
    n_rows, count = rows.shape[0], _count(model, rows.shape[0])
    is_dense = model.eigen_solver == "dense" or is_share(model.n_components)
    is_dense |= model.eigen_solver == "auto" and count >= DENSE_COMPONENTS
    if _is_solved_in_place(model, kernel):
        width = n_rows + 2 * count  # the eigenvectors are copied as they are sorted
    elif is_dense:
        width = 2 * n_rows + count  # LAPACK is given a copy of the matrix
    else:
        width = n_rows + count
    return n_rows * width * np.dtype(precision_of(rows)).itemsize


def _by_our_solver(model: Any, kernel: Kernel, rows: Rows) -> Spectrum:
    n_components = model.n_components
    wanted = float(n_components) if is_share(n_components) else _count(model, rows.shape[0])
    return Spectrum.solve(kernel, rows, wanted, max(model.tol, _RESIDUAL))


def _by_stored_gram(
    model: Any, pairwise: Pairwise, kernel: Kernel | None, rows: Rows
) -> tuple[Kernel | None, Spectrum]:
    count = _count(model, rows.shape[0])
    # Our kernel values keep their digits far from the origin, and scikit-learn's do not.
    if kernel:
        gram = gram_matrix(kernel, rows, precision_of(rows))
    else:
        report("computing the Gram matrix")
        gram = pairwise.values(to_host(rows))
    report("decomposing the Gram matrix")
    if kernel and _is_solved_in_place(model, kernel):
        if solved := Spectrum.of_gram(gram, count, model.tol):
            return kernel, solved
        return kernel, _by_our_solver(model, kernel, rows)
    spectrum = _by_scikit_learn(model, gram.copy() if pairwise.kernel == "precomputed" else gram)
    if is_share(model.n_components):
        return kernel, spectrum.up_to(model.n_components)
    can_be_ours = model.n_components is not None and count <= MAX_COMPONENTS
    if kernel and can_be_ours and len(spectrum.eigenvalues) < count:  # tied eigenvalues
        return kernel, _by_our_solver(model, kernel, rows)
    return kernel, spectrum


def _by_scikit_learn(model: Any, gram: Floats) -> Spectrum:
    settings = {name: getattr(model, name) for name in _SOLVER_SETTINGS}
    count = model.n_components
    if is_share(count):  # only the dense solver finds every component
        count, settings["eigen_solver"] = len(gram), "dense"
    solver = decomposition.KernelPCA(count, kernel="precomputed", copy_X=False, **settings)
    means = gram.mean(axis=0, dtype=np.float64)
    is_checked = bool(np.isfinite(means).all())
    with config_context(
        array_api_dispatch=False, skip_parameter_validation=True, assume_finite=is_checked
    ):
        solver.fit(gram)
    return Spectrum(doubles(solver.eigenvalues_), doubles(solver.eigenvectors_), means)
