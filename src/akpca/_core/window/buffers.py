"""The records that the compiled loop takes. Defining them needs no Numba, which is slow to load."""

from typing import Any, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Floats, aligned_zeros
from akpca._core.ritz import Directions
from akpca._core.window.state import Basis, Products, Window, WindowState

# What the loop leaves to the NumPy stages. Until that is done, the mixing is out of date.
NOTHING, SOLVE, REBUILD = range(3)

_PROGRESS = np.dtype(
    [
        ("n_seen", np.int64),
        ("unfinished", np.int64),
        ("accumulated_error", np.float64),  # a guess at the deficit added since the last polish
        ("n_rows", np.int64),
        ("next_slot", np.int64),
        ("n_steps", np.int64),  # since the last solve in NumPy
        ("magnitude", np.float64),
    ]
)


class Batch(NamedTuple):
    """One call's rows, what to do with them, and room for the answers."""

    rows: Floats
    points: Floats  # the rows, scaled
    given: Floats  # for each row, its kernel values and its leaver's; or empty, to compute them
    results: Floats  # for each row, its scores, T² and SPE
    tol: float
    earliest_polish_at: int


class KernelSettings(NamedTuple):
    branch: int
    gamma: float
    degree: int
    coef0: float
    anchor: Floats


class Buffers(NamedTuple):
    """A `WindowState` with room for a whole window, which the loop changes in place.

    The counters are here too, and Python cannot interrupt compiled code. So whenever Python
    looks, the buffers hold a whole number of rows.
    """

    progress: Any  # one record of _PROGRESS
    rows: Floats
    columns: Floats  # the scaled rows again, feature by feature
    weights: Floats
    with_mean: Floats
    diagonal: Floats
    coefficients: Floats  # one direction more than components: the room for an arrival
    scores: Floats
    mixing: Floats
    variances: Floats
    work: Floats  # four vectors
    kernel: KernelSettings
    log_decay: float
    rebuild_ratio: float
    n_tracked: int

    @classmethod
    def of(cls, state: WindowState, n_tracked: int, error: float, old: Self | None = None) -> Self:
        """A copy of the state. It takes over the rows of `old` buffers, if it is a view of them."""
        window, products, basis = state
        kernel, n_rows, rank = window.kernel, len(window), len(basis.variances)
        if old is not None and window.rows.base is old.rows:
            rows, columns = old.rows, old.columns
        else:
            rows = np.zeros((window.capacity, window.rows.shape[1]))
            columns = aligned_zeros(*rows.shape[::-1])
            rows[:n_rows], columns[:, :n_rows] = window.rows, kernel.rescale(window.rows).T

        vectors = aligned_zeros(2 * (rank + 1) + 7, window.capacity)
        (weights, with_mean, diagonal), work = vectors[:3], vectors[3:7]
        coefficients, scores = vectors[7 : 8 + rank], vectors[8 + rank :]
        vectors[:3, :n_rows] = window.weights, products.with_mean, products.diagonal
        mixing, width = np.zeros((rank, rank + 1)), basis.mixing.shape[1]
        mixing[:, :width] = basis.mixing
        coefficients[:width, :n_rows], scores[:width, :n_rows] = basis.directions
        progress = window.n_seen, NOTHING, error, n_rows, window.next_slot, 0, products.magnitude
        return cls(
            np.array([progress], _PROGRESS),
            *(rows, columns, weights, with_mean, diagonal, coefficients, scores, mixing),
            np.array(basis.variances),
            work,
            KernelSettings(
                kernel.branch, kernel.gamma, kernel.degree, kernel.coef0, np.array(kernel.anchor)
            ),
            window.log_decay,
            float(products.rebuild_ratio),
            int(n_tracked),
        )

    def view(self, like: Window) -> WindowState:
        """The state that the buffers hold now. It is valid until the loop runs again."""
        n_seen, _, _, n_rows, next_slot, _, magnitude = self.progress.item()
        rows, weights = self.rows[:n_rows], self.weights[:n_rows]
        directions = Directions(self.coefficients[:, :n_rows], self.scores[:, :n_rows])
        return WindowState(
            Window(like.kernel, like.capacity, like.half_life, n_seen, next_slot, rows, weights),
            Products(
                self.with_mean[:n_rows], self.diagonal[:n_rows], magnitude, self.rebuild_ratio
            ),
            Basis(directions, self.mixing, self.variances),
        )
