"""Kernel blocks free of cancellation, and the rules that choose a width.

Centred kernel PCA does not change when the feature space is shifted, so each kernel is evaluated
in the shifted form that keeps its digits. With c the anchor, a point among the data:

    rbf, laplacian    k(x, y) − 1, by `expm1`
    linear, cosine    (x − c)·(y − c)
    poly              k(x, y) − k(x, c) − k(c, y) + k(c, c), by a recurrence

The shift cancels in coefficients that sum to 0 and in mean weights that sum to 1.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist, pdist

from akpca._arrays import Floats, Numbers, as_floats, spans, tile_rows
from akpca._state import State, StateReader

KernelFunction = Callable[[Floats, Floats], Floats]

NAMES = ("rbf", "laplacian", "poly", "linear", "cosine")
KERNELS_WITH_WIDTH = NAMES[:3]
MAX_DEGREE = 32
_WIDTH_SAMPLE = 2000
_ANCHOR_SAMPLE = 64
_LARGEST_KERNEL_VALUE = 1e120  # covariances square it
# Past this gamma |x − c|², a distance from a matrix product has lost too many digits.
_FAR = 256.0


@dataclass(frozen=True)
class Lifted:
    """Rows made ready for many kernel blocks."""

    points: Floats  # scaled
    factors: Floats  # what enters the matrix product

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: slice) -> "Lifted":
        return Lifted(self.points[rows], self.factors[rows])


@dataclass(frozen=True, eq=False)
class Kernel:
    """A feature map with every setting resolved. It takes rows in the user's units."""

    form: str | KernelFunction
    gamma: float
    degree: int
    coef0: float
    anchor: Floats  # in scaled units
    offset: Floats | None = None
    scale: Floats | None = None

    @classmethod
    def for_rows(
        cls,
        rows: Floats,
        form: str | KernelFunction = "rbf",
        gamma: float | str | None = "median",
        degree: int = 3,
        coef0: float = 1.0,
        standardize: bool = False,
    ) -> Self:
        """Take the scales, the width and the anchor from these rows, as far as they are open."""
        n_features = rows.shape[1]
        kernel = cls(form, 1 / n_features, int(degree), float(coef0), np.zeros(n_features))
        if standardize:
            kernel = replace(kernel, offset=rows.mean(axis=0), scale=column_scales(rows))
        if gamma == "median":
            if form in KERNELS_WITH_WIDTH:
                kernel = replace(kernel, gamma=kernel._median_width(rows))
        elif gamma is not None:
            kernel = replace(kernel, gamma=float(gamma))
        kernel.check_range(rows)
        return kernel.anchored(rows)

    @property
    def is_radial(self) -> bool:
        """Whether values depend on distances alone, so that the anchor can move freely."""
        return self.form in ("rbf", "laplacian")

    @cached_property
    def packed(self) -> Floats:
        """gamma, degree, coef0 and the anchor in one array, for compiled code."""
        return np.concatenate([[self.gamma, self.degree, self.coef0], self.anchor])

    def anchored(self, rows: Floats) -> Self:
        """The same kernel, evaluated about the median of these rows."""
        sample = self.scaled(rows[:: max(1, len(rows) // _ANCHOR_SAMPLE)])
        return replace(self, anchor=np.median(sample, axis=0))

    def scaled(self, rows: Floats) -> Floats:
        """Rows as the kernel sees them: standardised, and of unit length for the cosine."""
        if self.offset is not None and self.scale is not None:
            rows = (rows - self.offset) / self.scale
        if self.form == "cosine":
            lengths = np.sqrt((rows * rows).sum(axis=1, keepdims=True))
            rows = rows / np.where(lengths > 0, lengths, 1.0)
        return rows

    def lift(self, rows: Floats) -> Lifted:
        points = self.scaled(rows)
        if self.form == "laplacian" or callable(self.form):
            return Lifted(points, points)
        if self.form != "rbf":
            return Lifted(points, points - self.anchor)
        # Two more columns let one matrix product give the whole exponent.
        factors = np.ones((len(points), points.shape[1] + 2))
        centred = np.subtract(points, self.anchor, out=factors[:, :-2])
        centred *= np.sqrt(2 * self.gamma)
        factors[:, -2] = -0.5 * np.einsum("ij,ij->i", centred, centred)
        return Lifted(points, factors)

    def in_single_precision(self, rows: Lifted) -> Lifted | None:
        """Rows whose blocks are twice as quick and good to 6 digits, if the kernel allows it."""
        if self.form != "rbf" or not 1e-15 < -rows.factors[:, -2].min() < 1e15:
            return None
        return Lifted(rows.points, rows.factors.astype(np.float32))

    def block(self, left: Lifted, right: Lifted) -> Floats:
        """Shifted kernel values, of shape (len(left), len(right))."""
        if callable(self.form):
            return _call_checked(self.form, left.points, right.points)
        if self.is_radial:
            exponent = self._exponent(left, right)
            return np.expm1(exponent, out=exponent)
        products = left.factors @ right.factors.T
        if self.form != "poly":
            return products
        return self._polynomial(products, self._tilt(left)[:, None], self._tilt(right))

    def __call__(self, left: Floats, right: Floats) -> Floats:
        return self.block(self.lift(left), self.lift(right))

    def diagonal(self, rows: Lifted) -> Floats:
        """Each row's shifted kernel value with itself."""
        if self.is_radial or not len(rows):
            return np.zeros(len(rows))
        if callable(self.form):
            pieces = (rows[span] for span in spans(len(rows), 32))
            return np.concatenate([self.block(piece, piece).diagonal() for piece in pieces])
        products = np.einsum("ij,ij->i", rows.factors, rows.factors)
        if self.form != "poly":
            return products
        return self._polynomial(products, self._tilt(rows), self._tilt(rows))

    def check_range(self, rows: Numbers) -> None:
        """Refuse rows whose kernel values would overflow."""
        if self.form == "poly":
            largest = (_LARGEST_KERNEL_VALUE ** (1 / self.degree) - self.coef0) / self.gamma
        elif self.form == "linear":
            largest = _LARGEST_KERNEL_VALUE
        else:
            return
        for span in spans(len(rows), tile_rows(rows.shape[1])):
            points = self.scaled(as_floats(rows[span]))
            if np.vdot(points, points) <= largest:
                continue
            too_long = np.flatnonzero(np.einsum("ij,ij->i", points, points) > largest)
            if len(too_long):
                raise ValueError(
                    f"Row {span.start + too_long[0]} is so large that the {self.form} kernel "
                    "would overflow. Remove the row, rescale the data, or use kernel='rbf'."
                )

    def export(self) -> State:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def restore(cls, state: StateReader, n_features: int) -> Self:
        form = state.value("form")
        kernel = cls(
            form if callable(form) else state.choice("form", NAMES),
            state.number("gamma", low=1e-308),
            state.integer("degree", 1, MAX_DEGREE),
            state.number("coef0"),
            state.array("anchor", n_features),
        )
        if not state.has("scale") and not state.has("offset"):
            return kernel
        scale = state.array("scale", n_features)
        state.require((scale > 0).all(), "scale", "positive")
        return replace(kernel, offset=state.array("offset", n_features), scale=scale)

    def _median_width(self, rows: Floats) -> float:
        if len(rows) > _WIDTH_SAMPLE:  # drawn at random: a stride could alias with a season
            rows = rows[np.random.default_rng(0).choice(len(rows), _WIDTH_SAMPLE, replace=False)]
        metric = "cityblock" if self.form == "laplacian" else "sqeuclidean"
        distances = pdist(self.scaled(rows), metric)
        distances = distances[distances > 1e-100]  # repeated rows say nothing about the width
        return float(1 / np.median(distances)) if len(distances) else self.gamma

    def _exponent(self, left: Lifted, right: Lifted) -> Floats:
        if self.form == "laplacian":
            return -self.gamma * cdist(left.points, right.points, "cityblock")
        swapped = left.factors.copy()
        swapped[:, -2], swapped[:, -1] = 1.0, left.factors[:, -2]
        exponent = swapped @ right.factors.T
        far_left = left.factors[:, -2] < -_FAR / 2
        if far_left.any():
            far_right = right.factors[:, -2] < -_FAR / 2
            direct = cdist(left.points[far_left], right.points[far_right], "sqeuclidean")
            exponent[np.ix_(far_left, far_right)] = -self.gamma * direct
        return exponent

    def _tilt(self, rows: Lifted) -> Floats:
        return self.gamma * (rows.factors @ self.anchor)

    def _polynomial(self, products: Floats, a: Floats, b: Floats) -> Floats:
        """The mixed difference of (s + a + b + e) ** degree, one factor at a time.

        s = gamma c·c + coef0, a = gamma c·(x − c), b = gamma c·(y − c), e = gamma (x − c)·(y − c).
        """
        s = self.gamma * (self.anchor @ self.anchor) + self.coef0
        e = self.gamma * products
        base = e + (s + a) + b
        value, alpha, beta, sigma = e, a, b, s
        for _ in range(self.degree - 1):
            value = base * value + (b + e) * alpha + (a + e) * beta + e * sigma
            alpha, beta = (s + a) * alpha + a * sigma, (s + b) * beta + b * sigma
            sigma *= s
        return value


def column_scales(rows: Floats) -> Floats:
    """Standard deviations, and 1 for a column that is constant to rounding."""
    deviations = (rows - rows[0]).std(axis=0)
    rounding = 2 * np.finfo(float).eps * np.abs(rows[0]) + 1e-40
    return np.where(deviations > rounding, deviations, 1.0)


def _call_checked(function: KernelFunction, left: Floats, right: Floats) -> Floats:
    values = np.array(function(left, right), dtype=np.float64)
    if values.shape != (len(left), len(right)):
        raise ValueError(
            f"The kernel returned shape {values.shape} for blocks of {len(left)} and {len(right)} "
            "rows. It must take two 2-D blocks and return the value of every pair, "
            "as sklearn.metrics.pairwise.rbf_kernel does."
        )
    if not (np.abs(values) <= _LARGEST_KERNEL_VALUE).all():
        raise ValueError(
            "The kernel returned NaN, infinity or a value beyond 1e120. "
            "Check that it is defined for these rows."
        )
    return values
