"""A sliding window that takes one dict at a time, as a transformer and as an anomaly detector."""

import warnings
from collections.abc import Hashable
from operator import attrgetter
from typing import Any

import numpy as np
from river import base

from akpca._base.arrays import Floats
from akpca._base.limits import MAX_COMPONENTS
from akpca._core.kernels import KernelFunction
from akpca._estimators import settings
from akpca._estimators.adaptive import AdaptiveKernelPCA
from akpca._estimators.model import check_settings
from akpca._estimators.reading import project
from akpca._estimators.warm_up import WARM_UP_ROWS
from akpca.river._dicts import (
    RecentMeans,
    Sample,
    Values,
    look_sparse,
    read_numbers,
    sparse_row,
    with_slots,
)

_SETTINGS = tuple(name for name in AdaptiveKernelPCA().get_params() if name != "verbose")
_settings_of = attrgetter(*_SETTINGS)


class _DictModel(base.Estimator):
    coordinates = "principal"  # only the transformer gives scores, so only it has a choice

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
        self._means = RecentMeans(window, {})
        self._first: list[dict[Hashable, float]] | None = []  # to learn again if a key is added
        self._slots: dict[Hashable, int] | None = {} if sparse else None
        self._has_gaps = False

    def learn_one(self, x: Sample) -> None:
        """Learn one row: a dict of numbers."""
        if self._learn_whole(x):
            return
        values = read_numbers(x)
        self._has_gaps |= len(values) < len(x)
        if self._slots is None and self.sparse is None and self._first and not self._has_gaps:
            self._turn_sparse_if([*self._first, values])
        if self._slots is None:
            self._learn_dense(values)
            return
        self._current().partial_fit(self._row(values))
        self._slots = with_slots(self._slots, values)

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
        if not look_sparse(samples):
            return
        warnings.warn(
            "These dicts look sparse, so an absent key counts as 0. Pass sparse=True to say so, "
            "or sparse=False if an absent key is a missing value.",
            stacklevel=3,
        )
        self._model, self._slots = AdaptiveKernelPCA(**self._current().get_params()), {}
        for values in samples[:-1]:
            self._model.partial_fit(self._row(values))
            self._slots = with_slots(self._slots, values)

    def _row(self, values: Values) -> Floats:
        if self._slots is None:
            return self._means.fill(values)
        return sparse_row(with_slots(self._slots, values), values)

    def _row_to_score(self, x: Sample) -> Floats | None:
        """The dict as a row, or None until something is learned."""
        values = read_numbers(x)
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


class KernelPCATransformer(_DictModel, base.Transformer):
    """Turns a dict into its scores, "pc1", "pc2" and so on. They are 0 until it has learned.

    The parameters are `sparse` and those of `akpca.AdaptiveKernelPCA`, with `n_components` a count.
    The scores feed another model, so `coordinates` is "stable" by default.

    Examples
    --------
    >>> model = KernelPCATransformer(n_components=1, kernel="linear")
    >>> for x in [{"a": 0, "b": 0}, {"b": 4, "a": 3}]:
    ...     model.learn_one(x)
    >>> round(abs(model.transform_one({"a": 3, "b": 4})["pc1"]), 6)
    2.5
    """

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
        coordinates: str = "stable",
    ) -> None:
        self.coordinates = coordinates
        of_kernel = kernel, gamma, degree, coef0, standardize
        super().__init__(
            n_components, window, half_life, *of_kernel, tol, cache_size, sparse=sparse
        )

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
    >>> import math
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
