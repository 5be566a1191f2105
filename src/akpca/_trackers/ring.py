"""The window: a ring buffer of rows, with their weights and their products with the mean."""

import math

import numpy as np

from akpca._arrays import Floats, Indices, aligned_zeros
from akpca._kernels import Kernel
from akpca._state import State, StateReader

_HALF_LIVES_KEPT = 60  # an older row weighs less than rounding


class Ring:
    """Slots fill from 0 upwards, so the first `count` are the ones in use."""

    def __init__(self, kernel: Kernel, window: int, half_life: float | None) -> None:
        self.kernel = kernel
        self.capacity = int(window)
        self.log_decay = 0.0
        if half_life is not None:
            self.capacity = math.ceil(min(window, _HALF_LIVES_KEPT * half_life))
            self.log_decay = -math.log(2) / float(half_life)
        self.count = 0
        self.cursor = 0  # the slot that the next row takes
        n_features = len(kernel.anchor)
        self.slots = np.zeros((self.capacity, n_features))
        # The scaled rows again, feature by feature, as the compiled loop reads them.
        self.columns = aligned_zeros(n_features, self.capacity)
        # The weights, mean products and diagonal, then the compiled loop's working space.
        self.ledger = aligned_zeros(7, self.capacity)

    @property
    def rows(self) -> Floats:
        return self.slots[: self.count]

    @property
    def weights(self) -> Floats:
        return self.ledger[0, : self.count]

    @property
    def mean_products(self) -> Floats:
        return self.ledger[1, : self.count]

    @property
    def diagonal(self) -> Floats:
        return self.ledger[2, : self.count]

    @property
    def total_variance(self) -> float:
        return float(self.weights @ (self.diagonal - self.mean_products))

    def next_slots(self, n_rows: int) -> Indices:
        return (self.cursor + np.arange(n_rows)) % self.capacity

    def oldest_first(self) -> Floats:
        return np.roll(self.rows, -self.cursor, axis=0)

    def advance(self, n_rows: int) -> None:
        self.cursor = (self.cursor + n_rows) % self.capacity
        self.count = min(self.count + n_rows, self.capacity)

    def push(self, rows: Floats) -> None:
        """Store at most `capacity` rows and reweigh. The caller renews the kernel products."""
        slots = self.next_slots(len(rows))
        self.slots[slots] = rows
        self.columns[:, slots] = self.kernel.scaled(rows).T
        self.advance(len(rows))
        ages = (self.cursor - 1 - np.arange(self.count)) % self.capacity
        weights = np.exp(self.log_decay * ages)
        self.weights[:] = weights / weights.sum()

    def use_kernel(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.columns[:, : self.count] = kernel.scaled(self.rows).T

    def export(self) -> State:
        return {
            "rows": self.rows.copy(),
            "cursor": self.cursor,
            "weights": self.weights.copy(),
            "mean_products": self.mean_products.copy(),
            "diagonal": self.diagonal.copy(),
        }

    def restore(self, state: StateReader) -> None:
        rows = state.array("rows", None, self.slots.shape[1])
        state.require(0 < len(rows) <= self.capacity, "rows", "within the window")
        self.count = len(rows)
        self.cursor = state.integer("cursor", 0, self.capacity - 1)
        state.require(self.count in (self.capacity, self.cursor), "cursor", "after the last row")
        self.rows[:] = rows
        self.use_kernel(self.kernel)
        self.weights[:] = state.array("weights", self.count)
        valid = (self.weights > 0).all() and abs(self.weights.sum() - 1) < 1e-6
        state.require(valid, "weights", "positive, with a sum of 1")
        self.mean_products[:] = state.array("mean_products", self.count)
        self.diagonal[:] = state.array("diagonal", self.count)
