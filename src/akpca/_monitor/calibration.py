"""Choosing the scales, the width, the components and the limit from normal rows alone."""

from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np
from scipy.special import chdtri, ndtr, stdtrit

from akpca._arrays import Floats, Indices
from akpca._core.exact import exact_subspace
from akpca._core.kernels import BY_NAME, Kernel, KernelFunction, KernelRecipe
from akpca._core.subspace import Projection, Subspace
from akpca._limits import MAX_COMPONENTS, MAX_LAGS, check_lagged_width
from akpca._monitor.baseline import Baseline, standardised
from akpca._monitor.gaps import Filler, completed, self_completed
from akpca._monitor.rows import centre_and_scale, even_sample, is_mostly_present, lagged
from akpca._schema import POSITIVE, Within, require

MIN_ROWS = 20
MAX_SUPPORT = 1000
_MAX_PROBES, _PROBE_RUN = 10_000, 100
_MAX_SHARE_COMPONENTS = 128
_FOLDS = 5
_WIDTHS = (1000, 25, 5, 1, 0.25)  # c in gamma = 1 / (2 c d), widest first
_WIDTH_ROWS = 500
_POWER_SLACK = 0.1
_FEWEST_INDEPENDENT = 30
_HEAVY_TAIL = 1.4  # the index of a curved process is more skewed than that of a Gaussian one


@dataclass(frozen=True)
class Recipe:
    """The settings that calibration follows. `None` leaves one to it."""

    false_alarm_rate: Annotated[float, Within(0, 1)]
    smoothing: Annotated[float, Within(0, 1)]
    lags: Annotated[int, Within(0, MAX_LAGS)]
    kernel: str | KernelFunction
    gamma: Annotated[float | str | None, POSITIVE]
    n_components: Annotated[int | float, Within(0, MAX_COMPONENTS)]
    standardize: bool
    limit: Annotated[float | None, POSITIVE]

    def check(self) -> None:
        require(self.kernel in BY_NAME, f"kernel should be one of {list(BY_NAME)}")
        require(not isinstance(self.gamma, str) or self.gamma == "median", "gamma is unknown")


class Sample(NamedTuple):
    """Rows with their lags, and where each stood in the stream."""

    rows: Floats
    positions: Indices


def check_enough(n_rows: int) -> None:
    if n_rows < MIN_ROWS:
        raise ValueError(
            f"The monitor needs {MIN_ROWS} training rows, besides lags and mostly empty rows, but "
            f"got n_samples={n_rows}. Pass more rows of normal operation, best a few hundred."
        )


def is_blind(baseline: Baseline) -> bool:
    """Whether the index, which a kernel with a width bounds, stays under the limit far away."""
    far = np.full((1, len(baseline.centre)), 1e9)
    subspace = baseline.subspace
    return subspace.kernel.is_radial and baseline.index(subspace.project(far))[0] <= 1


def calibrate(rows: Floats, recipe: Recipe, window: int) -> Baseline:
    """The model describes the last `window` rows. Past `MAX_SUPPORT`, it holds a sample of them."""
    usable = np.flatnonzero(is_mostly_present(rows))
    usable = usable[usable >= recipe.lags][-window:]
    check_enough(len(usable))
    check_lagged_width(rows.shape[1], recipe.lags)
    support, probes = (
        Sample(lagged(rows, positions, recipe.lags), positions)
        for positions in (even_sample(usable, MAX_SUPPORT), _runs(usable))
    )
    centre, scale = np.tile(centre_and_scale(rows, recipe.standardize), recipe.lags + 1)
    return _baseline(centre, scale, support, probes, recipe)


