"""Model files, and what a model takes from a table."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from akpca._base.arrays import as_floats
from akpca._base.batch import Batch, Schema
from akpca._base.time import Times
from akpca._cli.features import Features
from akpca._cli.legacy_rows import Block, Table
from akpca._cli.naming import Naming
from akpca._estimators.model import Model, columns_of, is_adjustable, renamed
from akpca._persistence.model_file import load, save, to_bytes

M = TypeVar("M", bound=Model)


def naming_of(model: Model) -> Naming:
    return Naming(columns_of(model).labels, columns_of(model).units)


def features_for(table: Table, model: Model, path: Path) -> Features:
    return Features.named(table.new, naming_of(model), model.n_features_in_)


def recording(block: Block, table: Table, names: list[str] | None = None) -> Batch:
    """With `names`, it is for training."""
    times = Times(block.times, block.offsets, table.time_kind) if table.time_kind else None
    values = as_floats(block.values)
    pairs = zip(names or (), table.variables, strict=False)
    columns = [column._replace(name=name) for name, column in pairs]
    schema = Schema(tuple(columns), has_names=False)
    return replace(Batch.of(schema, values, times), is_held=block.is_held)


def load_as(path: Path, kind: type[M]) -> M:
    model = load(path)
    if not isinstance(model, kind):
        raise ValueError(
            f"{path} holds a {type(model).__name__}, which this command cannot use. "
            "Name another model file."
        )
    return model


def load_to_resume(path: Path, kind: type[M], settings: dict[str, Any]) -> M:
    model = load_as(path, kind)
    for name, value in settings.items():
        if is_adjustable(model, name):
            model.set_params(**{name: value})
        elif value != getattr(model, name):
            raise ValueError(
                f"{path} was made with {name}={getattr(model, name)}, not {value}. "
                "Leave that flag out to resume, or name a new state file to start afresh."
            )
    return model


def for_arrays(model: M) -> M:
    """A twin of the model that takes a table's blocks, which have no names."""
    return renamed(model, None)


def save_with(model: Model, naming: Naming, path: Path) -> None:
    if str(path) == "-":
        sys.stdout.buffer.write(to_bytes(renamed(model, *naming)))
        sys.stdout.buffer.flush()
    elif model.__sklearn_is_fitted__():
        save(renamed(model, *naming), path)
