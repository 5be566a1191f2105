"""The T²/SPE chart: kernel PCA, which says whether a row lies where normal rows do."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np

from akpca._base.arrays import Floats, Indices
from akpca._base.constraints import POSITIVE
from akpca._core.exact import exact_subspace
from akpca._core.kernels import Kernel, KernelRecipe
from akpca._core.row_products import Projector
from akpca._core.subspace import Projection, Subspace
from akpca._monitor import tuning
from akpca._monitor.detectors.donors import Donors, fill_from_each_other
from akpca._monitor.detectors.limits import Tail, cap_glitches
from akpca._monitor.recipe import Recipe
from akpca._monitor.rows import even_sample, split_folds

_LARGEST_DEVIATION = 1e9  # further out is no more alarming, and a polynomial would overflow
_T2_WEIGHT = 0.25  # the lesser part: under a narrow kernel, T² falls for a large fault
_MAX_SHARE_COMPONENTS = 128
_WELL_BELOW = 0.2  # times the next gamma
_WIDTH_ROWS, _MIDPOINTS = 500, 500


@dataclass(frozen=True, eq=False)
class KernelChart:
    """It does not learn. It reads the first `len(centre)` values of a row with its lags."""

    centre: Annotated[Floats, "features"]
    scale: Annotated[Floats, "features", POSITIVE]
    subspace: Subspace
    t2_mean: Annotated[float, POSITIVE]
    spe_mean: Annotated[float, POSITIVE]
    limit: Annotated[float, POSITIVE]

    def standardise(self, rows: Floats) -> Floats:
        return _standardise(rows[:, : len(self.centre)], self.centre, self.scale)

    @cached_property
    def project(self) -> Projector:
        return Projector(self.subspace)

    @cached_property
    def is_wide(self) -> bool:
        """Whether its kernel is nearly the widest on offer, and so nearly linear."""
        reach = float((self.subspace.support**2).mean(axis=0).sum()) or 1.0
        return 2 * self.subspace.kernel.gamma * reach * tuning.WIDTHS[1] < _WELL_BELOW

    def restore(self, points: Floats) -> Floats:
        return self.centre + self.scale * points

    def index(self, projection: Projection) -> Floats:
        """Before smoothing, and 1 at the limit."""
        t2, spe = projection.t2 / self.t2_mean, projection.spe / self.spe_mean
        return (_T2_WEIGHT * t2 + (1 - _T2_WEIGHT) * spe) / self.limit

    @property
    def is_blind(self) -> bool:
        """Under a radial kernel the index has a ceiling, which may lie below the limit."""
        if not self.subspace.kernel.is_radial:
            return False
        far = self.subspace.project(np.full((1, len(self.centre)), _LARGEST_DEVIATION))
        return bool(self.index(far)[0] <= 1)

    def extend(self, rows: Floats) -> "KernelChart":
        """A chart of its own rows and these, which leaves no more variance unexplained."""
        own, half = self.subspace, tuning.MAX_SUPPORT // 2
        kept = own.support[even_sample(np.arange(len(own.support)), half)]
        added = self.standardise(rows[even_sample(np.arange(len(rows)), half)])
        least, unexplained = len(own.variances), own.total_variance - own.variances.sum()
        most = max(least, _MAX_SHARE_COMPONENTS)
        full = exact_subspace(own.kernel, np.vstack([kept, added]), most)
        count = max(least, _count_for(full, full.total_variance - unexplained))
        return replace(self, subspace=_truncate(full, count), t2_mean=self.t2_mean * count / least)


class Sample(NamedTuple):
    """Rows, and where each stood in the stream."""

    rows: Floats
    positions: Indices


def calibrate_kernel_chart(
    centre: Floats, scale: Floats, support: Sample, probes: Sample, recipe: Recipe
) -> KernelChart:
    support = support._replace(rows=fill_from_each_other(_standardise(support.rows, centre, scale)))
    probes = probes._replace(rows=_standardise(probes.rows, centre, scale))
    if np.isnan(probes.rows).any():
        probes.rows[:] = Donors(support.rows).fill_many(probes.rows, among_donors=True)
    kernel = _choose_kernel(support.rows, recipe)
    subspace = _fit_subspace(kernel, support.rows, recipe.n_components)

    parts = []
    for fold, is_apart in split_folds(probes.positions, support.positions, recipe.lags):
        model = exact_subspace(kernel, support.rows[is_apart], len(subspace.variances))
        parts.append(model.project(probes.rows[fold]))
    scores, t2, spe = map(np.concatenate, zip(*parts, strict=True))
    held_out = Projection(scores, cap_glitches(t2), cap_glitches(spe))
    chart = KernelChart(centre, scale, subspace, *_means(held_out, subspace), limit=1.0)
    tail = Tail.of(chart.index(held_out), recipe.smoothing)
    limit = recipe.limit or tail.limit(recipe.false_alarm_rate, recipe.smoothing)
    if not recipe.has_custom_kernel:
        limit *= tuning.NARROW_MARGIN
    return replace(chart, limit=float(limit))


def _standardise(rows: Floats, centre: Floats, scale: Floats) -> Floats:
    deviations = (rows - centre) / scale
    return np.minimum(np.maximum(deviations, -_LARGEST_DEVIATION), _LARGEST_DEVIATION)


def _fit_subspace(kernel: Kernel, rows: Floats, wanted: int | float) -> Subspace:
    """Exact kernel PCA. A share of the variance gets no more components than the rows support."""
    if isinstance(wanted, int):
        return exact_subspace(kernel, rows, wanted)
    full = exact_subspace(kernel, rows, min(len(rows) // 4, _MAX_SHARE_COMPONENTS))
    return _truncate(full, _count_for(full, wanted * full.total_variance))


def _count_for(full: Subspace, variance: float) -> int:
    needed = np.searchsorted(np.cumsum(full.variances), variance) + 1
    return max(1, min(int(needed), full.rank))


def _truncate(full: Subspace, count: int) -> Subspace:
    return replace(
        full,
        coefficients=full.coefficients[:, :count].copy(),
        variances=full.variances[:count].copy(),
        mean_scores=full.mean_scores[:count].copy(),
    )


def _means(normal: Projection, subspace: Subspace) -> tuple[float, float]:
    """Of T² and SPE. If the components explain everything, SPE is rounding and must not count."""
    least_spe = 1e-9 * subspace.total_variance or 1e-3
    return max(float(normal.t2.mean()), 1e-3), max(float(normal.spe.mean()), least_spe)


def _choose_kernel(rows: Floats, recipe: Recipe) -> Kernel:
    """The widest kernel, unless a narrower one sees more.

    The midpoint of two normal rows is normal too, unless normal rows lie on a curve or in
    clusters. Only then does the chart see what the forecast chart does not.
    """
    kind = Kernel.class_of(recipe.kernel)
    if recipe.gamma is not None or not kind.is_radial:
        return KernelRecipe(recipe.kernel, recipe.gamma).resolve(rows)
    reach = float((np.abs(rows) ** (2 if kind.is_gaussian else 1)).mean(axis=0).sum()) or 1.0
    recipes = (KernelRecipe(recipe.kernel, 1 / (2 * c * reach)) for c in tuning.WIDTHS)
    kernels = [each.resolve(rows) for each in recipes]

    rows = rows[even_sample(np.arange(len(rows)), _WIDTH_ROWS)]
    known, real = np.split(rows, [len(rows) * 4 // 5])
    midpoints = np.random.default_rng(0).choice(rows, (2, _MIDPOINTS)).mean(axis=0)
    refused = np.zeros(len(kernels))
    for i, kernel in enumerate(kernels):
        subspace = _fit_subspace(kernel, known, recipe.n_components)
        normal = subspace.project(real)
        trial = KernelChart(rows[0], rows[0], subspace, *_means(normal, subspace), limit=1.0)
        trial = replace(trial, limit=float(np.quantile(trial.index(normal), 0.99)) or 1.0)
        if not trial.is_blind:
            refused[i] = np.mean(trial.index(subspace.project(midpoints)) > 1)
    if refused.max() < tuning.HOLLOW:
        return kernels[0]
    is_good = refused >= max(refused.max() - tuning.POWER_SLACK, tuning.HOLLOW)
    return kernels[int(is_good.argmax())]
