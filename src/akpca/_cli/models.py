"""Model files of the estimators, and what such a model takes from a table."""

from pathlib import Path
from typing import TypeVar

from akpca._cli.features import Features
from akpca._cli.naming import Naming
from akpca._estimators.model import Model, columns_of, renamed
from akpca._persistence.model_file import load, to_bytes
from akpca._pipeline.resuming import check_kind
from akpca._tables import Table

M = TypeVar("M", bound=Model)


def load_as(path: Path, kind: type[M]) -> M:
    return check_kind(load(path), kind, path)


def features_for(table: Table, model: Model) -> Features:
    naming = Naming(columns_of(model).labels, columns_of(model).units)
    return Features.named(table, naming, model.n_features_in_)


def for_arrays(model: M) -> M:
    """A twin of the model that takes a table's rows, which have no names."""
    return renamed(model, None)


def to_bytes_with(model: Model, naming: Naming) -> bytes | None:
    return to_bytes(renamed(model, *naming)) if model.__sklearn_is_fitted__() else None
