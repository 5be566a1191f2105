"""From training rows alone: what to set aside, the scales, both charts and their limits."""

from typing import NamedTuple

import numpy as np

from akpca._base.arrays import Flags, Floats, Indices
from akpca._base.notes import InputError
from akpca._monitor import screening, tuning
from akpca._monitor.anchors import Anchors
from akpca._monitor.angles import Angles
from akpca._monitor.forecast import Forecast, Moments, Units
from akpca._monitor.limits import Tail, without_glitches
from akpca._monitor.place import Baseline, Sample, calibrate_place
from akpca._monitor.recipe import Recipe
from akpca._monitor.rows import Scales, even_sample, folds, is_mostly_present, lagged, originals
from akpca._monitor.twin import Twin

_MAX_PROBES, _PROBE_RUN = 10_000, 100
_MAX_PROBE_CELLS = 10_000_000
_FILLING_ROUNDS = 8
_SCREENING_ROUNDS = 3  # a gross stretch can hide a lesser one
# Under the ridge, a constant's scale would count as many deviations; rounding must not alarm.
_CONSTANT_SLACK = 30


class Calibrated(NamedTuple):
    place: Baseline
    anchors: Anchors
    twin: Twin
    is_dirty: Flags


class ForecastFit(NamedTuple):
    anchors: Anchors
    twin: Twin
    held_out: Floats  # each row's index


def check_enough(n_rows: int) -> None:
    if n_rows < tuning.MIN_ROWS:
        raise InputError(
            f"The monitor needs {tuning.MIN_ROWS} training rows, besides lags and mostly empty "
            f"rows, but got n_samples={n_rows}.",
            "Pass more rows of normal operation, best a few hundred.",
        )


def calibrate(rows: Floats, angles: Angles, recipe: Recipe) -> Calibrated:
    """The models describe the last `window` rows. Dirty stretches become gaps, in place."""
    is_dirty = np.zeros(len(rows), dtype=bool)

    def sample(positions: Indices, lags: int) -> Sample:
        return Sample(angles.unwound(lagged(rows, positions, lags), angles.known), positions)

    for rounds_left in reversed(range(_SCREENING_ROUNDS)):
        usable = np.flatnonzero(is_mostly_present(rows))
        usable = usable[usable >= recipe.lags][-recipe.window :]
        check_enough(len(usable))
        scales = Scales.of(angles.unwound(rows, angles.known))
        probes = sample(_runs(usable, rows.shape[1] * (recipe.lags + 1)), recipe.lags)
        anchors, twin, index = fit_forecast(probes, scales, recipe)
        found = probes.positions[screening.dirty_stretches(index, recipe.smoothing)]
        if not rounds_left or not len(found) or len(usable) - len(found) < tuning.MIN_ROWS:
            break
        rows[found], is_dirty[found] = np.nan, True

    lags = recipe.place_lags
    scale = scales.scale if recipe.standardize else np.where(scales.is_constant, scales.scale, 1.0)
    centre, scale = np.tile([scales.centre, scale], lags + 1)
    support = sample(even_sample(usable, tuning.MAX_SUPPORT), lags)
    place = calibrate_place(centre, scale, support, sample(probes.positions, lags), recipe)
    return Calibrated(place, anchors, twin, is_dirty)


def fit_forecast(sample: Sample, scales: Scales, recipe: Recipe) -> ForecastFit:
    scale = np.where(scales.is_constant, _CONSTANT_SLACK, 1.0) * scales.scale
    units = Units.for_rows(sample.rows[:, : len(scale)], scales.centre, scale, recipe.lags)
    n_members = units.groups.shape[1]
    grouped = _self_filled(units.grouped(sample.rows), n_members)

    positions = sample.positions[originals((sample.rows[:, : len(scale)] - scales.centre) / scale)]
    guarded, unguarded = np.empty((2, *grouped.shape[:2], n_members))
    for fold, is_apart in folds(positions, positions, recipe.lags):
        moments = Moments.of(grouped[:, is_apart])
        for offset, held_out in (tuning.OFFSET, guarded), (0.0, unguarded):
            forecast = Forecast.of(moments, n_members, offset, grouped.shape[1])
            held_out[:, fold] = forecast.innovations(grouped[:, fold])
    distances = (guarded**2).sum(axis=(0, 2))
    usual = max(float(without_glitches(distances).mean()), 1e-3)
    tail = Tail.of(without_glitches(distances) / usual, recipe.smoothing)
    # Drawn values are tamer than the real ones that they stand for.
    tail = tail._replace(deviation=tail.deviation / float(np.mean(~np.isnan(sample.rows))))
    anchors = Anchors(units, Moments.of(grouped), grouped.shape[1], usual, tail)
    return ForecastFit(anchors, Twin.for_training(grouped, unguarded), distances / usual)


def _runs(positions: Indices, width: int) -> Indices:
    """Rows to set the limit by. They come in unbroken runs, because the index is smoothed."""
    most = min(max(_MAX_PROBE_CELLS // width, tuning.MAX_SUPPORT), _MAX_PROBES)
    if len(positions) <= most:
        return positions
    starts = even_sample(np.arange(len(positions) // _PROBE_RUN), most // _PROBE_RUN)
    return positions[(_PROBE_RUN * starts[:, None] + np.arange(_PROBE_RUN)).ravel()]


def _self_filled(grouped: Floats, n_members: int) -> Floats:
    """Draw each gap from the rows' own covariance, and repeat until that has settled."""
    if not np.isnan(grouped).any():
        return grouped
    random, filled = np.random.default_rng(0), np.nan_to_num(grouped)
    for _ in range(_FILLING_ROUNDS):
        forecast = Forecast.of(Moments.of(filled), n_members, 0.0, grouped.shape[1])
        filled = forecast.filled(grouped, random, scatter=1.0)
    return filled