def recalibrate(recent: Floats, first: Baseline, recipe: Recipe) -> Baseline:
    """Take recent rows, with their lags, as normal.

    They may be few, stuck or full of gaps. So at least half of the new support is the first
    baseline's, moved to their level: it stands for the variation that they have yet to show.
    """
    level, seen = first.centre.copy(), ~np.isnan(recent).all(axis=0)
    level[seen] = np.nanmean(recent[:, seen], axis=0)
    old = level + first.scale * first.subspace.support
    recent = recent[-(len(old) // 2) :]
    rows = np.vstack([old[len(recent) :], recent])
    sample = Sample(rows, np.arange(len(rows)))
    centre, scale = centre_and_scale(rows, recipe.standardize)
    if "gamma" in first.subspace.kernel.parameters:
        recipe = replace(recipe, gamma=first.subspace.kernel.gamma)
    baseline = _baseline(centre, scale, sample, sample, recipe)
    return replace(baseline, limit=max(baseline.limit, first.limit))


def _runs(positions: Indices) -> Indices:
    """Rows to set the limit by. They come in unbroken runs, because the index is smoothed."""
    if len(positions) <= _MAX_PROBES:
        return positions
    starts = even_sample(np.arange(len(positions) // _PROBE_RUN), _MAX_PROBES // _PROBE_RUN)
    return positions[(_PROBE_RUN * starts[:, None] + np.arange(_PROBE_RUN)).ravel()]


def _baseline(
    centre: Floats, scale: Floats, support: Sample, probes: Sample, recipe: Recipe
) -> Baseline:
    support = support._replace(rows=self_completed(standardised(support.rows, centre, scale)))
    probes = probes._replace(rows=standardised(probes.rows, centre, scale))
    if np.isnan(probes.rows).any():
        probes.rows[:] = completed(probes.rows, Filler(support.rows), among_donors=True)
    kernel = _choose_kernel(support.rows, recipe)
    subspace = _model(kernel, support.rows, recipe.n_components)
    held_out = _out_of_sample(subspace, support, probes, recipe.lags)
    baseline = Baseline(centre, scale, subspace, *_means(held_out, subspace), limit=1.0)
    return replace(baseline, limit=float(recipe.limit or _limit(baseline.index(held_out), recipe)))


def _model(kernel: Kernel, rows: Floats, wanted: int | float) -> Subspace:
    """Exact kernel PCA. A share of the variance gets no more components than the rows support."""
    if isinstance(wanted, int):
        return exact_subspace(kernel, rows, wanted)
    full = exact_subspace(kernel, rows, min(len(rows) // 4, _MAX_SHARE_COMPONENTS))
    needed = np.searchsorted(np.cumsum(full.variances), wanted * full.total_variance) + 1
    count = max(1, min(int(needed), full.rank))
    return replace(
        full,
        coefficients=full.coefficients[:, :count].copy(),
        variances=full.variances[:count].copy(),
        mean_scores=full.mean_scores[:count].copy(),
    )


def _means(normal: Projection, subspace: Subspace) -> tuple[float, float]:
    """Of T² and SPE. Where the components explain all, SPE is rounding and must not count."""
    least_spe = 1e-9 * subspace.total_variance or 1e-3
    return max(float(normal.t2.mean()), 1e-3), max(float(normal.spe.mean()), least_spe)


def _choose_kernel(rows: Floats, recipe: Recipe) -> Kernel:
    """The widest kernel that is nearly the best at telling real rows from shuffled ones.

    Shuffling each variable on its own keeps its range and breaks its ties to the others, so the
    shuffled rows are faults that need no labels. Wide kernels extrapolate best as a process drifts.
    """
    kind = Kernel.class_of(recipe.kernel)
    if recipe.gamma is not None or not kind.is_radial:
        return KernelRecipe(recipe.kernel, recipe.gamma).resolved(rows)
    power = 2 if kind.is_gaussian else 1
    reach = float((np.abs(rows) ** power).mean(axis=0).sum()) or 1.0
    kernels = [KernelRecipe(recipe.kernel, 1 / (2 * c * reach)).resolved(rows) for c in _WIDTHS]

    rows = rows[even_sample(np.arange(len(rows)), _WIDTH_ROWS)]
    known, real = np.split(rows, [len(rows) * 4 // 5])
    fake = _shuffled(real, recipe.lags)
    powers = []
    for kernel in kernels:
        subspace = _model(kernel, known, recipe.n_components)
        normal = subspace.project(real)
        trial = Baseline(rows[0], rows[0], subspace, *_means(normal, subspace), limit=1.0)
        trial = replace(trial, limit=float(np.quantile(trial.index(normal), 0.99)) or 1.0)
        powers.append(0 if is_blind(trial) else np.mean(trial.index(subspace.project(fake)) > 1))
        if powers[0] >= 1 - _POWER_SLACK:
            break
    return kernels[int(np.argmax(np.array(powers) >= max(powers) - _POWER_SLACK))]


def _shuffled(rows: Floats, lags: int, repeats: int = 5) -> Floats:
    """Rows whose variables, each with its own lags, come from different moments."""
    n_variables = rows.shape[1] // (lags + 1)
    sources = np.random.default_rng(0).integers(len(rows), size=(repeats * len(rows), n_variables))
    # Dealt out by value, so that the order of the columns does not matter.
    places = np.lexsort(rows[:, :n_variables]).argsort()
    return np.take_along_axis(rows, np.tile(sources[:, places], lags + 1), axis=0)


def _out_of_sample(subspace: Subspace, support: Sample, probes: Sample, lags: int) -> Projection:
    """Score each stretch of the probes by a model of the other stretches."""
    parts = []
    for fold in np.array_split(np.arange(len(probes.rows)), _FOLDS):
        first, last = probes.positions[fold[[0, -1]]]
        overlap = min(lags, len(fold))
        apart = (support.positions < first - overlap) | (support.positions > last + overlap)
        model = exact_subspace(subspace.kernel, support.rows[apart], len(subspace.variances))
        parts.append(model.project(probes.rows[fold]))
    scores, t2, spe = map(np.concatenate, zip(*parts, strict=True))
    return Projection(scores, _without_glitches(t2), _without_glitches(spe))


def _without_glitches(values: Floats) -> Floats:
    """A few wild rows in training must not lift the limit above real faults."""
    return np.minimum(values, 3 * np.quantile(values, 0.99) or np.inf)


def _limit(index: Floats, recipe: Recipe) -> float:
    """A quantile of the shifted, scaled χ² distribution that fits the smoothed index."""
    levels = np.empty(len(index))
    level = index.mean()
    for row, value in enumerate(index):
        levels[row] = level = level + recipe.smoothing * (value - level)
    mean, variance = levels.mean(), levels.var()
    if variance <= 1e-12 * mean**2:
        return 2.0
    # A slow index shows few independent values, so allow for their chance as Student's t does.
    persistence = (levels[1:] - mean) @ (levels[:-1] - mean) / (len(levels) * variance)
    n_independent = max(len(levels) * (1 - persistence) / (1 + persistence), _FEWEST_INDEPENDENT)
    deviate = stdtrit(n_independent - 1, recipe.false_alarm_rate) * np.sqrt(1 + 1 / n_independent)
    # A moving average of χ² values is more skewed than a χ² with its mean and variance.
    weight = recipe.smoothing
    skew = 2 * np.sqrt(variance) / mean * (2 - weight) ** 2 / (3 - 3 * weight + weight**2)
    freedom = 8 / (_HEAVY_TAIL * skew) ** 2
    quantile = (chdtri(freedom, max(ndtr(deviate), 1e-300)) - freedom) / np.sqrt(2 * freedom)
    return max(mean + quantile * np.sqrt(variance), 1e-6)
