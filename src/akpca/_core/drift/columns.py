"""Which columns of a batch differ most from the reference, and in what way."""

from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from akpca._base.arrays import Floats, Indices
from akpca._core.drift.correlated import MeanError
from akpca._core.drift.features import MOST_COLUMNS, Scaler
from akpca._core.drift.reference import Reference
from akpca._core.rows import Rows, is_sparse, stack_rows, store_like

_FARTHEST = 1e3  # standard deviations; a wild value counts as no more
_RIDGE = 0.01  # of a column's variance, so that copies of a column do not predict it perfectly
_ROUNDING = 1e-9
_LEAST_ERROR = 0.05  # for a constant column, which float32 can move by 0.06 of its tiny scale
_NEARLY = 0.8  # of two columns that predict each other, either may seem the worse
_NORMAL_SCATTER = 0.44  # of arcsinh |z|, for a standard normal z
_PLAIN_DEVIATIONS = 3.5  # a difference of so many standard errors is hardly chance


class Aspect(IntEnum):
    LEVEL = 0
    SPREAD = 1
    RELATION = 2  # how well the other columns predict it


class ColumnChanges(NamedTuple):
    """The most changed column comes first."""

    places: Indices
    # Of shape (n_columns, n_aspects), in standard errors, positive for a rise.
    deviations: Floats

    @classmethod
    def of(cls, reference: Reference, batch: Rows) -> Self:
        support, usual = reference.feature_map.subspace.support, reference.usual_rows
        places = np.arange(usual.shape[1])
        if is_sparse(usual):
            batch = store_like(batch, usual)
            places = _most_moved(usual, batch)
        support, usual, batch = (_dense(rows, places) for rows in (support, usual, batch))
        scaler = Scaler.of(support)
        support, usual, batch = (scaler(rows, _FARTHEST) for rows in (support, usual, batch))
        deviations = np.zeros((len(places), len(Aspect)))
        deviations[:, Aspect.LEVEL] = _compare(usual, batch)
        deviations[:, Aspect.SPREAD] = _compare(_from_median(usual), _from_median(batch))
        if len(places) <= MOST_COLUMNS:
            deviations[:, Aspect.RELATION] = _compare_predictions(support, usual, batch)
        deviations /= _wandering(reference, places, len(batch))[:, None]
        order = np.argsort(-np.linalg.norm(deviations, axis=1), kind="stable")
        return cls(places[order], deviations[order])

    def aspect(self, rank: int) -> Aspect | None:
        """The simplest way in which this column plainly differs, if any.

        When one column changes, it and all that it predicts are predicted worse. So only the worst
        predicted columns are said to differ in that way.
        """
        sizes = np.abs(self.deviations[rank])
        simple = Aspect(int(sizes[: Aspect.RELATION].argmax()))
        if sizes[simple] > _PLAIN_DEVIATIONS:
            return simple
        worst = np.abs(self.deviations[:, Aspect.RELATION]).max()
        is_plain = sizes[Aspect.RELATION] > max(_PLAIN_DEVIATIONS, _NEARLY * worst)
        return Aspect.RELATION if is_plain else None


def _most_moved(usual: Rows, batch: Rows) -> Indices:
    """Of sparse rows' columns that hold any value, those whose means differ most."""
    both = stack_rows(usual, batch)
    filled = np.unique(both.indices) if both.nnz else np.zeros(1, np.intp)
    both, n_usual = both[:, filled], usual.shape[0]
    moves = np.abs(both[n_usual:].mean(axis=0) - both[:n_usual].mean(axis=0))
    sizes = np.sqrt((both * both).mean(axis=0)) + np.finfo(float).tiny
    return filled[np.argsort(-moves / sizes, kind="stable")[:MOST_COLUMNS]].astype(np.intp)


def _dense(rows: Rows, places: Indices) -> Floats:
    return rows[:, places].toarray() if is_sparse(rows) else rows


def _from_median(values: Floats) -> Floats:
    return np.abs(values - np.median(values, axis=0))


def _compare(before: Floats, after: Floats) -> Floats:
    """Student's t, of values that are compressed so that a wild one counts little."""
    before, after = np.arcsinh(before), np.arcsinh(after)
    squares = len(before) * before.var(axis=0) + len(after) * after.var(axis=0)
    error = np.sqrt(squares / (len(before) * len(after)))
    error = np.where(error > _ROUNDING, error, _LEAST_ERROR)
    return (after.mean(axis=0) - before.mean(axis=0)) / error


def _compare_predictions(support: Floats, usual: Floats, batch: Floats) -> Floats:
    """How much the errors have grown when each column is predicted from the others, linearly.

    They grow most in the column that changed. The batch's own scatter grows with them, and would
    even that out, so it has no part in the standard error.
    """
    covariance = support.T @ support / len(support)
    precision = np.linalg.inv(covariance + _RIDGE * np.eye(len(covariance)))
    to_errors = precision / np.sqrt(precision.diagonal())
    before, after = (np.arcsinh(np.abs(rows @ to_errors)) for rows in (usual, batch))
    scatter = np.maximum(before.std(axis=0), _NORMAL_SCATTER)
    error = scatter * np.sqrt(1 / len(before) + 1 / len(after))
    return (after.mean(axis=0) - before.mean(axis=0)) / error


def _wandering(reference: Reference, places: Indices, size: int) -> Floats:
    """For each column, the factor by which correlated rows widen its standard error."""
    if reference.blocks is None:
        return np.ones(len(places))
    error = MeanError.of(reference, reference.blocks, size)
    if reference.usual_rows.shape[1] > MOST_COLUMNS:  # they have no features of their own
        return np.full(len(places), np.sqrt(error.memory))
    return np.sqrt(error.inflations[places])
