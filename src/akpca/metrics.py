"""How far one kernel PCA model is from another, and how well a monitor found known incidents.

The first two compare spans in feature space, so signs, order and the support rows do not matter.
"""

from typing import Any

import numpy as np

from akpca._base.arrays import Floats
from akpca._core.kernels import Kernel
from akpca._core.subspace import Subspace
from akpca._core.tiles import gram_product
from akpca._estimators.reading import SubspaceMixin
from akpca._monitor.backtest import backtest

__all__ = ["backtest", "deficit", "principal_angles"]


def deficit(model: SubspaceMixin | Subspace, reference: SubspaceMixin | Subspace) -> float:
    """The share of the variance captured by the reference's components that the model's miss.

    Against an exact reference it runs from 0, the best possible, to 1. It is negative if the model
    fits the reference's rows better than the reference does.

    Parameters
    ----------
    model, reference : fitted estimator or Subspace
        With the same kernel, gamma and scales. If their `n_components` differ, the smaller counts.
        An estimator needs a `subspace_`. The outlier detector has none, nor has a `KernelPCA` with
        a sigmoid or precomputed kernel.

    Notes
    -----
    The variance is that of the reference's rows. A reference that keeps no rows, such as a landmark
    summary, knows it only along its own components: give that one more components than the model.

    Examples
    --------
    >>> from akpca.baselines import BatchKernelPCA, GreedyKernelPCA
    >>> from akpca.datasets import rotating_parabola
    >>> X = rotating_parabola(300)
    >>> exact = BatchKernelPCA(3).fit(X)
    >>> 0 < deficit(GreedyKernelPCA(3, n_landmarks=20).fit(X), exact) < 0.01
    True
    """
    ours, theirs = _comparable(model, reference)
    count = min(len(ours.variances), len(theirs.variances))
    if not theirs.rank:
        return 0.0
    mixing = _find_whitening(ours, count)
    weights, own = theirs.mean_weights, theirs.project(theirs.support)
    spread = weights @ (own.spe + (own.scores**2).sum(axis=1))
    if weights.min() > -1e-9 and np.isclose(spread, theirs.total_variance, rtol=1e-6, atol=0):
        captured = _variance(ours.project(theirs.support).scores @ mixing, weights)
        return 1 - captured / _variance(own.scores @ _find_whitening(theirs, count), weights)
    captured = ((mixing.T @ _products(ours, theirs)) ** 2 @ theirs.variances).sum()
    return float(1 - captured / theirs.variances[:count].sum())


def principal_angles(first: SubspaceMixin | Subspace, second: SubspaceMixin | Subspace) -> Floats:
    """The angles between two models' components in feature space, in radians, smallest first.

    Parameters
    ----------
    first, second : fitted estimator or Subspace
        With the same kernel, gamma and scales.

    Returns
    -------
    ndarray of shape (the smaller rank,)

    Notes
    -----
    Where the models share their support rows, small angles are right to about 1e-12. Where they
    do not, kernel values give only cosines, and angles under about 1e-7 are rounding.

    As a measure of accuracy, prefer `deficit`: where two eigenvalues nearly tie, an angle can be
    large between models that are equally good.

    Examples
    --------
    >>> import numpy as np
    >>> from akpca.baselines import BatchKernelPCA
    >>> flat = BatchKernelPCA(1, kernel="linear").fit([[0, 0], [1, 0]])
    >>> tilted = BatchKernelPCA(1, kernel="linear").fit([[0, 0], [1, 1]])
    >>> np.degrees(principal_angles(flat, tilted)).round(6)
    array([45.])
    """
    narrow, wide = sorted(_comparable(first, second), key=lambda subspace: subspace.rank)
    to_narrow, to_wide = _find_whitening(narrow), _find_whitening(wide)
    overlap = to_wide.T @ _products(wide, narrow) @ to_narrow
    if not overlap.size:
        return np.zeros(0)
    cosines = np.linalg.svd(overlap, compute_uv=False)
    angles = np.arccos(np.minimum(cosines, 1.0))
    if _is_centred(narrow) and _is_centred(wide) and angles[0] < 1e-3:
        outside = _outside(narrow, to_narrow, wide, to_wide @ overlap)
        sines = np.sqrt(np.clip(np.linalg.eigvalsh(outside)[: len(angles)], 0.0, 1.0))
        angles = np.where(angles < 1e-3, np.arcsin(sines), angles)
    return angles


