"""What all estimators and the monitor share: fixed columns, fixed settings, and saving."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from operator import attrgetter
from typing import Any, ClassVar, Self, cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from akpca._arrays import Numbers
from akpca._estimators.inputs import as_rows, check_values, column_labels
from akpca._limits import MAX_FEATURES, MAX_VALUE
from akpca._state import State, StateReader

_FLOAT64 = np.dtype(np.float64)


class Model(BaseEstimator):
    """A subclass checks its settings, and exports and restores what it has learned."""

    _accepts_gaps: ClassVar[bool] = False
    _adjustable: ClassVar[tuple[str, ...]] = ()  # settings that may change after fitting

    n_features_in_: int
    _labels: list[str] | None

    def _check_settings(self) -> None:
        raise NotImplementedError

    def _export_learned(self) -> State:
        raise NotImplementedError

    def _restore_learned(self, state: StateReader) -> None:
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return "_settings" in self.__dict__

    @contextmanager
    def _fitting(self, X: Any, min_rows: int = 1) -> Iterator[Numbers]:
        """Start afresh with these rows. The body binds new attributes; an error unbinds them."""
        self._check_settings()
        before = dict(vars(self))
        try:
            rows = as_rows(X, min_rows=min_rows)
            self._labels = column_labels(X)
            check_values(rows, self._labels, gaps=self._accepts_gaps)
            validate_data(self, X if self._labels else rows, skip_check_array=True)
            self._settings = _settings_of(self)
            yield rows
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise

    def _rows(self, X: Any) -> Numbers:
        """Rows for a fitted model, checked against its columns."""
        self._check_ready()
        # scikit-learn's validation takes longer than learning a row, so plain arrays skip it.
        if (
            type(X) is np.ndarray
            and X.dtype is _FLOAT64
            and X.shape[1:] == (self.n_features_in_,)
            and self._labels is None
            and X.size < 4096
            and np.vdot(X, X) <= MAX_VALUE**2
        ):
            return X
        rows, labels = as_rows(X), column_labels(X)
        validate_data(self, X if labels else rows, reset=False, skip_check_array=True)
        if labels and self._labels and labels != self._labels:  # scikit-learn compares only strings
            raise ValueError(
                f"X has the columns {labels}, but the model was fitted on {self._labels}. "
                "Pass the same columns in the same order."
            )
        check_values(rows, labels, gaps=self._accepts_gaps)
        return rows

    def _check_ready(self) -> None:
        """Refuse to go on unfitted, or with a changed setting that would be ignored."""
        settings = _settings_of(self)
        if settings == self.__dict__.get("_settings"):
            return
        check_is_fitted(self)
        for name, old, new in zip(self._get_param_names(), self._settings, settings, strict=True):
            if name not in self._adjustable and old != new:
                raise ValueError(
                    f"{name} was changed from {old!r} to {new!r} after learning began. "
                    "Set it back, or call fit to start afresh with the new value."
                )
        self._check_settings()
        self._settings = settings

    def _with_names(self, names: list[str] | None) -> Self:
        """A twin with other column names, which shares what this model has learned."""
        twin = copy.copy(self)
        twin._set_names(names)
        return twin

    def _set_names(self, names: list[str] | None) -> None:
        self._labels = names
        self.__dict__.pop("feature_names_in_", None)
        if names:
            self.feature_names_in_ = np.array(names, dtype=object)

    def _export(self) -> State:
        self._check_ready()
        return {
            "settings": self.get_params(deep=False),
            "n_features": self.n_features_in_,
            "labels": self._labels,
            "labels_are_names": hasattr(self, "feature_names_in_"),
            "output": getattr(self, "_sklearn_output_config", {}).get("transform"),
            "learned": self._export_learned(),
        }

    @classmethod
    def _restore(cls, state: StateReader) -> Self:
        settings = state.group("settings")
        model = cls(**{name: settings.value(name) for name in cls._get_param_names()})
        model._check_settings()
        model._settings = _settings_of(model)
        model.n_features_in_ = width = state.integer("n_features", 1, MAX_FEATURES)
        named = state.choice("labels_are_names", (True, False))
        model._labels = state.texts("labels", width) if named or state.has("labels") else None
        if named:
            model._set_names(model._labels)
        if state.has("output"):
            model.set_output(transform=state.choice("output", ("default", "pandas", "polars")))
        model._restore_learned(state.group("learned"))
        return model


@cache
def _settings_getter(cls: type) -> Callable[[Model], tuple[Any, ...]]:
    return attrgetter(*cast(Any, cls)._get_param_names())


def _settings_of(model: Any) -> tuple[Any, ...]:
    cls: type = type(model)
    return _settings_getter(cls)(model)
