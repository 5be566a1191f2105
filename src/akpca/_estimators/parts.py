"""Fitting an `IncrementalKernelPCA` in parts, which may be summarised anywhere and then merged."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from akpca._base.arrays import Floats, Numbers
from akpca._core.kernels import Kernel
from akpca._core.landmarks.sample import Sample
from akpca._core.landmarks.summary import Plan, Summary
from akpca._core.landmarks.tracker import LandmarkTracker
from akpca._estimators.advice import advise
from akpca._estimators.history import plan_for, typical_rows
from akpca._estimators.incremental import IncrementalKernelPCA
from akpca._estimators.inputs import as_rows, column_labels
from akpca._estimators.model import Columns, adopt, check_settings, learned_by
from akpca._estimators.values import check_values
from akpca._estimators.warm_up import WARM_UP_ROWS, Recipe, Stream

NO_ROWS = "The input has no rows, and at least one is needed to fit."
_BATCH_CELLS = 1_000_000  # 8 MB, under the size of task at which Dask warns


class Resolution(NamedTuple):
    kernel: Kernel
    is_settled: bool  # whether it comes from enough rows, which are not all identical


class _Unwarned(IncrementalKernelPCA):
    """The model of the first part alone. `Job.finish` warns about the whole."""

    def _warn(self, stream: Stream, *, is_fresh: bool) -> None:
        pass


@dataclass(frozen=True)
class Job:
    """One fit. It holds no rows, so it is cheap to send. A part without rows gives `None`."""

    estimator: IncrementalKernelPCA
    plan: Plan
    template: Any  # one row with the input's columns

    @classmethod
    def of(cls, estimator: IncrementalKernelPCA, template: Any) -> "Job":
        if not isinstance(estimator, IncrementalKernelPCA):
            raise TypeError(
                f"Only an IncrementalKernelPCA can be fitted in parts, not "
                f"{type(estimator).__name__}: its summaries are what can be merged."
            )
        check_settings(estimator)
        return cls(clone(estimator), plan_for(estimator, as_rows(template)), template)

    def typical(self, part: Any, place: str) -> Sample | None:
        """Rows from across a part, which together weigh its length."""
        rows = self._rows(part, place)
        if not len(rows):
            return None
        typical = typical_rows(rows)
        return Sample(typical, np.full(len(typical), len(rows) / len(typical)))

    @staticmethod
    def pool(*samples: Sample | None) -> Sample | None:
        found = [sample for sample in samples if sample is not None]
        if not found:
            return None
        joined = Sample.join(*found)
        rows = typical_rows(joined.rows, joined.weights)
        return Sample(rows, np.full(len(rows), joined.weights.sum() / len(rows)))

    def resolve(self, sample: Sample | None = None) -> Resolution:
        """The kernel for rows like these."""
        recipe = Recipe.of(self.estimator).kernel
        if sample is None:
            kernel = recipe.resolve(np.zeros((1, self.template.shape[1])))
            return Resolution(kernel, not recipe.follows_rows)
        is_settled = len(sample) >= WARM_UP_ROWS and bool((sample.rows != sample.rows[0]).any())
        return Resolution(recipe.resolve(sample.rows), is_settled)

    def batches(self, blocks: Iterable[Any]) -> Iterator[Floats]:
        """Checked rows in batches of one size, however they were cut."""
        width = self.template.shape[1]
        batch, filled, n_rows = np.empty((max(_BATCH_CELLS // width, 1), width)), 0, 0
        for block in blocks:
            rows = self._rows(block, f"the rows from {n_rows:,} on")
            n_rows += len(rows)
            while len(rows):
                piece, rows = rows[: len(batch) - filled], rows[len(batch) - filled :]
                batch[filled : filled + len(piece)] = piece
                filled += len(piece)
                if filled == len(batch):
                    yield batch
                    batch, filled = np.empty_like(batch), 0
        if filled:
            yield batch[:filled]

    def head(self, batches: Iterator[Floats]) -> Summary:
        """The summary of as many leading batches as it takes to settle the kernel: usually one."""
        model = _Unwarned(**clone(self.estimator).get_params()).set_params(n_components=1)
        first = next(batches)
        if len(first) >= WARM_UP_ROWS:
            model.fit(first)
        else:  # a batch of very wide rows is too short to take gamma from
            model.partial_fit(first)
        while learned_by(model).first_rows is not None:
            if (batch := next(batches, None)) is None:
                break
            model.partial_fit(batch)
        return learned_by(model).tracker.close_block()

    def summarise(self, part: Any, place: str, kernel: Kernel, number: int) -> Summary | None:
        rows = self._rows(part, place, kernel)
        if not len(rows):
            return None
        return LandmarkTracker.of_all(kernel, self._plan(number), rows).close_block()

    def merge(self, earlier: Summary | None, later: Summary | None, number: int) -> Summary | None:
        if earlier is None or later is None:
            return earlier or later
        return earlier.merge(later, self._plan(number))

    def finish(self, estimator: IncrementalKernelPCA, summary: Summary | None) -> None:
        """Make `estimator` the model of this summary."""
        if summary is None:
            raise ValueError(NO_ROWS)
        recipe = Recipe.of(estimator)
        tracker = LandmarkTracker(self.plan, summary).renew_guide(recipe.wanted)
        if tracker.caveat:
            warning = advise(tracker.caveat, estimator, tracker.kernel, summary.sample.rows)
            warnings.warn(warning, stacklevel=3)
        stream = Stream.begin(tracker, summary.span.landmarks, recipe)
        adopt(estimator, Columns.of(self.template, self._width), stream)

    @property
    def _width(self) -> int:
        return as_rows(self.template).shape[1]

    def _plan(self, number: int) -> Plan:
        """Give each part its own seed. Otherwise all would sample the same positions."""
        return self.plan._replace(seed=self.plan.seed + (number << 31))

    def _rows(self, part: Any, place: str, kernel: Kernel | None = None) -> Numbers:
        try:
            rows = as_rows(part)
            labels, expected = column_labels(part), column_labels(self.template)
            if rows.shape[1] != self._width or labels not in (None, expected):
                raise ValueError(
                    f"Its columns are {labels or rows.shape[1]}, where "
                    f"{expected or self._width} were expected, in that order."
                )
            check_values(rows, labels)
            if kernel is not None:
                kernel.check_range(rows)
        except ValueError as error:
            raise ValueError(f"In {place}: {error}") from error
        return rows
