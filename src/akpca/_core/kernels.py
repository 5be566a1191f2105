"""Kernels, one class each, and the recipe that resolves one from rows.

Centred kernel PCA does not change when the feature space is shifted, so each kernel is evaluated
in the shifted form that keeps its digits. Below, c is the anchor: a point among the data. The
shift cancels in coefficients that sum to 0 and in mean weights that sum to 1.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, ClassVar, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Floats, Indices, quantile_rows, spans
from akpca._base.constraints import POSITIVE, Within, require
from akpca._base.limits import MAX_DEGREE
from akpca._core.rows import (
    Array,
    Rows,
    beside,
    column_medians,
    distances,
    divide,
    doubles,
    expm1_in_place,
    in_precision,
    inner,
    is_sparse,
    namespace,
    pair_distances,
    row_spans,
    squared_lengths,
    subtract,
    take_rows,
    to_host,
)
from akpca._core.wild import replace_wild_values

KernelFunction = Callable[[Floats, Floats], Floats]

# The kernels that the compiled code evaluates. For any other, the values are GIVEN to it.
# PRODUCT is the RBF kernel from its lifted factors.
GIVEN, RBF, LAPLACIAN, LINEAR, POLY, PRODUCT = range(6)

_GAMMA_SAMPLE = 2000
_ANCHOR_SAMPLE = 64
_LARGEST_KERNEL_VALUE = 1e120  # covariances square it
# Past this gamma |x − c|², a distance from a matrix product has lost too many digits.
_FAR = 256.0


@dataclass(frozen=True)
class Lifted:
    """Rows with the preparation done that all their kernel blocks share."""

    points: Rows  # scaled
    factors: Rows  # what enters the matrix product

    def __len__(self) -> int:
        return self.points.shape[0]

    def take(self, places: Indices) -> "Lifted":
        return Lifted(*(beside(take_rows(own, places), own) for own in (self.points, self.factors)))

    @cached_property
    def far_rows(self) -> Indices:
        """Of dense rows under the RBF kernel: those whose products would lose too many digits."""
        return np.flatnonzero(to_host(self.factors[:, -2] < -_FAR / 2))

    def __getitem__(self, rows: slice) -> "Lifted":
        points = self.points[rows, :]
        return Lifted(points, points if self.factors is self.points else self.factors[rows, :])


@dataclass(frozen=True, eq=False)
class Kernel:
    """A feature map with every setting resolved. It takes rows in the user's units."""

    form: str | KernelFunction
    gamma: Annotated[float, POSITIVE]
    degree: Annotated[int, Within(1, MAX_DEGREE)]
    coef0: float
    anchor: Annotated[Floats, "features"]  # in scaled units
    offset: Annotated[Floats | None, "features"] = None
    scale: Annotated[Floats | None, "features", POSITIVE] = None

    branch: ClassVar[int] = GIVEN
    parameters: ClassVar[tuple[str, ...]] = ()  # the settings that shape its feature space
    metric: ClassVar[str] = "sqeuclidean"  # the distance that gamma multiplies
    is_radial: ClassVar[bool] = False  # it depends on distances alone, so the anchor can move
    is_gaussian: ClassVar[bool] = False
    is_linear: ClassVar[bool] = False  # in the scaled rows
    ignores_origin: ClassVar[bool] = False
    uses_products: ClassVar[bool] = True  # a matrix product, so large blocks are much quicker
    can_fail: ClassVar[bool] = False  # it may raise even for a row that is in range

    @staticmethod
    def class_of(form: str | KernelFunction) -> "type[Kernel]":
        return Custom if callable(form) else BY_NAME[form]

    def block(self, left: Lifted, right: Lifted) -> Array:
        """Shifted kernel values, of shape (len(left), len(right))."""
        raise NotImplementedError

    def diagonal(self, rows: Lifted) -> Array:
        """Each row's shifted kernel value with itself."""
        return beside(np.zeros(len(rows)), rows.points)

    @property
    def shift(self) -> float:
        """What is taken off each value when the anchor is at the origin."""
        return float(self.is_radial)

    @property
    def longest_square(self) -> float:
        """The squared length of a scaled row, past which its kernel values would overflow."""
        return np.inf

    def __call__(self, left: Floats, right: Floats) -> Floats:
        return self.block(self.lift(left), self.lift(right))

    def rescale(self, rows: Rows) -> Rows:
        """Convert rows in the user's units to the points on which the kernel is evaluated."""
        return self.standardize_rows(rows)

    def standardize_rows(self, rows: Rows) -> Rows:
        if self.offset is None or self.scale is None:
            return rows
        return divide(subtract(rows, self.offset), self.scale)

    def restore_units(self, points: Floats, originals: Floats | None, support: Floats) -> Floats:
        """Undo `rescale`. A length that it dropped comes from the `originals`, or the `support`."""
        if self.offset is None or self.scale is None:
            return points
        return points * self.scale + self.offset

    def lift(self, rows: Rows) -> Lifted:
        points = self.rescale(rows)
        return Lifted(points, subtract(points, self.anchor) if self.uses_products else points)

    def in_single_precision(self, rows: Lifted) -> Lifted | None:
        """Rows whose blocks are twice as quick and good to 6 digits, if the kernel allows it."""
        return None

    def reanchor(self, rows: Rows, weights: Floats | None = None) -> Self:
        """The same kernel, evaluated about the median of these rows."""
        if weights is None:
            places = np.arange(0, rows.shape[0], max(1, rows.shape[0] // _ANCHOR_SAMPLE))
        else:
            places = quantile_rows(weights, np.full(_ANCHOR_SAMPLE - 1, 0.5))
        return replace(self, anchor=column_medians(self.rescale(doubles(take_rows(rows, places)))))

    def check_range(self, rows: Rows, first_row: int = 0) -> None:
        """Refuse rows whose kernel values would overflow."""
        longest = self.longest_square
        if longest == np.inf:
            return
        for span in row_spans(rows):
            is_too_long = to_host(squared_lengths(self.rescale(doubles(rows[span, :])))) > longest
            if is_too_long.any():
                raise ValueError(
                    f"Row {first_row + span.start + is_too_long.argmax()} is so large that the "
                    f"{self.form} kernel would overflow. Remove the row, rescale the data, or use "
                    "kernel='rbf'."
                )

    def check(self) -> None:
        require((self.offset is None) == (self.scale is None), "offset and scale go together")


class Rbf(Kernel):
    """exp(−gamma |x − y|²) − 1"""

    branch = RBF
    parameters = ("gamma",)
    is_radial = is_gaussian = ignores_origin = True

    def lift(self, rows: Rows) -> Lifted:
        points = self.rescale(rows)
        centred = subtract(points, self.anchor) * math.sqrt(2 * self.gamma)
        if is_sparse(rows):
            return Lifted(points, centred)
        # Two more columns let one matrix product give the whole exponent.
        xp, halves = namespace(rows), -0.5 * squared_lengths(centred)[:, None]
        return Lifted(points, xp.concat([centred, halves, xp.ones_like(halves)], axis=1))

    def in_single_precision(self, rows: Lifted) -> Lifted | None:
        largest = to_host(squared_lengths(rows.factors[:, : len(self.anchor)])).max()
        if not 1e-15 < largest < 1e15:
            return None
        return Lifted(rows.points, in_precision(rows.factors, "float32"))

    def block(self, left: Lifted, right: Lifted) -> Array:
        if is_sparse(left.factors):
            exponent = inner(left.factors, right.factors)
            exponent -= squared_lengths(left.factors)[:, None] / 2
            exponent -= squared_lengths(right.factors) / 2
            return expm1_in_place(np.minimum(exponent, 0, out=exponent))
        xp, factors = namespace(left.factors), left.factors
        swapped = xp.concat([factors[:, :-2], factors[:, -1:], factors[:, -2:-1]], axis=1)
        exponent = swapped @ right.factors.T
        if len(left.far_rows) and len(right.far_rows):
            exponent = self._correct_far_rows(exponent, left, right)
        return expm1_in_place(exponent)

    def _correct_far_rows(self, exponent: Array, left: Lifted, right: Lifted) -> Array:
        """Recompute distances between rows far from the anchor, where the product loses digits."""
        far = left.far_rows, right.far_rows
        direct = distances(
            take_rows(left.points, far[0]), take_rows(right.points, far[1]), self.metric
        )
        mended = np.require(to_host(exponent), requirements="W")
        mended[np.ix_(*far)] = -self.gamma * direct
        return beside(mended, exponent)


class Laplacian(Kernel):
    """exp(−gamma |x − y|₁) − 1"""

    branch = LAPLACIAN
    parameters = ("gamma",)
    metric = "cityblock"
    is_radial = ignores_origin = True
    uses_products = False

    def block(self, left: Lifted, right: Lifted) -> Array:
        return expm1_in_place(-self.gamma * distances(left.points, right.points, self.metric))


class Linear(Kernel):
    """(x − c)·(y − c)"""

    branch = LINEAR
    is_linear = ignores_origin = True

    @property
    def longest_square(self) -> float:
        return _LARGEST_KERNEL_VALUE

    def block(self, left: Lifted, right: Lifted) -> Array:
        return inner(left.factors, right.factors)

    def diagonal(self, rows: Lifted) -> Array:
        return squared_lengths(rows.factors)


class Cosine(Linear):
    """The linear kernel, on rows of unit length."""

    ignores_origin = False
    longest_square = np.inf

    def rescale(self, rows: Rows) -> Rows:
        return _of_unit_length(self.standardize_rows(rows))

    def restore_units(self, points: Floats, originals: Floats | None, support: Floats) -> Floats:
        if originals is None:
            lengths = np.median(_lengths(self.standardize_rows(support)), keepdims=True)
        else:
            lengths = _lengths(self.standardize_rows(originals))
        return super().restore_units(_of_unit_length(points) * lengths, originals, support)


class Polynomial(Linear):
    """k(x, y) − k(x, c) − k(c, y) + k(c, c), for k(x, y) = (gamma x·y + coef0) ** degree"""

    branch = POLY
    parameters = ("gamma", "degree", "coef0")
    is_linear = ignores_origin = False

    @property
    def shift(self) -> float:
        return self.coef0**self.degree

    @property
    def longest_square(self) -> float:
        return (_LARGEST_KERNEL_VALUE ** (1 / self.degree) - self.coef0) / self.gamma

    def block(self, left: Lifted, right: Lifted) -> Array:
        return self._raise_to_degree(super().block(left, right), self._along(left)[:, None], right)

    def diagonal(self, rows: Lifted) -> Array:
        return self._raise_to_degree(super().diagonal(rows), self._along(rows), rows)

    def _along(self, rows: Lifted) -> Array:
        return self.gamma * (rows.factors @ beside(self.anchor, rows.factors))

    def _raise_to_degree(self, products: Array, a: Array, right: Lifted) -> Array:
        s = self.gamma * float(self.anchor @ self.anchor) + self.coef0
        return mixed_difference(s, a, self._along(right), self.gamma * products, self.degree)


def mixed_difference(s: float, a: Array, b: Array, e: Array, degree: int) -> Array:
    """The polynomial kernel's shifted value, from (s + a + b + e) ** degree, a factor at a time.

    s = gamma c·c + coef0, a = gamma c·(x − c), b = gamma c·(y − c), e = gamma (x − c)·(y − c).
    """
    base = e + (s + a) + b
    value, alpha, beta, sigma = e, a, b, s
    for _ in range(degree - 1):
        value = base * value + (b + e) * alpha + (a + e) * beta + e * sigma
        alpha, beta = (s + a) * alpha + a * sigma, (s + b) * beta + b * sigma
        sigma *= s
    return value


class Custom(Kernel):
    """The user's function, as it is."""

    form: KernelFunction
    uses_products = False
    can_fail = True

    def block(self, left: Lifted, right: Lifted) -> Array:
        values = np.array(self.form(to_host(left.points), to_host(right.points)), dtype=np.float64)
        if values.shape != (len(left), len(right)):
            raise ValueError(
                f"The kernel returned shape {values.shape} for blocks of {len(left)} and "
                f"{len(right)} rows. It must take two 2-D blocks and return the value of every "
                "pair, as sklearn.metrics.pairwise.rbf_kernel does."
            )
        if not (np.abs(values) <= _LARGEST_KERNEL_VALUE).all():
            raise ValueError(
                "The kernel returned NaN, infinity or a value beyond 1e120. "
                "Check that it is defined for these rows."
            )
        return beside(values, left.points)

    def diagonal(self, rows: Lifted) -> Array:
        values = np.empty(len(rows))
        for span in spans(len(rows), 32):  # the rest of each block is wasted
            values[span] = to_host(self.block(rows[span], rows[span])).diagonal()
        return beside(values, rows.points)


BY_NAME: dict[str, type[Kernel]] = {
    "rbf": Rbf,
    "laplacian": Laplacian,
    "poly": Polynomial,
    "linear": Linear,
    "cosine": Cosine,
}


class KernelRecipe(NamedTuple):
    """A kernel's settings as the user gave them."""

    form: str | KernelFunction = "rbf"
    gamma: float | str | None = "median"
    degree: int = 3
    coef0: float = 1.0
    standardize: bool = False
    narrowing: float = 1.0  # a factor on the median gamma

    @property
    def follows_rows(self) -> bool:
        return self.standardize or self._has_median_gamma

    @property
    def _has_median_gamma(self) -> bool:
        return self.gamma == "median" and "gamma" in Kernel.class_of(self.form).parameters

    def resolve(self, rows: Rows) -> Kernel:
        """Make the kernel. Its anchor, and any scales or median gamma, come from these rows.

        Sparse rows are scaled but not centred, which would fill them.
        """
        n_features = rows.shape[1]
        gamma = 1 / n_features if isinstance(self.gamma, str | None) else float(self.gamma)
        kernel = Kernel.class_of(self.form)(
            self.form, gamma, int(self.degree), float(self.coef0), np.zeros(n_features)
        )
        if is_sparse(rows) and kernel.metric == "cityblock":
            raise ValueError(f"kernel={self.form!r} takes no sparse rows. Use 'rbf' or 'cosine'.")
        usual = replace_wild_values(rows) if self.follows_rows else rows
        if self.standardize:
            offset = np.zeros(n_features) if is_sparse(rows) else usual.mean(axis=0)
            kernel = replace(kernel, offset=offset, scale=_column_scales(usual))
        if self._has_median_gamma:
            kernel = replace(kernel, gamma=self.narrowing * _median_gamma(kernel, usual))
        kernel.check_range(rows)
        return kernel.reanchor(rows)


def _median_gamma(kernel: Kernel, rows: Rows) -> float:
    if rows.shape[0] > _GAMMA_SAMPLE:  # drawn at random: a stride could alias with a season
        rows = rows[np.random.default_rng(0).choice(rows.shape[0], _GAMMA_SAMPLE, replace=False)]
    found = pair_distances(kernel.rescale(rows), kernel.metric)
    found = found[found > 1e-100]  # repeated rows say nothing about the usual distance
    return float(1 / np.median(found)) if len(found) else kernel.gamma


def _column_scales(rows: Rows) -> Floats:
    """Standard deviations, and 1 for a column that is constant to rounding."""
    if is_sparse(rows):
        usual = column_medians(rows)
        centred = subtract(rows, usual)
        deviations = np.sqrt(np.abs((centred * centred).mean(axis=0) - centred.mean(axis=0) ** 2))
    else:
        usual, deviations = rows[0], (rows - rows[0]).std(axis=0)
    rounding = 2 * np.finfo(float).eps * np.abs(usual) + 1e-40
    return np.where(deviations > rounding, deviations, 1.0)


def _lengths(rows: Rows) -> Array:
    return squared_lengths(rows)[:, None] ** 0.5


def _of_unit_length(rows: Rows) -> Rows:
    lengths = _lengths(rows)
    return divide(rows, namespace(rows).where(lengths > 0, lengths, 1.0))
