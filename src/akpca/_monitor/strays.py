"""One sensor that steps away from what the others expect. Among many, a chart would miss it."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from scipy.ndimage import median_filter

from akpca._base.arrays import Floats
from akpca._base.constraints import NOT_NEGATIVE, Count, require
from akpca._monitor import tuning


@dataclass(eq=False)
class Strays:
    """It only ever rebinds its fields, so a shallow copy is a safe one."""

    errors: Annotated[Floats, "stray rows", "variables"]  # of the latest rows, in deviations
    record: Annotated[float, NOT_NEGATIVE]  # the largest stray that was no step, fading
    # Each sensor's largest in this tile of rows and in the last, which are no record yet.
    newest: Annotated[Floats, "variables", NOT_NEGATIVE]
    newer: Annotated[Floats, "variables", NOT_NEGATIVE]
    standing: Annotated[Floats, "variables"]  # the latest errors by the model of normal
    out: tuple[Count, ...] = ()  # sensors that crossed the bar, and are not half way back

    @classmethod
    def for_training(cls, errors: Floats) -> Self:
        largest = float(np.abs(median_filter(errors, size=(tuning.STRAY_ROWS, 1))).max())
        latest = np.zeros((tuning.STRAY_ROWS, errors.shape[1]))
        return cls(latest, min(largest, tuning.STRAY_MOST), latest[0], latest[0], latest[0])

    def levels(self, by_normal: Floats, by_twin: Floats) -> list[tuple[float, bool]]:
        """For each row with these errors, a level where 1 is the limit; and whether a stray is new.

        A sensor strays only if that is both new and no accepted state.
        """
        if not len(by_normal):
            return []
        errors = np.where(np.abs(by_twin) < np.abs(by_normal), by_twin, by_normal)
        span, errors = len(self.errors), np.concatenate([self.errors, errors])
        self.errors, self.standing = errors[-span:], by_normal[-1]
        stretches = errors[np.arange(1, len(by_normal) + 1)[:, None] + np.arange(span)]
        sizes = np.minimum(np.abs(np.sort(stretches, axis=1)[:, span // 2]), tuning.STRAY_MOST)
        self.newest = np.maximum(self.newest, sizes.max(axis=0))
        levels = sizes / self._bar
        highest = levels.max(axis=1).tolist()
        return [
            (level, (level > 1 or bool(self.out)) and self._has_fresh(row))
            for level, row in zip(highest, levels, strict=True)
        ]

    def _has_fresh(self, levels: Floats) -> bool:
        still_out = [sensor for sensor in self.out if levels[sensor] > 0.5]
        fresh = [sensor for sensor in np.flatnonzero(levels > 1).tolist() if sensor not in self.out]
        self.out = (*still_out, *fresh)
        return bool(fresh)

    def end_tile(self, n_rows: int) -> None:
        """Restless sensors raise the bar. A step that crossed it and stays does not."""
        is_step = (self.newer > self._bar) & (np.abs(self.standing) > self.newer / 2)
        if is_step.any():  # it misleads the other sensors too, until the twin has learned it
            self.newer = self.newest = np.zeros_like(self.newest)
        faded = self.record * 0.5 ** (n_rows / tuning.STRAY_HALF_LIFE)
        self.record = float(self.newer.max(initial=faded))
        self.newer, self.newest = self.newest, np.zeros_like(self.newest)

    @property
    def _bar(self) -> float:
        raised = tuning.STRAY_MARGIN * max(self.record - tuning.STRAY_CHANCE, 0.0)
        return tuning.STRAY_DEVIATIONS + raised

    def cleared(self) -> Self:
        zeros = np.zeros_like(self.newest)
        return type(self)(np.zeros_like(self.errors), self.record, zeros, zeros, zeros)

    def check(self) -> None:
        require(max(self.out, default=0) < len(self.standing), "out should be sensor numbers")
