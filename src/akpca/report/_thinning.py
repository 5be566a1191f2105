"""Summaries of a stream in fixed memory, which do not depend on how its rows are split."""

import numpy as np
from numpy.typing import NDArray

from akpca._base.arrays import Floats, Indices
from akpca.report._stamps import STAMP, Stamps

_POINT = np.dtype([("stamp", STAMP), ("value", np.float64)])
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def points(stamps: Stamps, values: Floats) -> NDArray:
    """Records with the fields `stamp` and `value`."""
    records = np.empty(len(stamps), _POINT)
    records["stamp"], records["value"] = stamps, values
    return records


class Envelope:
    """The lowest and highest point of each bucket of rows. Buckets double in width as needed."""

    def __init__(self, first: int, n_buckets: int) -> None:
        self.width = 1
        self._first, self._n_used = first, 0
        self._extremes = np.empty((2, n_buckets), _POINT)

    def add(self, new: NDArray) -> None:
        """Take the points of the next consecutive rows."""
        # Only the last bucket can still change, unless the buckets must widen.
        n_settled = max(self._n_used - 1, 0)
        while new["stamp"]["row"][-1] - self._first >= self.width * self._extremes.shape[1]:
            self.width, n_settled = 2 * self.width, 0
        for extremes, sign in zip(self._extremes, (1, -1), strict=True):
            candidates = np.concatenate([extremes[n_settled : self._n_used], new])
            buckets = (candidates["stamp"]["row"] - self._first) // self.width
            order = np.lexsort((sign * candidates["value"], buckets))  # NaN sorts last
            winners = order[np.unique(buckets, return_index=True)[1]]
            extremes[n_settled : n_settled + len(winners)] = candidates[winners]
        self._n_used = n_settled + len(winners)

    def line(self, *extra: NDArray) -> NDArray:
        """The kept points and any `extra` ones, in order. A bucket with no value gives a NaN."""
        kept = np.concatenate([*self._extremes[:, : self._n_used], *extra])
        return kept[np.unique(kept["stamp"]["row"], return_index=True)[1]]


class Ranges:
    """The extremes of many series in each step of rows. Steps double in width as needed."""

    def __init__(self, shape: tuple[int, ...], n_steps: int) -> None:
        self.width, self._n_rows = 1, 0
        self._lows, self._highs = np.full((2, n_steps, *shape), np.nan)
        self._stamps = np.empty(n_steps, STAMP)

    def add(self, stamps: Stamps, values: Floats) -> None:
        """Take the next consecutive rows."""
        while self._n_rows + len(values) > self.width * len(self._stamps):
            self._widen()
        steps, rests = np.divmod(self._n_rows + np.arange(len(values)), self.width)
        self._stamps[steps[rests == 0]] = stamps[rests == 0]
        steps, starts = np.unique(steps, return_index=True)
        for kept, extreme in (self._lows, np.fmin), (self._highs, np.fmax):
            kept[steps] = extreme(kept[steps], extreme.reduceat(values, starts))
        self._n_rows += len(values)

    def steps(self) -> tuple[Stamps, Floats, Floats]:
        """The stamp of each one's first row, its lows and its highs."""
        used = slice(-(-self._n_rows // self.width))
        return self._stamps[used], self._lows[used], self._highs[used]

    def _widen(self) -> None:
        half = len(self._stamps) // 2
        for kept, extreme in (self._lows, np.fmin), (self._highs, np.fmax):
            kept[:half], kept[half:] = extreme(kept[::2], kept[1::2]), np.nan
        self._stamps[:half] = self._stamps[::2].copy()
        self.width *= 2


class Sample:
    """The scores of rows spread evenly over time. A fixed stride could lock on to a cycle."""

    def __init__(self, size: int, n_scores: int) -> None:
        self.stamps, self.scores = np.empty(0, STAMP), np.empty((0, n_scores))
        self._size, self._cutoff = size, 1.0

    def add(self, stamps: Stamps, scores: Floats) -> None:
        enters = _ticket(stamps["row"]) < self._cutoff
        if not enters.any():
            return
        stamps = np.concatenate([self.stamps, stamps[enters]])
        tickets = _ticket(stamps["row"])
        if len(stamps) > self._size:
            self._cutoff = np.partition(tickets, self._size)[self._size]
        stays = tickets < self._cutoff
        self.stamps = stamps[stays]
        self.scores = np.concatenate([self.scores, scores[enters]])[stays]


def _ticket(rows: Indices) -> NDArray:
    return rows * _GOLDEN_RATIO % 1
