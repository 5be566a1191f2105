"""Warnings for a summary whose components are not what was asked for."""

import numpy as np

from akpca._core.caveats import hides_components, narrow_kernel
from akpca._core.landmarks.summary import Summary


def find_caveat(summary: Summary, wanted: int | float, n_landmarks: int) -> str | None:
    kernel, sample, variance = summary.span.kernel, summary.sample, summary.moments.total_variance
    if narrow := narrow_kernel(kernel, sample.shares, variance, np.inf):
        return narrow
    if not kernel.is_radial and hides_components(
        kernel.diagonal(kernel.lift(sample.rows)), variance
    ):
        return (
            "Some rows lie so far from the rest that they hide the other components. "
            "Remove or clip such rows, or use kernel='rbf'."
        )
    if wanted >= n_landmarks == len(summary.span):
        return (
            f"{n_landmarks:,} landmarks give at most {n_landmarks - 1:,} components, so the last "
            f"{wanted - n_landmarks + 1:,} of n_components={wanted} are zero. Raise n_landmarks."
        )
    held = 1 - summary.moments.missed_share
    if wanted >= 1 or held >= wanted:
        return None
    return (
        f"The landmarks span {held:.1%} of the variance, less than n_components={wanted} asks for, "
        "so all their components are kept. Raise n_landmarks, or ask for a smaller share."
    )