def _outside(narrow: Subspace, mixing: Floats, wide: Subspace, shadow: Floats) -> Floats:
    """The products of what is left of `narrow`'s directions after their `shadow` on `wide`.

    Rows that the models share cancel in the coefficients, before any kernel value rounds them.
    """
    stacked = np.vstack([narrow.support, wide.support])
    rows, places = np.unique(stacked, axis=0, return_inverse=True)
    left = np.zeros((len(rows), mixing.shape[1]))
    parts = np.vstack([narrow.coefficients @ mixing, -wide.coefficients @ shadow])
    np.add.at(left, places.ravel(), parts)
    return gram_product(narrow.kernel, left.T.copy(), narrow.kernel.lift(rows)) @ left


def _variance(scores: Floats, weights: Floats) -> float:
    return float((weights @ (scores - weights @ scores) ** 2).sum())


def _is_centred(subspace: Subspace) -> bool:
    return bool(subspace.mean_weights.any())


def _products(first: Subspace, second: Subspace) -> Floats:
    """The product of each component of `first` with each of `second`."""
    # The mean in the second's scores cancels only in coefficients that sum to 0.
    if _is_centred(second) and not _is_centred(first):
        return _products(second, first).T
    return first.coefficients.T @ second.project(first.support).scores


def _find_whitening(subspace: Subspace, count: int | None = None) -> Floats:
    """Weights on the first `count` components that undo whatever rounding has skewed them."""
    rank = subspace.rank if count is None else min(count, subspace.rank)
    metric = _products(subspace, subspace)[:rank, :rank]
    norms, axes = np.linalg.eigh((metric + metric.T) / 2)
    real = norms > 1e-6
    return np.eye(len(subspace.variances), rank) @ (axes[:, real] / np.sqrt(norms[real]))


def _comparable(*models: SubspaceMixin | Subspace) -> list[Subspace]:
    for model in models:
        if not isinstance(model, SubspaceMixin | Subspace):
            raise TypeError(
                "Expected a fitted kernel PCA estimator that has a subspace_, or that, but got "
                f"{type(model).__name__}. To compare with rows, fit akpca.KernelPCA to them."
            )
    subspaces = [m if isinstance(m, Subspace) else m.subspace_ for m in models]
    ours, theirs = (_feature_map(subspace.kernel) for subspace in subspaces)
    for name, value in ours.items():
        other: Any = theirs.get(name)
        numeric = isinstance(value, float | np.ndarray) and other is not None
        if not (np.allclose(value, other, rtol=1e-9, atol=0) if numeric else value == other):
            shown = "" if isinstance(value, np.ndarray) else f" ({value!r} and {other!r})"
            raise ValueError(
                f"The models differ in {name}{shown}, so they have no feature space in common. "
                "Give both the same kernel and a numeric gamma, and scale the rows beforehand."
            )
    return subspaces


def _feature_map(kernel: Kernel) -> dict[str, Any]:
    """The settings that shape the feature space, each before those that depend on it."""
    settings: dict[str, Any] = {
        "their number of features": len(kernel.anchor),
        "kernel": kernel.form,
        "standardize": kernel.scale is not None,
    }
    if kernel.offset is not None:
        settings["their scales"] = kernel.scale
        if not kernel.ignores_origin:
            settings["their means"] = kernel.offset
    return settings | {name: getattr(kernel, name) for name in kernel.parameters}
