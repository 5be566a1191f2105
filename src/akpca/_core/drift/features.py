"""The features of a row that the drift test averages, and the statistics made of their means."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Flags, Floats, Indices, Numbers
from akpca._base.constraints import POSITIVE, Within, require
from akpca._core import exact
from akpca._core.kernels import Kernel, KernelRecipe
from akpca._core.rows import Rows, doubles, is_sparse, store_like, take_rows
from akpca._core.subspace import Subspace
from akpca._core.wild import replace_wild_values

# In standard deviations. Without a cap, one wild row would move the mean of a whole batch.
CAP = 5.0
MOST_COLUMNS = 1024  # more are folded into so many sums
_MOST_SPARSE_COLUMNS = 8192  # words that share a sum hide each other's changes
# Features are multiples of this, so that their sums are exact in whatever order they are taken.
_STEP = 2.0**-20
_ROUNDING = 1e-9  # a smaller variance or squared distance in feature space is no signal
_LEAST_LOG_SCALE = 0.01  # distances that differ by less than 1% are alike
_DEVIATIONS_IN_RANGE = 5  # of some hundred normal values, so that gamma means what it usually does
_MATCH = 1e-9  # between the fingerprints of one row
_DOUBLE_PRECISION = 1e-15
_SINGLE_PRECISION = 1e-6  # a constant that has been through float32 is still the same constant

# The statistics, with weights for their shares of the false alarms. The first three are the best at
# changes in the mix of usual rows, which are the hardest to find, and so get the most. A change
# that suits one of the others is usually far past its limit.
SHARES = {
    "scores": 0.4,  # the squared MMD within the components
    "half-whitened scores": 0.4,  # the same, with more weight on the minor components
    "columns": 0.25,  # for a move in a direction that the components leave out
    "spe": 0.015,
    "distance from the mean": 0.015,
    "damped columns": 0.03,  # see `_damping`
    "worst column": 0.015,
}
SCORES, COLUMNS, DAMPED_COLUMNS, WORST_COLUMN = 0, 2, 5, 6  # their places above
N_DISTANCES = 2
_DAMPED = 16  # leading directions of the columns


class Emphasis(NamedTuple):
    """Factors on the differences: on each feature's in the sums, and each column's in the worst."""

    in_sums: Floats | float = 1.0
    in_worst: Floats | float = 1.0


EVEN = Emphasis()


class Part(NamedTuple):
    """Some rows of the reference."""

    rows: Rows
    is_rare: Flags  # not a common value; see `copies`

    @classmethod
    def of(cls, rows: Rows, places: Indices, is_common: Flags) -> Self:
        return cls(doubles(take_rows(rows, places)), ~is_common[places])


@dataclass(frozen=True, eq=False)
class Scaler:
    centre: Annotated[Floats, "scaled"]
    scale: Annotated[Floats, "scaled", POSITIVE]

    @classmethod
    def of(cls, values: Floats) -> Self:
        """A constant column gets a scale so small that any real move reaches the cap."""
        usual = replace_wild_values(values)
        offsets = usual - usual[0]
        centre, scale = usual[0] + offsets.mean(axis=0), offsets.std(axis=0)
        is_constant = scale <= _DOUBLE_PRECISION * np.abs(centre)
        scale = np.where(is_constant, _SINGLE_PRECISION * np.abs(centre) + 1e-100, scale)
        return cls(centre, scale)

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
    damping: Annotated[Floats, "columns", "damped"]  # see `_damping`
    # A batch may hold rows of the support itself, which fit the components too well. They are
    # known by their fingerprints, and their kernel features are shrunk to what new rows show.
    fingerprints: Annotated[Floats, "fingerprints"]  # in rising order
    shrinkage: Annotated[Floats, "shrunk"]
    column_cap: Annotated[float, Within(CAP)] = CAP

    @classmethod
    def fit(cls, recipe: KernelRecipe, basis: Part, held_out: Part, n_components: int) -> Self:
        """Scales come from the support, so that held-out rows and new rows are treated alike.

        Only its distances are of no use for that, since it fits its own components too well.
        """
        support = basis.rows
        count = min(n_components, 2 * support.shape[0] // 3)
        kernel, shares = _resolve(recipe, support), np.full(support.shape[0], 1 / support.shape[0])
        subspace = exact.solve(kernel, support, shares, count).subspace(kernel, support, shares)
        of_held_out = _kernel_features(subspace, held_out.rows)
        distances = Scaler.of(of_held_out[:, :N_DISTANCES])
        # Rare rows of the support are shrunk to the centre, so it is that of other rare rows.
        of_rare = of_held_out[held_out.is_rare] if held_out.is_rare.any() else of_held_out
        deviations = np.sqrt(subspace.variances[subspace.variances > _ROUNDING])
        kernel_scaler = Scaler(
            np.r_[Scaler.of(of_rare[:, :N_DISTANCES]).centre, np.zeros(len(deviations))],
            np.r_[np.maximum(distances.scale, _LEAST_LOG_SCALE), deviations],
        )
        columns = _columns(subspace, support)
        column_scaler = Scaler.of(columns)
        if is_sparse(support):
            column_scaler = _with_common_scale(column_scaler, columns)
        damping = _damping(column_scaler(columns))
        of_support = kernel_scaler(_kernel_features(subspace, support))
        fingerprints = np.unique(_fingerprints(of_support[basis.is_rare]))
        shrinkage = np.minimum(kernel_scaler(of_rare).std(axis=0), 1)
        shrinkage[:N_DISTANCES] = 0
        return cls(subspace, kernel_scaler, column_scaler, damping, fingerprints, shrinkage)

    def __call__(self, rows: Rows) -> Floats:
        rows = doubles(rows)
        kernel_features = self.kernel_scaler(_kernel_features(self.subspace, rows))
        prints = _fingerprints(kernel_features)
        below, above = (self.fingerprints.searchsorted(prints + gap) for gap in (-_MATCH, _MATCH))
        kernel_features[below < above] *= self.shrinkage
        columns = self.column_scaler(_columns(self.subspace, rows), self.column_cap)
        return np.rint(np.hstack([kernel_features, columns]) / _STEP) * _STEP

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
        """Of each squared feature in the statistics that are plain sums: shape (width, n_sums)."""
        deviations = self.kernel_scaler.scale[N_DISTANCES:]
        deviations = deviations / deviations.max(initial=0.0)
        first_column = len(self.kernel_scaler.scale)
        weights = np.zeros((self.width, DAMPED_COLUMNS))
        weights[N_DISTANCES:first_column, :COLUMNS] = np.column_stack([deviations**2, deviations])
        weights[first_column:, COLUMNS] = 1
        weights[:N_DISTANCES, COLUMNS + 1 :] = np.eye(N_DISTANCES)
        return weights

    def statistics(self, differences: Numbers, emphasis: Emphasis = EVEN) -> Floats:
        """From shape (n, width) to (n, n_statistics)."""
        in_sums, in_worst = (np.asarray(factors, differences.dtype) for factors in emphasis)
        worst = np.abs(differences[:, self.column_places] * in_worst).max(axis=1) ** 2
        differences = differences * in_sums
        squares = differences * differences
        sums = squares @ self.weights.astype(squares.dtype, copy=False)
        damped = differences[:, self.column_places] @ self.damping.astype(squares.dtype, copy=False)
        rest = sums[:, COLUMNS] - (damped * damped).sum(axis=1)
        return np.column_stack([sums, rest, worst]).astype(np.float64)

    def direction(self, difference: Floats, statistic: int, emphasis: Emphasis) -> Floats:
        """The direction in which a row's features add most to this statistic."""
        sizes = np.abs(difference[self.column_places] * emphasis.in_worst)
        difference = difference * emphasis.in_sums**2
        direction, columns = np.zeros(self.width), difference[self.column_places]
        if statistic == DAMPED_COLUMNS:
            direction[self.column_places] = columns - self.damping @ (columns @ self.damping)
        elif statistic == WORST_COLUMN:
            direction[self.column_places] = columns * (sizes == sizes.max())
        else:
            direction = difference * self.weights[:, statistic]
        return direction

    def captured_share(self, features: Floats) -> float:
        """The share of these rows' variance in feature space that lies within the components."""
        variances = features[:, : len(self.kernel_scaler.scale)].var(axis=0)
        captured = (variances * self.kernel_scaler.scale**2)[N_DISTANCES:].sum()
        return min(float(captured) / (self.subspace.total_variance + _ROUNDING), 1.0)

    def check(self) -> None:
        n_columns = _n_sums(self.subspace)
        require(
            len(self.column_scaler.scale) == len(self.damping) == n_columns, "a column is missing"
        )
        n_scaled = N_DISTANCES + self.n_components
        require(
            len(self.kernel_scaler.scale) == len(self.shrinkage) == n_scaled,
            "each component needs a scale",
        )


