"""Fitting the detectors and their limits, without the stretches that they find abnormal."""

from typing import NamedTuple

import numpy as np

from akpca._base.arrays import Flags, Floats, Indices
from akpca._base.notes import InputError
from akpca._monitor import tuning
from akpca._monitor.detectors.adaptive_chart import AdaptiveChart
from akpca._monitor.detectors.forecast import Forecast, Moments, Units
from akpca._monitor.detectors.kernel_chart import Sample, calibrate_kernel_chart
from akpca._monitor.detectors.limits import Tail, cap_glitches, moving_average
from akpca._monitor.detectors.modes import ReferenceModes
from akpca._monitor.detectors.reference import ReferenceModel
from akpca._monitor.intake.angles import Angles
from akpca._monitor.recipe import Recipe
from akpca._monitor.rows import (
    Scales,
    add_lags,
    even_sample,
    find_originals,
    is_mostly_present,
    split_folds,
)
from akpca._monitor.training.screening import find_dirty_stretches

_MAX_PROBES, _PROBE_RUN = 10_000, 100
_MAX_PROBE_CELLS = 10_000_000
_FILLING_ROUNDS = 8
_SCREENING_ROUNDS = 3  # a gross stretch can hide a lesser one
# Times a constant sensor's scale. Its only variance is the ridge, and rounding must not alarm.
_CONSTANT_SLACK = 30


class HeldOut(NamedTuple):
    """The rows that set the limit, each scored by a model that has not seen it."""

    positions: Indices
    grouped: Floats  # with their gaps filled
    sizes: Floats  # the distance from the forecast, as a multiple of the mean


def check_enough(n_rows: int) -> None:
    if n_rows < tuning.MIN_ROWS:
        raise InputError(
            f"The monitor needs {tuning.MIN_ROWS} training rows, besides lags and mostly empty "
            f"rows, but got n_samples={n_rows}.",
            "Pass more rows of normal operation, best a few hundred.",
        )


def calibrate(
    rows: Floats, runs: Indices, angles: Angles, recipe: Recipe
) -> tuple[ReferenceModel, HeldOut, Flags]:
    """On the last `window` rows. Dirty stretches become gaps in `rows`, and are returned too.

    `runs` counts the pauses before each row.
    """
    is_dirty = np.zeros(len(rows), dtype=bool)

    def sample(positions: Indices, lags: int) -> Sample:
        return Sample(angles.unwrap(add_lags(rows, positions, lags, runs), angles.known), positions)

    for rounds_left in reversed(range(_SCREENING_ROUNDS)):
        usable = np.flatnonzero(is_mostly_present(rows))
        usable = usable[usable >= recipe.lags]
        usable = usable[runs[usable] == runs[usable - recipe.lags]][-recipe.window :]
        check_enough(len(usable))
        scales = Scales.of(angles.unwrap(rows, angles.known))
        probes = sample(_choose_probes(usable, rows.shape[1] * (recipe.lags + 1)), recipe.lags)
        modes, held_out = _fit_forecast(probes, scales, recipe)
        found = probes.positions[find_dirty_stretches(held_out.sizes, recipe.smoothing)]
        if not rounds_left or not len(found) or len(usable) - len(found) < tuning.MIN_ROWS:
            break
        rows[found], is_dirty[found] = np.nan, True

    lags = recipe.kernel_lags
    scale = scales.scale if recipe.standardize else np.where(scales.is_constant, scales.scale, 1.0)
    centre, scale = np.tile([scales.centre, scale], lags + 1)
    support = sample(even_sample(usable, tuning.MAX_SUPPORT), lags)
    chart = calibrate_kernel_chart(centre, scale, support, sample(probes.positions, lags), recipe)
    adaptive_chart = AdaptiveChart.start(chart, recipe.window)
    return (
        ReferenceModel(recipe, modes, adaptive_chart, held_out.grouped[:, :0].copy()),
        held_out,
        is_dirty,
    )


def _fit_forecast(sample: Sample, scales: Scales, recipe: Recipe) -> tuple[ReferenceModes, HeldOut]:
    scale = np.where(scales.is_constant, _CONSTANT_SLACK, 1.0) * scales.scale
    values = sample.rows[:, : len(scale)]  # without the lags
    units = Units.train(values, scales.centre, scale, recipe.lags)
    n_members = units.n_members
    grouped = _fill_from_each_other(units.group(sample.rows), n_members)

    positions = sample.positions[find_originals((values - scales.centre) / scale)]

    def held_out(n_folds: int) -> Floats:
        distances = np.empty(grouped.shape[1])
        for fold, is_apart in split_folds(positions, positions, recipe.lags, n_folds):
            moments = Moments.of(grouped[:, is_apart])
            forecast = Forecast.of(moments, n_members, tuning.BIAS, grouped.shape[1])
            distances[fold] = (forecast.innovations(grouped[:, fold]) ** 2).sum(axis=(0, 2))
        return distances

    distances = held_out(tuning.FOLDS)
    # Rows of a machine at rest teach little, so a fold must not hold out too many of the others.
    levels = moving_average(distances, recipe.smoothing, float(np.median(distances)))
    active_share = np.mean(levels >= tuning.QUIET_LEVEL * np.quantile(levels, 0.75))
    if (n_folds := int(tuning.FOLDS / active_share)) > tuning.FOLDS:
        distances = held_out(min(n_folds, len(np.unique(positions))))
    usual = max(float(cap_glitches(distances).mean()), 1e-3)
    tail = Tail.of(cap_glitches(distances) / usual, recipe.smoothing)
    # Values that were drawn for gaps vary less than real ones.
    tail = tail._replace(deviation=tail.deviation / float(np.mean(~np.isnan(sample.rows))))
    modes = ReferenceModes(units, Moments.of(grouped), grouped.shape[1], usual, tail)
    return modes, HeldOut(sample.positions, grouped, distances / usual)


def _choose_probes(positions: Indices, width: int) -> Indices:
    """Rows to set the limit by. They come in unbroken runs, because the index is smoothed."""
    most = min(max(_MAX_PROBE_CELLS // width, tuning.MAX_SUPPORT), _MAX_PROBES)
    if len(positions) <= most:
        return positions
    starts = even_sample(np.arange(len(positions) // _PROBE_RUN), most // _PROBE_RUN)
    return positions[(_PROBE_RUN * starts[:, None] + np.arange(_PROBE_RUN)).ravel()]


def _fill_from_each_other(grouped: Floats, n_members: int) -> Floats:
    """Draw each gap from the rows' own covariance, and repeat until that has settled."""
    if not np.isnan(grouped).any():
        return grouped
    random, filled = np.random.default_rng(0), np.nan_to_num(grouped)
    for _ in range(_FILLING_ROUNDS):
        forecast = Forecast.of(Moments.of(filled), n_members, 0.0, grouped.shape[1])
        filled = forecast.fill_gaps(grouped, random, scatter=1.0)
    return filled
