"""The states of a summary in which its components cannot be trusted."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from akpca._trackers.caveats import narrow_kernel
from akpca._trackers.landmarks.summary import Summary


def caveat(summary: Summary) -> str | None:
    kernel, sample, total = summary.span.kernel, summary.sample, summary.moments.total_variance
    if kernel.is_radial:
        as_window: Any = SimpleNamespace(
            kernel=kernel,
            count=len(sample),
            capacity=np.inf,
            weights=sample.shares,
            total_variance=total,
        )
        return narrow_kernel(as_window) if sample.shares.max() < 0.5 else None
    typical = np.median(kernel.diagonal(kernel.lift(sample.rows)))
    if len(sample) < 5 or not 0 < 1e10 * typical < total:
        return None
    return (
        "Some rows lie so far from the rest that they hide the other components. "
        "Remove or clip such rows, or use kernel='rbf'."
    )
