"""The two states of a window in which its components cannot be trusted."""

import numpy as np

from akpca._trackers.ring import Ring


def narrow_kernel(ring: Ring) -> str | None:
    if not ring.kernel.is_radial or ring.count < 10:
        return None
    self_weight = float(ring.weights @ ring.weights)
    similarity = 1 - ring.total_variance / (1 - self_weight)  # of two different rows, on average
    # A window that has only begun to fill will find its neighbours later.
    neighbours = similarity * max(1 / self_weight, min(ring.capacity, 300))
    if neighbours > 0.5 or similarity > 0.01:
        return None
    return (
        f"The kernel is too narrow: with gamma={ring.kernel.gamma:.3g} hardly any row resembles "
        "another, so the components mean little. Lower gamma, or fit again with gamma='median'."
    )


def hiding_outlier(ring: Ring) -> str | None:
    if ring.kernel.is_radial or ring.count < 5:
        return None
    if not 0 < 1e10 * np.median(ring.diagonal) < ring.diagonal.max():
        return None
    return (
        "An outlier in the window is so large that it hides the other components until it leaves. "
        "Remove or clip such rows, or use kernel='rbf'."
    )
