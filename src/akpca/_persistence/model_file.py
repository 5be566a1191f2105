"""Saving and loading models. See docs/model-files.md."""

import io
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np

from akpca._base.limits import MAX_MODEL_BYTES
from akpca._base.notes import InputError
from akpca._estimators.model import (
    Columns,
    Model,
    adopt,
    attach,
    attachment_of,
    check_settings,
    columns_of,
    learned_by,
    learned_type,
)
from akpca._persistence.archive import Archive, is_archive, pack
from akpca._persistence.codec import decode, encode
from akpca._persistence.files import is_stream, read_rest, replacing, write_all
from akpca._persistence.migrations import MIGRATIONS
from akpca._persistence.migrations.trees import Tree
from akpca._persistence.schema import SCHEMA

FORMAT = 3
_MODULES = ("akpca", "akpca.baselines")  # a file can name nothing but their public models
_Output = Literal["default", "pandas", "polars"] | None


def save(model: Model, path: str | os.PathLike[str] | BinaryIO) -> None:
    """Write a fitted estimator or monitor to a file that holds data alone, and no code.

    Parameters
    ----------
    model : a fitted estimator or monitor
    path : str, path or open binary file
        A named file is replaced in one step, so a crash leaves the old one whole. An open one,
        such as a `BytesIO`, is written from where it stands, and left open.
    """
    if not isinstance(path, str | os.PathLike):
        write_all(path, to_bytes(model))
        return
    members = _members(model)
    with replacing(Path(path)) as file:
        if is_stream(Path(path)):  # in which an archive cannot go back to fill in its sizes
            file.write(to_bytes(model))
        else:
            np.savez(file, **members)


def load(path: str | os.PathLike[str] | BinaryIO) -> Any:
    """Read a file written by `save`. The model goes on exactly where it left off.

    Parameters
    ----------
    path : str, path or open binary file
        An open one is read from where it stands to its end, and left open. It need not be able
        to seek.

    Raises
    ------
    ValueError
        If the file is not a model file, is truncated or altered, or has a newer format.
    """
    if not isinstance(path, str | os.PathLike):
        return _load_stream(path)
    with Path(path).open("rb") as file:
        if not file.seekable():
            return _load_stream(file)
        with _open_archive(file, str(path)) as archive:
            return _rebuild(archive)


def to_bytes(model: Model) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, **_members(model))
    return buffer.getvalue()


def from_bytes(data: bytes, name: str) -> Any:
    """As `load`. An error calls the data by this name."""
    with _open_archive(io.BytesIO(data), name) as archive:
        return _rebuild(archive)


def is_model_file(path: Path) -> bool:
    """A damaged one counts too. A missing or empty file, a folder and a pipe do not."""
    if not path.is_file() or not path.stat().st_size:
        return False
    with path.open("rb") as file:
        return is_archive(file)


def kind_in(path: Path) -> str:
    """The name of the model's class. It raises as `load` does."""
    with path.open("rb") as file, _open_archive(file, str(path)) as archive:
        return decode(archive.header["kind"], str, "kind", SCHEMA)


def read_attachment(path: Path) -> Tree | None:
    """The attachment of the model in a file, without building that model."""
    with path.open("rb") as file, _open_archive(file, str(path)) as archive:
        if archive.header["format"] == FORMAT:
            return archive.read_part("checkpoint")
        return _read_migrated(archive)["checkpoint"]


def _load_stream(file: BinaryIO) -> Model:
    """An archive is read from its end backwards, so the rest of the file is first copied."""
    copy, name = read_rest(file, MAX_MODEL_BYTES), getattr(file, "name", None)
    name = name if isinstance(name, str) and name else "The open file"
    if not copy.getbuffer().nbytes:
        raise InputError(
            f"{name} has nothing left to read.", "If it was just written, call its seek(0) first."
        )
    with _open_archive(copy, name) as archive:
        if archive.is_at_start:
            return _rebuild(archive)
    raise InputError(
        f"{name} holds several models, or other data before one.",
        "Save each model to a file of its own, or seek to the start of the last one.",
    )


def _members(model: Model) -> dict[str, Any]:
    kind = type(model).__name__
    if _model_class(kind) is not type(model):
        raise TypeError(
            f"save takes an estimator or monitor of akpca, and then a path, but got {kind}. "
            "For a Pipeline or a subclass, use pickle."
        )
    learned = learned_by(model)
    settings = {name: _as_stored(value) for name, value in model.get_params(deep=False).items()}
    for name, value in settings.items():
        parts = value if isinstance(value, list | tuple) else [value]
        if not all(isinstance(part, str | int | float | np.generic | None) for part in parts):
            raise TypeError(
                f"{name}={value!r} cannot be saved: a model file holds data, not functions or "
                "objects. Use a built-in kernel and a whole-number random_state, or pickle."
            )
    state = {
        "settings": encode(settings, SCHEMA),
        "columns": encode(columns_of(model), SCHEMA),
        "output": getattr(model, "_sklearn_output_config", {}).get("transform"),
        "learned": encode(learned, SCHEMA),
        "checkpoint": attachment_of(model),
    }
    return pack(FORMAT, kind, state)


def _model_class(kind: str) -> type[Model] | None:
    for module in map(import_module, _MODULES):
        found = getattr(module, kind) if kind in module.__all__ else None
        if isinstance(found, type) and issubclass(found, Model):
            return found
    return None


@contextmanager
def _open_archive(file: BinaryIO, name: str) -> Iterator[Archive]:
    """Whatever goes wrong inside the block is put down to damage."""
    if not is_archive(file):
        raise InputError(
            f"{name} is not an akpca model file.",
            "Name one that akpca.save, akpca fit or akpca monitor has written.",
        )
    try:
        with zipfile.ZipFile(file) as members:
            archive = Archive(members)
            version = decode(archive.header["format"], int, "format", SCHEMA)
            if version <= FORMAT:
                yield archive
                return
    except MemoryError:
        raise
    except Exception as error:  # zipfile and NumPy raise many kinds on damaged bytes
        raise InputError(
            f"{name} is truncated or altered, or is not an akpca model file ({error}).",
            "Restore it from a copy, or fit the model again.",
        ) from error
    raise InputError(
        f"{name} has format {version}, and this version of akpca reads up to {FORMAT}.",
        "Upgrade akpca to open it.",
    )


def _read_migrated(archive: Archive) -> Tree:
    state = archive.read_state()
    for version in range(archive.header["format"], FORMAT):
        state = MIGRATIONS[version](archive.header["kind"], state)
    return state


def _rebuild(archive: Archive) -> Model:
    state = _read_migrated(archive)
    model_class = _model_class(archive.header["kind"])
    if model_class is None:
        raise ValueError(f"it holds an unknown kind of model, {archive.header['kind']!r}")
    model = model_class(**state["settings"])
    check_settings(model)
    columns = decode(state["columns"], Columns, "columns", SCHEMA)
    hint = learned_type(model)
    learned = decode(state["learned"], hint, "learned", SCHEMA, features=columns.n_features)
    adopt(model, columns, learned)
    attach(model, state["checkpoint"])
    if output := decode(state["output"], _Output, "output", SCHEMA):
        model.set_output(transform=output)
    return model


def _as_stored(setting: Any) -> Any:
    """A length of time is stored in words, since a number would be read as rows."""
    if isinstance(setting, timedelta):
        return f"{setting.total_seconds():.6f}s" if setting else 0
    return setting
