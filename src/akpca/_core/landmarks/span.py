"""Landmarks, and orthonormal coordinates in the flat that passes through them in feature space.

The first landmark is the origin, and the kernel's anchor. With L Lᵀ the Gram matrix of the others
about it, a row's coordinates are L⁻¹ times its kernel values about it.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from akpca._base.arrays import Floats, Indices, Numbers
from akpca._core.kernels import Kernel, Lifted
from akpca._core.rows import (
    Array,
    HostRows,
    Rows,
    beside,
    in_precision,
    is_on_host,
    is_sparse,
    namespace,
    squared_lengths,
)

# A squared distance below this share of the kernel values that gave it may be rounding.
_RESOLUTION = 1e-11


@dataclass(frozen=True, eq=False)
class Span:
    kernel: Kernel
    landmarks: Annotated[HostRows, "landmarks", "features"]
    axes: Annotated[Floats, "landmarks", "axes"]  # coefficients, each column summing to 0

    @classmethod
    def through(cls, kernel: Kernel, rows: Rows) -> Self:
        """The flat through `rows`, about the first. Rows that add nothing to it are left out.

        Factoring afresh with pivots keeps the axes well conditioned however long the stream is.
        """
        from scipy.linalg import lapack

        if not is_sparse(rows):  # subtracting a row as the anchor would fill sparse rows
            kernel = replace(kernel, anchor=kernel.rescale(rows[:1])[0])
        lifted = kernel.lift(rows)
        values = kernel.block(lifted, lifted)
        sizes = np.sqrt(_magnitudes(values.diagonal(), values[0], values[0, 0])[1:])
        sizes[sizes < 1e-140] = np.inf  # a copy of the origin
        gram = _about_origin(values[1:, 1:], values[1:, 0], values[0, 0])
        order, factor = pivoted_cholesky(gram / sizes / sizes[:, None], _RESOLUTION)
        inverse = lapack.dtrtri(factor, lower=True)[0] if len(order) else factor
        axes = inverse.T / sizes[order, None]
        return cls(kernel, rows[np.r_[0, order + 1]], np.vstack([-axes.sum(axis=0), axes]))

    def __len__(self) -> int:
        return len(self.axes)

    def locate(self, rows: Rows, *, single: bool = False) -> tuple[Array, Array]:
        """The coordinates of rows, in single precision if asked, and their squared residuals."""
        kernel, xp, origin = self.kernel, namespace(rows), float(self._origin_values[0])
        landmarks = self._lifted if is_on_host(rows) else kernel.lift(beside(self.landmarks, rows))
        lifted = kernel.lift(rows)
        values = kernel.block(lifted, landmarks)
        own, with_origin = kernel.diagonal(lifted), values[:, 0] * 1.0
        values -= beside(self._origin_values, rows)
        if single:
            values = in_precision(values, "float32")
        coordinates = values @ beside(self._single_axes if single else self.axes, rows)
        residuals = own - 2 * with_origin + origin - squared_lengths(coordinates)
        is_real = residuals >= _RESOLUTION * _magnitudes(own, with_origin, origin)
        return coordinates, xp.where(is_real, residuals, 0.0)

    def residual_gram(self, rows: Rows, coordinates: Floats) -> Floats:
        """The products of those parts of rows that lie outside the flat."""
        lifted = self.kernel.lift(rows)
        with_origin = self.kernel.block(lifted, self._lifted[:1])[:, 0]
        gram = _about_origin(self.kernel.block(lifted, lifted), with_origin, self._origin_values[0])
        gram -= coordinates @ coordinates.T
        return gram

    def projection_onto(self, other: "Span") -> Floats:
        """The matrix that takes a direction's coordinates here to its projection's in `other`."""
        return self.axes.T @ other.locate(self.landmarks)[0]

    @property
    def magnitude(self) -> float:
        """The size of the kernel values that cancel in a row's coordinates."""
        return float(np.abs(self._origin_values).max())

    def allows_single(self, missed: float) -> bool:
        """Whether the error of single precision is far below this missed variance."""
        return self.kernel.is_radial and self._single_error < 0.01 * missed

    def allows_sums(self, missed: float) -> bool:
        """The same for sums of products of kernel values, which square the axes' condition."""
        error = np.finfo(float).eps * np.vdot(self.axes, self.axes)
        return self.kernel.is_radial and bool(error < 1e-3 * missed)

    @cached_property
    def _single_axes(self) -> Numbers:
        return self.axes.astype(np.float32)

    @cached_property
    def _single_error(self) -> float:
        """The error of single precision in a row's coordinates, for kernel values up to 1."""
        return float(np.finfo(np.float32).eps) * (1 + float(np.linalg.norm(self.axes)))

    @cached_property
    def _lifted(self) -> Lifted:
        return self.kernel.lift(self.landmarks)

    @cached_property
    def _origin_values(self) -> Floats:
        return self.kernel.block(self._lifted[:1], self._lifted)[0]


def pivoted_cholesky(gram: Floats, tolerance: float) -> tuple[Indices, Floats]:
    """The rows whose pivots pass `tolerance`, largest first, and their lower triangular factor."""
    from scipy.linalg import lapack

    if not gram.diagonal().max(initial=0.0) > tolerance:  # LAPACK always takes a first pivot
        return np.zeros(0, np.intp), np.zeros((0, 0))
    factor, pivots, rank, _ = lapack.dpstrf(gram.T, tol=tolerance, lower=True, overwrite_a=True)
    return pivots[:rank].astype(np.intp) - 1, np.tril(factor[:rank, :rank])


def _about_origin(values: Floats, with_origin: Floats, origin: float) -> Floats:
    return values - with_origin[:, None] - (with_origin - origin)


def _magnitudes(own: Floats, with_origin: Floats, origin: float) -> Floats:
    """A level of rounding for each row alone, so that a huge one does not hide the others."""
    return abs(own) + 2 * abs(with_origin) + abs(origin)
