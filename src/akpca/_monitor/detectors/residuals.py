"""A chart of each sensor's residual: its value less what the other sensors expect of it.

A step in one sensor among many hardly moves a sum over all of them, but it shows here. A sensor's
offset is the median of its latest residuals.
"""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
from scipy.ndimage import median_filter

from akpca._base.arrays import Floats
from akpca._base.constraints import NOT_NEGATIVE, Count, require
from akpca._monitor import tuning


class Offset(NamedTuple):
    """Of one row."""

    size: float  # of the sensor that is furthest out; 1 is the limit
    is_new: bool  # a sensor has just crossed the limit


@dataclass(eq=False)
class SensorResidualChart:
    """It never writes into its arrays, so a shallow copy is independent of it."""

    residuals: Annotated[Floats, "residual rows", "variables"]  # of the latest rows, in deviations
    record: Annotated[float, NOT_NEGATIVE]  # the largest offset that did not last; it fades
    # Each sensor's largest offset in this tile and in the last. They do not yet count as a record.
    this_tile: Annotated[Floats, "variables", NOT_NEGATIVE]
    last_tile: Annotated[Floats, "variables", NOT_NEGATIVE]
    standing: Annotated[Floats, "variables"]  # the last row's residuals under the reference model
    out: tuple[Count, ...] = ()  # sensors that crossed the limit, and are not half way back

    @classmethod
    def train(cls, residuals: Floats) -> Self:
        largest = float(np.abs(median_filter(residuals, size=(tuning.OFFSET_ROWS, 1))).max())
        latest = np.zeros((tuning.OFFSET_ROWS, residuals.shape[1]))
        return cls(latest, min(largest, tuning.LARGEST_OFFSET), latest[0], latest[0], latest[0])

    def advance(self, by_reference: Floats, by_novelty: Floats) -> list[Offset]:
        """Take the next rows' residuals under both detectors.

        The smaller of the two counts, so an offset must be both abnormal and new.
        """
        if not len(by_reference):
            return []
        smaller = np.where(np.abs(by_novelty) < np.abs(by_reference), by_novelty, by_reference)
        span, residuals = len(self.residuals), np.concatenate([self.residuals, smaller])
        self.residuals, self.standing = residuals[-span:], by_reference[-1]
        stretches = residuals[np.arange(1, len(smaller) + 1)[:, None] + np.arange(span)]
        medians = np.sort(stretches, axis=1)[:, span // 2]
        sizes = np.minimum(np.abs(medians), tuning.LARGEST_OFFSET)
        self.this_tile = np.maximum(self.this_tile, sizes.max(axis=0))
        indices = sizes / self._limit
        return [
            Offset(highest, (highest > 1 or bool(self.out)) and self._update_out(row))
            for highest, row in zip(indices.max(axis=1).tolist(), indices, strict=True)
        ]

    def end_tile(self, n_rows: int) -> None:
        """Offsets that come and go raise the limit. A step that crossed it and stays does not."""
        is_step = (self.last_tile > self._limit) & (np.abs(self.standing) > self.last_tile / 2)
        if is_step.any():  # it distorts the other sensors' residuals too, until it is learned
            self.last_tile = self.this_tile = np.zeros_like(self.this_tile)
        faded = self.record * 0.5 ** (n_rows / tuning.OFFSET_HALF_LIFE)
        self.record = float(self.last_tile.max(initial=faded))
        self.last_tile, self.this_tile = self.this_tile, np.zeros_like(self.this_tile)

    def clear(self) -> Self:
        zeros = np.zeros_like(self.this_tile)
        return type(self)(np.zeros_like(self.residuals), self.record, zeros, zeros, zeros)

    def check(self) -> None:
        require(max(self.out, default=0) < len(self.standing), "out should be sensor numbers")

    def _update_out(self, indices: Floats) -> bool:
        """Returns whether a sensor has newly crossed the limit."""
        still_out = [sensor for sensor in self.out if indices[sensor] > 0.5]
        new = [sensor for sensor in np.flatnonzero(indices > 1).tolist() if sensor not in self.out]
        self.out = (*still_out, *new)
        return bool(new)

    @property
    def _limit(self) -> float:
        raised = tuning.OFFSET_MARGIN * max(self.record - tuning.CHANCE_OFFSET, 0.0)
        return tuning.OFFSET_LIMIT + raised
