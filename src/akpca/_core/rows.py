"""The few operations on rows that depend on how they are stored.

Rows are a NumPy array, a SciPy CSR array, or an array of the Array API on any device. Work that
grows with the rows is done where they lie. Small problems are solved on the host, in NumPy.
"""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from akpca._base.arrays import TILE_CELLS, Floats, Indices, as_floats, spans
from akpca._core import native

Rows = Any  # of shape (n_rows, n_features), in any storage. Not all of them have a `len`.
Array = Any  # dense, on the device of some rows

# A sparse product has a fixed cost, and a device must be given much at once to be kept busy.
_SPARSE_TILE_CELLS, _DEVICE_TILE_CELLS = 1 << 20, 1 << 25


class Sparse(Protocol):
    """A CSR array. Naming its class would load SciPy."""

    indptr: Indices


if TYPE_CHECKING:  # most code only ever meets dense rows, and need not prove it
    HostRows = Any
else:
    HostRows = Floats | Sparse


def is_sparse(rows: Rows) -> bool:
    return hasattr(rows, "indptr")


def is_on_host(rows: Rows) -> bool:
    return isinstance(rows, np.ndarray | np.generic) or is_sparse(rows)


def namespace(rows: Rows) -> Any:
    if is_on_host(rows):
        return np
    from array_api_compat import array_namespace

    return array_namespace(rows)


def to_host(rows: Rows) -> Any:
    if is_on_host(rows):
        return rows
    from array_api_compat import is_cupy_array, is_torch_array, to_device

    if is_torch_array(rows) or is_cupy_array(rows):
        return np.asarray(to_device(rows, "cpu"))
    return np.from_dlpack(rows)


def beside(values: Array, rows: Rows) -> Array:
    """Move the values to the device and the array library of `rows`."""
    if is_on_host(rows):
        return to_host(values)
    xp = namespace(rows)
    if namespace(values) is xp and values.device == rows.device:
        return values
    return xp.asarray(np.array(to_host(values)), device=rows.device)


def in_precision(rows: Rows, name: str) -> Rows:
    """`name` is "float32" or "float64"."""
    if is_on_host(rows):
        return rows.astype(name, copy=False)
    xp = namespace(rows)
    return xp.astype(rows, getattr(xp, name), copy=False)


def precision_of(rows: Rows) -> str:
    return "float32" if rows.dtype == namespace(rows).float32 else "float64"


def doubles(rows: Rows) -> Rows:
    return as_floats(rows) if isinstance(rows, np.ndarray) else in_precision(rows, "float64")


def store_like(rows: Rows, others: Rows) -> Rows:
    """Make the rows sparse or dense, as the `others` are. Pass only a tile: it may get dense."""
    if is_sparse(rows) == is_sparse(others):
        return rows
    return rows.toarray() if is_sparse(rows) else type(others)(to_host(rows))


def take_rows(rows: Rows, places: Indices) -> Any:
    """Copy the rows at these places to the host."""
    if is_on_host(rows):
        return rows[places]
    return to_host(namespace(rows).take(rows, beside(places, rows), axis=0))


def rows_from(rows: Rows, start: int, stop: int | None = None) -> Rows:
    """`rows[start:stop]`, which the Array API leaves undefined past the end."""
    n_rows = rows.shape[0]
    stop = n_rows if stop is None else min(stop, n_rows)
    return rows[start:stop, :] if start < stop else rows[0:0, :]


def stack_rows(*parts: Rows) -> Any:
    """Join the parts, one below the other, on the host."""
    if not is_sparse(parts[0]):
        return np.concatenate([to_host(part) for part in parts])
    from scipy.sparse import vstack

    return vstack(parts, format="csr")


def row_spans(rows: Rows, width: int | None = None, cells: int | None = None) -> Sequence[slice]:
    """Cut the rows into tiles. A row counts as `width` cells, or by default as its own."""
    n_rows, n_features = rows.shape
    own = rows.nnz // max(n_rows, 1) if is_sparse(rows) else n_features
    return list(spans(n_rows, max(32, (cells or tile_cells(rows)) // max(width or own, 1))))


def tile_cells(rows: Rows) -> int:
    if is_sparse(rows):
        return _SPARSE_TILE_CELLS
    return TILE_CELLS if is_on_host(rows) else _DEVICE_TILE_CELLS


def are_all_alike(rows: Rows) -> bool:
    if is_sparse(rows):
        return not (rows[1:] != rows[:-1]).nnz
    xp = namespace(rows)
    return bool(xp.all(rows[-1, :] == rows[0, :]) and xp.all(rows == rows[0, :]))


def column_medians(rows: Any) -> Floats:
    """The medians of a few rows on the host. That of a mostly empty sparse column is 0."""
    if not is_sparse(rows):
        return np.median(rows, axis=0)
    medians, filled = np.zeros(rows.shape[1]), filled_columns(rows)
    medians[filled] = np.median(rows[:, filled].toarray(), axis=0)
    return medians


def filled_columns(rows: Any) -> Indices:
    """The columns in which at least half of these sparse rows have a value."""
    return np.flatnonzero(2 * np.bincount(rows.indices, minlength=rows.shape[1]) >= rows.shape[0])


def subtract(rows: Rows, vector: Floats) -> Rows:
    """Subtract a vector from each row. Sparse rows stay sparse if the vector is mostly 0."""
    if not is_sparse(rows):
        return rows - beside(vector, rows)
    return rows - type(rows)(np.ones((rows.shape[0], 1))) @ type(rows)(vector[None])


def divide(rows: Rows, divisors: Array) -> Rows:
    """Divide the rows by a row or a column of numbers."""
    if is_sparse(rows):
        return rows.multiply(1 / divisors).tocsr()
    return rows / beside(divisors, rows)


def squared_lengths(rows: Rows) -> Array:
    if isinstance(rows, np.ndarray):
        return np.einsum("ij,ij->i", rows, rows)
    return (rows * rows).sum(axis=1) if is_sparse(rows) else namespace(rows).vecdot(rows, rows)


def inner(left: Rows, right: Rows) -> Array:
    """The product of each pair of rows."""
    return (right @ left.T).toarray().T if is_sparse(left) else left @ right.T


def distances(left: Rows, right: Rows, metric: str) -> Array:
    """The "sqeuclidean" or "cityblock" distance of each pair. Dense rows lose no digits."""
    if isinstance(left, np.ndarray):
        from scipy.spatial.distance import cdist

        return cdist(left, right, metric)
    if is_sparse(left):
        lengths = squared_lengths(left)[:, None] + squared_lengths(right)
        found = lengths - 2 * inner(left, right)
        return np.where(found > 1e-14 * lengths, found, 0.0)
    power = 2 if metric == "sqeuclidean" else 1
    gaps = (abs(left[:, f : f + 1] - right[:, f]) ** power for f in range(left.shape[1]))
    return reduce(add, gaps)


def pair_distances(rows: Rows, metric: str) -> Floats:
    """The distances among rows on the host, with each pair counted once."""
    if is_sparse(rows):
        centred = subtract(rows, column_medians(rows))
        return distances(centred, centred, metric)[np.triu_indices(rows.shape[0], 1)]
    from scipy.spatial.distance import pdist

    return pdist(rows, metric)


def expm1_in_place(values: Array) -> Array:
    """For exponents that are not far above 0."""
    if not isinstance(values, np.ndarray):
        return namespace(values).expm1(values)
    if native.instruction_set is None or not values.flags.forc:
        return np.expm1(values, out=values)
    native.engine.expm1_in_place(native.instruction_set, values.ravel("K"))
    return values
