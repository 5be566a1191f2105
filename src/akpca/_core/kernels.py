"""Kernels, one class each, and the recipe that resolves one from rows.

Centred kernel PCA does not change when the feature space is shifted, so each kernel is evaluated
in the shifted form that keeps its digits. Below, c is the anchor: a point among the data. The
shift cancels in coefficients that sum to 0 and in mean weights that sum to 1.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, NamedTuple, Self

import numpy as np
from scipy.spatial.distance import cdist, pdist

from akpca._arrays import Floats, Numbers, as_floats, quantile_rows, spans, tile_rows
from akpca._limits import MAX_DEGREE
from akpca._schema import POSITIVE, Within, require

KernelFunction = Callable[[Floats, Floats], Floats]

# Branches of the compiled loop. A kernel with none has its values computed outside, and GIVEN.
GIVEN, RBF, LAPLACIAN, LINEAR, POLY = range(5)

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
    gamma: Annotated[float, POSITIVE]
    degree: Annotated[int, Within(1, MAX_DEGREE)]
    coef0: float
    anchor: Annotated[Floats, "features"]  # in scaled units
    offset: Annotated[Floats | None, "features"] = None
    scale: Annotated[Floats | None, "features", POSITIVE] = None

    branch: ClassVar[int] = GIVEN
    parameters: ClassVar[tuple[str, ...]] = ()  # the settings that shape its feature space
    metric: ClassVar[str] = "sqeuclidean"  # the distance that gamma multiplies
    is_radial: ClassVar[bool] = False  # of distances alone, so that the anchor can move freely
    is_gaussian: ClassVar[bool] = False
    is_linear: ClassVar[bool] = False  # in the scaled rows
    ignores_origin: ClassVar[bool] = False
    uses_products: ClassVar[bool] = True  # so that many rows at once are much quicker
    can_fail: ClassVar[bool] = False  # on a row that is in range

    @staticmethod
    def class_of(form: str | KernelFunction) -> "type[Kernel]":
        return Custom if callable(form) else BY_NAME[form]

    def block(self, left: Lifted, right: Lifted) -> Floats:
        """Shifted kernel values, of shape (len(left), len(right))."""
        raise NotImplementedError

    def diagonal(self, rows: Lifted) -> Floats:
        """Each row's shifted kernel value with itself."""
        return np.zeros(len(rows))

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

    def scaled(self, rows: Floats) -> Floats:
        """Rows as the kernel sees them."""
        if self.offset is None or self.scale is None:
            return rows
        return (rows - self.offset) / self.scale

    def unscaled(self, points: Floats, originals: Floats | None, support: Floats) -> Floats:
        """Back in the user's units. What `scaled` lost is taken from the other rows given."""
        if self.offset is None or self.scale is None:
            return points
        return points * self.scale + self.offset

    def lift(self, rows: Floats) -> Lifted:
        points = self.scaled(rows)
        return Lifted(points, points - self.anchor if self.uses_products else points)

    def in_single_precision(self, rows: Lifted) -> Lifted | None:
        """Rows whose blocks are twice as quick and good to 6 digits, if the kernel allows it."""
        return None

    def anchored(self, rows: Floats, weights: Floats | None = None) -> Self:
        """The same kernel, evaluated about the median of these rows."""
        if weights is None:
            sample = rows[:: max(1, len(rows) // _ANCHOR_SAMPLE)]
        else:
            sample = rows[quantile_rows(weights, np.full(_ANCHOR_SAMPLE - 1, 0.5))]
        return replace(self, anchor=np.median(self.scaled(sample), axis=0))

    def check_range(self, rows: Numbers, first_row: int = 0) -> None:
        """Refuse rows whose kernel values would overflow."""
        longest = self.longest_square
        if longest == np.inf:
            return
        for span in spans(len(rows), tile_rows(rows.shape[1])):
            points = self.scaled(as_floats(rows[span]))
            if np.vdot(points, points) <= longest:
                continue
            too_long = np.flatnonzero(np.einsum("ij,ij->i", points, points) > longest)
            if len(too_long):
                raise ValueError(
                    f"Row {first_row + span.start + too_long[0]} is so large that the {self.form} "
                    "kernel would overflow. Remove the row, rescale the data, or use kernel='rbf'."
                )

    def check(self) -> None:
        require((self.offset is None) == (self.scale is None), "offset and scale go together")


class Rbf(Kernel):
    """exp(−gamma |x − y|²) − 1"""

    branch = RBF
    parameters = ("gamma",)
    is_radial = is_gaussian = ignores_origin = True

    def lift(self, rows: Floats) -> Lifted:
        points = self.scaled(rows)
        # Two more columns let one matrix product give the whole exponent.
        factors = np.ones((len(points), points.shape[1] + 2))
        centred = np.subtract(points, self.anchor, out=factors[:, :-2])
        centred *= np.sqrt(2 * self.gamma)
        factors[:, -2] = -0.5 * np.einsum("ij,ij->i", centred, centred)
        return Lifted(points, factors)

    def in_single_precision(self, rows: Lifted) -> Lifted | None:
        is_in_range = 1e-15 < -rows.factors[:, -2].min() < 1e15
        return Lifted(rows.points, rows.factors.astype(np.float32)) if is_in_range else None

    def block(self, left: Lifted, right: Lifted) -> Floats:
        swapped = left.factors.copy()
        swapped[:, -2], swapped[:, -1] = 1.0, left.factors[:, -2]
        exponent = swapped @ right.factors.T
        far_left = left.factors[:, -2] < -_FAR / 2
        if far_left.any():
            far_right = right.factors[:, -2] < -_FAR / 2
            direct = cdist(left.points[far_left], right.points[far_right], self.metric)
            exponent[np.ix_(far_left, far_right)] = -self.gamma * direct
        return np.expm1(exponent, out=exponent)


class Laplacian(Kernel):
    """exp(−gamma |x − y|₁) − 1"""

    branch = LAPLACIAN
    parameters = ("gamma",)
    metric = "cityblock"
    is_radial = ignores_origin = True
    uses_products = False

    def block(self, left: Lifted, right: Lifted) -> Floats:
        return np.expm1(-self.gamma * cdist(left.points, right.points, self.metric))


class Linear(Kernel):
    """(x − c)·(y − c)"""

    branch = LINEAR
    is_linear = ignores_origin = True

    @property
    def longest_square(self) -> float:
        return _LARGEST_KERNEL_VALUE

    def block(self, left: Lifted, right: Lifted) -> Floats:
        return left.factors @ right.factors.T

    def diagonal(self, rows: Lifted) -> Floats:
        return np.einsum("ij,ij->i", rows.factors, rows.factors)


class Cosine(Linear):
    """The linear kernel, on rows of unit length."""

    ignores_origin = False
    longest_square = np.inf

    def scaled(self, rows: Floats) -> Floats:
        return _of_unit_length(super().scaled(rows))

    def unscaled(self, points: Floats, originals: Floats | None, support: Floats) -> Floats:
        if originals is None:
            lengths = np.median(_lengths(super().scaled(support)), keepdims=True)
        else:
            lengths = _lengths(super().scaled(originals))
        return super().unscaled(_of_unit_length(points) * lengths, originals, support)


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

    def block(self, left: Lifted, right: Lifted) -> Floats:
        return self._raised(super().block(left, right), self._along(left)[:, None], right)

    def diagonal(self, rows: Lifted) -> Floats:
        return self._raised(super().diagonal(rows), self._along(rows), rows)

    def _along(self, rows: Lifted) -> Floats:
        return self.gamma * (rows.factors @ self.anchor)

    def _raised(self, products: Floats, a: Floats, right: Lifted) -> Floats:
        """The mixed difference of (s + a + b + e) ** degree, one factor at a time.

        s = gamma c·c + coef0, a = gamma c·(x − c), b = gamma c·(y − c), e = gamma (x − c)·(y − c).
        """
        s = self.gamma * (self.anchor @ self.anchor) + self.coef0
        b, e = self._along(right), self.gamma * products
        base = e + (s + a) + b
        value, alpha, beta, sigma = e, a, b, s
        for _ in range(self.degree - 1):
            value = base * value + (b + e) * alpha + (a + e) * beta + e * sigma
            alpha, beta = (s + a) * alpha + a * sigma, (s + b) * beta + b * sigma
            sigma *= s
        return value


class Custom(Kernel):
    """The user's function, as it is."""

    form: KernelFunction
    uses_products = False
    can_fail = True

    def block(self, left: Lifted, right: Lifted) -> Floats:
        values = np.array(self.form(left.points, right.points), dtype=np.float64)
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
        return values

    def diagonal(self, rows: Lifted) -> Floats:
        values = np.empty(len(rows))
        for span in spans(len(rows), 32):  # the rest of each block is wasted
            values[span] = self.block(rows[span], rows[span]).diagonal()
        return values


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

    @property
    def follows_rows(self) -> bool:
        return self.standardize or self._has_median_width

    @property
    def _has_median_width(self) -> bool:
        return self.gamma == "median" and "gamma" in Kernel.class_of(self.form).parameters

    def resolved(self, rows: Floats) -> Kernel:
        """Take the scales, the width and the anchor from these rows, as far as they are open."""
        n_features = rows.shape[1]
        gamma = 1 / n_features if isinstance(self.gamma, str | None) else float(self.gamma)
        kernel = Kernel.class_of(self.form)(
            self.form, gamma, int(self.degree), float(self.coef0), np.zeros(n_features)
        )
        if self.standardize:
            kernel = replace(kernel, offset=rows.mean(axis=0), scale=_column_scales(rows))
        if self._has_median_width:
            kernel = replace(kernel, gamma=_median_width(kernel, rows))
        kernel.check_range(rows)
        return kernel.anchored(rows)


def _median_width(kernel: Kernel, rows: Floats) -> float:
    if len(rows) > _WIDTH_SAMPLE:  # drawn at random: a stride could alias with a season
        rows = rows[np.random.default_rng(0).choice(len(rows), _WIDTH_SAMPLE, replace=False)]
    distances = pdist(kernel.scaled(rows), kernel.metric)
    distances = distances[distances > 1e-100]  # repeated rows say nothing about the width
    return float(1 / np.median(distances)) if len(distances) else kernel.gamma


def _column_scales(rows: Floats) -> Floats:
    """Standard deviations, and 1 for a column that is constant to rounding."""
    deviations = (rows - rows[0]).std(axis=0)
    rounding = 2 * np.finfo(float).eps * np.abs(rows[0]) + 1e-40
    return np.where(deviations > rounding, deviations, 1.0)


def _lengths(rows: Floats) -> Floats:
    return np.sqrt((rows * rows).sum(axis=1, keepdims=True))


def _of_unit_length(rows: Floats) -> Floats:
    lengths = _lengths(rows)
    return rows / np.where(lengths > 0, lengths, 1.0)
