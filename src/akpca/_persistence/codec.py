"""State dataclasses to and from trees of dicts, lists, JSON values and arrays.

A schema gives the key under which each field is stored. Decoding trusts nothing, since compiled
code checks no bounds: it holds each entry against its field's annotation, as
`akpca._base.constraints` describes. A class that is no dataclass names the one that it is
`saved_as`, gives one as `saved`, and is made from one.
"""

import dataclasses
import math
from collections.abc import Callable
from datetime import datetime, timedelta
from enum import StrEnum
from functools import cache
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

import numpy as np

from akpca._base.arrays import Flags, Floats, Indices
from akpca._base.batch import Cells
from akpca._base.constraints import Cache, Mark, StateError, Within, require
from akpca._base.time import Nanoseconds
from akpca._core.kernels import BY_NAME, Kernel
from akpca._core.rows import Sparse, is_sparse, to_host

FileSchema = dict[type, dict[str, str]]  # for each class, from a stored key to its field
Marks = tuple[Any, ...]

_DTYPES: dict[Any, type] = {
    Floats: np.float64,
    Indices: np.int64,
    Nanoseconds: np.int64,
    Flags: np.bool_,
    Cells: np.object_,
}
_EXACT_WHOLE_NUMBERS = 2**53  # in a float


def keys(same: str = "", /, **renamed: str) -> dict[str, str]:
    """A class's entry in a schema: the keys that are named as their fields are, and the others.

    >>> keys("rows weights", size="n_rows")
    {'rows': 'rows', 'weights': 'weights', 'size': 'n_rows'}
    """
    return {key: key for key in same.split()} | renamed


class _Compressed(NamedTuple):
    """Sparse rows, as in SciPy's CSR."""

    n_features: Annotated[int, Within(1)]
    values: Annotated[Floats, "cells"]
    columns: Annotated[Indices, "cells", Within(0)]
    starts: Annotated[Indices, None, Within(0)]


_SPARSE: FileSchema = {_Compressed: keys("n_features values columns starts")}


def encode(value: Any, schema: FileSchema) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and math.isnan(value):  # JSON has no NaN
        return None
    if isinstance(value, np.ndarray | str | int | float | None):
        return value
    if is_sparse(value):
        return encode(_Compressed(value.shape[1], value.data, value.indices, value.indptr), _SPARSE)
    if hasattr(value, "__dlpack__"):
        return to_host(value)
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if hasattr(value, "saved_as"):
        return encode(value.saved, schema)
    if isinstance(value, list) and value and isinstance(value[0], np.ndarray):
        return np.array(value)
    if type(value) in (list, tuple):
        return [encode(item, schema) for item in value]
    if isinstance(value, dict):
        return {key: encode(item, schema) for key, item in value.items()}
    tree = {}
    for key, name, _, marks in stored_fields(value.__class__, schema):
        if Mark.OPTIONAL in marks and getattr(value, name) is None:
            continue
        tree[key] = encode(getattr(value, name), schema)
        if tree[key] is not None and (mark := _first(marks, Cache)):
            tree[key]["version"] = mark.version
    return tree


def decode(tree: Any, hint: Any, path: str, schema: FileSchema, **sizes: int) -> Any:
    """The value of type `hint` that `tree` stands for. Errors name their entry from `path` on."""
    return _decode(tree, *_split(hint), _Place(path, sizes, schema))


def stored_fields(kind: type, schema: FileSchema) -> list[tuple[str, str, Any, Marks]]:
    """The key, name, type and marks of each saved field. A subclass has its parent's keys."""
    entry = next((schema[parent] for parent in kind.__mro__ if parent in schema), {})
    fields = _saved_fields(kind)
    if sorted(entry.values()) != sorted(fields):
        raise TypeError(f"The schema needs one key for each of {kind.__name__}'s {list(fields)}.")
    key_of = {name: key for key, name in entry.items()}
    return [(key_of[name], name, hint, marks) for name, (hint, marks) in fields.items()]


class _Place(NamedTuple):
    """Where in a tree an entry lies."""

    path: str
    sizes: dict[str, int]  # of the axes that have been named so far
    schema: FileSchema

    def expect(self, condition: object, expectation: str) -> None:
        require(condition, f"{self.path} should {expectation}")


def _decode(tree: Any, hint: Any, marks: Marks, place: _Place) -> Any:
    origin, options = get_origin(hint), get_args(hint)
    if tree is None and Mark.REMADE in marks:
        return None
    if hint in _DTYPES:
        return _array(tree, _DTYPES[hint], marks, place)
    if hint is Sparse:
        return _sparse(tree, marks, place)
    if origin in (Union, UnionType):
        return _either(tree, options, marks, place)
    if origin in (list, tuple):
        item, item_marks = _split(options[0])
        if item in _DTYPES and isinstance(tree, np.ndarray):
            return list(_array(tree, _DTYPES[item], (None, *item_marks), place))
        place.expect(isinstance(tree, list), "be a list")
        return origin(_decode(entry, item, item_marks, place) for entry in tree)
    if origin is dict:
        place.expect(isinstance(tree, dict), "be a group of entries")
        return {key: _decode(entry, *_split(options[1]), place) for key, entry in tree.items()}
    if origin is Literal:
        place.expect(isinstance(tree, str) and tree in options, f"be one of {options}")
        return tree
    if isinstance(hint, type) and issubclass(hint, StrEnum):
        choices = [choice.value for choice in hint]
        place.expect(isinstance(tree, str) and tree in choices, f"be one of {choices}")
        return hint(tree)
    if hint in (str, bool):
        place.expect(isinstance(tree, hint), f"be of type {hint.__name__}")
        return tree
    if hint in (int, float):
        return _number(tree, hint, marks, place)
    if hint is datetime:
        place.expect(isinstance(tree, str), "be a time in ISO 8601")
        return datetime.fromisoformat(tree)
    if hint is timedelta:
        return timedelta(seconds=_number(tree, float, marks, place))
    if hasattr(hint, "saved_as"):
        return hint(_record(tree, hint.saved_as, place))
    return _record(tree, hint, place)


