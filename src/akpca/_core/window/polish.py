"""Polishing: one pass over the Gram matrix that corrects the components.

The residual R = p∘Pc − A diag(λ) says where the components fall short. Extending the basis by it
needs K R, which is the pass. In a large window it is cut into strips, one for each arriving row,
so that no row waits long. R is zero on the slots that those rows will take, and so remains the
same feature-space vector while the window slides.
"""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from akpca._base.arrays import Floats, Indices
from akpca._base.constraints import Count, Mark, Within, require
from akpca._base.threads import one_blas_thread
from akpca._core import native
from akpca._core.kernels import Lifted
from akpca._core.ritz import Directions, Ritz, centred_scores, rounding_lengths
from akpca._core.tiles import gram_product
from akpca._core.window.buffers import Buffers
from akpca._core.window.state import Window, WindowState

# More strips would shorten the slowest call, but the correction would come later and do less.
_ROWS_PER_STRIP = 256
# Correcting the last spare components too takes a fifth longer, and makes the wanted no better.
_CORRECTED_SPARES, _FEWEST_CORRECTED = 2, 12


@dataclass(frozen=True, eq=False)
class Polish:
    """A pass under way, over the rows that stay in the window until it ends."""

    staying: Annotated[Indices, "staying", Within(0)]
    residuals: Annotated[Floats, "residuals", "staying"]
    product: Annotated[Floats, "residuals", "staying"]  # with K, over the strips done
    n_strips: Annotated[int, Within(1)]
    strips_done: Count = 0
    lifted: Annotated[Lifted | None, Mark.UNSAVED] = None  # the rows that stay

    @classmethod
    def begin(cls, buffers: Buffers, window: Window, n_wanted: int, *, spread: bool) -> Self:
        n_strips = max(len(window) // _ROWS_PER_STRIP, 1) if spread else 1
        stays = np.ones(window.capacity, dtype=bool)
        stays[window.next_slots(n_strips if n_strips > 1 else 0)] = False
        staying = np.flatnonzero(stays[: len(window)])

        count = min(max(n_wanted + _CORRECTED_SPARES, _FEWEST_CORRECTED), len(buffers.variances))
        if native.instruction_set is None:
            residuals = _find_residuals(buffers.view(window), count, staying)
        else:
            residuals = np.empty((count, len(staying)))
            native.engine.find_residuals(native.instruction_set, buffers.handle, staying, residuals)
        return cls(staying, residuals, np.zeros_like(residuals), n_strips)

    @property
    def is_done(self) -> bool:
        return self.strips_done == self.n_strips

    def advance(self, buffers: Buffers, window: Window) -> Self:
        """Do one more strip. Strips widen down the triangle, so that all have the same area."""
        start, stop = (
            round(len(self.staying) * (1 - math.sqrt(1 - done / self.n_strips)))
            for done in (self.strips_done, self.strips_done + 1)
        )
        product, lifted = self.product.copy(), None
        if len(buffers.cache):
            strip = self.staying, self.residuals, start, stop
            native.engine.multiply_by_cache(native.instruction_set, buffers.handle, *strip, product)
        else:
            lifted = self._lift(window)
            with one_blas_thread():
                product += gram_product(
                    window.kernel, self.residuals, lifted, None, slice(start, stop)
                )
        return replace(self, product=product, strips_done=self.strips_done + 1, lifted=lifted)

    @one_blas_thread()
    def scores_on_arrivals(self, window: Window) -> Floats:
        """The residuals' scores on the rows that have come since the polish began."""
        kernel, arrived = window.kernel, np.delete(np.arange(len(window)), self.staying)
        if not len(arrived):
            return np.zeros((len(self.residuals), 0))
        probes = kernel.lift(window.rows[arrived])
        return gram_product(kernel, self.residuals, self._lift(window), probes)

    def directions(self, window: Window) -> Directions:
        """The residuals of a finished pass, with their scores on the window as it is."""
        coefficients, scores = np.zeros((2, len(self.residuals), len(window)))
        coefficients[:, self.staying] = self.residuals
        scores[:, self.staying] = self.product
        scores[:, np.delete(np.arange(len(window)), self.staying)] = self.scores_on_arrivals(window)
        return Directions(coefficients, scores)

    def check(self) -> None:
        require(self.strips_done <= self.n_strips <= len(self.staying), "too many strips")
        require((np.diff(self.staying) > 0).all(), "the rows that stay should be in order")

    def _lift(self, window: Window) -> Lifted:
        return self.lifted or window.kernel.lift(window.rows[self.staying])


@one_blas_thread()
def _find_residuals(state: WindowState, count: int, staying: Indices) -> Floats:
    """Of the leading components, on the rows that stay. Each has unit length, or is zero."""
    weights, components = state.window.weights, state.basis.components(count)
    whole = weights * centred_scores(components.scores, weights)
    whole -= state.basis.variances[:count, None] * components.coefficients
    residuals, products = whole.take(staying, axis=1), state.products
    lengths = rounding_lengths(residuals, products.diagonal[staying], products.magnitude)
    return residuals / np.where(lengths > 0, lengths, 1.0)[:, None]


def deficit_before(mixing: Floats, ritz: Ritz, n_wanted: int, n_tracked: int) -> float:
    """A guess, for the schedule, at the deficit that the components had before a polish.

    `mixing` weighs the polish's directions into those components. Their covariance with the rest
    of its span is the residual. All that lies outside the components is taken to have the
    variance of the last one tracked, which errs on the high side.
    """
    coordinates = mixing @ ritz.metric @ ritz.mixing.T
    images = coordinates * ritz.variances
    inside = images @ coordinates.T
    coupling = images - inside @ coordinates
    outside = ritz.variances[n_tracked - 1] if len(ritz.variances) >= n_tracked else 0.0
    model = np.block([[inside, coupling], [coupling.T, outside * np.eye(len(ritz.variances))]])
    held = inside.diagonal()[:n_wanted].sum()
    if not held > 0:
        return 0.0
    modelled = 1 - held / np.linalg.eigvalsh(model)[::-1][:n_wanted].sum()
    gained = 1 - held / ritz.variances[:n_wanted].sum()
    return float(np.clip(max(2 * modelled, gained), 0.0, 1.0))
