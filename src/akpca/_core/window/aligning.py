"""Stable coordinates through the steps that NumPy takes. `native/align.h` does the other rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from akpca._base.arrays import Floats, pad
from akpca._core.coordinates import (
    Alignment,
    Coordinates,
    Probes,
    choose_probes,
    realign,
    serial_correlation,
)
from akpca._core.subspace import Subspace
from akpca._core.window.state import WindowState


def principal_scores(state: WindowState, n_wanted: int) -> Floats:
    """Of the window's own rows, of shape (n_rows, n_wanted)."""
    window, _, basis = state
    mixing, scores = basis.mixing[:n_wanted], np.zeros((n_wanted, len(window)))
    np.matmul(mixing, basis.directions.scores, out=scores[: len(mixing)])
    scores -= (scores @ window.weights)[:, None]
    return scores.T


def begin(state: WindowState, model: Subspace, old_scores: Floats | None = None) -> Coordinates:
    """With this model as the reference. `old_scores` are stable ones of the window's rows."""
    window, n_wanted = state.window, len(model.variances)
    alignment = Alignment.identity(n_wanted)
    if old_scores is not None:
        alignment = realign(principal_scores(state, n_wanted), old_scores, window.weights)
    return Coordinates.begin(model, alignment.rotation, window.n_seen, interval=len(window))


def carry(
    coordinates: Coordinates, old: WindowState, new: WindowState, downdated: Floats | None
) -> Coordinates:
    """Carry them over a step, by the rows that are in both windows.

    `downdated` is given for an unfinished step, which has taken that much off the old scores.
    Its row has entered, but the shift is still that of the other rows' mean.
    """
    alignment, n_old = coordinates.alignment, len(old.window)
    n_wanted, weights = len(alignment.shift), old.window.weights.copy()
    targets = principal_scores(old, n_wanted) @ alignment.rotation
    if downdated is not None:
        weights[old.window.next_slot - 1] = 0.0  # the slot before the first is the last
        targets += downdated
        targets -= weights @ targets / weights.sum()
    taken = old.window.next_slots(new.window.n_seen - old.window.n_seen)
    weights[taken[taken < n_old]] = 0.0
    if not np.isfinite(targets).all():  # the step failed, and is being solved afresh
        return coordinates
    alignment = alignment.refit(
        principal_scores(new, n_wanted)[:n_old], targets + alignment.shift, weights / weights.sum()
    )
    glide = coordinates.glide_over(old.window.n_seen, new.window.n_seen)
    return replace(coordinates, alignment=alignment.move(glide))


def leap(coordinates: Coordinates, n_seen: int, scores: Floats, new: WindowState) -> Coordinates:
    """Carry them from a model of `n_seen` rows, which gives the new window's rows these scores."""
    targets, window = coordinates.alignment.apply(scores), new.window
    alignment = realign(principal_scores(new, scores.shape[1]), targets, window.weights)
    glide = coordinates.glide_over(n_seen, window.n_seen)
    return review(replace(coordinates, alignment=alignment.move(glide)), new)


def review(coordinates: Coordinates, state: WindowState) -> Coordinates:
    (window, products, basis), n_wanted = state, len(coordinates.glide)
    interval = len(window)
    if coordinates.is_young:
        model = state.subspace(n_wanted)
        return Coordinates.begin(model, coordinates.alignment.rotation, window.n_seen, interval)

    places, shares = choose_probes(window.weights, n_wanted, window.n_seen)
    every, variances = principal_scores(state, n_wanted), pad(basis.variances[:n_wanted], n_wanted)
    scores, mean_norm = every[places], window.weights @ products.with_mean
    from_mean = products.diagonal[places] - 2 * products.with_mean[places] + mean_norm
    spe = np.maximum(from_mean - np.square(scores).sum(axis=1), 0.0)
    n_rows = 1 / float(window.weights @ window.weights)
    correlation = serial_correlation(every, variances)
    probes = Probes(window.rows[places], shares, scores, spe, variances, n_rows, correlation)
    find_model = partial(state.subspace, n_wanted)
    return coordinates.review(probes, find_model, window.n_seen, interval).coordinates
