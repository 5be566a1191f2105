"""Feeding an estimator that goes on learning: cold starts, score-then-learn, and rollback."""

import copy
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from akpca._arrays import Floats, Numbers, spans
from akpca._estimators import settings
from akpca._estimators.base import SubspaceEstimator
from akpca._estimators.inputs import as_rows
from akpca._kernels import Kernel, KernelFunction
from akpca._subspace import Projection

_NO_ROLLBACK = nullcontext()


class StreamEstimator(SubspaceEstimator):
    """A subclass starts from some rows and learns more. All that it changes is in `_tracker`."""

    n_components: int | float
    half_life: float | None
    kernel: str | KernelFunction
    gamma: float | str | None
    degree: int
    coef0: float
    standardize: bool
    n_samples_seen_: int
    _tracker: Any

    def _start(self, rows: Numbers) -> None:
        raise NotImplementedError

    def _learn(self, rows: Numbers) -> None:
        raise NotImplementedError

    def _settled_kernel(self) -> Kernel | None:
        """The kernel, once it no longer follows the first rows."""
        raise NotImplementedError

    def partial_fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Learn any number of rows, oldest first. No `fit` is needed before.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        y : ignored
        """
        if self.__sklearn_is_fitted__():
            rows = self._rows(X)
            with self._undone_on_error(rows):
                self._learn(rows)
        elif len(as_rows(X)):
            with self._fitting(X) as rows:
                self._start(rows[:1])
                self._learn(rows[1:])
        return self

    def track(self, X: ArrayLike, step: int = 1) -> Projection:
        """Score `step` rows, learn them, and repeat: each score comes from earlier rows alone.

        A fresh model has nothing to compare its first `step` rows with, and scores them 0.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        step : int, default=1

        Returns
        -------
        result : named tuple
            `scores` of shape (n_rows, n_components), and `t2` and `spe` of shape (n_rows,).
        """
        if type(step) is not int or step < 1:
            settings.check_count("step", step, 1)
        if self.__sklearn_is_fitted__():
            rows = self._rows(X)
            with self._undone_on_error(rows):
                return Projection.from_table(self._track(rows, step))
        if not len(as_rows(X)):
            width = settings.count_or_share(self.n_components)
            return Projection.from_table(np.zeros((0, int(width) + 2)))
        with self._fitting(X) as rows:
            self._start(rows[:1])
            self._learn(rows[1:step])
            tables = [np.zeros((len(rows[:step]), 2)), self._track(rows[step:], step)]
            return Projection.from_table(self._stacked(tables))

    def _track(self, rows: Numbers, step: int) -> Floats:
        """A table of the scores, T² and SPE."""
        tables = []
        for span in spans(len(rows), step):
            tables.append(np.column_stack(self._current_subspace().project(rows[span])))
            self._learn(rows[span])
        return self._stacked(tables)

    def _stacked(self, tables: list[Floats]) -> Floats:
        """Join tables at today's width: a share of variance gives other widths during warm-up."""
        width = self.n_components_
        stacked = np.zeros((sum(map(len, tables)), width + 2))
        start = 0
        for table in tables:
            rows, shared = slice(start, start + len(table)), min(width, table.shape[1] - 2)
            stacked[rows, :shared], stacked[rows, -2:] = table[:, :shared], table[:, -2:]
            start = rows.stop
        return stacked

    def _undone_on_error(self, rows: Numbers) -> AbstractContextManager[None]:
        """A context for learning `rows`. With a settled built-in kernel, nothing can fail in it."""
        kernel = self._settled_kernel()
        if kernel is None or callable(kernel.form):
            return self._rollback()
        kernel.check_range(rows)
        return _NO_ROLLBACK

    @contextmanager
    def _rollback(self) -> Iterator[None]:
        before = vars(self) | {"_tracker": copy.deepcopy(self._tracker)}
        try:
            yield
        except BaseException:
            self.__dict__.update(before)
            raise

    def _check_settings(self) -> None:
        settings.count_or_share(self.n_components)
        settings.check_half_life(self.half_life)
        settings.check_kernel(self.kernel, self.gamma, self.degree, self.coef0)
        settings.check_switch("standardize", self.standardize)

    def _kernel_for(self, rows: Floats) -> Kernel:
        return Kernel.for_rows(
            rows, self.kernel, self.gamma, self.degree, self.coef0, self.standardize
        )
