"""Detecting the two cases in which components cannot be trusted, so that a model can warn."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from akpca._base.arrays import Floats
from akpca._core.kernels import Kernel, KernelRecipe
from akpca._core.rows import Rows, doubles, take_rows

_HIDING_RATIO = 1e10  # beside a variance so much larger, a small one has too few digits left
# It ends the caveat of a narrow kernel, until an estimator puts a better remedy in its place.
LOWER_GAMMA = "Lower gamma."
_DIAGNOSED_ROWS = 300
_LARGE_DEVIATION = 2.0  # below this, giving a column unit variance hardly brings rows closer
_UNEVEN_RATIO = 10.0  # of two columns' deviations: the smaller then has 1% of the say


class Diagnosis(NamedTuple):
    """Why a kernel is too narrow."""

    deviations: Floats | None  # of the columns that vary, if their scales are to blame
    is_cured_by_scaling: bool
    gamma: float  # the median gamma, after scaling if the scales are to blame


def narrow_kernel(kernel: Kernel, weights: Floats, variance: float, capacity: float) -> str | None:
    if not kernel.is_radial or len(weights) < 10 or weights.max() > 0.5:  # too few pairs to judge
        return None
    self_weight = float(weights @ weights)
    similarity = 1 - variance / (1 - self_weight)  # of two different rows, on average
    # A window that has only begun to fill will find its neighbours later.
    neighbours = similarity * max(1 / self_weight, min(capacity, 300))
    if neighbours > 0.5 or similarity > 0.01:
        return None
    return (
        f"The kernel is too narrow: with gamma={kernel.gamma:.3g} hardly any row resembles "
        f"another, so the components mean little. {LOWER_GAMMA}"
    )


def diagnose_narrow_kernel(kernel: Kernel, rows: Rows) -> Diagnosis:
    """Try on a sample of the rows whether scaling their columns would widen the kernel enough."""
    places = np.random.default_rng(0).permutation(rows.shape[0])[:_DIAGNOSED_ROWS]
    points = kernel.standardize_rows(doubles(take_rows(rows, places)))
    scaled = KernelRecipe(kernel.form, "median", standardize=True).resolve(points)
    deviations = np.asarray(scaled.scale)
    deviations = deviations[deviations != 1]  # which is what a constant column gets
    if kernel.scale is None and deviations.max(initial=0.0) > _LARGE_DEVIATION:
        is_cured = not _is_narrow_for(replace(scaled, gamma=kernel.gamma), points)
        is_uneven = deviations.max() > _UNEVEN_RATIO * np.quantile(deviations, 0.25, method="lower")
        if is_cured or is_uneven:
            return Diagnosis(deviations, is_cured, scaled.gamma)
    return Diagnosis(None, False, KernelRecipe(kernel.form, "median").resolve(points).gamma)


def _is_narrow_for(kernel: Kernel, rows: Rows) -> bool:
    n_rows = rows.shape[0]
    variance = -float(kernel(rows, rows).mean())  # for a kernel of distances, as it is shifted
    return narrow_kernel(kernel, np.full(n_rows, 1 / n_rows), variance, n_rows) is not None


def hides_components(diagonal: Floats, size: float) -> bool:
    """Whether rounding errors from a squared length of `size` swamp typical kernel values."""
    return len(diagonal) >= 5 and bool(0 < _HIDING_RATIO * np.median(diagonal) < size)
