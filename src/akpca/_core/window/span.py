"""Solving the window's components anew within their span, and that of a polish if there is one."""

from typing import Any, NamedTuple

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.threads import one_blas_thread
from akpca._core import native
from akpca._core.window import update
from akpca._core.window.buffers import Buffers
from akpca._core.window.polish import Polish, deficit_before
from akpca._core.window.state import Window

_WIDEST_COMPILED = 100  # directions. Past this, LAPACK is quicker.
_NO_POLISH = np.zeros(0, np.intp), np.zeros((0, 0)), np.zeros((0, 0)), None


class Solved(NamedTuple):
    buffers: Buffers  # new ones, with no accumulated error
    variances: Floats  # of every component in the span
    deficit_before: float  # a guess, after a polish
    is_consistent: bool
    is_aligned: bool = False  # whether the buffers' alignment has been carried over


def solve_span(
    buffers: Buffers, window: Window, polish: Polish | None, n_wanted: int, n_tracked: int
) -> Solved:
    """Keep up to `n_tracked` components. The polish must have finished its pass."""
    width = len(buffers.variances) + 1 + (len(polish.residuals) if polish else 0)
    if native.instruction_set is None or width > _WIDEST_COMPILED:
        return _solve_with_numpy(buffers, window, polish, n_wanted, n_tracked)

    extra: tuple[Any, ...] = _NO_POLISH
    if polish:
        on_arrivals = None if len(buffers.cache) else polish.scores_on_arrivals(window)
        extra = polish.staying, polish.residuals, polish.product, on_arrivals
    most = min(n_tracked, width)
    vectors, lengths, variances, alignment = answers = (
        buffers.blank_vectors(most),
        np.zeros(most),
        np.zeros(width),
        buffers.alignment.copy(),
    )
    n_found, deficit, is_consistent, is_aligned = native.engine.solve(
        native.instruction_set, buffers.handle, extra, n_wanted, answers
    )
    solved = buffers._replace(alignment=alignment)
    solved = solved.with_basis(vectors, lengths[:n_found], variances, n_tracked)
    return Solved(solved, variances[:n_found], deficit, bool(is_consistent), bool(is_aligned))


@one_blas_thread()
def _solve_with_numpy(
    buffers: Buffers, window: Window, polish: Polish | None, n_wanted: int, n_tracked: int
) -> Solved:
    before = buffers.view(window)
    if polish:
        before = update.extend(before, polish.directions(window))
    state, ritz = update.solve(before, n_tracked)
    deficit = (
        deficit_before(before.basis.mixing, ritz, n_wanted, buffers.n_tracked) if polish else 0.0
    )
    solved = Buffers.of(state, n_tracked, 0.0, buffers)
    return Solved(solved, ritz.variances, deficit, not state.is_inconsistent)
