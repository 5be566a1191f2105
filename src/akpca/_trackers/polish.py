"""Polishing: one pass over the Gram matrix that corrects the components and estimates their error.

The residual R = p∘Pc − A diag(λ) says where the components fall short. Rayleigh-Ritz on [A, R]
needs K R, which is the pass. In a large window it is cut into strips, one for each arriving row,
so that no row waits long. R is zero on the slots that those rows will take, and so remains the
same feature-space vector while the window slides.
"""

import math
from typing import Self

import numpy as np

from akpca._arrays import Floats, Numbers
from akpca._state import State, StateReader
from akpca._trackers.gram import add_strip
from akpca._trackers.ring import Ring
from akpca._trackers.ritz import Directions, Ritz, centred_scores

_ROWS_PER_STRIP = 256  # a strip then costs as much as 128 kernel rows


def residuals(components: Directions, variances: Floats, weights: Floats) -> Floats:
    spread = centred_scores(components.scores, weights)
    return weights * spread - variances[:, None] * components.coefficients


class Polish:
    """A pass under way, over the rows that stay in the window until it ends."""

    def __init__(self, ring: Ring, staying: Numbers, vectors: Floats, n_strips: int) -> None:
        self._ring = ring
        self._staying = staying.astype(np.intp)
        self._rows = ring.kernel.lift(ring.rows[self._staying])
        self._vectors = vectors
        self._product = np.zeros_like(vectors)
        self._n_strips = n_strips
        self._strips_done = 0

    @classmethod
    def begin(cls, ring: Ring, residuals: Floats, *, spread: bool) -> Self:
        n_strips = ring.count // _ROWS_PER_STRIP if spread else 0
        stays = np.ones(ring.capacity, dtype=bool)
        stays[ring.next_slots(n_strips + 1 if n_strips > 1 else 0)] = False
        staying = np.flatnonzero(stays[: ring.count])
        vectors = residuals[:, staying]
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
        vectors = vectors[lengths > 0] / lengths[lengths > 0, None]
        return cls(ring, staying, np.ascontiguousarray(vectors), max(n_strips, 1))

    @property
    def is_spread(self) -> bool:
        return self._n_strips > 1

    @property
    def is_complete(self) -> bool:
        return self._strips_done == self._n_strips

    def advance(self) -> None:
        """Do one strip. Strips widen down the triangle, so that all have the same area."""
        start, stop = (
            round(len(self._rows) * (1 - math.sqrt(1 - done / self._n_strips)))
            for done in (self._strips_done, self._strips_done + 1)
        )
        add_strip(self._ring.kernel, self._rows, self._vectors, self._product, slice(start, stop))
        self._strips_done += 1

    def directions(self) -> Directions:
        """Complete the pass, and give the residuals with their scores on the window as it is."""
        while not self.is_complete:
            self.advance()
        ring = self._ring
        coefficients, scores = np.zeros((2, len(self._vectors), ring.count))
        coefficients[:, self._staying] = self._vectors
        scores[:, self._staying] = self._product
        arrived = np.delete(np.arange(ring.count), self._staying)
        if len(arrived):
            values = ring.kernel.block(ring.kernel.lift(ring.rows[arrived]), self._rows)
            scores[:, arrived] = self._vectors @ values.T
        return Directions(coefficients, scores)

    def export(self) -> State:
        return {
            "staying": self._staying.astype(np.float64),
            "vectors": self._vectors.copy(),
            "product": self._product.copy(),
            "n_strips": self._n_strips,
            "strips_done": self._strips_done,
        }

    @classmethod
    def restore(cls, state: StateReader, ring: Ring) -> Self:
        staying = state.array("staying", None)
        valid = len(staying) and np.isin(staying, np.arange(ring.count)).all()
        state.require(valid and (np.diff(staying) > 0).all(), "staying", "slots of the window")
        vectors = state.array("vectors", None, len(staying))
        polish = cls(ring, staying, vectors, state.integer("n_strips", 1, ring.count))
        polish._product = state.array("product", *vectors.shape)
        polish._strips_done = state.integer("strips_done", 0, polish._n_strips)
        return polish


def estimated_deficit(before: Floats, ritz: Ritz, n_wanted: int, n_tracked: int) -> float:
    """The deficit that the components had before a polish.

    `before` weighs the polish's directions into those components. Their covariance with the rest
    of its span is the residual. All that lies outside the components is taken to have the
    variance of the last one tracked, which errs on the high side.
    """
    coordinates = before @ ritz.metric @ ritz.mixing.T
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
