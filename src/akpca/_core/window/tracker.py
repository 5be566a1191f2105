"""A sliding window that learns: it runs the steps when the schedule says so.

Everything that it knows is one `Run`. The compiled loop moves that on by whole rows, and every
other step builds a new one and then puts it in place. So no exception can leave half a step.
"""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from akpca._base.arrays import Floats, Numbers, as_floats, spans
from akpca._base.limits import check_window_cells
from akpca._base.threads import one_blas_thread
from akpca._core import exact, native
from akpca._core.audit import measured_deficit
from akpca._core.caveats import hides_components, narrow_kernel
from akpca._core.coordinates import Alignment, Coordinates
from akpca._core.kernels import Kernel
from akpca._core.subspace import Subspace
from akpca._core.window import aligning, update
from akpca._core.window.buffers import REBUILD, SOLVE, Buffers
from akpca._core.window.polish import Polish
from akpca._core.window.row_path import can_cache, run_rows
from akpca._core.window.run import Run
from akpca._core.window.saved import SavedWindow, SolverCache
from akpca._core.window.schedule import Schedule, block_size, is_flat, spare_components
from akpca._core.window.span import solve_span
from akpca._core.window.state import Products, Window, WindowState, build_state

_HIDDEN = (
    "An outlier in the window is so large that it hides the other components until it leaves. "
    "Remove or clip such rows, or use kernel='rbf'."
)


