"""Adaptive kernel PCA for River's pipelines, on one dict at a time.

Keys may come in any order. A key that is absent, or None, takes its recent mean. The keys are
those seen in the first 300 rows; a later one is ignored, with a warning.
"""

import math
import warnings
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from akpca._arrays import Floats
from akpca._core.kernels import KernelFunction
from akpca._estimators import settings
from akpca._estimators.adaptive import AdaptiveKernelPCA
from akpca._estimators.model import check_settings
from akpca._estimators.reading import project
from akpca._estimators.warm_up import WARM_UP_ROWS
from akpca._limits import MAX_COMPONENTS, MAX_VALUE

try:
    from river import base
except ImportError as error:
    raise ImportError("akpca.river needs River. Install akpca with the extra [river].") from error

__all__ = ["KernelPCADetector", "KernelPCATransformer"]

Sample = Mapping[Any, Any]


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
        # River fixes no output width, but a downstream model needs keys that keep their meaning.
        settings.check_count("n_components", n_components, 1, MAX_COMPONENTS)
        self._model = AdaptiveKernelPCA()
        check_settings(self._current())
        self._means: dict[Hashable, float] = {}  # in the order of the model's columns
        self._counts: dict[Hashable, int] = {}
        self._first: list[dict[Hashable, float]] | None = []  # to learn again if a key is added

    def learn_one(self, x: Sample) -> None:
        values = _numbers(x)
        new_keys = values.keys() - self._means.keys()
        if new_keys and self._first is None:
            warnings.warn(
                f"Ignoring keys that were not among the first {WARM_UP_ROWS} rows: "
                f"{sorted(new_keys, key=repr)}. Start a new model to use them.",
                stacklevel=2,
            )
        if new_keys and self._first is not None:
            known = values | self._means
            means = {key: known[key] for key in sorted(known, key=repr)}
            rows = np.vstack([_row(sample, means) for sample in [*self._first, values]])
            model = AdaptiveKernelPCA(**self._current().get_params()).partial_fit(rows)
            self._model, self._means = model, means
        elif values.keys() & self._means.keys():
            self._current().partial_fit(_row(values, self._means))
        else:
            return
        for key in values.keys() & self._means.keys():
            count = self._counts[key] = min(self._counts.get(key, 0) + 1, self.window)
            self._means[key] += (values[key] - self._means[key]) / count
        if self._first is not None:
            self._first = [*self._first, values] if len(self._first) + 1 < WARM_UP_ROWS else None

    def _current(self) -> AdaptiveKernelPCA:
        """The estimator, with today's settings for it to apply or refuse."""
        for name in _SETTINGS:
            setattr(self._model, name, getattr(self, name))
        return self._model


_SETTINGS = tuple(AdaptiveKernelPCA().get_params())


class KernelPCATransformer(_DictModel, base.Transformer):
    """Turns a dict into its scores, "pc1", "pc2" and so on. They are 0 until it has learned.

    The parameters are those of `akpca.AdaptiveKernelPCA`, with `n_components` a count.

    Examples
    --------
    >>> model = KernelPCATransformer(n_components=1, kernel="linear")
    >>> for x in [{"a": 0, "b": 0}, {"b": 4, "a": 3}]:
    ...     model.learn_one(x)
    >>> round(abs(model.transform_one({"a": 3, "b": 4})["pc1"]), 6)
    2.5
    """

    def transform_one(self, x: Sample) -> dict[Any, float]:
        row = _row(_numbers(x), self._means)
        scores = project(self._current(), row).scores[0] if row.size else [0] * self.n_components
        return {f"pc{i + 1}": float(score) for i, score in enumerate(scores)}


class KernelPCADetector(_DictModel, base.AnomalyDetector):
    """Scores a dict by its reconstruction error: higher is stranger, and 0 until it has learned.

    It learns whatever it is given. To keep anomalies out, wrap it in `anomaly.QuantileFilter`.
    The parameters are those of `akpca.AdaptiveKernelPCA`, with `n_components` a count.

    Examples
    --------
    >>> model = KernelPCADetector(n_components=3)
    >>> for i in range(100):
    ...     model.learn_one({"x": math.cos(i), "y": math.sin(i)})
    >>> model.score_one({"x": 0, "y": 0}) > 5 * model.score_one({"x": 1, "y": 0})
    True
    """

    def score_one(self, x: Sample) -> float:
        row = _row(_numbers(x), self._means)
        return float(self._current().reconstruction_error(row)[0]) if row.size else 0.0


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


def _row(values: Mapping[Hashable, float], means: Mapping[Hashable, float]) -> Floats:
    return np.array([[values.get(key, mean) for key, mean in means.items()]], dtype=np.float64)