def _resolve(recipe: KernelRecipe, support: Rows) -> Kernel:
    """To standardise, each column is given the same range.

    The same variance would blow up columns that are nearly always at rest, such as an image's edge.
    Sparse columns are all such, and are left alone.
    """
    plain = recipe._replace(standardize=False)
    if not recipe.standardize or is_sparse(support):
        return plain.resolve(support)
    usual = replace_wild_values(support)
    offset, ranges = usual.mean(axis=0), np.ptp(usual, axis=0)
    is_constant = ranges <= _DOUBLE_PRECISION * np.abs(offset) + 1e-40
    scale = np.where(is_constant, 1.0, ranges / _DEVIATIONS_IN_RANGE)
    return replace(plain.resolve((support - offset) / scale), offset=offset, scale=scale)


def _with_common_scale(scaler: Scaler, columns: Floats) -> Scaler:
    """No less than a typical cell, or the rarest words would count as much as the common ones."""
    cells = np.abs(columns[columns != 0])
    least = np.median(cells) if len(cells) else 0.0
    return replace(scaler, scale=np.maximum(scaler.scale, least))


def _fingerprints(kernel_features: Floats) -> Floats:
    """One number that hardly two rows share: the sum of the first few scores."""
    return kernel_features[:, N_DISTANCES:][:, :4].sum(axis=1)


