"""The tracked components, and the block step that carries them into the next window."""

import numpy as np

from akpca._arrays import Floats, aligned_zeros
from akpca._state import State, StateReader
from akpca._trackers.ring import Ring
from akpca._trackers.ritz import Directions, Ritz, rayleigh_ritz, steady_signs


def spare_components(n_wanted: int, *, easy: bool = False) -> int:
    """How many to track beyond those wanted, as room for the ones that are about to rise."""
    return max(15 - n_wanted, 5 + n_wanted // 16) + (0 if easy else 8)


class Basis:
    """Stored directions, and the `mixing` that turns them into orthonormal components.

    There is one more stored direction than components: the row step's room for an arriving row.
    Their coefficients have about unit length, so that all carry the same rounding.
    """

    def __init__(self, ring: Ring, n_wanted: int) -> None:
        self.ring = ring
        self.set_room(n_wanted, easy=False)
        self.coefficients = aligned_zeros(self.n_tracked + 1, ring.capacity)
        self.scores = aligned_zeros(self.n_tracked + 1, ring.capacity)
        self.mixing = np.zeros((0, 1))
        self.variances = np.zeros(0)

    @property
    def stored(self) -> Directions:
        used = np.s_[: self.mixing.shape[1], : self.ring.count]
        return Directions(self.coefficients[used], self.scores[used])

    def set_room(self, n_wanted: int, *, easy: bool) -> None:
        """Track fewer or more components from the next solve on."""
        self.n_tracked = min(n_wanted + spare_components(n_wanted, easy=easy), self.ring.capacity)

    def components(self, count: int | None = None) -> Directions:
        return self.stored.mixed(self.mixing[:count])

    def adopt(self, components: Directions, variances: Floats, previous: Floats | None) -> None:
        """Store new components, with signs that follow the `previous` ones' scores."""
        rank = min(len(variances), self.n_tracked)
        components = Directions(components.coefficients[:rank], components.scores[:rank])
        lengths = components.lengths()[:, None]
        signs = steady_signs(components.scores, self.ring.weights, previous)
        self.mixing = np.eye(rank, rank + 1) * signs * lengths
        self.variances = np.array(variances[:rank])
        for target, source in zip(self.stored, components, strict=True):
            np.multiply(source, 1 / lengths, out=target[:rank])
            target[rank] = 0.0

    def solve(self, magnitude: float, extra: Directions | None = None) -> tuple[Ritz, Floats]:
        """Rayleigh-Ritz on the stored directions and `extra`.

        Returns the solution, and the former components as weights on the same directions.
        """
        ring = self.ring
        span = self.stored if extra is None else self.stored.joined(extra)
        span = span.centred(ring.weights, ring.mean_products)
        before = np.zeros((len(self.mixing), len(span.scores)))
        before[:, : self.mixing.shape[1]] = self.mixing
        ritz = rayleigh_ritz(span, ring.weights, magnitude)
        components = span.mixed(ritz.mixing[: self.n_tracked])
        self.adopt(components, ritz.variances, before @ span.scores)
        return ritz, before

    def exchange(self, rows: Floats) -> Directions:
        """Let `rows` replace the oldest. Returns their directions, for `solve` to extend by."""
        ring, kernel = self.ring, self.ring.kernel
        slots = ring.next_slots(len(rows))
        leaving = slots[slots < ring.count]
        old_rows, old_weights = ring.rows[leaving], ring.weights.copy()
        ring.push(rows)
        window = kernel.lift(ring.rows)
        old = kernel.block(kernel.lift(old_rows), window)
        new = kernel.block(kernel.lift(rows), window)

        coefficients, scores = self.stored
        scores -= coefficients[:, leaving] @ old
        coefficients[:, leaving] = 0.0
        scores[:, slots] = coefficients @ new.T

        # The rows that stay all lose the same share of their weight.
        stayer = ring.cursor if ring.count == ring.capacity else 0
        products = ring.mean_products
        products -= old_weights[leaving] @ old
        products *= ring.weights[stayer] / old_weights[stayer]
        products += ring.weights[slots] @ new
        products[slots] = new @ ring.weights
        ring.diagonal[slots] = new[np.arange(len(rows)), slots]

        arrivals = np.zeros_like(new)
        arrivals[np.arange(len(rows)), slots] = 1.0
        return Directions(arrivals, new)

    def export(self) -> State:
        return {
            "n_tracked": self.n_tracked,
            "coefficients": self.stored.coefficients.copy(),
            "scores": self.stored.scores.copy(),
            "mixing": self.mixing.copy(),
            "variances": self.variances.copy(),
        }

    def restore(self, state: StateReader) -> None:
        self.n_tracked = state.integer("n_tracked", 1, len(self.coefficients) - 1)
        self.variances = state.array("variances", None)
        rank = len(self.variances)
        valid = rank <= self.n_tracked and (self.variances > 0).all()
        state.require(valid, "variances", "positive, and one for each component")
        self.mixing = state.array("mixing", rank, rank + 1)
        self.stored.coefficients[:] = state.array("coefficients", rank + 1, self.ring.count)
        self.stored.scores[:] = state.array("scores", rank + 1, self.ring.count)
