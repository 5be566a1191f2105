"""A window and its components, as one value. Steps make a new one and never change the old."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Floats, Indices
from akpca._base.constraints import NOT_NEGATIVE, POSITIVE, Count, Within, require
from akpca._base.limits import MAX_WINDOW
from akpca._core.exact import Solution
from akpca._core.kernels import Kernel
from akpca._core.ritz import Directions, magnitude_of, rounding_lengths, steady_signs
from akpca._core.subspace import Subspace

_HALF_LIVES_KEPT = 60  # an older row weighs less than rounding
# κ may outgrow the variance this many times before its rounding calls for an exact solve.
REBUILD_RATIO = 1e6
_MOST_ASYMMETRY = 1e-9  # correct scores show about 1e-14


@dataclass(frozen=True, eq=False)
class Window:
    """A ring of rows. Slots fill from 0 upwards; then each row replaces the oldest."""

    kernel: Kernel
    capacity: Annotated[int, Within(2, MAX_WINDOW)]
    half_life: Annotated[float | None, Within(1)]
    n_seen: Count
    next_slot: Count
    rows: Annotated[Floats, "rows", "features"]
    weights: Annotated[Floats, "rows", POSITIVE]

    @classmethod
    def empty(cls, kernel: Kernel, length: int, half_life: float | None) -> Self:
        half_life = None if half_life is None else float(half_life)
        capacity = math.ceil(min(length, _HALF_LIVES_KEPT * (half_life or math.inf)))
        return cls(kernel, capacity, half_life, 0, 0, np.zeros((0, len(kernel.anchor))), np.ones(0))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def log_decay(self) -> float:
        return -math.log(2) / self.half_life if self.half_life else 0.0

    def next_slots(self, n_rows: int) -> Indices:
        return (self.next_slot + np.arange(n_rows)) % self.capacity

    def push(self, rows: Floats, n_skipped: int = 0) -> Self:
        """A window with the latest of these rows added. `n_skipped` rows came before them."""
        n_seen, rows = self.n_seen + n_skipped + len(rows), rows[-self.capacity :]
        held = np.empty((min(len(self) + len(rows), self.capacity), rows.shape[1]))
        held[: len(self)] = self.rows
        held[self.next_slots(len(rows))] = rows
        next_slot = (self.next_slot + len(rows)) % self.capacity
        ages = (next_slot - 1 - np.arange(len(held))) % self.capacity
        weights = np.exp(self.log_decay * ages)
        weights /= weights.sum()
        return replace(self, n_seen=n_seen, next_slot=next_slot, rows=held, weights=weights)

    def reanchor(self) -> Self:
        return replace(self, kernel=self.kernel.reanchor(self.rows, self.weights))

    def check(self) -> None:
        is_filling = 0 < len(self) == self.next_slot < self.capacity
        is_full = self.next_slot < len(self) == self.capacity
        require(is_filling or is_full, "next_slot should follow the last row")
        require(abs(self.weights.sum() - 1) < 1e-6, "weights should sum to 1")


@dataclass(frozen=True, eq=False)
class Basis:
    """Directions in feature space, and the `mixing` that turns them into the components.

    The directions have about unit `rounding_lengths`, so that all carry the same rounding.
    """

    directions: Directions
    mixing: Annotated[Floats, "tracked", "directions"]
    variances: Annotated[Floats, "tracked", POSITIVE]

    def components(self, count: int | None = None) -> Directions:
        return self.directions.mix(self.mixing[:count])

    def check(self) -> None:
        rank, width = self.mixing.shape
        is_shaped = len(self.directions.scores) == width == rank + 1
        require(is_shaped, "there should be one direction more than components")


@dataclass(frozen=True, eq=False)
class Products:
    """What is remembered of the window's Gram matrix."""

    with_mean: Annotated[Floats, "rows"]
    diagonal: Annotated[Floats, "rows"]
    magnitude: Annotated[float, NOT_NEGATIVE]  # the largest κ since the last exact solve
    rebuild_ratio: Annotated[float, POSITIVE]

    @classmethod
    def fresh(cls, with_mean: Floats, diagonal: Floats, weights: Floats) -> Self:
        magnitude = magnitude_of(diagonal, with_mean, weights)
        variance = float(weights @ (diagonal - with_mean))
        # A kernel that cannot be shifted may start past the ratio, where solving again is no help.
        ratio = magnitude / max(variance, 1e-18 * magnitude) if magnitude else 0.0
        return cls(with_mean, diagonal, magnitude, max(REBUILD_RATIO, 100 * ratio))

    def lengths(self, coefficients: Floats) -> Floats:
        return rounding_lengths(coefficients, self.diagonal, self.magnitude)


class WindowState(NamedTuple):
    window: Window
    products: Products
    basis: Basis

    def subspace(self, n_wanted: int) -> Subspace:
        """A snapshot, which shares nothing with this state."""
        window, products, basis = self
        components = basis.components(n_wanted)
        solution = Solution(
            components, basis.variances, n_wanted, products.with_mean, products.diagonal
        )
        return solution.subspace(window.kernel, window.rows.copy(), window.weights.copy())

    @property
    def total_variance(self) -> float:
        return float(self.window.weights @ (self.products.diagonal - self.products.with_mean))

    @property
    def lost_precision(self) -> bool:
        products, weights = self.products, self.window.weights
        means = float(weights @ products.diagonal), float(weights @ products.with_mean)
        return lost_precision(products.magnitude, products.rebuild_ratio, *means)

    @property
    def is_inconsistent(self) -> bool:
        """Whether the scores no longer belong to the coefficients: AᵀKA must be symmetric.

        When a component rests mostly on a row that leaves, scaling it back to unit length magnifies
        its rounding error. That can happen repeatedly, and only an exact solve undoes it.
        """
        metric = self.basis.directions.coefficients @ self.basis.directions.scores.T
        size = self.products.magnitude + np.abs(metric).max(initial=0.0)
        return bool(np.abs(metric - metric.T).max(initial=0.0) > _MOST_ASYMMETRY * size)


def lost_precision(magnitude: float, ratio: float, mean_diagonal: float, mean_norm: float) -> bool:
    """Whether rounding from large kernel values, past or present, threatens the variance."""
    variance, size = mean_diagonal - mean_norm, abs(mean_diagonal) + abs(mean_norm)
    return magnitude > max(min(ratio * variance, 10 * REBUILD_RATIO * size), 0.0)


def build_state(
    window: Window,
    products: Products,
    components: Directions,
    variances: Floats,
    previous: Floats | None,
) -> WindowState:
    """The state with these components, whose signs follow the `previous` ones' scores."""
    lengths = products.lengths(components.coefficients)
    signs = steady_signs(components.scores, window.weights, previous)
    basis = Basis(components.rescale(1 / lengths), np.diag(signs * lengths), variances)
    return WindowState(window, products, basis)
