"""From River's dicts to rows: which column a key gets, and what an absent key means."""

import math
import zlib
from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.limits import MAX_VALUE

Sample = Mapping[Any, Any]
Values = dict[Hashable, float]

OWN_SLOTS, SHARED_SLOTS = 768, 256  # of a sparse row: for the first keys, and for all later ones
_FEWEST_JUDGED, _FEWEST_JUDGED_BY_NEWS = 3, 20  # rows needed to judge dicts sparse
_MOST_WAITING = 64  # rows. Updating the means for each alone takes a fifth as long as learning it.


class RecentMeans:
    """The keys, in the order of the model's columns, and the values that absent ones take."""

    def __init__(self, window: int, known: Mapping[Hashable, tuple[float, float]]) -> None:
        """`known` gives each key's mean, and the number of values in it."""
        self.keys = sorted(known, key=repr)
        self._window = window
        self._means = np.array([known[key][0] for key in self.keys], np.float64)
        self._counts = np.array([known[key][1] for key in self.keys], np.float64)
        self._waiting: list[Floats] = []

    def with_keys_of(self, values: Values) -> "RecentMeans":
        self._catch_up()
        known = dict(zip(self.keys, zip(self._means, self._counts, strict=True), strict=True))
        new = {key: (value, 0.0) for key, value in values.items()}
        return RecentMeans(self._window, new | known)

    def fill(self, values: Values) -> Floats:
        """A row of these values, with the means for those that are absent."""
        row = self.arrange(values)
        if np.isnan(row).any():
            self._catch_up()
        return np.where(np.isnan(row), self._means, row)

    def arrange(self, sample: Sample) -> Floats:
        """A row with NaN for each absent value."""
        return np.fromiter(map(sample.get, self.keys), np.float64, len(self.keys))[None]

    def learn(self, row: Floats) -> None:
        """Take a row from `arrange`."""
        self._waiting.append(row)
        if len(self._waiting) == _MOST_WAITING:
            self._catch_up()

    def _catch_up(self) -> None:
        """Each value moves its mean by 1 / count of the way. The count stops at the window."""
        if not self._waiting:
            return
        rows = np.vstack(self._waiting)
        is_given = ~np.isnan(rows)
        counts = np.minimum(self._counts + is_given.cumsum(axis=0), self._window)
        shares = is_given / np.maximum(counts, 1)
        shares[:-1] *= np.cumprod(1 - shares[:0:-1], axis=0)[::-1]  # what the later rows leave
        moves = np.where(is_given, rows - self._means, 0.0)
        self._means = self._means + (shares * moves).sum(axis=0)
        self._counts, self._waiting = counts[-1], []


def read_numbers(sample: Sample) -> dict[Hashable, float]:
    values = {}
    for key, value in sample.items():
        if value is None:
            continue
        try:
            values[key] = float(value)
        except (TypeError, ValueError):
            values[key] = math.nan
        if not abs(values[key]) <= MAX_VALUE:
            raise ValueError(
                f"The key {key!r} has the value {value!r}, which is not a finite number. "
                "Encode or discard it, or give None for a missing value."
            )
    return values


def with_slots(slots: dict[Hashable, int], values: Values) -> dict[Hashable, int]:
    new_keys = sorted(values.keys() - slots.keys(), key=repr)[: OWN_SLOTS - len(slots)]
    return slots | {key: i for i, key in enumerate(new_keys, len(slots))} if new_keys else slots


def sparse_row(slots: dict[Hashable, int], values: Values, n_own: int = OWN_SLOTS) -> Floats:
    """A row whose first `n_own` slots are for the keys that have one. Others share the rest."""
    row = np.zeros((1, OWN_SLOTS + SHARED_SLOTS))
    n_shared = row.shape[1] - n_own
    for key, value in values.items():
        if key in slots:
            row[0, slots[key]] = value
        else:  # with a sign, so that keys which share a slot cancel on average
            digest = zlib.crc32(repr(key).encode())
            row[0, n_own + digest // 2 % n_shared] += value * (-1) ** (digest % 2)
    return row


def look_sparse(samples: list[Values]) -> bool:
    """Whether the dicts look like counts of words, in which an absent key means 0.

    The keys that come and go must never have the value 0. Besides, either most of those keys
    always have the value 1, or most rows bring a new key.
    """
    counts = Counter(key for values in samples for key in values)
    rare = {key for key, count in counts.items() if count < len(samples)}
    if len(samples) < _FEWEST_JUDGED or len(rare) < 2:
        return False
    cells = [(key, value) for values in samples for key, value in values.items() if key in rare]
    if any(value == 0 for _, value in cells):
        return False
    n_graded = len({key for key, value in cells if value != 1})
    n_with_news = sum(any(counts[key] == 1 for key in values) for values in samples)
    is_ever_new = len(samples) >= _FEWEST_JUDGED_BY_NEWS and 2 * n_with_news > len(samples)
    return 2 * n_graded < len(rare) or is_ever_new
