"""The kernels of `KernelPCA`: which of them are ours, and the others as scikit-learn has them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn import config_context
from sklearn.metrics.pairwise import pairwise_kernels

from akpca._base.arrays import Floats, spans
from akpca._base.limits import MAX_DEGREE
from akpca._core.kernels import BY_NAME, Custom, Kernel, KernelRecipe, Lifted
from akpca._core.rows import Array, Rows, beside, doubles, inner, is_sparse, to_host
from akpca._estimators.history import typical_rows

PIECE_CELLS = 1 << 24  # of the rows, or of scikit-learn's kernel values, that are held at once


class Pairwise(NamedTuple):
    """A kernel's settings, in scikit-learn's terms. A callable `kernel` takes two single rows."""

    kernel: Any
    gamma: Any  # a number, or "median" until it is resolved
    degree: Any  # scikit-learn's need not be whole
    coef0: float
    kernel_params: dict[str, Any] | None  # of a callable
    n_jobs: int | None

    @classmethod
    def of(cls, settings: Mapping[str, Any], n_features: int) -> Self:
        pairwise = cls(*(settings[name] for name in cls._fields))
        return pairwise._replace(gamma=1 / n_features) if pairwise.gamma is None else pairwise

    @property
    def name(self) -> str:
        """For messages."""
        if callable(self.kernel):
            return "a callable kernel"
        if self.kernel == "poly":
            return f"kernel='poly' with degree={self.degree} and coef0={self.coef0}"
        return f"kernel={self.kernel!r}"

    @property
    def is_indefinite(self) -> bool:
        """Whether it is known not to be positive definite, and so has no feature space."""
        if self.kernel == "poly":
            return self.coef0 < 0 or self.degree != int(self.degree)
        return self.kernel == "sigmoid"

    @property
    def is_ours(self) -> bool:
        if callable(self.kernel) or self.kernel not in BY_NAME or self.gamma == 0:
            return False
        return self.kernel != "poly" or (not self.is_indefinite and 1 <= self.degree <= MAX_DEGREE)

    def own_kernel(self, rows: Rows) -> Kernel | None:
        """Our form of it, for these rows, if we have one."""
        if not self.is_ours:
            return None
        degree = int(self.degree) if self.degree in range(1, MAX_DEGREE + 1) else 1
        gamma = self.gamma
        if gamma == "median":
            recipe = KernelRecipe(self.kernel, "median", degree, self.coef0)
            gamma = recipe.resolve(typical_rows(rows)).gamma
        return KernelRecipe(self.kernel, gamma, degree, self.coef0).resolve(rows)

    def their_kernel(self, n_features: int) -> Kernel:
        """A `Kernel` that takes its values from scikit-learn."""
        anchor = np.zeros(n_features)
        return _Theirs(self.kernel, self.gamma, self.degree, self.coef0, anchor, settings=self)

    def values(self, rows: Rows, known: Rows | None = None) -> Floats:
        """The kernel value of each row with each `known` one, or with each other."""
        arguments = {"gamma": self.gamma, "degree": self.degree, "coef0": self.coef0}
        if callable(self.kernel):
            arguments = self.kernel_params or {}
        with config_context(array_api_dispatch=False, skip_parameter_validation=True):
            values = pairwise_kernels(
                rows, known, self.kernel, filter_params=True, n_jobs=self.n_jobs, **arguments
            )
        return values.toarray() if is_sparse(values) else values

    def expand(self, rows: Rows, known: Rows, weights: Floats) -> Floats:
        """`values` times the weights, in bounded memory."""
        pieces = spans(rows.shape[0], max(PIECE_CELLS // len(weights), 1))
        return np.vstack([self.values(rows[span], known) @ weights for span in pieces])


@dataclass(frozen=True, eq=False, kw_only=True)
class _Theirs(Custom):
    """A precomputed row holds its own kernel values, so its support rows are the unit vectors."""

    settings: Pairwise

    parameters = ("gamma", "degree", "coef0", "kernel_params")

    @property
    def kernel_params(self) -> dict[str, Any]:
        return self.settings.kernel_params or {}

    def block(self, left: Lifted, right: Lifted) -> Array:
        if self.form == "precomputed":
            return inner(left.points, right.points)
        values = self.settings.values(to_host(left.points), to_host(right.points))
        return beside(doubles(values), left.points)

    def diagonal(self, rows: Lifted) -> Array:
        """NaN, where it is no squared length in a feature space, or is not given."""
        if self.settings.is_indefinite or self.form == "precomputed":
            return beside(np.full(len(rows), np.nan), rows.points)
        return super().diagonal(rows)
