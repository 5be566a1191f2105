"""Detecting the two cases in which components cannot be trusted, so that a model can warn."""

import numpy as np

from akpca._base.arrays import Floats
from akpca._core.kernels import Kernel

_HIDING_RATIO = 1e10  # beside a variance so much larger, a small one has too few digits left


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
        "another, so the components mean little. Lower gamma, or fit again with gamma='median'."
    )


def hides_components(diagonal: Floats, size: float) -> bool:
    """Whether rounding errors from a squared length of `size` swamp typical kernel values."""
    return len(diagonal) >= 5 and bool(0 < _HIDING_RATIO * np.median(diagonal) < size)