def _either(tree: Any, options: Marks, marks: Marks, place: _Place) -> Any:
    if tree is None and NoneType in options:
        return None
    mark = _first(marks, Cache) if isinstance(tree, dict) else None
    if mark and decode(tree.get("version"), int, f"{place.path}.version", {}) != mark.version:
        return None
    errors = []
    for option in options:
        if option is not NoneType and get_origin(option) is not Callable:
            hint, own_marks = _split(option)
            try:
                return _decode(tree, hint, (*own_marks, *marks), place)
            except StateError as error:
                errors.append(error)
    raise errors[0]


def _record(tree: Any, hint: Any, place: _Place) -> Any:
    place.expect(isinstance(tree, dict), "be a group of entries")
    kind = get_origin(hint) or hint
    sizes, values = dict(place.sizes), {}
    for key, name, field, marks in stored_fields(kind, place.schema):
        inner = _Place(f"{place.path}.{key}", sizes, place.schema)
        inner.expect(key in tree or Mark.OPTIONAL in marks or _first(marks, Cache), "be present")
        field = get_args(hint)[0] if isinstance(field, TypeVar) else field
        values[name] = _decode(tree.get(key), field, marks, inner)
    if kind is Kernel:
        place.expect(tree["form"] in BY_NAME, f"have one of the forms {list(BY_NAME)}")
        kind = BY_NAME[tree["form"]]
    record = kind(**values)
    try:
        if hasattr(record, "check"):
            record.check()
    except StateError as error:
        raise StateError(f"in {place.path}, {error}") from None
    return record


def _number(tree: Any, hint: type, marks: Marks, place: _Place) -> Any:
    if tree is None and Mark.GAPS in marks:
        return np.nan
    low, high = _first(marks, Within) or Within(-math.inf)
    is_valid = type(tree) in (int, hint) and math.isfinite(tree) and low <= tree <= high
    place.expect(is_valid, f"be a finite {hint.__name__} from {low} to {high}")
    if axis := _first(marks, str):
        place.sizes[axis] = tree
    return hint(tree)


def _array(tree: Any, dtype: type, marks: Marks, place: _Place) -> Any:
    place.expect(isinstance(tree, np.ndarray), "be an array")
    if dtype is np.int64 and tree.dtype == np.float64:
        is_whole = (tree == tree.round()) & (np.abs(tree) < _EXACT_WHOLE_NUMBERS)
        place.expect(is_whole.all(), "hold whole numbers")
        tree = tree.astype(np.int64)
    place.expect(tree.dtype == dtype, f"be of type {np.dtype(dtype)}")
    _hold_shape(tree.shape, marks, place)
    if dtype is np.object_:
        place.expect(all(isinstance(cell, str) for cell in tree.flat), "hold text")
    else:
        low, high = _first(marks, Within) or Within(-math.inf)
        is_valid = np.isfinite(tree) & (tree >= low) & (tree <= high)
        if Mark.GAPS in marks:
            is_valid |= np.isnan(tree)
        place.expect(is_valid.all(), f"hold finite numbers from {low} to {high}")
    return np.array(tree, order="C")


def _sparse(tree: Any, marks: Marks, place: _Place) -> Any:
    from scipy.sparse import csr_array

    n_features, *parts = _record(tree, _Compressed, place._replace(schema=_SPARSE))
    rows = csr_array(tuple(parts), (len(parts[-1]) - 1, n_features))
    rows.check_format(full_check=True)
    _hold_shape(rows.shape, marks, place)
    return rows


def _hold_shape(shape: tuple[int, ...], marks: Marks, place: _Place) -> None:
    axes = [mark for mark in marks if isinstance(mark, str | None)]
    place.expect(len(shape) == len(axes), f"have {len(axes)} axes")
    for axis, length in zip(axes, shape, strict=True):
        expected = place.sizes.setdefault(axis, length) if axis else length
        place.expect(length == expected, f"have {expected} {axis}, not {length}")


@cache
def _saved_fields(kind: type) -> dict[str, tuple[Any, Marks]]:
    """The type and marks of each saved field of a dataclass or a named tuple."""
    hints = get_type_hints(kind, include_extras=True)
    names = [f.name for f in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else hints
    fields = {name: _split(hints[name]) for name in names}
    return {name: field for name, field in fields.items() if Mark.UNSAVED not in field[1]}


def _split(hint: Any) -> tuple[Any, Marks]:
    return (get_args(hint)[0], get_args(hint)[1:]) if get_origin(hint) is Annotated else (hint, ())


def _first(marks: Marks, kind: type) -> Any:
    return next((mark for mark in marks if isinstance(mark, kind)), None)
