"""What is kept of a window: what it has learned, and a cache with which it goes on bit for bit."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.constraints import POSITIVE, Cache, Count, Mark, Within, require
from akpca._base.limits import MAX_COMPONENTS, check_window_cells
from akpca._core.coordinates import Coordinates
from akpca._core.ritz import Directions
from akpca._core.tiles import gram_product
from akpca._core.window.polish import Polish
from akpca._core.window.schedule import Schedule
from akpca._core.window.state import Basis, Products, Window, WindowState, build_state


@dataclass(frozen=True, eq=False)
class SolverCache:
    products: Products
    basis: Basis  # as in `Buffers.as_stored`
    schedule: Schedule
    polish: Polish | None = None
    accumulated_error: float = 0.0
    n_steps: Count = 0


@dataclass(frozen=True, eq=False)
class SavedWindow:
    n_wanted: Annotated[int, Within(1, MAX_COMPONENTS)]
    coefficients: Annotated[Floats, "rank", "rows"]
    variances: Annotated[Floats, "rank", POSITIVE]
    window: Window
    cache: Annotated[SolverCache | None, Cache(version=1)]
    coordinates: Annotated[Coordinates | None, Mark.OPTIONAL] = None  # only stable ones

    @classmethod
    def of(cls, state: WindowState, n_wanted: int, cache: SolverCache) -> Self:
        coefficients = state.basis.mixing[:n_wanted] @ state.basis.directions.coefficients
        return cls(n_wanted, coefficients, state.basis.variances[:n_wanted], state.window, cache)

    def rebuild_cache(self) -> SolverCache:
        """Rebuild the cache in one pass over the Gram matrix. The next polish adds the spares."""
        window, kernel = self.window, self.window.kernel
        rows = kernel.lift(window.rows)
        scores = gram_product(kernel, np.vstack([self.coefficients, window.weights]), rows)
        products = Products.fresh(scores[-1], kernel.diagonal(rows), window.weights)
        components = Directions(self.coefficients, scores[:-1])
        state = build_state(window, products, components, self.variances, previous=scores[:-1])
        schedule = Schedule.first(self.n_wanted, window.n_seen, len(window)).due_at(window.n_seen)
        return SolverCache(products, state.basis, schedule)

    def check(self) -> None:
        check_window_cells(self.window.capacity, self.window.rows.shape[1], self.n_wanted)
        require(len(self.variances) <= self.n_wanted, "there should be at most n_wanted components")
        require(self.coefficients.any(axis=1).all(), "coefficients should not be all 0")
        if self.coordinates:
            is_shaped = len(self.coordinates.glide) == self.n_wanted
            require(is_shaped, "the coordinates should have n_wanted columns")
        if self.cache and self.cache.polish:
            is_inside = self.cache.polish.staying.max() < len(self.window)
            require(is_inside, "a polish should be over rows of the window")
