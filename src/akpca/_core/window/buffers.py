"""The records that the compiled loop takes. `native/module.cpp` reads them by position."""

from typing import Any, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Floats, aligned_zeros
from akpca._core.ritz import Directions
from akpca._core.window.state import Basis, Products, Window, WindowState

# What the loop leaves to the NumPy stages. Until that is done, the mixing is out of date.
NOTHING, SOLVE, REBUILD = range(3)
_PANEL = 16  # rows, as in native/engine.h
_NO_CACHE = np.zeros((0, 0))

_PROGRESS = np.dtype(
    [
        ("n_seen", np.int64),
        ("unfinished", np.int64),
        ("accumulated_error", np.float64),  # a guess at the deficit added since the last polish
        ("n_rows", np.int64),
        ("next_slot", np.int64),
        ("n_steps", np.int64),  # since the last solve in NumPy
        ("magnitude", np.float64),
        ("n_cached", np.int64),  # of the latest rows, whose kernel values are in `gram`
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
    panels: Floats  # the scaled rows again: 16 at a time, feature by feature
    # Weights, products with the mean, the diagonal, four vectors of working space, coefficients and
    # scores. There is one direction more than components: the room for an arrival.
    vectors: Floats
    mixing: Floats
    variances: Floats
    gram: Floats  # the cache, or empty
    kernel: KernelSettings
    log_decay: float
    rebuild_ratio: float
    n_tracked: int

    @classmethod
    def of(cls, state: WindowState, n_tracked: int, error: float, old: Self | None = None) -> Self:
        """A copy of the state. It takes over the rows of `old` buffers, if it is a view of them."""
        window, products, basis = state
        kernel, n_rows, rank = window.kernel, len(window), len(basis.variances)
        padded = -(-window.capacity // _PANEL) * _PANEL
        gram, n_cached = _NO_CACHE if old is None else old.gram, 0
        if old is not None and window.rows.base is old.rows:
            rows, panels, n_cached = old.rows, old.panels, old.progress["n_cached"][0]
        else:
            rows = np.zeros((window.capacity, window.rows.shape[1]))
            rows[:n_rows] = window.rows
            panels = aligned_zeros(1, padded * rows.shape[1]).reshape(-1, rows.shape[1], _PANEL)
            panel, place = np.divmod(np.arange(n_rows), _PANEL)
            panels[panel, :, place] = kernel.rescale(window.rows)

        vectors = aligned_zeros(2 * (rank + 1) + 7, padded)
        vectors[:3, :n_rows] = window.weights, products.with_mean, products.diagonal
        mixing, width = np.zeros((rank, rank + 1)), basis.mixing.shape[1]
        mixing[:, :width] = basis.mixing
        for start, values in zip((7, 8 + rank), basis.directions, strict=True):
            vectors[start : start + width, :n_rows] = values
        counters = n_rows, window.next_slot, 0, products.magnitude, n_cached
        return cls(
            np.array([(window.n_seen, NOTHING, error, *counters)], _PROGRESS),
            *(rows, panels, vectors, mixing, np.array(basis.variances), gram),
            KernelSettings(
                kernel.branch, kernel.gamma, kernel.degree, kernel.coef0, np.array(kernel.anchor)
            ),
            window.log_decay,
            float(products.rebuild_ratio),
            int(n_tracked),
        )

    def with_cache(self, is_wanted: bool) -> Self:
        if is_wanted == bool(len(self.gram)):
            return self
        self.progress["n_cached"] = 0
        return self._replace(gram=np.zeros((len(self.rows),) * 2) if is_wanted else _NO_CACHE)

    def view(self, like: Window) -> WindowState:
        """The state that the buffers hold now. It is valid until the loop runs again."""
        n_seen, _, _, n_rows, next_slot, _, magnitude, _ = self.progress.item()
        rows, vectors, rank = self.rows[:n_rows], self.vectors[:, :n_rows], len(self.variances)
        weights, with_mean, diagonal = vectors[0], vectors[1], vectors[2]
        return WindowState(
            Window(like.kernel, like.capacity, like.half_life, n_seen, next_slot, rows, weights),
            Products(with_mean, diagonal, magnitude, self.rebuild_ratio),
            Basis(
                Directions(vectors[7 : 8 + rank], vectors[8 + rank :]), self.mixing, self.variances
            ),
        )
