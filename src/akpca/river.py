"""Adaptive kernel PCA for River's pipelines, on one dict at a time.

Keys may come in any order. A key that is absent, or None, takes its recent mean. The keys are
those seen in the first 300 rows; a later one is ignored, with a warning.

In a sparse dict, such as `BagOfWords` gives, an absent key is 0 and new keys keep coming. The first
rows show whether the dicts are such; `sparse=True` or `False` settles it. The first 768 keys then
get a column each, and later ones share 256 more by their hash.
"""

import math
import warnings
import zlib
from collections import Counter
from collections.abc import Hashable, Mapping
from operator import attrgetter
from typing import Any

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.limits import MAX_COMPONENTS, MAX_VALUE
from akpca._core.kernels import KernelFunction
from akpca._estimators import settings
from akpca._estimators.adaptive import AdaptiveKernelPCA
from akpca._estimators.model import check_settings
from akpca._estimators.reading import project
from akpca._estimators.warm_up import WARM_UP_ROWS

try:
    from river import base
except ImportError as error:
    raise ImportError("akpca.river needs River. Install akpca with the extra [river].") from error

__all__ = ["KernelPCADetector", "KernelPCATransformer"]

Sample = Mapping[Any, Any]
Values = dict[Hashable, float]

_OWN_SLOTS, _SHARED_SLOTS = 768, 256  # of a sparse row: for the first keys, and for all later ones
_FEWEST_JUDGED, _FEWEST_JUDGED_BY_NEWS = 3, 20  # rows needed to judge dicts sparse
_MOST_WAITING = 64  # rows. Updating the means for each alone takes a fifth as long as learning it.


class _RecentMeans:
    """The keys, in the order of the model's columns, and the values that absent ones take."""

    def __init__(self, window: int, known: Mapping[Hashable, tuple[float, float]]) -> None:
        """`known` gives each key's mean, and the number of values in it."""
        self.keys = sorted(known, key=repr)
        self._window = window
        self._means = np.array([known[key][0] for key in self.keys], np.float64)
        self._counts = np.array([known[key][1] for key in self.keys], np.float64)
        self._waiting: list[Floats] = []

    def with_keys_of(self, values: Values) -> "_RecentMeans":
        self._catch_up()
        known = dict(zip(self.keys, zip(self._means, self._counts, strict=True), strict=True))
        new = {key: (value, 0.0) for key, value in values.items()}
        return _RecentMeans(self._window, new | known)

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


