"""The base of every estimator and of the monitor: fixed columns, fixed settings, one state.

All that a model has learned is the one value `_learned`. A call that may fail works on a new
value, and puts it in place at its end, so no exception leaves a model half changed.

The functions below the class are how the rest of the package gets at a model.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from typing import Annotated, Any, ClassVar, TypeVar

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from akpca._base.constraints import Mark, Within, require
from akpca._base.limits import MAX_SPARSE_FEATURES
from akpca._core.coordinates import Alignment
from akpca._core.rows import Rows
from akpca._core.subspace import Subspace
from akpca._estimators.frames import without_time
from akpca._estimators.inputs import as_rows, column_labels, library_of
from akpca._estimators.values import check_values, is_surely_valid


@dataclass(frozen=True)
class Columns:
    n_features: Annotated[int, Within(1, MAX_SPARSE_FEATURES)]
    labels: list[str] | None
    are_names: bool  # in scikit-learn's sense: the labels were strings
    # Those that a table's cells carried, to which later ones are converted.
    units: list[str] | None = None
    library: Annotated[str | None, Mark.UNSAVED] = None  # of the first rows; a file is on the host

    @classmethod
    def of(cls, X: Any, n_features: int) -> "Columns":
        labels, blank = column_labels(X), BaseEstimator()
        if labels:
            validate_data(blank, without_time(X), skip_check_array=True)
        return cls(n_features, labels, hasattr(blank, "feature_names_in_"), None, library_of(X))

    def check(self) -> None:
        has_labels = self.are_names or self.labels is not None
        require(not has_labels or len(self.labels or ()) == self.n_features, "a label is missing")


class Model(BaseEstimator):
    """A subclass checks its settings, and names the type of what it learns."""

    _learned_type: ClassVar[Any]
    _accepts_gaps: ClassVar[bool] = False
    _takes_any_storage: ClassVar[bool] = False  # sparse rows, and those on a device
    _adjustable: ClassVar[tuple[str, ...]] = ()  # settings that may change after fitting
    _if_unfitted: ClassVar[str | None] = None  # in place of scikit-learn's message

    n_features_in_: int
    _columns: Columns
    _learned: Any
    _attachment: dict[str, Any] | None = None

    def _check_settings(self) -> None:
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return "_learned" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.array_api_support = self._takes_any_storage
        return tags

    @property
    def _fitted(self) -> Any:
        if "_learned" not in self.__dict__:
            check_is_fitted(self, msg=self._if_unfitted)
        return self._learned

    @property
    def _fitted_settings(self) -> dict[str, Any]:
        """Those that it learned with, even if one has been changed since."""
        return dict(zip(self._get_param_names(), self._settings, strict=True))

    def _first_rows(self, X: Any, min_rows: int = 1) -> tuple[Rows, Columns]:
        """Rows to start afresh with. The model is not yet changed."""
        self._check_settings()
        rows = as_rows(X, min_rows=min_rows, as_stored=self._takes_any_storage)
        check_values(rows, column_labels(X), gaps=self._accepts_gaps)
        return rows, Columns.of(X, rows.shape[1])

    def _rows(self, X: Any) -> Rows:
        """Rows for a fitted model, checked against its columns."""
        self._check_ready()
        known = self._columns.labels
        # scikit-learn's validation takes longer than learning a row, so plain arrays skip it.
        if known is None and is_surely_valid(X) and X.shape[1:] == (self.n_features_in_,):
            return X
        rows, labels = as_rows(X, as_stored=self._takes_any_storage), column_labels(X)
        validate_data(self, without_time(X) if labels else rows, reset=False, skip_check_array=True)
        if labels and known and labels != known:  # scikit-learn compares only strings
            raise ValueError(
                f"X has the columns {labels}, but the model was fitted on {known}. "
                "Pass the same columns in the same order."
            )
        check_values(rows, labels, gaps=self._accepts_gaps)
        return rows

    def _check_library(self, X: Any, method: str) -> None:
        """As in scikit-learn, a model of arrays on a device takes no others under dispatch."""
        fitted = self._columns.library if self.__sklearn_is_fitted__() else None
        is_held = fitted and self._takes_any_storage and get_config()["array_api_dispatch"]
        if is_held and library_of(X) != fitted:
            raise ValueError(
                f"The rows for {type(self).__name__}.{method}() must use the same namespace as "
                f"those that it was fitted on, {fitted}. Convert them to it."
            )

    def _check_ready(self) -> None:
        """Refuse to go on unfitted, or with a changed setting that would be ignored."""
        settings = _settings_of(self)
        if settings == self.__dict__.get("_settings"):
            return
        check_is_fitted(self, msg=self._if_unfitted)
        for name, old, new in zip(self._get_param_names(), self._settings, settings, strict=True):
            if name not in self._adjustable and old != new:
                raise ValueError(
                    f"{name} was changed from {old!r} to {new!r} after learning began. "
                    "Set it back, or call fit to start afresh with the new value."
                )
        self._check_settings()
        self._settings: tuple[Any, ...] = settings


M = TypeVar("M", bound=Model)


def adopt(model: Model, columns: Columns, learned: Any) -> None:
    """Make `model` a fitted one, in a single step. Its settings have been checked."""
    fitted = vars(model) | {
        "n_features_in_": columns.n_features,
        "feature_names_in_": np.array(columns.labels, dtype=object),
        "_columns": columns,
        "_settings": _settings_of(model),
        "_learned": learned,
        "_attachment": None,
    }
    if not columns.are_names:
        del fitted["feature_names_in_"]
    model.__dict__ = fitted


def learned_by(model: Model) -> Any:
    model._check_ready()
    return model._learned


def last_learned(model: Model) -> Any:
    """Whether or not its settings have been changed since."""
    return model._fitted


def set_learned(model: Model, learned: Any) -> None:
    """For a fitted model that has gone on learning."""
    model._learned = learned


def attachment_of(model: Model) -> dict[str, Any] | None:
    return model._attachment


def attach(model: Model, tree: dict[str, Any] | None) -> None:
    """Keep a tree of dicts, lists, JSON values and arrays with the model, and in its file.

    The model never reads it. A fit drops it.
    """
    model._attachment = tree


def learned_type(model: Model) -> Any:
    return model._learned_type


def columns_of(model: Model) -> Columns:
    return model._columns


def check_rows(model: Model, X: Any) -> Rows:
    return model._rows(X)


def subspace_of(model: Any) -> Subspace:
    """One that gives the model's scores, even if its kernel has no feature space."""
    return model._current_subspace()


def alignment_of(model: Any) -> Alignment | None:
    """What turns that subspace's scores into stable ones, if the model gives those."""
    return model._alignment()


def check_settings(model: Model) -> None:
    model._check_settings()


def is_adjustable(model: Model, setting: str) -> bool:
    return setting in model._adjustable


def renamed(model: M, names: list[str] | None, units: list[str] | None = None) -> M:
    """A copy with other column names, which shares what this model has learned."""
    other = copy.copy(model)
    adopt(other, Columns(model.n_features_in_, names, bool(names), units), learned_by(model))
    attach(other, attachment_of(model))
    return other


def _settings_of(model: Any) -> tuple[Any, ...]:
    return _settings_getter(model.__class__)(model)


@cache
def _settings_getter(kind: Any) -> Callable[[Model], tuple[Any, ...]]:
    return attrgetter(*kind._get_param_names())
