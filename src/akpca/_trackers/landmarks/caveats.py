"""The states of a summary in which its components are not what was asked for."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from akpca._trackers.caveats import narrow_kernel
from akpca._trackers.landmarks.summary import Summary


def find_caveat(summary: Summary, wanted: int | float) -> str | None:
    return _narrow_kernel(summary) or _hiding_outlier(summary) or _share_missed(summary, wanted)


def _narrow_kernel(summary: Summary) -> str | None:
    shares = summary.sample.shares
    if shares.max() > 0.5:  # one row is most of the history, so there are no pairs to judge by
        return None
    as_window: Any = SimpleNamespace(
        kernel=summary.span.kernel,
        count=len(shares),
        capacity=np.inf,
        weights=shares,
        total_variance=summary.moments.total_variance,
    )
    return narrow_kernel(as_window)


def _hiding_outlier(summary: Summary) -> str | None:
    kernel, rows = summary.span.kernel, summary.sample.rows
    if kernel.is_radial or len(rows) < 5:
        return None
    if (
        not 0
        < 1e10 * np.median(kernel.diagonal(kernel.lift(rows)))
        < summary.moments.total_variance
    ):
        return None
    return (
        "Some rows lie so far from the rest that they hide the other components. "
        "Remove or clip such rows, or use kernel='rbf'."
    )


def _share_missed(summary: Summary, wanted: int | float) -> str | None:
    held = 1 - summary.moments.missed_share
    if wanted >= 1 or held >= wanted:
        return None
    return (
        f"The landmarks span {held:.1%} of the variance, less than n_components={wanted} asks for, "
        "so all their components are kept. Raise n_landmarks, or ask for a smaller share."
    )
