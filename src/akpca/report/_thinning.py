"""Summaries of a stream in fixed memory, which do not depend on how its rows are split."""

import numpy as np
from numpy.typing import NDArray

from akpca._arrays import Floats, Indices

MAX_BUCKETS = 8192
_POINT = np.dtype([("row", np.int64), ("value", np.float64), ("label", object)])
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def points(rows: Indices, values: Floats, labels: NDArray) -> NDArray:
    """Records with the fields `row`, `value` and `label`."""
    records = np.empty(len(rows), _POINT)
    records["row"], records["value"], records["label"] = rows, values, labels
    return records


class Envelope:
    """The lowest and highest point of each bucket of rows. Buckets double in width as needed."""

    def __init__(self) -> None:
        self.width = 1
        self._first = self._n_used = 0
        self._extremes = np.empty((2, MAX_BUCKETS), _POINT)

    def add(self, new: NDArray) -> None:
        """Take the points of the next consecutive rows."""
        if not self._n_used:
            self._first = int(new["row"][0])
        # Only the last bucket can still change, unless the buckets must widen.
        n_settled = max(self._n_used - 1, 0)
        while new["row"][-1] - self._first >= self.width * MAX_BUCKETS:
            self.width, n_settled = 2 * self.width, 0
        for extremes, sign in zip(self._extremes, (1, -1), strict=True):
            candidates = np.concatenate([extremes[n_settled : self._n_used], new])
            buckets = (candidates["row"] - self._first) // self.width
            order = np.lexsort((sign * candidates["value"], buckets))  # NaN sorts last
            winners = order[np.unique(buckets, return_index=True)[1]]
            extremes[n_settled : n_settled + len(winners)] = candidates[winners]
        self._n_used = n_settled + len(winners)

    def line(self, *extra: NDArray) -> NDArray:
        """The kept points and any `extra` ones, in order. A bucket with no value gives a NaN."""
        kept = np.concatenate([*self._extremes[:, : self._n_used], *extra])
        return kept[np.unique(kept["row"], return_index=True)[1]]


class Sample:
    """The scores of rows spread evenly over time. A fixed stride could lock on to a cycle."""

    def __init__(self, size: int, n_scores: int) -> None:
        self.rows = np.empty(0, np.intp)
        self.scores = np.empty((0, n_scores))
        self.labels = np.empty(0, object)
        self._size, self._cutoff = size, 1.0

    def add(self, rows: Indices, scores: Floats, labels: NDArray) -> None:
        enters = _ticket(rows) < self._cutoff
        if not enters.any():
            return
        rows = np.concatenate([self.rows, rows[enters]])
        tickets = _ticket(rows)
        if len(rows) > self._size:
            self._cutoff = np.partition(tickets, self._size)[self._size]
        stays = tickets < self._cutoff
        self.rows = rows[stays]
        self.scores = np.concatenate([self.scores, scores[enters]])[stays]
        self.labels = np.concatenate([self.labels, labels[enters]])[stays]


def _ticket(rows: Indices) -> NDArray:
    return rows * _GOLDEN_RATIO % 1