class _DictModel(base.Estimator):
    def __init__(
        self,
        n_components: int = 10,
        window: int = 1000,
        half_life: float | None = None,
        kernel: str | KernelFunction = "rbf",
        gamma: float | str | None = "median",
        degree: int = 3,
        coef0: float = 1,
        standardize: bool = False,
        tol: float = 1e-3,
        cache_size: float = 70,
        *,
        sparse: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.window = window
        self.half_life = half_life
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.standardize = standardize
        self.tol = tol
        self.cache_size = cache_size
        self.sparse = sparse
        if sparse is not None:
            settings.check_switch("sparse", sparse)
        # River fixes no output width, but a downstream model needs keys that keep their meaning.
        settings.check_count("n_components", n_components, 1, MAX_COMPONENTS)
        self._model = AdaptiveKernelPCA(**{name: getattr(self, name) for name in _SETTINGS})
        check_settings(self._model)
        self._means = _RecentMeans(window, {})
        self._first: list[dict[Hashable, float]] | None = []  # to learn again if a key is added
        self._slots: dict[Hashable, int] | None = {} if sparse else None
        self._has_gaps = False

    def learn_one(self, x: Sample) -> None:
        """Learn one row: a dict of numbers."""
        if self._learn_whole(x):
            return
        values = _numbers(x)
        self._has_gaps |= len(values) < len(x)
        if self._slots is None and self.sparse is None and self._first and not self._has_gaps:
            self._turn_sparse_if([*self._first, values])
        if self._slots is None:
            self._learn_dense(values)
            return
        self._current().partial_fit(self._row(values))
        self._slots = _with_slots(self._slots, values)

    def _learn_whole(self, x: Sample) -> bool:
        """The quick way, for a dict with a finite number for each key. False for any other."""
        if self._first is not None or self._slots is not None or len(x) != len(self._means.keys):
            return False
        try:
            row = self._means.arrange(x)
            self._current().partial_fit(row)
        except (TypeError, ValueError):  # the model is unchanged, and the long way finds the cause
            return False
        self._means.learn(row)
        return True

    def _turn_sparse_if(self, samples: list[Values]) -> None:
        if not _look_sparse(samples):
            return
        warnings.warn(
            "These dicts look sparse, so an absent key counts as 0. Pass sparse=True to say so, "
            "or sparse=False if an absent key is a missing value.",
            stacklevel=3,
        )
        self._model, self._slots = AdaptiveKernelPCA(**self._current().get_params()), {}
        for values in samples[:-1]:
            self._model.partial_fit(self._row(values))
            self._slots = _with_slots(self._slots, values)

    def _row(self, values: Values) -> Floats:
        if self._slots is None:
            return self._means.fill(values)
        row, slots = np.zeros((1, _OWN_SLOTS + _SHARED_SLOTS)), _with_slots(self._slots, values)
        for key, value in values.items():
            if key in slots:
                row[0, slots[key]] = value
            else:  # with a sign, so that keys which share a slot cancel on average
                digest = zlib.crc32(repr(key).encode())
                row[0, _OWN_SLOTS + digest // 2 % _SHARED_SLOTS] += value * (-1) ** (digest % 2)
        return row

    def _row_to_score(self, x: Sample) -> Floats | None:
        """The dict as a row, or None until something is learned."""
        values = _numbers(x)
        return self._row(values) if self._model.__sklearn_is_fitted__() else None

    def _learn_dense(self, values: Values) -> None:
        new_keys = values.keys() - self._means.keys
        if new_keys and self._first is None:
            warnings.warn(
                f"Ignoring keys that were not among the first {WARM_UP_ROWS} rows: "
                f"{sorted(new_keys, key=repr)}. Start a new model to use them, with sparse=True "
                "if new keys keep coming.",
                stacklevel=3,
            )
        if new_keys and self._first is not None:
            means = self._means.with_keys_of(values)
            rows = np.vstack([means.fill(sample) for sample in [*self._first, values]])
            model = AdaptiveKernelPCA(**self._current().get_params()).partial_fit(rows)
            self._model, self._means = model, means
        elif len(new_keys) < len(values):
            self._current().partial_fit(self._means.fill(values))
        else:
            return
        self._means.learn(self._means.arrange(values))
        if self._first is not None:
            self._first = [*self._first, values] if len(self._first) + 1 < WARM_UP_ROWS else None

    def _current(self) -> AdaptiveKernelPCA:
        """The estimator, with the current settings for it to apply or refuse."""
        if _settings_of(self) != _settings_of(self._model):
            self._model.set_params(**dict(zip(_SETTINGS, _settings_of(self), strict=True)))
        return self._model


_SETTINGS = tuple(AdaptiveKernelPCA().get_params())
_settings_of = attrgetter(*_SETTINGS)


class KernelPCATransformer(_DictModel, base.Transformer):
    """Turns a dict into its scores, "pc1", "pc2" and so on. They are 0 until it has learned.

    The parameters are `sparse` and those of `akpca.AdaptiveKernelPCA`, with `n_components` a count.

    Examples
    --------
    >>> model = KernelPCATransformer(n_components=1, kernel="linear")
    >>> for x in [{"a": 0, "b": 0}, {"b": 4, "a": 3}]:
    ...     model.learn_one(x)
    >>> round(abs(model.transform_one({"a": 3, "b": 4})["pc1"]), 6)
    2.5
    """

    def transform_one(self, x: Sample) -> dict[Any, float]:
        """The scores of one row, without learning it."""
        row = self._row_to_score(x)
        scores = [0] * self.n_components if row is None else project(self._current(), row).scores[0]
        return {f"pc{i + 1}": float(score) for i, score in enumerate(scores)}


class KernelPCADetector(_DictModel, base.AnomalyDetector):
    """Scores a dict by its reconstruction error: higher is stranger, and 0 until it has learned.

    It learns whatever it is given. To keep anomalies out, wrap it in `anomaly.QuantileFilter`.
    The parameters are `sparse` and those of `akpca.AdaptiveKernelPCA`, with `n_components` a count.

    Examples
    --------
    >>> model = KernelPCADetector(n_components=3)
    >>> for i in range(100):
    ...     model.learn_one({"x": math.cos(i), "y": math.sin(i)})
    >>> model.score_one({"x": 0, "y": 0}) > 5 * model.score_one({"x": 1, "y": 0})
    True
    """

    def score_one(self, x: Sample) -> float:
        """The reconstruction error of one row, without learning it."""
        row = self._row_to_score(x)
        return 0.0 if row is None else float(self._current().reconstruction_error(row)[0])


def _numbers(sample: Sample) -> dict[Hashable, float]:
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


def _with_slots(slots: dict[Hashable, int], values: Values) -> dict[Hashable, int]:
    new_keys = sorted(values.keys() - slots.keys(), key=repr)[: _OWN_SLOTS - len(slots)]
    return slots | {key: i for i, key in enumerate(new_keys, len(slots))} if new_keys else slots


def _look_sparse(samples: list[Values]) -> bool:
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
