"""Model files and tables: matching their columns by name."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from akpca._estimators.model import Model, columns_of, is_adjustable, renamed
from akpca._io.model_file import load, save
from akpca._tables import Table

M = TypeVar("M", bound=Model)


def names_in(table: Table) -> list[str] | None:
    return table.columns if table.has_header else None


def align(table: Table, names: Sequence[str] | None, width: int, other: object) -> None:
    """Give the table the columns of `other`: by name where both have names, else by position."""
    if names and table.has_header:
        table.select(names)
    elif len(table.columns) != width:
        raise ValueError(
            f"{table.name} has {len(table.columns)} numeric columns, but {other} has {width}. "
            "Choose the same ones with --columns or --ignore, and check that neither is transposed."
        )


def load_as(path: Path, kind: type[M]) -> M:
    model = load(path)
    if not isinstance(model, kind):
        raise ValueError(
            f"{path} holds a {type(model).__name__}, which this command cannot use. "
            "Name another model file."
        )
    return model


def load_for(
    table: Table, path: Path, kind: type[M], settings: dict[str, Any]
) -> tuple[M, list[str] | None]:
    """A saved model to resume with these settings, as `matched_to` the table."""
    model = load_as(path, kind)
    for name, value in settings.items():
        if is_adjustable(model, name):
            model.set_params(**{name: value})
        elif value != getattr(model, name):
            raise ValueError(
                f"{path} was made with {name}={getattr(model, name)}, not {value}. "
                "Leave that flag out to resume, or name a new state file to start afresh."
            )
    return matched_to(model, table, path)


def matched_to(model: M, table: Table, path: Path) -> tuple[M, list[str] | None]:
    """A twin of the model that takes the table's blocks, and its columns' names."""
    names = columns_of(model).labels
    align(table, names, model.n_features_in_, path)
    return renamed(model, None), names


def save_with(model: Model, names: list[str] | None, path: Path) -> None:
    save(renamed(model, names), path)
