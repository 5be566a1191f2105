"""Calling the compiled loop, and giving it kernel values if that is quicker."""

import numpy as np

from akpca._base.arrays import Floats, Numbers, as_floats
from akpca._base.threads import one_blas_thread
from akpca._core import native
from akpca._core.kernels import GIVEN, Kernel
from akpca._core.window.buffers import Buffers, cache_length
from akpca._core.window.state import Window

# From this width on, one matrix product for several rows beats the loop's own kernel rows.
_WIDE = 192
_SMALLEST_BATCH, _LARGEST_BATCH = 16, 128
_LONGEST_RUN = 1024  # rows, so that Ctrl-C acts soon and converted rows take little memory


def run_rows(
    buffers: Buffers, like: Window, rows: Numbers, results: Floats, tol: float, earliest: int
) -> None:
    """Score and learn one or more of the first `rows`. The buffers say how many.

    `results` gets the scores, T² and SPE of each. From row `earliest` of the stream on, the loop
    stops when its accumulated error passes `tol`.
    """
    kernel, given = like.kernel, None
    rows = as_floats(rows[:_LONGEST_RUN])
    if _is_given(kernel):
        # Values computed ahead are wasted if the loop stops, so take no more than it lately has.
        n_steps = max(buffers.progress["n_steps"][0], 1)
        size = min(len(rows), n_steps, _LARGEST_BATCH, like.capacity)
        if kernel.branch == GIVEN or size >= _SMALLEST_BATCH:
            rows = rows[:size]
            given = _kernel_rows(buffers.as_stored(like).window, rows)
        else:
            rows = rows[:_SMALLEST_BATCH]
    if not rows.flags.aligned:
        rows = rows.copy()
    native.engine.run_rows(
        native.instruction_set,
        buffers.handle,
        rows,
        kernel.rescale(rows),
        given,
        results,
        tol,
        earliest,
    )


def can_cache(window: Window, n_bytes: float) -> bool:
    """Only the loop's own values of a radial kernel can be computed again to the last digit."""
    is_own = window.kernel.is_radial and not _is_given(window.kernel)
    fits = 8 * cache_length(window.capacity) <= n_bytes
    return is_own and fits and native.instruction_set is not None


def _is_given(kernel: Kernel) -> bool:
    return kernel.branch == GIVEN or (len(kernel.anchor) >= _WIDE and kernel.uses_products)


@one_blas_thread()
def _kernel_rows(window: Window, rows: Floats) -> Floats:
    """Each row's kernel values and its leaver's, with the window once it has entered."""
    kernel, slots = window.kernel, window.next_slots(len(rows))
    probes = np.repeat(rows, 2, axis=0)
    probes[1::2][slots < len(window)] = window.rows[slots[slots < len(window)]]
    lifted = kernel.lift(probes)
    values = np.zeros((len(probes), min(len(window) + len(rows), window.capacity)))
    values[:, : len(window)] = kernel.block(lifted, kernel.lift(window.rows))
    entered = np.repeat(np.tri(len(rows), dtype=bool), 2, axis=0)
    values[:, slots] = np.where(entered, kernel.block(lifted, lifted[::2]), values[:, slots])
    return values
