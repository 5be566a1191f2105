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
from akpca._core.kernels import Lifted
from akpca._core.ritz import Directions, Ritz, centred_scores
from akpca._core.tiles import gram_product
from akpca._core.window.state import Window, WindowState

_ROWS_PER_STRIP = 256  # a strip then costs as much as 128 kernel rows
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
    def begin(cls, state: WindowState, n_wanted: int, *, spread: bool) -> Self:
        count = max(n_wanted + _CORRECTED_SPARES, _FEWEST_CORRECTED)
        window, components = state.window, state.basis.components(count)
        n_strips = max(len(window) // _ROWS_PER_STRIP, 1) if spread else 1
        stays = np.ones(window.capacity, dtype=bool)
        stays[window.next_slots(n_strips + 1 if n_strips > 1 else 0)] = False
        stays = stays[: len(window)]

        residuals = window.weights * centred_scores(components.scores, window.weights)
        residuals -= state.basis.variances[:count, None] * components.coefficients
        lengths = state.products.lengths(residuals * stays)
        residuals = np.ascontiguousarray(residuals[lengths > 0][:, stays])
        residuals /= lengths[lengths > 0, None]
        return cls(np.flatnonzero(stays), residuals, np.zeros_like(residuals), n_strips)

    @property
    def can_wait(self) -> bool:
        return self.n_strips > 1 and self.strips_done < self.n_strips

    def advance(self, window: Window) -> Self:
        """Do one more strip. Strips widen down the triangle, so that all have the same area."""
        lifted = self._lift(window)
        start, stop = (
            round(len(lifted) * (1 - math.sqrt(1 - done / self.n_strips)))
            for done in (self.strips_done, self.strips_done + 1)
        )
        product = gram_product(window.kernel, self.residuals, lifted, strip=slice(start, stop))
        product += self.product
        return replace(self, product=product, strips_done=self.strips_done + 1, lifted=lifted)

    def with_product(self, product: Floats) -> Self:
        """For a pass that has been made at once, elsewhere."""
        return replace(self, product=product, strips_done=self.n_strips)

    def directions(self, window: Window) -> Directions:
        """Complete the pass, and give the residuals with their scores on the window as it is."""
        polish = self
        while polish.strips_done < polish.n_strips:
            polish = polish.advance(window)
        coefficients, scores = np.zeros((2, len(self.residuals), len(window)))
        coefficients[:, self.staying] = self.residuals
        scores[:, self.staying] = polish.product
        arrived = np.delete(np.arange(len(window)), self.staying)
        if len(arrived):
            kernel, stayers = window.kernel, self._lift(window)
            probes = kernel.lift(window.rows[arrived])
            scores[:, arrived] = gram_product(kernel, self.residuals, stayers, probes)
        return Directions(coefficients, scores)

    def check(self) -> None:
        require(self.strips_done <= self.n_strips <= len(self.staying), "too many strips")

    def _lift(self, window: Window) -> Lifted:
        return self.lifted or window.kernel.lift(window.rows[self.staying])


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
