"""Standing in for missing values, in standardised rows with their lags."""

from functools import cached_property

import numpy as np

from akpca._arrays import Floats, spans, tile_rows

_TRAINING_ROUNDS = 4


class Filler:
    """Predicts the gaps of a row from its other values, after complete rows, the donors."""

    def __init__(self, donors: Floats) -> None:
        self._mean = donors.mean(axis=0)
        self._donors = donors - self._mean

    def expected(self, rows: Floats) -> Floats:
        """Fill by ridge regression on the values that are present."""
        return self._regressed(rows, self._mean)

    def lifelike(self, rows: Floats, *, among_donors: bool = False) -> Floats:
        """Fill from the nearest donor, corrected by that regression.

        This follows a curved process, and keeps the scatter that a regression alone would lose:
        a model that learned expected values would alarm when the sensor came back.
        """
        present = ~np.isnan(rows)
        known = np.where(present, rows - self._mean, 0.0)
        distances = present.astype(float) @ self._squares.T - 2 * (known @ self._donors.T)
        if among_donors:
            distances[distances + (known * known).sum(axis=1, keepdims=True) < 1e-9] = np.inf
        return self._regressed(rows, self._mean + self._donors[distances.argmin(axis=1)])

    def surprises(self, row: Floats, columns: np.ndarray) -> Floats:
        """For each set of `columns`, how far a complete row is from what the rest of it expects."""
        pull = self._times_precision(row - self._mean)
        return self._solved(columns, pull[columns])

    def _regressed(self, rows: Floats, origins: Floats) -> Floats:
        gaps = np.isnan(rows)
        pulls = self._times_precision(np.where(gaps, 0.0, rows - origins))
        filled = np.where(gaps, origins, rows)
        counts = gaps.sum(axis=1)
        for count in set(counts.tolist()) - {0, rows.shape[1]}:
            members = np.flatnonzero(counts == count)
            columns = np.nonzero(gaps[members])[1].reshape(-1, count)
            cells = members[:, None], columns
            filled[cells] -= self._solved(columns, pulls[cells])
        return filled

    def _times_precision(self, rows: Floats) -> Floats:
        return rows - (rows @ self._loadings) @ self._loadings.T

    def _solved(self, columns: np.ndarray, pulls: Floats) -> Floats:
        """Solve with the precision matrix's block for each row of `columns`."""
        count = columns.shape[1]
        solutions = np.empty_like(pulls)
        for span in spans(len(columns), max(1, 2**20 // (count * max(self._loadings.shape)))):
            loadings = self._loadings[columns[span]]
            blocks = np.eye(count) - loadings @ loadings.transpose(0, 2, 1)
            solutions[span] = np.linalg.solve(blocks, pulls[span, :, None])[..., 0]
        return solutions

    @cached_property
    def _squares(self) -> Floats:
        return self._donors**2

    @cached_property
    def _loadings(self) -> Floats:
        """L, where I − L Lᵀ is the precision matrix up to a factor. It is small for wide rows."""
        n_donors, width = self._donors.shape
        _, values, axes = np.linalg.svd(self._donors, full_matrices=False)
        variances = values**2 / n_donors
        ridge = (0.01 + 0.1 * width / n_donors) * (variances.sum() / width or 1.0)
        return np.ascontiguousarray(axes.T * np.sqrt(variances / (variances + ridge)))


def completed(rows: Floats, filler: Filler, *, among_donors: bool = False) -> Floats:
    """Any number of rows, filled in a lifelike way."""
    rows = rows.copy()
    gappy = np.flatnonzero(np.isnan(rows).any(axis=1))
    for span in spans(len(gappy), tile_rows(1000)):
        rows[gappy[span]] = filler.lifelike(rows[gappy[span]], among_donors=among_donors)
    return rows


def self_completed(rows: Floats) -> Floats:
    """Fill training rows from each other, starting from random values of the same column."""
    gaps = np.isnan(rows)
    if not gaps.any():
        return rows
    random = np.random.default_rng(0)
    filled = rows.copy()
    for column, missing in zip(filled.T, gaps.T, strict=True):
        column[missing] = 0.0 if missing.all() else random.choice(column[~missing], missing.sum())
    for _ in range(_TRAINING_ROUNDS):
        filled = completed(rows, Filler(filled), among_donors=True)
    return filled
