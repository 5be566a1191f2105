"""A tree in an `.npz`: a JSON header, with the tree's arrays as members beside it."""

import hashlib
import json
import math
import zipfile
from collections.abc import Callable
from typing import Any, BinaryIO

import numpy as np

from akpca._base.limits import MAX_MODEL_BYTES
from akpca._persistence.migrations.trees import Tree

Arrays = dict[str, np.ndarray]

_HEADER = "header.npy"
_MAX_HEADER_BYTES = 2**26
_ZIP_MAGIC, _FIRST_NAME_AT = b"PK\x03\x04", 30
_STORED_TYPES = {"f": "<f8", "i": "<i8", "u": "<i8", "b": "?"}  # by NumPy's kind of type


def pack(version: int, kind: str, state: Tree) -> dict[str, Any]:
    """The members, for `numpy.savez`."""
    arrays: Arrays = {}
    body = {"kind": kind, "state": _detach_arrays(state, [], arrays)}
    header = json.dumps({"format": version, "sha256": digest(body, arrays), **body}).encode()
    n_bytes = sum(array.nbytes for array in arrays.values())
    if n_bytes > MAX_MODEL_BYTES - _MAX_HEADER_BYTES or len(header) >= _MAX_HEADER_BYTES - 1024:
        raise ValueError(
            f"The model is past the limits of a file: {MAX_MODEL_BYTES:,} bytes in all, of which "
            f"{_MAX_HEADER_BYTES:,} may be text."
        )
    return {"header": np.frombuffer(header, np.uint8), **arrays}


def is_archive(file: BinaryIO) -> bool:
    """By its beginning or by its table of contents, since damage may have hit either."""
    name = _HEADER.encode()
    head = file.read(_FIRST_NAME_AT + len(name))
    if _ZIP_MAGIC.startswith(head[: len(_ZIP_MAGIC)]) and name.startswith(head[_FIRST_NAME_AT:]):
        return True
    try:
        return _HEADER in zipfile.ZipFile(file).namelist()
    except zipfile.BadZipFile:
        return False


class Archive:
    """An open file. Only its header is read at once."""

    def __init__(self, members: zipfile.ZipFile) -> None:
        if sum(member.file_size for member in members.infolist()) > MAX_MODEL_BYTES:
            raise ValueError(f"it unpacks to more than the limit of {MAX_MODEL_BYTES:,} bytes")
        if members.getinfo(_HEADER).file_size > _MAX_HEADER_BYTES:
            raise ValueError(f"its header is past the limit of {_MAX_HEADER_BYTES:,} bytes")
        self._members = members
        self.header: Tree = json.loads(self._read_array("header").tobytes())

    @property
    def is_at_start(self) -> bool:
        """Of archives that follow each other in one file, the last is the one that was opened."""
        return min(member.header_offset for member in self._members.infolist()) == 0

    def read_state(self) -> Tree:
        names = {name.removesuffix(".npy") for name in self._members.namelist()} - {"header"}
        arrays = {name: self._read_array(name) for name in names}
        body = {"kind": self.header["kind"], "state": self.header["state"]}
        if self.header["sha256"] != digest(body, arrays):
            raise ValueError("its checksum does not match")
        return _attach_arrays(body["state"], arrays.__getitem__)

    def read_part(self, key: str) -> Any:
        """One entry of the state. Each member that it needs is held to its own CRC."""
        return _attach_arrays(self.header["state"][key], self._read_array)

    def _read_array(self, name: str) -> Any:
        """NumPy allocates the shape that a member claims, so hold that against its size first."""
        info = self._members.getinfo(f"{name}.npy")
        with self._members.open(info) as member:
            np.lib.format.read_magic(member)
            shape, _, dtype = np.lib.format.read_array_header_1_0(member)
            if math.prod(shape) * dtype.itemsize != info.file_size - member.tell():
                raise ValueError(f"{info.filename} does not have the size that it claims")
            member.seek(0)
            return np.lib.format.read_array(member, allow_pickle=False)


def digest(body: Tree, arrays: Arrays) -> str:
    checksum = hashlib.sha256(json.dumps(body, sort_keys=True).encode())
    for name in sorted(arrays):
        checksum.update(f"{name}{arrays[name].shape}".encode())
        checksum.update(arrays[name].ravel().data)
    return checksum.hexdigest()


def _detach_arrays(value: Any, path: list[str], arrays: Arrays) -> Any:
    """Move arrays of numbers into `arrays` under their paths, and leave references in the tree."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"$text": value.ravel().tolist(), "shape": list(value.shape)}
    if isinstance(value, np.ndarray):
        name = ".".join(path)
        arrays[name] = np.ascontiguousarray(value, dtype=_STORED_TYPES[value.dtype.kind])
        return {"$array": name}
    if isinstance(value, list):
        return [_detach_arrays(item, [*path, str(i)], arrays) for i, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    if all(key.isascii() and key.isidentifier() for key in value):
        return {key: _detach_arrays(item, [*path, key], arrays) for key, item in value.items()}
    # A user's text as a key must not pass for a reference, nor become a member's name.
    return {"$pairs": _detach_arrays([list(pair) for pair in value.items()], path, arrays)}


def _attach_arrays(value: Any, read: Callable[[str], np.ndarray]) -> Any:
    if isinstance(value, list):
        return [_attach_arrays(item, read) for item in value]
    if not isinstance(value, dict):
        return value
    if "$array" in value:
        return read(value["$array"])
    if "$text" in value:
        return np.array(value["$text"], dtype=object).reshape(value["shape"])
    if "$pairs" in value:
        return dict(_attach_arrays(value["$pairs"], read))
    return {key: _attach_arrays(item, read) for key, item in value.items()}
