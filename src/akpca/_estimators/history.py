"""Checks and samples for a model of a whole history: weights, typical rows, and merging."""

from typing import Any

import numpy as np
from sklearn.utils import check_array, check_random_state

from akpca._base.arrays import Floats, Indices, quantile_rows
from akpca._base.limits import MAX_LANDMARK_CELLS, MAX_VALUE
from akpca._core.kernels import Kernel
from akpca._core.landmarks.summary import Plan
from akpca._core.rows import Rows, doubles, is_sparse, take_rows, to_host
from akpca._estimators.inputs import drop_gradient, library_of
from akpca._estimators.model import Columns

_TYPICAL_CELLS = 2_000_000
_TYPICAL_ROWS = (300, 20_000)  # at least and at most


def plan_for(model: Any, rows: Rows) -> Plan:
    """Check the model's size for rows like these, and fix its random seed."""
    n_features = _n_filled(rows)
    if int(model.n_landmarks) * n_features > MAX_LANDMARK_CELLS:
        raise ValueError(
            f"{model.n_landmarks:,} landmarks with {n_features:,} features are past the limit "
            f"of {MAX_LANDMARK_CELLS:,} cells. Lower n_landmarks, or reduce the features first."
        )
    seed = check_random_state(model.random_state).randint(2**31 - 1)
    return Plan(int(model.n_landmarks), getattr(model, "half_life", None), int(seed))


def check_weights(sample_weight: Any, n_rows: int, *, needs_some: bool = False) -> Floats:
    if sample_weight is None:
        return np.broadcast_to(1.0, n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.broadcast_to(sample_weight, n_rows)
    sample_weight = drop_gradient(sample_weight)
    weights = check_array(
        to_host(sample_weight) if library_of(sample_weight) else sample_weight,
        dtype=np.float64,
        ensure_2d=False,
        ensure_min_samples=0,
        ensure_all_finite=False,
    )
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but X has {n_rows:,} rows. "
            "Give one weight for each row."
        )
    valid = (weights == 0) | ((weights >= 1 / MAX_VALUE) & (weights <= MAX_VALUE))
    if not valid.all():
        row = int(valid.argmin())
        raise ValueError(
            f"sample_weight is {weights[row]:g} at row {row}, counting from 0. A weight must be 0, "
            f"or from {1 / MAX_VALUE:g} to {MAX_VALUE:g}. The model is unchanged."
        )
    if needs_some and not weights.any():
        raise ValueError("Every sample weight is zero. Give some row a positive weight.")
    return weights


def typical_rows(rows: Rows, weights: Floats | None = None) -> Rows:
    """A bounded sample across all rows, in proportion to their weights, on the host.

    Few rows are all taken, and with whole weights repeated, so that the result is exact.
    """
    size = int(np.clip(_TYPICAL_CELLS // _n_filled(rows), *_TYPICAL_ROWS))
    return doubles(take_rows(rows, _typical_places(rows.shape[0], weights, size)))


def _typical_places(n_rows: int, weights: Floats | None, size: int) -> Indices:
    if weights is None and n_rows <= size:
        return np.arange(n_rows)
    if weights is not None:
        for unit in (1.0, weights.max()):
            counts = weights / unit
            if counts.sum() <= size and (counts == counts.round()).all():
                return np.repeat(np.arange(n_rows), counts.astype(np.intp))
        size = min(size, 100 * n_rows)
    offsets = np.random.default_rng(0).random(size)  # an even stride could alias with a season
    return quantile_rows(np.broadcast_to(1.0, n_rows) if weights is None else weights, offsets)


def _n_filled(rows: Rows) -> int:
    """The cells that a row takes."""
    return rows.nnz // max(rows.shape[0], 1) + 1 if is_sparse(rows) else rows.shape[1]


def check_mergeable(*models: tuple[Any, Columns, Kernel]) -> None:
    """Refuse two models whose summaries do not describe the same feature space."""
    (first, my_columns, mine), (second, their_columns, theirs) = models
    labels = my_columns.labels, their_columns.labels
    parts = {
        "number of features": (my_columns.n_features, their_columns.n_features),
        "columns": labels if all(labels) else (None, None),
        "half_life": (first.half_life, second.half_life),
        "kernel": (mine.form, theirs.form),
        "standardize": (mine.scale is not None, theirs.scale is not None),
    }
    for name in mine.parameters[1:]:  # gamma has a remedy of its own
        parts[name] = getattr(mine, name), getattr(theirs, name)
    for name, (own, other) in parts.items():
        if own != other:
            raise ValueError(
                f"The models cannot be merged: they differ in {name}, {own!r} against {other!r}. "
                f"Fit both with the same {name}."
            )
    if np.any(mine.offset != theirs.offset) or np.any(mine.scale != theirs.scale):
        raise ValueError(
            "The models cannot be merged: each took its standardize scales from its own rows. "
            "Scale all rows alike beforehand and leave standardize off, or use akpca.dask.fit."
        )
    if "gamma" in mine.parameters and mine.gamma != theirs.gamma:
        raise ValueError(
            f"The models cannot be merged: they differ in gamma, {mine.gamma!r} against "
            f"{theirs.gamma!r}. Give both the same number, such as the first model's gamma_, "
            "or use akpca.dask.fit."
        )
