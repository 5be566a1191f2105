"""The features of a row that the drift test averages, and the statistics made of their means."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.constraints import POSITIVE, require
from akpca._core import exact
from akpca._core.kernels import KernelRecipe
from akpca._core.rows import Rows, doubles, is_sparse, store_like
from akpca._core.subspace import Subspace
from akpca._core.wild import replace_wild_values

# In standard deviations. Without a cap, one wild row would move the mean of a whole batch.
CAP = 5.0
MOST_COLUMNS = 1024  # more are folded into so many sums
# Features are multiples of this, so that their sums are exact in whatever order they are taken.
_STEP = 2.0**-20
_ROUNDING = 1e-9  # a smaller variance or squared distance in feature space is no signal
_LEAST_LOG_SCALE = 0.01  # distances that differ by less than 1% are alike
_SINGLE_PRECISION = 1e-6  # a constant that has been through float32 is still the same constant

# The statistics, with weights for their shares of the false alarms. The first two are the best at
# changes in the mix of usual rows, which are the hardest to find, and so get the most. A change
# that suits one of the others is usually far past its limit.
SHARES = {
    "scores": 0.4,  # the squared MMD within the components
    "half-whitened scores": 0.4,  # the same, with more weight on the minor components
    "columns": 0.3,
    "spe": 0.05,
    "distance from the mean": 0.05,
    "worst column": 0.05,
}
SCORES, COLUMNS = 0, 2  # their places above
N_DISTANCES = 2


@dataclass(frozen=True, eq=False)
class Scaler:
    centre: Annotated[Floats, "scaled"]
    scale: Annotated[Floats, "scaled", POSITIVE]

    @classmethod
    def of(cls, values: Floats, least: Floats | float = 0.0) -> Self:
        """A constant column gets a scale so small that any real move reaches the cap."""
        usual = replace_wild_values(values)
        offsets = usual - usual[0]
        centre, scale = usual[0] + offsets.mean(axis=0), offsets.std(axis=0)
        is_constant = scale <= 4 * np.finfo(float).eps * np.abs(centre)
        scale = np.where(is_constant, _SINGLE_PRECISION * np.abs(centre) + 1e-100, scale)
        return cls(centre, np.maximum(scale, least))

    def __call__(self, values: Floats, cap: float = CAP) -> Floats:
        return np.clip((values - self.centre) / self.scale, -cap, cap)


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """A row's features are its log SPE, its log distance from the mean, its scores and its columns.

    Each is standardised and capped.
    """

    subspace: Subspace
    kernel_scaler: Scaler
    column_scaler: Scaler

    @classmethod
    def fit(cls, recipe: KernelRecipe, support: Rows, held_out: Rows, n_components: int) -> Self:
        """The `support` rows fit their own components too well to show how new rows scatter."""
        count = min(n_components, 2 * support.shape[0] // 3)
        kernel, shares = recipe.resolve(support), np.full(support.shape[0], 1 / support.shape[0])
        subspace = exact.solve(kernel, support, shares, count).subspace(kernel, support, shares)
        values = _kernel_features(subspace, held_out)
        least = np.full(values.shape[1], _ROUNDING**0.5)
        least[:N_DISTANCES] = _LEAST_LOG_SCALE
        return cls(subspace, Scaler.of(values, least), Scaler.of(_columns(subspace, support)))

    def __call__(self, rows: Rows) -> Floats:
        rows = doubles(rows)
        kernel_features = self.kernel_scaler(_kernel_features(self.subspace, rows))
        features = np.hstack([kernel_features, self.column_scaler(_columns(self.subspace, rows))])
        return np.rint(features / _STEP) * _STEP

    @property
    def n_components(self) -> int:
        return int(np.count_nonzero(self.subspace.variances > _ROUNDING))

    @property
    def width(self) -> int:
        return len(self.kernel_scaler.scale) + len(self.column_scaler.scale)

    @property
    def column_places(self) -> slice:
        return slice(len(self.kernel_scaler.scale), None)

    @cached_property
    def weights(self) -> Floats:
        """Of each squared feature in each statistic but the last: shape (width, n_sums)."""
        deviations = self.kernel_scaler.scale[N_DISTANCES:]
        deviations = deviations / deviations.max(initial=0.0)
        first_column = len(self.kernel_scaler.scale)
        weights = np.zeros((self.width, len(SHARES) - 1))
        weights[N_DISTANCES:first_column, :COLUMNS] = np.column_stack([deviations**2, deviations])
        weights[first_column:, COLUMNS] = 1
        weights[:N_DISTANCES, COLUMNS + 1 :] = np.eye(N_DISTANCES)
        return weights

    def statistics(self, differences: Floats) -> Floats:
        """From shape (n, width) to (n, n_statistics)."""
        squares = differences * differences
        sums = squares @ self.weights.astype(squares.dtype, copy=False)
        worst = squares[:, self.column_places].max(axis=1)
        return np.column_stack([sums, worst]).astype(np.float64)

    def direction(self, difference: Floats, statistic: int) -> Floats:
        """The direction in which a row's features add most to this statistic."""
        if statistic < self.weights.shape[1]:
            return difference * self.weights[:, statistic]
        among_columns = difference * self.weights[:, COLUMNS]
        return np.where(np.abs(among_columns) == np.abs(among_columns).max(), among_columns, 0.0)

    def check(self) -> None:
        n_columns = min(len(self.subspace.kernel.anchor), MOST_COLUMNS)
        require(len(self.column_scaler.scale) == n_columns, "each column needs a scale")
        n_scaled = N_DISTANCES + self.n_components
        require(len(self.kernel_scaler.scale) == n_scaled, "each component needs a scale")


def _kernel_features(subspace: Subspace, rows: Rows) -> Floats:
    scores, _, spe = subspace.project(rows)
    from_mean = spe + (scores * scores).sum(axis=1)
    distances = np.log(np.column_stack([spe, from_mean]) + _ROUNDING)
    return np.hstack([distances, scores[:, subspace.variances > _ROUNDING]])


def _columns(subspace: Subspace, rows: Rows) -> Floats:
    """Too many columns are added up with mixed signs, which keeps lengths (a count sketch)."""
    if rows.shape[1] <= MOST_COLUMNS:
        return rows.toarray() if is_sparse(rows) else rows
    from scipy.sparse import csr_array

    cells = csr_array(subspace.kernel.standardize_rows(store_like(rows, subspace.support)))
    places = cells.indices.astype(np.int64)
    signs = np.where(places * places % 65_521 % 2, -1.0, 1.0)  # squares modulo a prime look random
    folded = cells.data * signs, places % MOST_COLUMNS, cells.indptr
    return csr_array(folded, (rows.shape[0], MOST_COLUMNS)).toarray()
