"""The work of `AdaptiveKernelPCA`, without scikit-learn, which is half of a command's start-up."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from akpca._base.arrays import Floats, Numbers, as_floats
from akpca._base.limits import MAX_WINDOW, check_window_cells
from akpca._core.subspace import Projection
from akpca._core.window.state import Window
from akpca._core.window.tracker import WindowTracker
from akpca._estimators import settings
from akpca._estimators.values import check_values
from akpca._estimators.warm_up import Recipe, Stream, joined


@dataclass(eq=False)
class SlidingWindow:
    """The settings of `AdaptiveKernelPCA` and its `track`, for a run that keeps no model."""

    n_components: int = 10
    window: int = 1000
    half_life: float | None = None
    kernel: str = "rbf"
    gamma: float | str | None = "median"
    degree: int = 3
    coef0: float = 1
    standardize: bool = False
    tol: float = 1e-3

    def __post_init__(self) -> None:
        check_settings(self)
        self._stream: Stream | None = None

    def track(self, rows: Floats) -> Projection:
        check_values(rows)
        first = []
        if self._stream is None and len(rows):
            self._stream, first, rows = started(self, rows[:1]), [np.zeros((1, 2))], rows[1:]
        if self._stream is None:
            return joined([], self.n_components)
        self._stream, tables = tracked(self, self._stream.draft(rows), rows)
        pass_on_caveat(self._stream)
        return joined(first + tables, self.n_components)


def check_settings(model: Any) -> None:
    settings.check_stream(model)
    settings.check_count("window", model.window, 2, MAX_WINDOW)
    settings.check_share("tol", model.tol)


def started(model: Any, rows: Numbers) -> Stream:
    recipe = Recipe.of(model)
    check_window_cells(model.window, rows.shape[1], int(recipe.wanted))
    kept = as_floats(rows[-model.window :])
    window = Window.empty(recipe.kernel.resolved(kept), model.window, model.half_life)
    window = window.pushed(kept, n_skipped=len(rows) - len(kept))
    return Stream.begun(WindowTracker.fitted(window, recipe.wanted), kept, recipe)


def tracked(model: Any, stream: Stream, rows: Numbers) -> tuple[Stream, list[Floats]]:
    tables = []

    def track(tracker: WindowTracker, span: slice) -> WindowTracker:
        tables.append(tracker.track(rows[span], model.tol))
        return tracker

    return stream.fed(rows, model, track), tables


def pass_on_caveat(stream: Stream) -> None:
    if caveat := stream.tracker.caveat:
        stream.tracker.caveat = None
        warnings.warn(caveat, stacklevel=5)
