"""A monitor of format 1 had no forecast chart, so one is calibrated from the rows in its file.

The method and the constants are those of format 2. They must not follow the monitor's.
"""

import math

import numpy as np
from scipy.signal import lfilter

from akpca._persistence.migrations.trees import Tree

Array = np.ndarray

_GROUP_WIDTH = 192
_FOLDS = 5
_RIDGE, _BIAS = 0.001, 0.002


def calibrate_forecast(
    trained: Array, accepted: Array | None, latest: Array, recipe: Tree
) -> tuple[Tree, Array]:
    """From rows with their lags: of training, of a re-baseline, and those last learned.

    Returns the entries `anchors` and `window`.
    """
    n_steps = recipe["lags"] + 1
    trained = _drop_wild_rows(trained)
    units = _units(trained, latest, n_steps)
    rows, window = _group(trained, units), _group(latest, units)
    mean, covariance = _moments(rows)

    distances = (_held_out_innovations(rows, n_steps, _BIAS) ** 2).sum(axis=(0, 2))
    distances = np.minimum(distances, 3 * np.quantile(distances, 0.99))
    usual = max(float(distances.mean()), 1e-3)
    anchors: Tree = {
        "units": units,
        "training": {"mean": mean, "covariance": covariance},
        "n_training": len(trained),
        "usual_distance": usual,
        "tail": _tail(distances / usual, recipe["smoothing"]),
        "states": [],
    }

    if accepted is not None:
        shift = _group(accepted, units).mean(axis=1) - mean
        mode = {"events": [], "origin": "person", "shift": shift, "rows": accepted}
        mode |= {"widening": _excess(window, covariance), "profile": 0 * units["centre"]}
        anchors["states"], window = [mode], window - shift[:, None]
    return anchors, window


def _drop_wild_rows(rows: Array) -> Array:
    low, median, high = np.quantile(rows, [0.05, 0.5, 0.95], axis=0)
    spans = np.abs(rows - median) / np.where(high > low, high - low, np.inf)
    is_clean = (spans.max(axis=1) <= 100) & ((spans > 5).mean(axis=1) < 0.25)
    return rows[is_clean] if is_clean.sum() >= 40 else rows


def _units(trained: Array, latest: Array, n_steps: int) -> Tree:
    """Sensors are grouped in the order of their columns. No row at hand lies past the knee."""
    n_sensors = trained.shape[1] // n_steps
    centre, deviation = trained[:, :n_sensors].mean(axis=0), trained[:, :n_sensors].std(axis=0)
    rounding = np.where(np.abs(centre) > 1e-90, 1e-7 * np.abs(centre), 1e-12)
    scale = np.where(deviation > 1e-13 * np.abs(centre) + 1e-100, deviation, 30 * rounding)
    values = np.vstack([trained, latest]).reshape(-1, n_sensors)
    knee = 100 + np.abs((values - centre) / scale).max(axis=0)
    n_groups = math.ceil(n_sensors / max(_GROUP_WIDTH // n_steps, 1))
    places = np.arange(n_groups * math.ceil(n_sensors / n_groups)).reshape(n_groups, -1)
    return {"centre": centre, "scale": scale, "knee": knee, "groups": np.minimum(places, n_sensors)}


def _group(rows: Array, units: Tree) -> Array:
    """Of shape (groups, rows, values). A group is padded with a sensor that is always 0."""
    parts = np.hsplit(rows, rows.shape[1] // len(units["centre"]))
    steps = [(part - units["centre"]) / units["scale"] for part in parts]
    values = [np.pad(step, [(0, 0), (0, 1)])[:, units["groups"]] for step in steps]
    return np.concatenate(values, axis=2).swapaxes(0, 1)


def _moments(rows: Array) -> tuple[Array, Array]:
    centred = rows - rows.mean(axis=1, keepdims=True)
    return rows.mean(axis=1), centred.mT @ centred / rows.shape[1]


def _held_out_innovations(rows: Array, n_steps: int, bias: float) -> Array:
    """The whitened errors in predicting each row from its lags, by a model of the other folds."""
    _, n_rows, width = rows.shape
    n_members, numbers, parts = width // n_steps, np.arange(n_rows), []
    added = (_RIDGE + 0.1 * max(width / n_rows - 0.5, 0.0)) * np.eye(width)
    added += bias * np.tile(np.eye(n_members), (n_steps, n_steps))
    for fold in np.array_split(numbers, _FOLDS):
        overlap = min(n_steps - 1, len(fold))
        is_apart = (numbers < fold[0] - overlap) | (numbers > fold[-1] + overlap)
        mean, covariance = _moments(rows[:, is_apart])
        precision = np.linalg.inv(covariance + added)[:, :, :n_members]
        values, axes = np.linalg.eigh(precision[:, :n_members])
        whitening = precision @ (axes / np.sqrt(values)[:, None] @ axes.mT)
        parts.append((rows[:, fold] - mean[:, None]) @ whitening)
    return np.hstack(parts)


def _smooth(index: Array, weight: float) -> Array:
    return lfilter([weight], [1, weight - 1], index - index.mean()) + index.mean()


def _tail(index: Array, smoothing: float) -> Tree:
    levels = _smooth(index, smoothing)
    upper = np.quantile(levels, 0.75)
    levels = levels[(levels >= 0.4 * upper) & (levels <= 3 * upper)]
    mean, variance = float(levels.mean()), float(levels.var())
    if variance <= 1e-12 * mean**2:
        return {"mean": mean, "deviation": 0.0, "n_independent": 30}
    persistence = float((levels[1:] - mean) @ (levels[:-1] - mean)) / (len(levels) * variance)
    n_independent = max(len(levels) * (1 - persistence) / (1 + persistence), 30)
    return {"mean": mean, "deviation": variance**0.5, "n_independent": n_independent}


def _excess(rows: Array, covariance: Array) -> Array:
    """The rows' variance beyond this covariance, in the directions where it is more than chance."""
    _, n_rows, width = rows.shape
    root = np.linalg.cholesky(covariance + _RIDGE * np.eye(width))
    whitened = np.linalg.solve(root, np.linalg.solve(root, _moments(rows)[1]).mT)
    ratios, axes = np.linalg.eigh(whitened)
    chance = (1 + math.sqrt(width / n_rows)) ** 2  # the edge of the Marchenko-Pastur law
    return (root @ axes) * np.where(ratios > chance, ratios - 1, 0.0)[:, None] @ (root @ axes).mT
