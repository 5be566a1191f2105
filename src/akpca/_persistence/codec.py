"""State dataclasses to and from trees of dicts, lists, JSON values and arrays.

Decoding trusts nothing, since compiled code checks no bounds. It holds each entry against its
field's annotation, as `akpca._base.constraints` describes. A class that is no dataclass names
the one that it is `saved_as`, gives one as `saved`, and is made from one.
"""

import dataclasses
import math
from collections.abc import Callable
from datetime import datetime, timedelta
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

from akpca._base.arrays import Floats, Indices
from akpca._base.constraints import Cache, Mark, StateError, Within, require
from akpca._core.kernels import BY_NAME, Kernel
from akpca._core.rows import Sparse, is_sparse, to_host

Marks = tuple[Any, ...]
Sizes = dict[str, int]  # of the named axes

_EXACT_WHOLE_NUMBERS = 2**53  # in a float


class _Compressed(NamedTuple):
    """Sparse rows, as in SciPy's CSR."""

    n_features: Annotated[int, Within(1)]
    values: Annotated[Floats, "cells"]
    columns: Annotated[Indices, "cells", Within(0)]
    starts: Annotated[Indices, None, Within(0)]


def encode(value: Any) -> Any:
    if isinstance(value, float) and math.isnan(value):  # JSON has no NaN
        return None
    if isinstance(value, np.ndarray | str | int | float | None):
        return value
    if is_sparse(value):
        return encode(_Compressed(value.shape[1], value.data, value.indices, value.indptr))
    if isinstance(value, np.generic):
        return value.item()
    if hasattr(value, "__dlpack__"):
        return to_host(value)
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if hasattr(value, "saved_as"):
        return encode(value.saved)
    if isinstance(value, list) and value and isinstance(value[0], np.ndarray):
        return np.array(value)
    if type(value) in (list, tuple):
        return [encode(item) for item in value]
    tree = {}
    for name, (_, marks) in _fields(value.__class__).items():
        tree[name] = encode(getattr(value, name))
        if tree[name] is not None and (mark := _first(marks, Cache)):
            tree[name]["version"] = mark.version
    return tree


def decode(tree: Any, hint: Any, path: str, **sizes: int) -> Any:
    """The value of type `hint` that `tree` stands for. Errors name their entry from `path` on."""
    return _decode(tree, *_split(hint), path, sizes)


def _decode(tree: Any, hint: Any, marks: Marks, path: str, sizes: Sizes) -> Any:
    origin, options = get_origin(hint), get_args(hint)
    if hint in (Floats, Indices):
        return _array(tree, hint, marks, path, sizes)
    if hint is Sparse:
        return _sparse(tree, marks, path, sizes)
    if origin in (Union, UnionType):
        return _either(tree, options, marks, path, sizes)
    if origin in (list, tuple):
        item, item_marks = _split(options[0])
        if item == Floats and isinstance(tree, np.ndarray):
            return list(_array(tree, item, (None, *item_marks), path, sizes))
        require(isinstance(tree, list), f"{path} should be a list")
        return origin(_decode(entry, item, item_marks, path, sizes) for entry in tree)
    if origin is Literal:
        require(isinstance(tree, str) and tree in options, f"{path} should be one of {options}")
        return tree
    if hint in (str, bool):
        require(type(tree) is hint, f"{path} should be of type {hint.__name__}")
        return tree
    if hint in (int, float):
        return _number(tree, hint, marks, path, sizes)
    if hint is datetime:
        require(isinstance(tree, str), f"{path} should be a time in ISO 8601")
        return datetime.fromisoformat(tree)
    if hint is timedelta:
        return timedelta(seconds=_number(tree, float, marks, path, sizes))
    if hasattr(hint, "saved_as"):
        return hint(_record(tree, hint.saved_as, path, sizes))
    return _record(tree, hint, path, sizes)


def _either(tree: Any, options: Marks, marks: Marks, path: str, sizes: Sizes) -> Any:
    if tree is None and NoneType in options:
        return None
    mark = _first(marks, Cache) if isinstance(tree, dict) else None
    if mark and decode(tree.get("version"), int, f"{path}.version") != mark.version:
        return None
    errors = []
    for option in options:
        if option is not NoneType and get_origin(option) is not Callable:
            try:
                return _decode(tree, option, marks, path, sizes)
            except StateError as error:
                errors.append(error)
    raise errors[0]


