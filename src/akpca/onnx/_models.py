"""What the estimators compute, in ONNX: from rows of doubles to results in doubles."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.limits import MAX_VALUE
from akpca._core.kernels import Kernel
from akpca._core.rows import HostRows, to_host
from akpca._estimators.drop_in import KernelPCA
from akpca._estimators.model import alignment_of, learned_by
from akpca._estimators.outliers import KernelPCAOutlierDetector, error_subspace
from akpca.onnx._graph import Tensor
from akpca.onnx._kernels import block, diagonal, plain_block, rescale

KernelValues = Callable[[Tensor, HostRows], Tensor]  # of rows with the support


def stream_scores(model: Any, rows: Tensor) -> Tensor:
    """`transform` of `AdaptiveKernelPCA` and `IncrementalKernelPCA`."""
    subspace = model.subspace_
    matrix, vector = subspace.coefficients, -subspace.mean_scores
    if alignment := alignment_of(model):
        matrix, vector = matrix @ alignment.rotation, alignment.apply(vector)
    return _scores(rows, partial(_shifted_block, subspace.kernel), subspace.support, matrix, vector)


def drop_in_scores(model: KernelPCA, rows: Tensor) -> Tensor:
    """`KernelPCA.transform`."""
    learned = learned_by(model)
    if learned.kernel is None:
        settings = float(model.gamma_), float(model.degree), float(model.coef0)
        kernel_values = partial(plain_block, model.kernel, *settings)
    else:
        kernel_values = partial(_shifted_block, learned.kernel)
    vector = -learned.spectrum.column_means @ learned.coefficients
    return _scores(rows, kernel_values, to_host(model.X_fit_), learned.coefficients, vector)


def prediction_errors(detector: KernelPCAOutlierDetector, rows: Tensor) -> Tensor:
    """The SPE of `Subspace.project`, of shape (n_rows, 1)."""
    subspace = error_subspace(detector)
    kernel, support = subspace.kernel, subspace.support

    def errors(tile: Tensor) -> Tensor:
        points = rescale(kernel, tile)
        values = block(kernel, points, support)
        scores = values @ subspace.coefficients - subspace.mean_scores
        from_mean = diagonal(kernel, points) - values @ (2 * subspace.mean_weights[:, None])
        found = from_mean + subspace.mean_norm - scores.squared_lengths()
        return (found < 0.0).where(0.0, found)  # Max need not pass a NaN on

    return _map_rows(errors, rows, support, 1)


def _scores(
    rows: Tensor, kernel_values: KernelValues, support: HostRows, matrix: Floats, vector: Floats
) -> Tensor:
    def scores(tile: Tensor) -> Tensor:
        return kernel_values(tile, support) @ matrix + vector

    return _map_rows(scores, rows, support, len(vector))


def _shifted_block(kernel: Kernel, rows: Tensor, support: HostRows) -> Tensor:
    return block(kernel, rescale(kernel, rows), support)


def _map_rows(
    function: Callable[[Tensor], Tensor], rows: Tensor, support: HostRows, n_outputs: int
) -> Tensor:
    """A graph cannot raise an error, so the rows that `check_values` refuses give NaN."""
    graph, (n_support, n_features) = rows.graph, support.shape
    graph.hold(n_support)
    longest_square = 2 * n_features * MAX_VALUE**2  # with room for rounding

    def checked(tile: Tensor) -> Tensor:
        return (tile.squared_lengths() < longest_square).where(function(tile), np.nan)

    return graph.map_tiles(checked, rows, n_features, n_outputs)
