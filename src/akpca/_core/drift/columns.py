"""Which columns of a batch differ most from the reference, and in what way."""

from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from akpca._base.arrays import Floats, Indices
from akpca._core.drift.features import MOST_COLUMNS, Scaler
from akpca._core.drift.reference import Reference
from akpca._core.rows import Rows, is_sparse, stack_rows, store_like

_FARTHEST = 1e3  # standard deviations; a wild value counts as no more
_RIDGE = 0.01  # of a column's variance, so that copies of a column do not predict it perfectly
_PLAIN_DEVIATIONS = 3.5  # a difference of so many standard errors is hardly chance


class Aspect(IntEnum):
    LEVEL = 0
    SPREAD = 1
    RELATION = 2  # how well the other columns predict it


class ColumnChanges(NamedTuple):
    """The most changed column comes first."""

    places: Indices
    # Of shape (n_columns, n_aspects), in standard errors of independent rows, positive for a rise.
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
        aspects = [(usual, batch), (_from_median(usual), _from_median(batch))]
        if len(places) <= MOST_COLUMNS:
            to_errors = _prediction_errors(support)
            aspects.append((np.abs(usual @ to_errors), np.abs(batch @ to_errors)))
        deviations = np.zeros((len(places), len(Aspect)))
        for aspect, (before, after) in enumerate(aspects):
            deviations[:, aspect] = _deviations(np.arcsinh(before), np.arcsinh(after))
        order = np.argsort(-np.abs(deviations).max(axis=1), kind="stable")
        return cls(places[order], deviations[order])

    def aspect(self, rank: int) -> Aspect | None:
        """The simplest way in which this column plainly differs, if any.

        A column whose level or spread has changed is also predicted worse.
        """
        sizes = np.abs(self.deviations[rank])
        simple = Aspect(int(sizes[: Aspect.RELATION].argmax()))
        if sizes[simple] > _PLAIN_DEVIATIONS:
            return simple
        return Aspect.RELATION if sizes[Aspect.RELATION] > _PLAIN_DEVIATIONS else None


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


def _prediction_errors(support: Floats) -> Floats:
    """The matrix that gives each column's error, standardised, when the others predict it."""
    covariance = support.T @ support / len(support)
    precision = np.linalg.inv(covariance + _RIDGE * np.eye(len(covariance)))
    return precision / np.sqrt(precision.diagonal())


def _deviations(before: Floats, after: Floats) -> Floats:
    """The difference of the means, in standard errors of a random split of both together."""
    error = np.vstack([before, after]).std(axis=0) * np.sqrt(1 / len(before) + 1 / len(after))
    return (after.mean(axis=0) - before.mean(axis=0)) / (error + 1e-6)  # rounding is no change
