"""The kernels in ONNX, in the shifted forms of `_core/kernels.py`, which keep their digits.

Rows are a `Tensor` of shape (n_rows, n_features). The support is known at export, so whatever
depends on it alone is computed here and stored.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

from akpca._base.arrays import Indices
from akpca._core.kernels import Cosine, Kernel, Lifted, Polynomial, mixed_difference
from akpca._core.rows import HostRows, doubles, is_sparse, squared_lengths, subtract
from akpca.onnx._graph import Tensor

_BYTES_PER_CELL = 8


def rescale(kernel: Kernel, rows: Tensor) -> Tensor:
    """As `Kernel.rescale`, but a row that `Kernel.check_range` refuses becomes NaN."""
    points = rows if kernel.scale is None else (rows - kernel.offset) / kernel.scale
    if isinstance(kernel, Cosine):
        return _of_unit_length(points, shortest=0.0)
    if kernel.longest_square == np.inf:
        return points
    return (points.squared_lengths() > kernel.longest_square).where(np.nan, points)


def block(kernel: Kernel, points: Tensor, support: HostRows) -> Tensor:
    """As `Kernel.block`: shifted kernel values, of shape (n_rows, n_support)."""
    points.graph.check_room(_BYTES_PER_CELL * support.size)  # before anything is copied
    return _BLOCKS[str(kernel.form)](kernel, points, kernel.lift(doubles(support)))


def diagonal(kernel: Kernel, points: Tensor) -> Tensor | float:
    """As `Kernel.diagonal`, of shape (n_rows, 1)."""
    if kernel.is_radial:
        return 0.0
    centred = points - kernel.anchor
    if not isinstance(kernel, Polynomial):
        return centred.squared_lengths()
    along = centred @ (kernel.gamma * kernel.anchor[:, None])
    return _raise_to_degree(kernel, centred.squared_lengths(), along, along)


def plain_block(
    form: str, gamma: float, degree: float, coef0: float, rows: Tensor, support: HostRows
) -> Tensor:
    """As scikit-learn's `pairwise_kernels`, to which `KernelPCA` leaves some of its kernels."""
    if form == "precomputed":
        return rows
    rows.graph.check_room(_BYTES_PER_CELL * support.size)
    if form == "cosine":
        # scikit-learn takes a dense row for zero if it is shorter than ten rounding errors.
        shortest = 0.0 if is_sparse(support) else 10 * float(np.finfo(support.dtype).eps)
        return _inner(_of_unit_length(rows, shortest), doubles(normalize(support)))
    if form == "sigmoid":
        return (_inner(rows, doubles(support)) * gamma + coef0).apply("Tanh")
    if form == "poly":
        return (_inner(rows, doubles(support)) * gamma + coef0).apply("Pow", degree)
    at_origin = Kernel.class_of(form)(form, gamma, 1, coef0, np.zeros(support.shape[1]))
    return block(at_origin, rows, support) + at_origin.shift


def _rbf(kernel: Kernel, points: Tensor, support: Lifted) -> Tensor:
    """Distances come from a matrix product, but for support rows where that would lose digits."""
    is_far = np.zeros(len(support), dtype=bool)
    if not is_sparse(support.points):
        is_far[support.far_rows] = True

    def squared_distances(places: Indices) -> Tensor:
        if is_far[places[0]]:
            gaps = _gaps(points, support.points[places])
            return (gaps * gaps).sum(keepdims=False)
        left, right = points - kernel.anchor, subtract(support.points[places], kernel.anchor)
        found = _inner(left, -2 * right) + left.squared_lengths() + squared_lengths(right)
        return found.apply("Abs")  # rounding can leave it just below 0

    return _decay(_by_group(is_far, squared_distances), kernel.gamma)


def _laplacian(kernel: Kernel, points: Tensor, support: Lifted) -> Tensor:
    return _decay(_gaps(points, support.points).apply("Abs").sum(keepdims=False), kernel.gamma)


def _linear(kernel: Kernel, points: Tensor, support: Lifted) -> Tensor:
    return _inner(points - kernel.anchor, support.factors)


def _polynomial(kernel: Kernel, points: Tensor, support: Lifted) -> Tensor:
    centred, direction = points - kernel.anchor, kernel.gamma * kernel.anchor
    products = _inner(centred, support.factors)
    return _raise_to_degree(
        kernel, products, centred @ direction[:, None], support.factors @ direction
    )


_BLOCKS = {
    "rbf": _rbf,
    "laplacian": _laplacian,
    "poly": _polynomial,
    "linear": _linear,
    "cosine": _linear,
}


def _raise_to_degree(kernel: Kernel, products: Tensor, left: Tensor, right: Any) -> Tensor:
    """`left` and `right` are gamma c·(x − c) for the two sides, where c is the anchor."""
    at_anchor = kernel.gamma * float(kernel.anchor @ kernel.anchor) + kernel.coef0
    return mixed_difference(at_anchor, left, right, products * kernel.gamma, kernel.degree)


def _decay(distances: Tensor, gamma: float) -> Tensor:
    """exp(−gamma × distance) − 1. ONNX has no expm1, and tanh keeps the small values' digits."""
    tanh = (distances * (-gamma / 2)).apply("Tanh")
    return (tanh + tanh) / (1.0 - tanh)


def _of_unit_length(rows: Tensor, shortest: float) -> Tensor:
    lengths = rows.squared_lengths().apply("Sqrt")
    return rows / (lengths > shortest).where(lengths, 1.0)


def _gaps(points: Tensor, support: HostRows) -> Tensor:
    """The difference of each pair in a tile, of shape (n_rows, n_features, n_support)."""
    n_support, n_features = support.shape
    points.graph.hold(n_support * n_features)
    return points.apply("Reshape", [-1, n_features, 1]) - support.T


def _inner(points: Tensor, support: HostRows) -> Tensor:
    """The product of each pair. Of a sparse support, only the filled cells are stored."""
    if not is_sparse(support):
        return points @ support.T
    # ONNX has no sparse product. So rows of about the same count of cells are padded to a table.
    counts = np.diff(support.indptr)

    def products(places: Indices) -> Tensor:
        rows = support[places]
        is_filled = np.arange(max(counts[places].max(), 1)) < counts[places, None]
        columns, values = np.zeros(is_filled.shape, dtype=np.int32), np.zeros(is_filled.shape)
        columns[is_filled], values[is_filled] = rows.indices, rows.data
        points.graph.hold(values.size)
        return (points.apply("Gather", columns.T, axis=1) * values.T).sum(keepdims=False)

    return _by_group(np.ceil(np.log2(counts + 1)), products)


def _by_group(groups: np.ndarray, compute: Callable[[Indices], Tensor]) -> Tensor:
    """Compute the columns for each group of support rows, and put them back in their order."""
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    first, *others = map(compute, members)
    if not others:
        return first
    order = np.argsort(np.concatenate(members))
    return first.apply("Concat", *others, axis=1).apply("Gather", order, axis=1)
