"""Adaptive kernel PCA of a sliding window: which step runs when.

After M. Ding, Z. Tian and H. Xu, "Adaptive kernel principal component analysis", Signal
Processing 90 (2010). The equations are our own derivation, set out in docs/method.md.

Every schedule counts rows, never calls.
"""

import math
from typing import Any, Self

import numpy as np

from akpca._arrays import Floats, Numbers, as_floats, spans
from akpca._kernels import Kernel
from akpca._limits import MAX_COMPONENTS, check_window_cells
from akpca._state import State, StateReader
from akpca._subspace import Subspace
from akpca._trackers import exact
from akpca._trackers.basis import Basis, spare_components
from akpca._trackers.caveats import hiding_outlier, narrow_kernel
from akpca._trackers.costs import block_size
from akpca._trackers.polish import Polish, estimated_deficit, residuals
from akpca._trackers.ring import Ring
from akpca._trackers.ritz import Directions, Ritz
from akpca._trackers.row_path import row_step, run_rows

_REBUILD_RATIO = 1e6
_REFRESH_ROWS = 1024
# In one turn of the window.
_FEWEST_POLISHES, _HARD_POLISHES, _FIRST_POLISHES, _MOST_POLISHES = 0.5, 4, 8, 32
_MAGNITUDE, _RATIO, _STRAIN = range(3)


