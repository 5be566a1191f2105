"""Model files: an `.npz` of float arrays with a JSON header. See docs/model-files.md."""

import hashlib
import io
import json
import math
import os
import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.limits import MAX_MODEL_BYTES
from akpca._estimators.model import (
    Columns,
    Model,
    adopt,
    check_settings,
    columns_of,
    learned_by,
    learned_type,
)
from akpca._persistence.codec import decode, encode
from akpca._persistence.files import is_stream, replacing
from akpca._persistence.migrations import MIGRATIONS, Tree

FORMAT = 2
_HEADER = "header.npy"
_MAX_HEADER_BYTES = 2**26
_MODULES = ("akpca", "akpca.baselines")  # a file can name nothing but their public models
_Output = Literal["default", "pandas", "polars"] | None
_ZIP_MAGIC, _FIRST_NAME_AT = b"PK\x03\x04", 30


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator or monitor to a file that holds data alone, and no code.

    The file is replaced in one step, so a crash leaves the old one whole.
    """
    members = _members(model)
    with replacing(Path(path)) as file:
        if is_stream(Path(path)):
            file.write(as_bytes(model))
        else:
            np.savez(file, **members)


def as_bytes(model: Model) -> bytes:
    """For a stream, in which an archive cannot go back to fill in its sizes."""
    buffer = io.BytesIO()
    np.savez(buffer, **_members(model))
    return buffer.getvalue()


def _members(model: Model) -> dict[str, Any]:
    kind = type(model).__name__
    if _model_class(kind) is not type(model):
        raise TypeError(
            f"save takes an estimator or monitor of akpca, and then a path, but got {kind}. "
            "For a Pipeline or a subclass, use pickle."
        )
    arrays: dict[str, Floats] = {}
    body = {"kind": kind, "state": _without_arrays(_state_of(model), "", arrays)}
    if sum(array.nbytes for array in arrays.values()) > MAX_MODEL_BYTES - _MAX_HEADER_BYTES:
        raise ValueError(f"The model is past the limit of {MAX_MODEL_BYTES:,} bytes for a file.")
    header = {"format": FORMAT, "sha256": _digest(body, arrays), **body}
    text = np.frombuffer(json.dumps(header).encode(), np.uint8)
    return {"header": text, **arrays}


def load(path: str | os.PathLike[str]) -> Any:
    """Read a file written by `save`. The model goes on exactly where it left off.

    Raises
    ------
    ValueError
        If the file is not a model file, is truncated or altered, or has a newer format.
    """
    with Path(path).open("rb") as file:
        if not _is_ours(file):
            raise ValueError(
                f"{path} is not an akpca model file. Name one that akpca.save, akpca fit or "
                "--state has written."
            )
        try:
            with zipfile.ZipFile(file) as archive:
                header, arrays = _read(archive)
            return _rebuild(header, arrays)
        except _NewerFormatError as error:
            raise ValueError(
                f"{path} has format {error}, and this version of akpca reads up to {FORMAT}. "
                "Upgrade akpca to open it."
            ) from None
        except MemoryError:
            raise
        except Exception as error:  # zipfile and NumPy raise many kinds on damaged bytes
            raise ValueError(
                f"{path} is truncated or altered, or is not an akpca model file ({error}). "
                "Restore it from a copy, or fit the model again."
            ) from error


class _NewerFormatError(Exception):
    pass


def _is_ours(file: BinaryIO) -> bool:
    """By its beginning or by its table of contents, since damage may have hit either."""
    name = _HEADER.encode()
    head = file.read(_FIRST_NAME_AT + len(name))
    if _ZIP_MAGIC.startswith(head[: len(_ZIP_MAGIC)]) and name.startswith(head[_FIRST_NAME_AT:]):
        return True
    try:
        return _HEADER in zipfile.ZipFile(file).namelist()
    except zipfile.BadZipFile:
        return False


def _state_of(model: Model) -> Tree:
    learned = learned_by(model)
    settings = model.get_params(deep=False)
    for name, value in settings.items():
        if not isinstance(value, str | int | float | np.generic | None):
            raise TypeError(
                f"{name}={value!r} cannot be saved: a model file holds data, not functions or "
                "objects. Use a built-in kernel and a whole-number random_state, or pickle."
            )
    return {
        "settings": {name: encode(value) for name, value in settings.items()},
        "columns": encode(columns_of(model)),
        "output": getattr(model, "_sklearn_output_config", {}).get("transform"),
        "learned": encode(learned),
    }


def _model_class(kind: str) -> type[Model] | None:
    for module in map(import_module, _MODULES):
        found = getattr(module, kind) if kind in module.__all__ else None
        if isinstance(found, type) and issubclass(found, Model):
            return found
    return None


def _without_arrays(value: Any, name: str, arrays: dict[str, Floats]) -> Any:
    """Move arrays into `arrays` under their paths, and leave references in the state."""
    if isinstance(value, dict):
        return {key: _without_arrays(item, f"{name}.{key}", arrays) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        arrays[name[1:]] = np.ascontiguousarray(value, dtype="<f8")
        return {"$array": name[1:]}
    if isinstance(value, list):
        return [_without_arrays(item, f"{name}.{i}", arrays) for i, item in enumerate(value)]
    return value


def _with_arrays(value: Any, arrays: dict[str, Floats]) -> Any:
    if isinstance(value, list):
        return [_with_arrays(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    if "$array" in value:
        return arrays[value["$array"]]
    return {key: _with_arrays(item, arrays) for key, item in value.items()}


def _digest(body: Tree, arrays: dict[str, Floats]) -> str:
    digest = hashlib.sha256(json.dumps(body, sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(f"{name}{arrays[name].shape}".encode())
        digest.update(arrays[name].ravel().data)
    return digest.hexdigest()


def _read(archive: zipfile.ZipFile) -> tuple[Tree, dict[str, Floats]]:
    if sum(member.file_size for member in archive.infolist()) > MAX_MODEL_BYTES:
        raise ValueError(f"it unpacks to more than the limit of {MAX_MODEL_BYTES:,} bytes")
    if archive.getinfo(_HEADER).file_size > _MAX_HEADER_BYTES:
        raise ValueError(f"its header is past the limit of {_MAX_HEADER_BYTES:,} bytes")
    header = json.loads(_read_array(archive, _HEADER).tobytes())
    if decode(header["format"], int, "format") > FORMAT:
        raise _NewerFormatError(header["format"])
    names = set(archive.namelist()) - {_HEADER}
    return header, {name.removesuffix(".npy"): _read_array(archive, name) for name in names}


def _read_array(archive: zipfile.ZipFile, name: str) -> Any:
    """NumPy allocates the shape that a member claims, so hold that against its size first."""
    with archive.open(name) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        if math.prod(shape) * dtype.itemsize != archive.getinfo(name).file_size - member.tell():
            raise ValueError(f"{name} does not have the size that it claims")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)


def _rebuild(header: Tree, arrays: dict[str, Floats]) -> Model:
    body = {"kind": header["kind"], "state": header["state"]}
    if header["sha256"] != _digest(body, arrays):
        raise ValueError("its checksum does not match")
    model_class = _model_class(body["kind"])
    if model_class is None:
        raise ValueError(f"it holds an unknown kind of model, {body['kind']!r}")
    state = _with_arrays(body["state"], arrays)
    for version in range(header["format"], FORMAT):
        state = MIGRATIONS[version](body["kind"], state)

    model = model_class(**state["settings"])
    check_settings(model)
    columns = decode(state["columns"], Columns, "columns")
    learned = decode(state["learned"], learned_type(model), "learned", features=columns.n_features)
    adopt(model, columns, learned)
    if output := decode(state["output"], _Output, "output"):
        model.set_output(transform=output)
    return model
