"""Filling gaps for the T²/SPE chart from the most similar training row, the donor.

The forecast chart fills them by regression alone. That will not do here: if normal rows lie on a
ring, the regression gives its empty centre, and the gap raises an alarm.
"""

import numpy as np

from akpca._base.arrays import Floats, Indices, spans
from akpca._core.row_products import RightFactor

_TRAINING_ROUNDS = 4
_STACK_CELLS = 2**20
_BLOCK_ROWS = 128


class Donors:
    """Standardised rows without gaps."""

    def __init__(self, donors: Floats) -> None:
        self._mean = donors.mean(axis=0)
        self._donors = donors - self._mean
        self._loadings = _loadings(self._donors)
        self._to_distances = RightFactor(np.hstack([self._donors**2, -2 * self._donors]).T)
        self._to_axes, self._from_axes = RightFactor(self._loadings), RightFactor(self._loadings.T)

    def fill_gaps(self, rows: Floats, *, among_donors: bool = False) -> Floats:
        """From the nearest donor, corrected by a ridge regression on the values that are present.

        With `among_donors`, a row may be a donor itself, and must not be its own.
        """
        present = ~np.isnan(rows)
        known = np.where(present, rows - self._mean, 0.0)
        distances = self._to_distances(np.hstack([present, known]))
        if among_donors:
            distances[distances + (known * known).sum(axis=1, keepdims=True) < 1e-9] = np.inf
        return self._regress(rows, self._mean + self._donors[distances.argmin(axis=1)])

    def fill_many(self, rows: Floats, *, among_donors: bool = False) -> Floats:
        """The same for any number of rows, in bounded memory."""
        rows = rows.copy()
        gappy = np.flatnonzero(np.isnan(rows).any(axis=1))
        for span in spans(len(gappy), _BLOCK_ROWS):
            rows[gappy[span]] = self.fill_gaps(rows[gappy[span]], among_donors=among_donors)
        return rows

    def residuals(self, row: Floats, columns: Indices) -> Floats:
        """For each set of `columns`, how far a complete row is from what the rest of it expects."""
        pull = self._times_precision(row[None] - self._mean)[0]
        return self._solve(columns, pull[columns])

    def _regress(self, rows: Floats, origins: Floats) -> Floats:
        gaps = np.isnan(rows)
        pulls = self._times_precision(np.where(gaps, 0.0, rows - origins))
        filled = np.where(gaps, origins, rows)
        counts = gaps.sum(axis=1)
        for count in set(counts.tolist()) - {0, rows.shape[1]}:
            members = np.flatnonzero(counts == count)
            columns = np.nonzero(gaps[members])[1].reshape(-1, count)
            cells = members[:, None], columns
            filled[cells] -= self._solve(columns, pulls[cells])
        return filled

    def _times_precision(self, rows: Floats) -> Floats:
        return rows - self._from_axes(self._to_axes(rows))

    def _solve(self, columns: Indices, pulls: Floats) -> Floats:
        """Solve with the precision matrix's block for each row of `columns`."""
        count, rank = columns.shape[1], self._loadings.shape[1]
        solutions = np.empty_like(pulls)
        for span in spans(len(columns), max(1, _STACK_CELLS // (count * rank))):
            loadings, pull = self._loadings[columns[span]], pulls[span, :, None]
            if count <= rank:
                solved = np.linalg.solve(np.eye(count) - loadings @ loadings.mT, pull)
            else:  # the same by Woodbury's identity, in the smaller dimension
                inner = np.linalg.solve(np.eye(rank) - loadings.mT @ loadings, loadings.mT @ pull)
                solved = pull + loadings @ inner
            solutions[span] = solved[..., 0]
        return solutions


def _loadings(centred: Floats) -> Floats:
    """L, where I − L Lᵀ is the precision matrix up to a factor. It stays small for wide rows."""
    n_rows, width = centred.shape
    _, values, axes = np.linalg.svd(centred, full_matrices=False)
    variances = values**2 / n_rows
    ridge = (0.01 + 0.1 * width / n_rows) * (variances.sum() / width or 1.0)
    loadings = axes.T * np.sqrt(variances / (variances + ridge))
    loadings[~centred.any(axis=0)] = 0.0  # constants stay exact
    return np.ascontiguousarray(loadings)


def fill_from_each_other(rows: Floats) -> Floats:
    """Fill training rows from each other, starting from random values of the same column."""
    gaps = np.isnan(rows)
    if not gaps.any():
        return rows
    random = np.random.default_rng(0)
    filled = rows.copy()
    for column, missing in zip(filled.T, gaps.T, strict=True):
        column[missing] = 0.0 if missing.all() else random.choice(column[~missing], missing.sum())
    for _ in range(_TRAINING_ROUNDS):
        filled = Donors(filled).fill_many(rows, among_donors=True)
    return filled