class WindowTracker:
    def __init__(self, kernel: Kernel, n_wanted: int, window: int, half_life: float | None) -> None:
        check_window_cells(window, len(kernel.anchor), n_wanted)
        self._shape = len(kernel.anchor), window, half_life
        self.ring = Ring(kernel, window, half_life)
        self.basis = Basis(self.ring, n_wanted)
        self.n_wanted = n_wanted
        self.caveat: str | None = None  # for the caller to pass on and clear
        self._measured_error = 0.0  # by the last polish
        # The largest kernel value since the last rebuild, and the multiple of the total variance
        # past which its rounding calls for another; the row steps' strain since the last polish.
        self._gauges = np.zeros(3)
        self._polishes_a_turn = float(_FIRST_POLISHES)
        self._rows_to_polish = 1
        self._grace = 0  # rows before strain may bring the polish forward
        self._rows_to_refresh = _REFRESH_ROWS
        self._polish: Polish | None = None
        self._subspace: Subspace | None = None

    @classmethod
    def fitted(
        cls,
        kernel: Kernel,
        rows: Floats,
        wanted: int | float,
        window: int,
        half_life: float | None,
        previous: Subspace | None = None,
    ) -> Self:
        """The exact model of the last rows, with signs that follow the `previous` model's."""
        tracker = cls(kernel, int(wanted), window, half_life)
        ring = tracker.ring
        ring.push(rows[-ring.capacity :])
        solution = exact.solve(
            kernel, ring.rows, ring.weights, wanted, spare_components(int(wanted))
        )
        check_window_cells(window, rows.shape[1], solution.n_wanted)
        tracker.n_wanted = solution.n_wanted
        tracker.basis = Basis(ring, solution.n_wanted)
        tracker._adopt(solution, tracker._scores_under(previous))
        return tracker

    @property
    def error_estimate(self) -> float:
        return min(max(self._measured_error, float(self._gauges[_STRAIN])), 1.0)

    @property
    def subspace(self) -> Subspace:
        if self._subspace is None:
            ring = self.ring
            current = exact.Solution(
                self.basis.components(self.n_wanted),
                self.basis.variances,
                self.n_wanted,
                ring.mean_products,
                ring.diagonal,
                self._gauges[_MAGNITUDE],
            )
            rows, weights = ring.rows.copy(), ring.weights.copy()
            self._subspace = exact.as_subspace(ring.kernel, rows, weights, current)
        return self._subspace

    def learn(self, rows: Numbers, tol: float) -> None:
        """Learn any number of rows, by whichever step is quickest."""
        ring = self.ring
        if len(rows) >= max(ring.count, 2):
            previous = self.subspace
            ring.push(as_floats(rows[-ring.capacity :]))
            self._rebuild(self._scores_under(previous))
        elif size := block_size(len(rows), ring.count, rows.shape[1], len(self.basis.variances)):
            for span in spans(len(rows), size):
                self._block_step(as_floats(rows[span]), tol)
        else:
            self.track(rows, tol)

    def track(self, rows: Numbers, tol: float) -> Floats:
        """Score each row and then learn it. Returns a table of the scores, T² and SPE."""
        results = np.zeros((len(rows), self.n_wanted + 2))
        self._subspace = None
        done = 0
        while done < len(rows):
            stop = done + min(self._rows_to_polish, self._rows_to_refresh)
            streak = _REFRESH_ROWS - self._rows_to_refresh
            taken, status = run_rows(
                self.basis,
                as_floats(rows[done:stop]),
                results[done:stop],
                self._gauges,
                tol,
                self._grace,
                streak,
            )
            done += taken
            self._rows_to_polish -= taken
            self._rows_to_refresh -= taken
            self._grace = max(self._grace - taken, 0)
            if status == row_step().NEEDS_REBUILD:
                self._rebuild(self.basis.components().scores)
            elif status or not self._rows_to_refresh:
                self._solve()
            if not self._rows_to_polish or (self._gauges[_STRAIN] > tol and not self._grace):
                self._continue_polish(tol)
        return results

    def refine(self, tol: float) -> None:
        self._subspace = None
        # Polishes converge linearly, so a small deficit is sooner reached by the exact solver.
        for _ in range(4 if tol >= 1e-6 else 0):
            self._finish_polish(self._begin_polish(spread=False), tol)
            if self.error_estimate <= tol:
                return
        self._rebuild(self.basis.components().scores, min(tol, exact.TOL))

    def _block_step(self, rows: Floats, tol: float) -> None:
        self._subspace = None
        if self._polish is not None:  # these rows would overrun the slots that it left free
            self._finish_polish(self._polish, tol)
        ring, gauges = self.ring, self._gauges
        arrivals = self.basis.exchange(rows)
        gauges[_MAGNITUDE] = max(gauges[_MAGNITUDE], np.abs(arrivals.scores).max())
        if gauges[_MAGNITUDE] > max(gauges[_RATIO] * ring.total_variance, 0.0):
            self._rebuild(self.basis.components().scores)
            return
        self._solve(arrivals)
        # Block steps record no strain, so they cannot go as long unchecked.
        self._rows_to_polish = min(self._rows_to_polish, ring.count // 2) - len(rows)
        if self._rows_to_polish <= 0:
            self._finish_polish(self._begin_polish(spread=False), tol)

    def _solve(self, extra: Directions | None = None) -> tuple[Ritz, Floats]:
        solution = self.basis.solve(self._gauges[_MAGNITUDE], extra)
        self._rows_to_refresh = _REFRESH_ROWS
        if len(self.basis.variances) < self.n_wanted:
            self.caveat = self.caveat or hiding_outlier(self.ring)
        return solution

    def _begin_polish(self, *, spread: bool) -> Polish:
        ring = self.ring
        if ring.kernel.is_radial:  # free, and keeps distances exact in a stream that wanders
            ring.kernel = ring.kernel.anchored(ring.rows)
        shortfall = residuals(self.basis.components(), self.basis.variances, ring.weights)
        return Polish.begin(ring, shortfall, spread=spread)

    def _continue_polish(self, tol: float) -> None:
        self._rows_to_polish = 1
        if self._polish is None:
            self._polish = self._begin_polish(spread=True)
        if self._polish.is_complete or not self._polish.is_spread:
            self._finish_polish(self._polish, tol)
        else:
            self._polish.advance()

    def _finish_polish(self, polish: Polish, tol: float) -> None:
        n_tracked = self.basis.n_tracked
        self.basis.set_room(self.n_wanted, easy=self._polishes_a_turn < _HARD_POLISHES)
        ritz, before = self._solve(polish.directions())
        self._measured_error = estimated_deficit(before, ritz, self.n_wanted, n_tracked)
        # Hurry at once when the stream turns hard, and relax slowly.
        haste = min(max(math.sqrt(self._measured_error / tol), 0.5), 4.0)
        # In a flat spectrum a component can rise from outside the basis, which no residual shows.
        variances = ritz.variances
        outside = variances[self.n_wanted + spare_components(self.n_wanted, easy=True) - 1 :]
        is_flat = len(outside) and outside[0] > 40 * tol * variances[: self.n_wanted].sum()
        self._schedule(max(self._polishes_a_turn * haste, _HARD_POLISHES if is_flat else 0))

    def _schedule(self, polishes_a_turn: float) -> None:
        self._polishes_a_turn = min(max(polishes_a_turn, _FEWEST_POLISHES), _MOST_POLISHES)
        self._rows_to_polish = math.ceil(self.ring.count / self._polishes_a_turn)
        self._grace = math.ceil(self.ring.count / _MOST_POLISHES)
        self._gauges[_STRAIN] = 0.0
        self._rows_to_refresh = _REFRESH_ROWS
        self._polish = None
        self.caveat = self.caveat or narrow_kernel(self.ring)

    def _rebuild(self, previous: Floats | None, tol: float = exact.TOL) -> None:
        ring = self.ring
        ring.kernel = ring.kernel.anchored(ring.rows)
        spare = spare_components(self.n_wanted)
        solution = exact.solve(ring.kernel, ring.rows, ring.weights, self.n_wanted, spare, tol)
        self._adopt(solution, previous)

    def _adopt(self, solution: exact.Solution, previous: Floats | None) -> None:
        ring = self.ring
        ring.mean_products[:] = solution.mean_products
        ring.diagonal[:] = solution.diagonal
        self.basis.set_room(self.n_wanted, easy=False)
        self.basis.adopt(solution.components, solution.variances, previous)
        variance = ring.total_variance
        ratio = solution.magnitude / variance if variance > 1e-30 * solution.magnitude else 0.0
        self._gauges[:2] = solution.magnitude, max(_REBUILD_RATIO, 100 * ratio)
        self._measured_error = 0.0
        self._subspace = None
        self.caveat = self.caveat or hiding_outlier(ring)
        self._schedule(max(self._polishes_a_turn, _FIRST_POLISHES))

    def _scores_under(self, model: Subspace | None) -> Floats | None:
        return None if model is None else model.project(self.ring.rows).scores.T[: model.rank]

    def __reduce__(self) -> tuple[Any, ...]:
        # Copies come back aligned and writable, and without the empty slots or the snapshot.
        return self.restore, (StateReader(self.export()), *self._shape)

    def export(self) -> State:
        return {
            "kernel": self.ring.kernel.export(),
            "ring": self.ring.export(),
            "basis": self.basis.export(),
            "polish": None if self._polish is None else self._polish.export(),
            "n_wanted": self.n_wanted,
            "measured_error": self._measured_error,
            "grace": self._grace,
            "gauges": self._gauges.copy(),
            "polishes_a_turn": float(self._polishes_a_turn),
            "rows_to_polish": self._rows_to_polish,
            "rows_to_refresh": self._rows_to_refresh,
        }

    @classmethod
    def restore(
        cls, state: StateReader, n_features: int, window: int, half_life: float | None
    ) -> Self:
        kernel = Kernel.restore(state.group("kernel"), n_features)
        n_wanted = state.integer("n_wanted", 1, MAX_COMPONENTS)
        tracker = cls(kernel, n_wanted, window, half_life)
        tracker.ring.restore(state.group("ring"))
        tracker.basis.restore(state.group("basis"))
        if state.has("polish"):
            tracker._polish = Polish.restore(state.group("polish"), tracker.ring)
        tracker._measured_error = state.number("measured_error", low=0)
        tracker._grace = state.integer("grace", 0, window)
        tracker._gauges = state.array("gauges", len(tracker._gauges))
        tracker._polishes_a_turn = state.number("polishes_a_turn", low=_FEWEST_POLISHES)
        tracker._rows_to_polish = state.integer("rows_to_polish", 1)
        tracker._rows_to_refresh = state.integer("rows_to_refresh", 1, _REFRESH_ROWS)
        return tracker
