"""Feeding an estimator that goes on learning: cold starts, and score-then-learn."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin

from akpca._base.arrays import Floats, spans
from akpca._core.coordinates import Alignment, align
from akpca._core.rows import Rows, is_on_host, rows_from, to_host
from akpca._core.subspace import Projection, Subspace
from akpca._estimators import settings
from akpca._estimators.inputs import as_rows
from akpca._estimators.model import Columns, adopt
from akpca._estimators.warm_up import Stream, join_tables

_COORDINATES = ("principal", "stable")


class StreamMixin(TransformerMixin):
    """For a `Model` that has learned a `Stream`."""

    _learned: Stream

    def _start(self, rows: Rows) -> Stream:
        raise NotImplementedError

    def _learn_rows(self, stream: Stream, rows: Rows) -> Stream:
        raise NotImplementedError

    def _warn(self, stream: Stream, *, is_fresh: bool) -> None:
        raise NotImplementedError

    def _track_one(self, X: Any) -> Floats | None:
        """A shortcut to the table of one row's results, where there is one."""
        return None

    @property
    def n_samples_seen_(self) -> int:
        """How many rows the model has learned. After an interrupt, go on from that row."""
        return self._fitted.tracker.n_seen

    def partial_fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Learn any number of rows, oldest first. No `fit` is needed before.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        y : ignored
        """
        if self._track_one(X) is not None:
            return self
        if self.__sklearn_is_fitted__():
            rows = self._rows(X)
            self._keep(self._learn_rows(self._learned.draft(rows), rows))
        elif self._count(X):
            rows, columns = self._first_rows(X)
            self._keep(
                self._learn_rows(self._start(rows[:1, :]).draft(rows), rows_from(rows, 1)), columns
            )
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
        if step == 1 and (table := self._track_one(X)) is not None:
            return Projection.from_table(table)
        if self.__sklearn_is_fitted__():
            rows, columns = self._rows(X), None
            stream, tables = self._track_rows(self._learned.draft(rows), rows, step)
        elif self._count(X):
            rows, columns = self._first_rows(X)
            stream = self._learn_rows(
                self._start(rows[:1, :]).draft(rows), rows_from(rows, 1, step)
            )
            stream, tables = self._track_rows(stream, rows_from(rows, step), step)
            tables.insert(0, np.zeros((min(step, rows.shape[0]), 2)))
        else:
            return join_tables([], int(settings.count_or_share(self.n_components)))
        self._keep(stream, columns)
        result = join_tables(tables, stream.tracker.n_wanted)
        is_plain = is_on_host(rows) and not self._keeps_single()
        return result if is_plain else Projection(*(self._answer(each, X, rows) for each in result))

    def _track_rows(self, stream: Stream, rows: Rows, step: int) -> tuple[Stream, list[Floats]]:
        """The stream afterwards, and tables of the scores, T² and SPE."""
        tables, was_warming = [], stream.first_rows is not None
        for span in spans(rows.shape[0], step):
            if was_warming:  # `draft` could not know the kernel
                stream.tracker.kernel.check_range(rows[span, :], span.start)
            result = align(stream.tracker.subspace.project(rows[span, :]), stream.tracker.alignment)
            tables.append(np.column_stack([to_host(each) for each in result]))
            stream = self._learn_rows(stream, rows[span, :])
        return stream, tables

    def _count(self, X: Any) -> int:
        return as_rows(X, as_stored=self._takes_any_storage).shape[0]

    def _keep(self, stream: Stream, columns: Columns | None = None) -> None:
        self._warn(stream, is_fresh=columns is not None)
        if columns is None:
            self._learned = stream
        else:
            adopt(self, columns, stream)

    def _current_subspace(self) -> Subspace:
        return self._fitted.tracker.subspace

    def _alignment(self) -> Alignment | None:
        return self._fitted.tracker.alignment

    def _check_settings(self) -> None:
        settings.count_or_share(self.n_components)
        settings.check_half_life(self.half_life)
        settings.check_kernel(self.kernel, self.gamma, self.degree, self.coef0)
        settings.check_switch("standardize", self.standardize)
        settings.check_verbose(self.verbose)
        is_known = isinstance(self.coordinates, str) and self.coordinates in _COORDINATES
        settings.require(is_known, "coordinates", self.coordinates, f"one of {_COORDINATES}")