def _damping(columns: Floats) -> Floats:
    """The leading directions of the columns, scaled so as to take most of their variance out.

    Their variance would drown a move in any other direction. What remains of it is that of the
    next direction, or of one column.
    """
    _, lengths, axes = np.linalg.svd(columns - columns.mean(axis=0), full_matrices=False)
    variances = lengths**2 / len(columns)
    remaining = variances[_DAMPED:].max(initial=1.0)
    is_damped = variances > remaining
    return axes[is_damped].T * np.sqrt(1 - remaining / variances[is_damped])


def _kernel_features(subspace: Subspace, rows: Rows) -> Floats:
    scores, _, spe = subspace.project(rows)
    from_mean = spe + (scores * scores).sum(axis=1)
    distances = np.log(np.column_stack([spe, from_mean]) + _ROUNDING)
    return np.hstack([distances, scores[:, subspace.variances > _ROUNDING]])


def _n_sums(subspace: Subspace) -> int:
    most = _MOST_SPARSE_COLUMNS if is_sparse(subspace.support) else MOST_COLUMNS
    return min(len(subspace.kernel.anchor), most)


def _columns(subspace: Subspace, rows: Rows) -> Floats:
    """Too many columns are added up with mixed signs, which keeps lengths (a count sketch)."""
    n_sums = _n_sums(subspace)
    if rows.shape[1] == n_sums:
        return rows.toarray() if is_sparse(rows) else rows
    from scipy.sparse import csr_array

    cells = csr_array(subspace.kernel.standardize_rows(store_like(rows, subspace.support)))
    places = cells.indices.astype(np.int64)
    signs = np.where(places * places % 65_521 % 2, -1.0, 1.0)  # squares modulo a prime look random
    folded = cells.data * signs, places % n_sums, cells.indptr
    return csr_array(folded, (rows.shape[0], n_sums)).toarray()