def _record(tree: Any, hint: Any, path: str, sizes: Sizes) -> Any:
    require(isinstance(tree, dict), f"{path} should be a group of entries")
    kind = get_origin(hint) or hint
    fields, sizes, values = _fields(kind), dict(sizes), {}
    for name, (field, marks) in fields.items():
        require(name in tree or _first(marks, Cache), f"{path}.{name} should be present")
        field = get_args(hint)[0] if isinstance(field, TypeVar) else field
        values[name] = _decode(tree.get(name), field, marks, f"{path}.{name}", sizes)
    if kind is Kernel:
        require(values["form"] in BY_NAME, f"{path}.form should be one of {list(BY_NAME)}")
        kind = BY_NAME[values["form"]]
    record = kind(**values)
    try:
        if hasattr(record, "check"):
            record.check()
    except StateError as error:
        raise StateError(f"in {path}, {error}") from None
    return record


def _number(tree: Any, hint: type, marks: Marks, path: str, sizes: Sizes) -> Any:
    if tree is None and Mark.GAPS in marks:
        return np.nan
    low, high = _first(marks, Within) or Within(-math.inf)
    is_valid = type(tree) in (int, hint) and math.isfinite(tree) and low <= tree <= high
    require(is_valid, f"{path} should be a finite {hint.__name__} from {low} to {high}")
    if axis := _first(marks, str):
        sizes[axis] = tree
    return hint(tree)


def _array(tree: Any, hint: Any, marks: Marks, path: str, sizes: Sizes) -> Any:
    axes = [mark for mark in marks if isinstance(mark, str | None)]
    is_array = isinstance(tree, np.ndarray) and tree.dtype == np.float64 and tree.ndim == len(axes)
    require(is_array, f"{path} should be a float64 array with {len(axes)} axes")
    _hold_shape(tree.shape, marks, path, sizes)
    low, high = _first(marks, Within) or Within(-math.inf)
    is_valid = np.isfinite(tree) & (tree >= low) & (tree <= high)
    if Mark.GAPS in marks:
        is_valid |= np.isnan(tree)
    require(is_valid.all(), f"{path} should hold finite numbers from {low} to {high}")
    if hint == Floats:
        return np.array(tree, order="C")
    is_whole = (tree == tree.round()) & (np.abs(tree) < _EXACT_WHOLE_NUMBERS)
    require(is_whole.all(), f"{path} should hold whole numbers")
    return tree.astype(np.intp)


def _sparse(tree: Any, marks: Marks, path: str, sizes: Sizes) -> Any:
    from scipy.sparse import csr_array

    n_features, *parts = _record(tree, _Compressed, path, sizes)
    rows = csr_array(tuple(parts), (len(parts[-1]) - 1, n_features))
    rows.check_format(full_check=True)
    _hold_shape(rows.shape, marks, path, sizes)
    return rows


def _hold_shape(shape: tuple[int, ...], marks: Marks, path: str, sizes: Sizes) -> None:
    axes = [mark for mark in marks if isinstance(mark, str | None)]
    for axis, length in zip(axes, shape, strict=True):
        expected = sizes.setdefault(axis, length) if axis else length
        require(length == expected, f"{path} should have {expected} {axis}, not {length}")


@cache
def _fields(kind: type) -> dict[str, tuple[Any, Marks]]:
    """The type and marks of each saved field of a dataclass or a named tuple."""
    hints = get_type_hints(kind, include_extras=True)
    names = [f.name for f in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else hints
    fields = {name: _split(hints[name]) for name in names}
    return {name: field for name, field in fields.items() if Mark.UNSAVED not in field[1]}


def _split(hint: Any) -> tuple[Any, Marks]:
    return (get_args(hint)[0], get_args(hint)[1:]) if get_origin(hint) is Annotated else (hint, ())


def _first(marks: Marks, kind: type) -> Any:
    return next((mark for mark in marks if isinstance(mark, kind)), None)
