"""Array types, and cutting arrays into pieces of bounded size."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]
# Rows of any numeric type: a large input is converted a piece at a time, never whole.
Numbers = NDArray[Any]

TILE_CELLS = 1 << 17  # a megabyte, which stays in the cache between a product and its `expm1`


def spans(length: int, size: int, start: int = 0) -> Iterator[slice]:
    """Cut `start:length` into slices of at most `size`."""
    for first in range(start, length, size):
        yield slice(first, min(first + size, length))


def tile_rows(width: int) -> int:
    """How many rows of this width make a tile."""
    return max(32, TILE_CELLS // max(width, 1))


def as_floats(rows: Numbers) -> Floats:
    return np.ascontiguousarray(rows, dtype=np.float64)


def aligned_zeros(n_vectors: int, length: int) -> Floats:
    """Vectors that each start on a cache line, padded at the end to keep it so."""
    padded = -(-length // 8) * 8
    buffer = np.zeros(n_vectors * padded + 8)
    skip = -buffer.ctypes.data % 64 // 8
    return buffer[skip : skip + n_vectors * padded].reshape(n_vectors, padded)


def pad(values: Floats, width: int) -> Floats:
    """A copy, with zeros up to `width` along the last axis."""
    result = np.zeros((*values.shape[:-1], width))
    result[..., : values.shape[-1]] = values
    return result


def quantile_rows(weights: Floats, offsets: Floats) -> Indices:
    """Cut the total weight into equal parts, and find the row at an offset in [0, 1) into each."""
    if weights.strides == (0,):  # all alike, and perhaps too many to hold their sums
        points = (np.arange(len(offsets)) + offsets) * (len(weights) / len(offsets))
        return np.minimum(points.astype(np.intp), len(weights) - 1)
    ends = np.cumsum(weights)
    points = (np.arange(len(offsets)) + offsets) * (ends[-1] / len(offsets))
    return np.minimum(np.searchsorted(ends, points, side="right"), len(weights) - 1)
