"""The drift test as one of River's drift detectors."""

import warnings
from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean

import numpy as np
from river import base

from akpca._base.arrays import Floats
from akpca._core.drift.reference import FEWEST_ROWS
from akpca._estimators import drift, settings
from akpca._estimators.model import check_settings
from akpca.river._dicts import (
    RecentMeans,
    Sample,
    Values,
    look_sparse,
    read_numbers,
    sparse_row,
)

_PLAIN_MOVE = 5.0  # standard deviations. A reference that could not show this is too short.
_MOST_DOUBLINGS = 5  # of a reference that proves too short; then its older half is dropped instead


class KernelPCADriftDetector(base.DriftAndWarningDetector):
    """Says when a stream of numbers, or of dicts of numbers, no longer resembles its start.

    It collects `reference_size` rows as its reference, and then tests a sliding window of the
    later ones. `drift_detected` is True for one row, after which it collects a new reference.
    If neighbouring rows are so alike that the reference is too short to show a plain change,
    it collects twice as many, and uses all of them or else the newest. The keys of dicts are those
    in the reference. `warning_detected` is always False.

    `sparse` is as for the other models here. The rest are as in `akpca.KernelPCADriftDetector`,
    whose `random_state` is `seed`.

    Examples
    --------
    >>> import random
    >>> numbers = random.Random(0)
    >>> detector = KernelPCADriftDetector(reference_size=200)
    >>> for i in range(500):
    ...     detector.update({"a": numbers.gauss(0, 1), "b": numbers.gauss(3 * (i >= 400), 1)})
    ...     if detector.drift_detected:
    ...         print(400 < i < 450)
    True
    """

    def __init__(
        self,
        run_length: float = 10_000,
        window: int | None = None,
        reference_size: int = 500,
        n_components: int = 128,
        gamma: float | str | None = "median",
        standardize: bool = True,
        sparse: bool | None = None,
        seed: int | None = 0,
    ) -> None:
        super().__init__()
        self.run_length = run_length
        self.window = window
        self.reference_size = reference_size
        self.n_components = n_components
        self.gamma = gamma
        self.standardize = standardize
        self.sparse = sparse
        self.seed = seed
        settings.check_count("reference_size", reference_size, FEWEST_ROWS)
        if sparse is not None:
            settings.check_switch("sparse", sparse)
        check_settings(self._new_model(is_sparse=False))
        self._reset()

    def update(self, x: float | Sample) -> None:
        """Take the next row: a number, or a dict of numbers."""
        values = read_numbers(x if isinstance(x, Mapping) else {"x": x})
        if self.drift_detected:
            self._reset()
        if self._model is None:
            self._collect(values)
        else:
            self._drift_detected = bool(self._model.track(self._row(values))[0])

    def _reset(self) -> None:
        super()._reset()
        self._model: drift.KernelPCADriftDetector | None = None
        self._collected: list[Values] = []
        self._n_wanted = self.reference_size
        self._means = RecentMeans(1, {})
        self._is_sparse = False

    def _collect(self, values: Values) -> None:
        self._collected.append(values)
        if len(self._collected) < self._n_wanted:
            return
        # A step among the rows makes them seem alike, however many follow. So the newest are tried.
        n_rows = self._n_wanted
        while n_rows >= self.reference_size:
            if model := self._fit(self._collected[-n_rows:]):
                self._model, self._collected = model, []
                return
            n_rows //= 2
        if self._n_wanted < self.reference_size * 2**_MOST_DOUBLINGS:
            self._n_wanted *= 2
        else:
            del self._collected[: self._n_wanted // 2]

    def _fit(self, reference: list[Values]) -> drift.KernelPCADriftDetector | None:
        """None if the reference is too short."""
        self._choose_columns(reference)
        if not self._means.keys:
            return None
        rows = np.vstack([self._row(each) for each in reference])
        model = self._new_model(is_sparse=self._is_sparse).fit(rows)
        return model if drift.can_track(model, _PLAIN_MOVE) else None

    def _choose_columns(self, reference: list[Values]) -> None:
        is_sparse = look_sparse(reference) if self.sparse is None else self.sparse
        columns = defaultdict(list)
        for values in reference:
            for key, value in values.items():
                columns[key].append(value)
        known = {key: (fmean(column), len(column)) for key, column in columns.items()}
        self._means, self._is_sparse = RecentMeans(len(reference), known), is_sparse

    def _row(self, values: Values) -> Floats:
        if self._is_sparse:
            # Were the reference's keys given slots of their own, only later rows would share any.
            return sparse_row({}, values, n_own=0)
        if new_keys := values.keys() - self._means.keys:
            warnings.warn(
                f"Ignoring keys that were not in the reference: {sorted(new_keys, key=repr)}. "
                "Pass sparse=True if new keys keep coming.",
                stacklevel=3,
            )
        return self._means.fill(values)

    def _new_model(self, *, is_sparse: bool) -> drift.KernelPCADriftDetector:
        return drift.KernelPCADriftDetector(
            run_length=self.run_length,
            window=self.window,
            n_components=self.n_components,
            gamma=self.gamma,
            standardize=self.standardize and not is_sparse,
            random_state=self.seed,
        )