class WindowTracker:
    """Kernel PCA of the latest rows. It changes in place."""

    saved_as = SavedWindow

    def __init__(self, saved: SavedWindow) -> None:
        self.n_wanted = saved.n_wanted
        self.caveat: str | None = None  # for the caller to pass on and clear
        self._cache_bytes = 0.0
        self._subspace: Subspace | None = None
        self._deficit: tuple[Subspace, float, float] | None = None
        cache = saved.cache or saved.rebuild_cache()
        state = WindowState(saved.window, cache.products, cache.basis)
        buffers = Buffers.of(state, cache.schedule.n_tracked, cache.accumulated_error)
        buffers.progress["n_steps"] = cache.n_steps
        run = Run(buffers, buffers.as_stored(saved.window).window, cache.schedule, cache.polish)
        self._run = run.with_coordinates(saved.coordinates) if saved.coordinates else run

    @classmethod
    def fit(cls, window: Window, wanted: int | float, previous: Subspace | None = None) -> Self:
        """The exact model of a window, with signs that follow the `previous` model's."""
        state, n_wanted = _solve_exactly(window, wanted, _scores_under(previous, window))
        check_window_cells(window.capacity, window.rows.shape[1], n_wanted)
        schedule = Schedule.first(n_wanted, window.n_seen, len(window))
        cache = SolverCache(state.products, state.basis, schedule)
        tracker = cls(SavedWindow.of(state, n_wanted, cache))
        tracker._note_caveat()
        return tracker

    @property
    def kernel(self) -> Kernel:
        return self._run.window.kernel

    @property
    def n_seen(self) -> int:
        return self._run.buffers.progress.item()[0]

    @property
    def state(self) -> WindowState:
        """A view, which is good until more rows are learned."""
        self._finish_step()
        return self._run.buffers.view(self._run.window)

    @property
    def subspace(self) -> Subspace:
        if self._subspace is None:
            self._subspace = self.state.subspace(self.n_wanted)
        return self._subspace

    @property
    def alignment(self) -> Alignment | None:
        """What turns the subspace's scores into stable ones, if the coordinates are stable."""
        self._finish_step()
        self._review_if_due()  # after an interrupt
        return self._run.read_coordinates().alignment if self._run.is_stable else None

    def stabilize(self, old_scores: Floats | None = None) -> Self:
        """Keep the coordinates stable from now on, and near any old scores of the window's rows."""
        coordinates = aligning.begin(self.state, self.subspace, old_scores)
        self._run = self._run.with_coordinates(coordinates)
        return self

    def deficit(self, tol: float) -> float:
        """Measure the deficit, once for each state. Learning never uses it."""
        if self._deficit is None or self._deficit[:2] != (self.subspace, tol):
            self._deficit = self.subspace, tol, measured_deficit(self.subspace, tol)
        return self._deficit[2]

    @property
    def saved(self) -> SavedWindow:
        state, run = self.state, self._run
        error, n_steps = run.buffers.progress[["accumulated_error", "n_steps"]].item()
        stored = run.stored.basis
        cache = SolverCache(state.products, stored, run.schedule, run.polish, error, n_steps)
        saved = SavedWindow.of(state, self.n_wanted, cache)
        return replace(saved, coordinates=run.read_coordinates()) if run.is_stable else saved

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.saved,)

    def copy(self) -> Self:
        return type(self)(self.saved)

    def with_kernel(self, kernel: Kernel, wanted: int | float) -> Self:
        window = self.state.window
        n_gone = window.n_seen - len(window)
        empty = replace(window, kernel=kernel, n_seen=n_gone, next_slot=0, rows=window.rows[:0])
        oldest_first = np.roll(window.rows, -window.next_slot, axis=0)
        tracker = self.fit(empty.push(oldest_first), wanted, self.subspace)
        if alignment := self.alignment:
            tracker.stabilize(alignment.apply(self.subspace.project(oldest_first).scores))
        return tracker

    def limit_cache(self, n_bytes: float) -> None:
        """Keep the Gram matrix if it fits. A new tracker, or a copy, keeps none."""
        if n_bytes != self._cache_bytes:
            buffers = self._run.buffers.with_cache(can_cache(self._run.window, n_bytes))
            self._run, self._cache_bytes = self._run._replace(buffers=buffers), n_bytes

    def learn(self, rows: Numbers, tol: float) -> None:
        """Learn any number of rows, by whichever step is quickest."""
        buffers = self._run.buffers
        n_held = int(buffers.progress["n_rows"][0])
        if len(rows) >= max(n_held, 2):
            self._leap(rows, tol)
        elif size := block_size(len(rows), n_held, rows.shape[1], len(buffers.variances)):
            for span in spans(len(rows), size):
                self._block_step(as_floats(rows[span]), tol)
        else:
            self.track(rows, tol)

    def track(self, rows: Numbers, tol: float) -> Floats:
        """Score each row and then learn it. Returns a table of the scores, T² and SPE."""
        results = np.zeros((len(rows), self.n_wanted + 2))
        self._subspace = None
        first = n_seen = self._catch_up(tol)
        if native.instruction_set is None:
            return self._track_with_numpy(rows, tol)
        while n_seen < first + len(rows):
            buffers, window, schedule, *_ = self._run
            span = slice(n_seen - first, self._run.pause_at - first)
            run_rows(buffers, window, rows[span], results[span], tol, schedule.earliest_polish_at)
            n_seen = self._catch_up(tol)
        return results

    def track_one(self, row: Floats, tol: float, cache_bytes: float) -> Floats | None:
        """`track` for one row that nobody has checked, with as little Python as possible.

        It returns None, and changes nothing, for whatever needs more than that: another shape or
        kernel, a value that a model would refuse, a new cache, or work that is still due.
        """
        if native.instruction_set is None or cache_bytes != self._cache_bytes:
            return None
        run = self._run
        results = np.zeros((1, self.n_wanted + 2))
        subspace, self._subspace = self._subspace, None
        times = run.schedule.earliest_polish_at, run.pause_at
        is_due = native.engine.run_one_row(
            native.instruction_set, run.buffers.handle, row, results, tol, *times
        )
        if is_due is None:
            self._subspace = subspace
            return None
        if is_due:
            self._catch_up(tol)
        return results

    def _track_with_numpy(self, rows: Numbers, tol: float) -> Floats:
        native.warn_of_absence()
        results = np.zeros((len(rows), self.n_wanted + 2))
        for i in range(len(rows)):
            row = as_floats(rows[i : i + 1])
            results[i] = np.column_stack(self.subspace.project(row))
            if alignment := self.alignment:
                results[i, :-2] = alignment.apply(results[i, :-2])
            self._block_step(row, tol)
        return results

    def refine(self, tol: float) -> None:
        self._rebuild_from(self.state, min(tol, exact.TOL))

    def _catch_up(self, tol: float) -> int:
        """Do what is due before the next row, and return how many rows have been seen."""
        n_seen, unfinished, error, *_ = self._run.buffers.progress.item()
        if unfinished:
            self._finish_step()
            return self._catch_up(tol)
        self._review_if_due()
        if self._run.schedule.is_due(n_seen, error, tol):
            self._polish(tol, spread=True)
        return n_seen

    def _finish_step(self) -> None:
        buffers, like, schedule, polish, _ = self._run
        _, unfinished, error, *_ = buffers.progress.item()
        if unfinished == REBUILD:
            self._rebuild_from(buffers.view(like))
        elif unfinished == SOLVE:
            window = buffers.as_stored(like).window
            solved = solve_span(buffers, window, None, self.n_wanted, schedule.n_tracked)
            solved.buffers.progress["accumulated_error"] = error
            self._adopt(Run(solved.buffers, window, schedule, polish), solved.is_consistent)

    @one_blas_thread()
    def _block_step(self, rows: Floats, tol: float) -> None:
        self._finish_step()
        if self._run.polish is not None:  # these rows would overrun the slots that it left free
            self._polish(tol, spread=False)
        before, (buffers, _, schedule, *_) = self.state, self._run
        state = update.step(before, rows, schedule.n_tracked)
        # Block steps keep no running estimate of their error, so they are polished sooner.
        polish_at = min(schedule.polish_at, before.window.n_seen + len(state.window) // 2)
        error = buffers.progress["accumulated_error"][0]
        buffers = Buffers.of(state, schedule.n_tracked, error, buffers)
        run = Run(buffers, state.window, replace(schedule, polish_at=polish_at), None)
        self._adopt(run, not state.is_inconsistent)
        self._review_if_due()
        if self.n_seen >= self._run.schedule.polish_at:
            self._polish(tol, spread=False)

    @one_blas_thread()
    def _leap(self, rows: Numbers, tol: float) -> None:
        """Learn at least as many rows as the window holds, by an exact solve."""
        latest = as_floats(rows[-self._run.window.capacity :])
        window = self.state.window.push(latest, len(rows) - len(latest))
        scores = self.subspace.project(window.rows).scores
        run = self._solve(window, scores.T[: self.subspace.rank])
        if self._run.is_stable:
            run = run.with_coordinates(self._carry_across(rows[: -len(latest)], scores, run, tol))
        self._put(run)
        self._note_caveat()

    def _carry_across(self, skipped: Numbers, scores: Floats, goal: Run, tol: float) -> Coordinates:
        """The coordinates after a leap. `scores` are this model's, of the goal's rows."""
        before = self._run.read_coordinates()
        after = aligning.leap(before, self.n_seen, scores, goal.stored)
        has_drifted = after.references[-1].n_seen > self.n_seen and not before.is_young
        if not has_drifted or not len(skipped):
            return after
        # The rows have drifted, and only the windows in between show which way they went.
        walker = self.copy()
        for span in spans(len(skipped), goal.window.capacity):
            walker.learn(skipped[span], tol)
        scores = walker.subspace.project(goal.stored.window.rows).scores
        return walker._carry_across(skipped[:0], scores, goal, tol)  # noqa: SLF001

    def _review_if_due(self) -> None:
        run = self._run
        if run.coordinates and self.n_seen >= run.coordinates.review_at:
            self._run = run.with_coordinates(aligning.review(run.read_coordinates(), self.state))

    def _polish(self, tol: float, *, spread: bool) -> None:
        """Do the next part of a polish that is `spread` over rows, or else all that is left."""
        buffers, like, schedule, polish, _ = self._run
        window, n_wanted = buffers.as_stored(like).window, self.n_wanted
        if polish is None:
            if window.kernel.is_radial:  # a new anchor keeps distances exact as rows drift
                window = window.reanchor()
            polish = Polish.begin(buffers, window, n_wanted, spread=spread)
        while not polish.is_done:
            polish = polish.advance(buffers, window)
            if spread and polish.n_strips > 1:
                schedule = schedule.due_at(window.n_seen + 1)
                self._run = self._run._replace(window=window, schedule=schedule, polish=polish)
                return

        solved = solve_span(buffers, window, polish, n_wanted, schedule.n_to_track(n_wanted))
        excess, flat = solved.deficit_before / tol, is_flat(solved.variances, n_wanted, tol)
        schedule = schedule.after_polish(n_wanted, window.n_seen, len(window), excess, is_flat=flat)
        coordinates = self._run.coordinates if solved.is_aligned else None
        self._adopt(Run(solved.buffers, window, schedule, None, coordinates), solved.is_consistent)
        self._note_caveat()

    def _adopt(self, run: Run, is_consistent: bool) -> None:
        """Keep the result of an update, or solve afresh if rounding has spoilt it."""
        state = run.stored
        if is_consistent and not state.lost_precision:
            self._commit(run._replace(window=state.window))
        else:
            self._rebuild_from(state)

    def _rebuild_from(self, state: WindowState, tol: float = exact.TOL) -> None:
        self._commit(self._solve(state.window, state.basis.components().scores, tol))
        self._note_caveat()

    def _solve(self, window: Window, previous: Floats | None, tol: float = exact.TOL) -> Run:
        state, _ = _solve_exactly(window, self.n_wanted, previous, tol)
        rate = self._run.schedule.polishes_per_window
        schedule = Schedule.first(self.n_wanted, window.n_seen, len(window), rate)
        buffers = Buffers.of(state, schedule.n_tracked, 0.0, self._run.buffers)
        return Run(buffers, buffers.as_stored(state.window).window, schedule, None)

    def _commit(self, run: Run) -> None:
        """Go on with the result of a step that has kept some of the rows."""
        old = self._run
        if old.is_stable and not run.is_stable:  # the compiled solve has not carried them itself
            downdated = old.buffers.downdated_part()
            coordinates = aligning.carry(old.read_coordinates(), old.stored, run.stored, downdated)
            run = run.with_coordinates(coordinates)
        self._put(run)

    def _put(self, run: Run) -> None:
        self._subspace = None
        self._run = run
        if len(run.buffers.variances) < self.n_wanted:
            self._note_caveat()

    def _note_caveat(self) -> None:
        state = self._run.stored
        window, diagonal = state.window, state.products.diagonal
        # A radial kernel is bounded, and its diagonal holds only rounding.
        if not window.kernel.is_radial and hides_components(diagonal, state.products.magnitude):
            self.caveat = self.caveat or _HIDDEN
        narrow = narrow_kernel(window.kernel, window.weights, state.total_variance, window.capacity)
        self.caveat = self.caveat or narrow


def _solve_exactly(
    window: Window, wanted: int | float, previous: Floats | None, tol: float = exact.TOL
) -> tuple[WindowState, int]:
    window, spare = window.reanchor(), spare_components(int(wanted))
    found = exact.solve(window.kernel, window.rows, window.weights, wanted, spare, tol)
    products = Products.fresh(found.mean_products, found.diagonal, window.weights)
    return build_state(
        window, products, found.components, found.variances, previous
    ), found.n_wanted


def _scores_under(model: Subspace | None, window: Window) -> Floats | None:
    return None if model is None else model.project(window.rows).scores.T[: model.rank]
