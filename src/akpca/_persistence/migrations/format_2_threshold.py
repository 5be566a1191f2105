"""The threshold of an outlier detector of format 2, which its file did not hold.

It was worked out from the summary at each reading, as it is here. The constants are of format 2.
"""

import math
from typing import Any

import numpy as np
from scipy.sparse import issparse

from akpca._persistence.migrations.trees import Tree

SHRINKAGE = 0.25
_FOLDS, _FEW_OUTLIERS = 4, 20
_TYPICAL_ROWS, _LONELY_SHARE = 512, 0.02
_TILE_ROWS = 256


def find_threshold(
    summary: Tree, rows: Any, landmarks: Any, count: int, contamination: float
) -> float:
    """A quantile of the errors of held-out rows or, if those are few and agree, of all rows."""
    from sklearn.metrics import pairwise_distances_argmin

    span, moments, weights = summary["span"], summary["moments"], summary["sample"]["weights"]
    kernel = span["kernel"]
    points, marks = _rescale(kernel, rows), _rescale(kernel, landmarks)
    values, origin = _gram(kernel, points, marks), _gram(kernel, marks[:1], marks)[0]
    tiles = (points[start : start + _TILE_ROWS] for start in range(0, len(weights), _TILE_ROWS))
    own = np.concatenate([_gram(kernel, tile, tile).diagonal() for tile in tiles])
    coordinates = (values - origin) @ span["axes"]
    residuals = np.maximum(own - 2 * values[:, 0] + origin[0] - (coordinates**2).sum(axis=1), 0)

    def errors_under(moments: Tree, places: np.ndarray) -> np.ndarray:
        variances, directions = np.linalg.eigh(moments["covariance"])
        total = max(variances.sum(), 0.0) + moments["missed"]
        variances, directions = np.maximum(variances[-count:], 0.0), directions[:, -count:]
        shares = variances / (variances + (SHRINKAGE * total / summary["n_rows"] or 1.0))
        centred = coordinates[places] - moments["mean"]
        explained = (centred @ directions) ** 2 @ shares
        return np.maximum(residuals[places] + (centred**2).sum(axis=1) - explained, 0.0)

    of_all = _quantile(errors_under(moments, np.arange(len(weights))), weights, 1 - contamination)
    twins = pairwise_distances_argmin(marks, points)
    is_same = np.ravel(abs(rows[twins] - landmarks).sum(axis=1)) == 0
    others = _find_held_out(kernel, points, twins[is_same], weights, own)
    if not len(others):
        return of_all
    unlearned = np.empty(len(others))
    for first in range(min(_FOLDS, len(others))):
        fold = others[first::_FOLDS]
        rest = _without(moments, coordinates[fold], residuals[fold])
        unlearned[first::_FOLDS] = errors_under(rest, fold)
    n_due = contamination * len(others)
    if n_due < _FEW_OUTLIERS and np.sum(unlearned > of_all) <= n_due + 2 * math.sqrt(n_due):
        return of_all
    return _quantile(unlearned, weights[others], 1 - contamination)


def _rescale(kernel: Tree, rows: Any) -> Any:
    """Rows as the kernel sees them. Where the origin does not matter, it moves to keep digits."""
    from sklearn.preprocessing import normalize

    if kernel["scale"] is not None and issparse(rows):
        rows = rows.multiply(1 / kernel["scale"]).tocsr()
    elif kernel["scale"] is not None:
        rows = (rows - kernel["offset"]) / kernel["scale"]
    if kernel["form"] == "cosine":
        return normalize(rows)
    return rows if issparse(rows) or kernel["form"] == "poly" else rows - kernel["anchor"]


def _gram(kernel: Tree, left: Any, right: Any) -> np.ndarray:
    from sklearn.metrics.pairwise import pairwise_kernels

    settings = {name: kernel[name] for name in ("gamma", "degree", "coef0")}
    return pairwise_kernels(left, right, metric=kernel["form"], filter_params=True, **settings)


def _find_held_out(
    kernel: Tree, points: Any, landmarks: np.ndarray, weights: np.ndarray, own: np.ndarray
) -> np.ndarray:
    """The rows that are no landmarks, less as large a share of those farthest from the mean."""
    typical, shares = _thin(weights)
    with_mean = _gram(kernel, points, points[typical]) @ (shares / shares.sum())
    n_lonely = math.ceil(_LONELY_SHARE * (len(weights) - 2))
    lonely = np.argsort(2 * with_mean - own, kind="stable")[:n_lonely]
    is_dropped = np.diff(np.arange(len(lonely) + 1) * len(landmarks) // len(weights)) > 0
    return np.delete(np.arange(len(weights)), np.append(landmarks, lonely[is_dropped]))


def _thin(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A few rows and their weights. Of two light neighbours, one takes the weight of both."""
    random, kept, weights = np.random.default_rng(0), np.arange(len(weights)), weights.copy()
    while (n_spare := len(kept) - _TYPICAL_ROWS) > 0:
        sums = weights[:-1] + weights[1:]
        shuffled = random.permutation(len(sums))
        pairs = np.sort(shuffled[np.argsort(sums[shuffled], kind="stable")[:n_spare]])
        chains = np.maximum.accumulate(np.where(np.diff(pairs, prepend=-2) > 1, pairs, 0))
        firsts = pairs[(pairs - chains) % 2 == 0]
        losers = firsts + (random.random(len(firsts)) < weights[firsts] / sums[firsts])
        weights[firsts] = weights[firsts + 1] = sums[firsts]
        kept, weights = np.delete(kept, losers), np.delete(weights, losers)
    return kept, weights


def _without(moments: Tree, coordinates: np.ndarray, residuals: np.ndarray) -> Tree:
    """The moments less those of some rows, each of weight 1."""
    centred, weight = coordinates - moments["mean"], moments["weight"]
    rest = weight - len(centred)
    shift = centred.sum(axis=0) / rest
    scatter = weight * moments["covariance"] - centred.T @ centred
    return {
        "mean": moments["mean"] - shift,
        "covariance": scatter / rest - np.outer(shift, shift),
        "missed": (weight * moments["missed"] - residuals.sum()) / rest,
    }


def _quantile(values: np.ndarray, weights: np.ndarray, level: float) -> float:
    order = np.argsort(values, kind="stable")
    middles = np.cumsum(weights[order]) - weights[order] / 2
    return float(np.interp(middles[0] + level * np.ptp(middles), middles, values[order]))
