"""The records that the compiled loop takes. `native/window_calls.h` reads them by position."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Floats, aligned_zeros
from akpca._core import native
from akpca._core.kernels import Kernel
from akpca._core.ritz import Directions
from akpca._core.window.state import Basis, Products, Window, WindowState

# What the loop leaves to the NumPy stages. Until that is done, the mixing is out of date.
NOTHING, SOLVE, REBUILD = range(3)
_PANEL = 16  # rows, as in native/engine.h
_N_LEADING = 7  # vectors, before the directions
_LEAVER = 4  # the vector in which a step leaves the scores of its centred leaver
_NO_CACHE, _NO_ALIGNMENT = np.zeros(0), np.zeros((3, 0))

_PROGRESS = np.dtype(
    [
        ("n_seen", np.int64),
        ("unfinished", np.int64),
        ("accumulated_error", np.float64),  # a guess at the deficit added since the last polish
        ("n_rows", np.int64),
        ("next_slot", np.int64),
        ("n_steps", np.int64),  # since the last solve in NumPy
        ("magnitude", np.float64),
        ("n_cached", np.int64),  # of the latest rows, whose kernel values are in the cache
    ]
)


def cache_length(capacity: int) -> int:
    """How many values the cache takes: half of the Gram matrix, in whole tiles."""
    padded = -(-capacity // _PANEL) * _PANEL
    return padded * (padded + _PANEL) // 2


class KernelSettings(NamedTuple):
    branch: int
    gamma: float
    degree: int
    coef0: float
    anchor: Floats
    offset: Floats
    scale: Floats

    @classmethod
    def of(cls, kernel: Kernel) -> Self:
        offset = np.zeros_like(kernel.anchor) if kernel.offset is None else kernel.offset
        scale = np.ones_like(kernel.anchor) if kernel.scale is None else kernel.scale
        vectors = (np.array(vector, np.float64) for vector in (kernel.anchor, offset, scale))
        return cls(kernel.branch, kernel.gamma, kernel.degree, kernel.coef0, *vectors)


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
    cache: Floats  # of the Gram matrix, or empty
    kernel: KernelSettings
    log_decay: float
    rebuild_ratio: float
    n_tracked: int
    # Of stable coordinates: the rotation, the shift, the glide, and the share of the leaver that
    # each coordinate has lost in an unfinished step.
    alignment: Floats = _NO_ALIGNMENT
    handle: Any = None  # by which the compiled code holds all of the above

    @classmethod
    def of(cls, state: WindowState, n_tracked: int, error: float, old: Self | None = None) -> Self:
        """A copy of the state. It takes over the rows of `old` buffers, if it is a view of them."""
        window, products, basis = state
        kernel, n_rows, rank = window.kernel, len(window), len(basis.variances)
        padded = -(-window.capacity // _PANEL) * _PANEL
        cache, n_cached = _NO_CACHE if old is None else old.cache, 0
        if old is not None and window.rows.base is old.rows:
            rows, panels, n_cached = old.rows, old.panels, old.progress["n_cached"][0]
        else:
            rows = np.zeros((window.capacity, window.rows.shape[1]))
            rows[:n_rows] = window.rows
            panels = aligned_zeros(1, padded * rows.shape[1]).reshape(-1, rows.shape[1], _PANEL)
            panel, place = np.divmod(np.arange(n_rows), _PANEL)
            panels[panel, :, place] = kernel.rescale(window.rows)

        vectors = aligned_zeros(_N_LEADING + 2 * (rank + 1), padded)
        vectors[:3, :n_rows] = window.weights, products.with_mean, products.diagonal
        mixing, width = np.zeros((rank, rank + 1)), basis.mixing.shape[1]
        mixing[:, :width] = basis.mixing
        for start, values in zip(
            (_N_LEADING, _N_LEADING + rank + 1), basis.directions, strict=True
        ):
            vectors[start : start + width, :n_rows] = values
        counters = n_rows, window.next_slot, 0, products.magnitude, n_cached
        return cls(
            np.array([(window.n_seen, NOTHING, error, *counters)], _PROGRESS),
            *(rows, panels, vectors, mixing, np.array(basis.variances), cache),
            KernelSettings.of(kernel),
            window.log_decay,
            float(products.rebuild_ratio),
            int(n_tracked),
        ).hold()

    def hold(self) -> Self:
        """The same with a handle, which is needed anew whenever a field is replaced."""
        return self._replace(handle=native.engine and native.engine.hold(*self[:-1]))

    def with_cache(self, is_wanted: bool) -> Self:
        if is_wanted == bool(len(self.cache)):
            return self
        self.progress["n_cached"] = 0
        length = cache_length(len(self.rows)) if is_wanted else 0
        return self._replace(cache=aligned_zeros(1, length)[0]).hold()

    def blank_vectors(self, rank: int) -> Floats:
        """Vectors for the same window, with room for `rank` components."""
        vectors = aligned_zeros(_N_LEADING + 2 * (rank + 1), self.vectors.shape[1])
        vectors[:3] = self.vectors[:3]
        return vectors

    def with_basis(
        self, vectors: Floats, lengths: Floats, variances: Floats, n_tracked: int
    ) -> Self:
        """The same window, with components that are the directions in `vectors` times `lengths`."""
        rank, progress = len(lengths), self.progress.copy()
        progress[["unfinished", "accumulated_error", "n_steps"]] = NOTHING, 0.0, 0
        return self._replace(
            progress=progress,
            vectors=vectors[: _N_LEADING + 2 * (rank + 1)],
            mixing=np.eye(rank, rank + 1) * lengths[:, None],
            variances=variances[:rank].copy(),
            n_tracked=n_tracked,
        ).hold()

    def downdated_part(self) -> Floats | None:
        """What an unfinished step has taken off the rows' stable scores. None if there is none."""
        progress = self.progress[0]
        if not progress["unfinished"]:
            return None
        return np.outer(self.vectors[_LEAVER, : progress["n_rows"]], self.alignment[-1])

    def view(self, like: Window) -> WindowState:
        """The state that the buffers hold now. It is valid until the loop runs again."""
        window, products, basis = self.as_stored(like)
        stored, scores = basis.directions
        centred = stored - stored.sum(axis=1, keepdims=True) * window.weights
        return WindowState(window, products, replace(basis, directions=Directions(centred, scores)))

    def as_stored(self, like: Window) -> WindowState:
        """The same, but each direction's coefficients may include any multiple of the weights."""
        n_seen, _, _, n_rows, next_slot, _, magnitude, _ = self.progress.item()
        rows, vectors, rank = self.rows[:n_rows], self.vectors[:, :n_rows], len(self.variances)
        weights, with_mean, diagonal = vectors[0], vectors[1], vectors[2]
        first_score = _N_LEADING + rank + 1
        directions = Directions(vectors[_N_LEADING:first_score], vectors[first_score:])
        return WindowState(
            Window(like.kernel, like.capacity, like.half_life, n_seen, next_slot, rows, weights),
            Products(with_mean, diagonal, magnitude, self.rebuild_ratio),
            Basis(directions, self.mixing, self.variances),
        )
