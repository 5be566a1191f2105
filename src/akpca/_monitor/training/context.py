"""Fitting the regression of the sensors on the inputs."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import binary_opening

from akpca._base.arrays import Flags, Floats, Indices
from akpca._monitor import tuning
from akpca._monitor.intake.context import Context, Features, Prediction, Regression, spreads_from
from akpca._monitor.rows import Scales, even_sample, find_gross_outliers

_N_WAVES = 160
_MEAN_ROWS = (1, 3, 9, 27, 81, 243)  # over which the running means reach
_WIDTHS = (0.3, 3.0)  # of the kernel for one input, in its deviations
_RIDGES = np.logspace(-7, 4, 23)
_LEAST_GAIN = 0.9  # a sensor is driven if the regression leaves less than this of its error
_NOISE_RIDGE = 1.0
_ROBUST_ROUNDS = 5
_MOST_ODD = 0.25  # of the rows
_MOST_ROWS = 50_000
_MEDIAN_TO_DEVIATION = 1.48  # of the absolute values of normal noise
# Of a sensor's deviation. One that is computed from the inputs has no noise, but no regression
# follows it better than this at an operating point that is new.
_LEAST_NOISE = 0.01
_LEAST_SIZE, _MEAN_LOGARITHM = 0.3, -0.40  # of normal noise, once it is raised to that size
_ODD_ROWS = 6  # in a row, that are set aside
_TRIAL_PAUSES = 12
# Of the usual rows between two pauses. Where pauses are the rule, the regression has learned what
# follows them, and doubt that lasted from one to the next would blind the monitor.
_MOST_DOUBTED = 0.25


def fit_context(
    values: Floats, inputs: Indices, is_plain: Flags, *, n_pauses: int
) -> tuple[Context, Floats, Flags]:
    """Also returns the rows, each corrected by a fit that has not seen it, and odd stretches.

    Only columns that are `is_plain` can be driven.
    """
    usable = np.where(find_gross_outliers(values), np.nan, values)
    scales = Scales.of(usable)
    spread = np.where(
        scales.is_constant, scales.scale, np.sqrt(np.nanmean((usable - scales.centre) ** 2, axis=0))
    )
    features = _draw_features(inputs, scales, spread, len(values))
    first = features.bend(np.nan_to_num((usable[:1, inputs] - features.centre) / features.scale))
    means, table = features.follow(np.tile(first, (len(features.rates), 1)), usable)
    targets = (usable - scales.centre) / spread

    is_known = ~np.isnan(usable[:, inputs]).any(axis=1)
    is_sampled = np.isin(np.arange(len(values)), even_sample(np.flatnonzero(is_known), _MOST_ROWS))
    is_used, filled = is_sampled, np.nan_to_num(targets)
    folds = np.array_split(np.arange(len(values)), tuning.FOLDS)
    can_be_driven = is_plain & ~scales.is_constant & ~np.isin(np.arange(len(spread)), inputs)
    for _ in range(_ROBUST_ROUNDS):
        ridges = _choose_ridges(table, filled, folds, is_used)
        held_out = _predict_held_out(table, filled, folds, is_used, ridges)
        misses = np.abs(targets - held_out.means)
        is_driven = can_be_driven & (
            _mean_of(misses[is_used]) < _LEAST_GAIN * _mean_of(np.abs(targets[is_used]))
        )
        misses /= held_out.widening
        own_noise = _MEDIAN_TO_DEVIATION * _median_of(misses[is_sampled])
        noise = np.maximum(own_noise, _LEAST_NOISE)
        noisiness = _fit_noisiness(table, misses / noise, folds, is_used)
        spreads = noise * spreads_from(table @ noisiness)
        is_odd = _find_odd_rows((misses / spreads)[:, is_driven])
        is_used = is_sampled & ~is_odd
        filled = np.where(np.isnan(targets), held_out.means, targets)

    regression = _regress(table[is_used], filled[is_used] / noise, ridges)
    leverages = regression.predict(table[is_used]).leverages[:, is_driven].max(axis=1, initial=0.0)
    misses = targets / noise - regression.predict(table).means
    changes = _MEDIAN_TO_DEVIATION * _median_of(np.abs(np.diff(misses, axis=0)))
    n_doubted = int(_MOST_DOUBTED * len(values) / (n_pauses + 1))
    pause_errors = _try_pauses(features, regression, usable, table)[:n_doubted]
    pause_errors = np.vstack([pause_errors, np.zeros(len(noise))])
    no_rows = np.zeros((0, len(noise)))
    context = Context(
        features,
        centre=scales.centre,
        noise=noise * spread,
        swings=2 / noise,  # from a deviation below the mean to one above
        is_driven=is_driven,
        regression=regression,
        noisiness=noisiness,
        familiar=float(np.quantile(leverages, tuning.FAMILIAR_SHARE)),
        means=means,
        standing=np.zeros(len(noise)),
        jump_limits=np.maximum(tuning.JUMP * changes, tuning.ODD_RESIDUAL),
        last_misses=np.where(is_used[-1], misses[-1], np.nan),
        jumped_to=np.full(len(noise), np.nan),
        pause_errors=pause_errors,
        n_since_start=len(pause_errors) - 1,
        residuals=no_rows,
        new_features=np.zeros((0, features.width)),
        new_targets=no_rows,
    )
    in_noise = Prediction(held_out.means / noise, held_out.leverages)
    corrected = context.correct(values, table, in_noise, context.standing)[1].values
    lacking = is_driven * spread * np.sqrt(noise**2 - own_noise**2)
    corrected += lacking * np.random.default_rng(0).normal(size=corrected.shape)
    return context, corrected, binary_opening(is_odd, np.ones(_ODD_ROWS))


def _draw_features(inputs: Indices, scales: Scales, spread: Floats, n_rows: int) -> Features:
    """Half of the waves read one input, a quarter all of them, and a quarter one with its past."""
    random = np.random.default_rng(0)
    rates = 1 / np.array([rows for rows in _MEAN_ROWS if rows == 1 or 8 * rows <= n_rows])
    frequencies = random.normal(size=(len(rates), len(inputs), _N_WAVES))
    waves = np.arange(_N_WAVES)
    kinds, is_own = waves % 4, waves // 4 % len(inputs) == np.arange(len(inputs))[:, None]
    is_now = (rates == 1)[:, None, None]
    narrow = is_now * is_own / (_WIDTHS[0] * (_WIDTHS[1] / _WIDTHS[0]) ** random.random(_N_WAVES))
    joint = is_now / (_WIDTHS[1] * len(inputs) ** 0.5)
    lagged = is_own / (_WIDTHS[1] * len(rates) ** 0.5) * 2
    frequencies *= np.where(kinds < 2, narrow, np.where(kinds == 2, joint, lagged))

    centre = scales.centre[inputs]
    # An input that never moved has no scale. A tenth of its size stands for a large move.
    scale = np.where(
        scales.is_constant[inputs], np.maximum(np.abs(centre) / 10, 1e-6), spread[inputs]
    )
    phases = random.uniform(0, 2 * np.pi, _N_WAVES)
    return Features(inputs, centre, scale, rates, frequencies.reshape(-1, _N_WAVES), phases)


def _try_pauses(
    features: Features, regression: Regression, values: Floats, table: Floats
) -> Floats:
    """The most by which a prediction moves, in each row after a stretch that is left out."""
    n_rows = round(1 / features.rates[-1])
    starts = np.linspace(n_rows, len(values) - n_rows, _TRIAL_PAUSES).astype(int)
    lengths = np.linspace(n_rows / _TRIAL_PAUSES, n_rows, _TRIAL_PAUSES).astype(int)
    errors = np.zeros((n_rows, values.shape[1]))
    for start, means in zip(starts, features.means_in(table[starts - lengths]), strict=True):
        after = slice(start, start + n_rows)
        paused = features.follow(means, values[after])[1]
        moves = regression.predict(paused - table[after]).means
        errors = np.maximum(errors, np.abs(moves))
    return errors


def _regress(table: Floats, targets: Floats, ridges: Floats) -> Regression:
    return Regression(table.T @ table, table.T @ targets, ridges)


def _without_fold(whole: Regression, table: Floats, targets: Floats, rows: Indices) -> Regression:
    own = _regress(table[rows], targets[rows], whole.ridges)
    return replace(whole, gram=whole.gram - own.gram, cross=whole.cross - own.cross)


def _find_odd_rows(sizes: Floats) -> Flags:
    """Those with a residual far beyond the noise, unless that is the rule."""
    largest = np.nan_to_num(sizes).max(axis=1, initial=0.0)
    return largest > max(tuning.ODD_RESIDUAL, np.quantile(largest, 1 - _MOST_ODD))


def _choose_ridges(table: Floats, targets: Floats, folds: list[Indices], is_used: Flags) -> Floats:
    """For each sensor, the smallest whose error on held-out stretches is about the least.

    The training rows cannot show how wrong a sensor would be at another operating point, and a
    smaller ridge is less sure of itself there.
    """
    whole = _regress(table[is_used], targets[is_used], _RIDGES)
    errors = np.zeros((len(_RIDGES), targets.shape[1]))
    for fold in folds:
        rows = fold[is_used[fold]]
        rest = _without_fold(whole, table, targets, rows)
        values, axes = np.linalg.eigh(rest.gram)
        along, cross = table[rows] @ axes, axes.T @ rest.cross
        for i, ridge in enumerate(_RIDGES):
            means = along / (np.maximum(values, 0.0) + ridge) @ cross
            errors[i] += np.abs(targets[rows] - means).sum(axis=0)
    return _RIDGES[(errors <= tuning.RIDGE_SLACK * errors.min(axis=0)).argmax(axis=0)]


def _predict_held_out(
    table: Floats, targets: Floats, folds: list[Indices], is_used: Flags, ridges: Floats
) -> Prediction:
    whole = _regress(table[is_used], targets[is_used], ridges)
    parts = [
        _without_fold(whole, table, targets, fold[is_used[fold]]).predict(table[fold])
        for fold in folds
    ]
    return Prediction(*map(np.concatenate, zip(*parts, strict=True)))


def _fit_noisiness(table: Floats, sizes: Floats, folds: list[Indices], is_used: Flags) -> Floats:
    """Weights that give the logarithm of each row's noise, over the usual noise.

    A few faulty rows hardly move a logarithm. Where the noise hardly varies, the weights are 0.
    """
    excess = np.nan_to_num(np.log(np.maximum(sizes, _LEAST_SIZE)) - _MEAN_LOGARITHM)
    gram, cross = table[is_used].T @ table[is_used], table[is_used].T @ excess[is_used]
    ridges = np.full(sizes.shape[1], _NOISE_RIDGE)
    held_out = _predict_held_out(table, excess, folds, is_used, ridges).means
    is_varying = ((excess - held_out)[is_used] ** 2).sum(axis=0) < _LEAST_GAIN * (
        excess[is_used] ** 2
    ).sum(axis=0)
    return np.linalg.solve(gram + _NOISE_RIDGE * np.eye(len(gram)), cross) * is_varying


def _mean_of(values: Floats) -> Floats:
    return np.nansum(values, axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1)


def _median_of(values: Floats) -> Floats:
    return np.nanmedian(np.where(np.isnan(values).all(axis=0), 0.0, values), axis=0)
