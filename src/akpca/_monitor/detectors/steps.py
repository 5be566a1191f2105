"""A chart of sudden steps in single sensors.

A step in one sensor among many hardly moves a sum over all of them, and nor does it during another
fault. A sensor's level is the median of its latest rows, so that no spike moves it. Its step is
that level less the one a few rows before.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np
from scipy.ndimage import median_filter

from akpca._base.arrays import Floats
from akpca._base.constraints import NOT_NEGATIVE, Count, Mark, require
from akpca._monitor import tuning

_SPAN = tuning.LEVEL_ROWS
_STRETCHES = np.arange(1, tuning.TILE_ROWS + 1)[:, None] + np.arange(_SPAN)
_MANY_CELLS = 600  # from which sorting each stretch by itself is the slower way


class Step(NamedTuple):
    """Of one row."""

    size: float = 0.0  # of the sensors that stepped and are still out; 1 is the limit
    sensors: tuple[int, ...] = ()  # that have just stepped away from their usual level
    out: tuple[int, ...] = ()  # that have stepped at some time, and are still out


_NO_STEP = Step()


@dataclass(eq=False)
class StepChart:
    """It never writes into its arrays, so a shallow copy is independent of it."""

    # Of the latest rows, in deviations. NaN where there was none yet.
    values: Annotated[Floats, "latest rows", "variables", Mark.GAPS]
    levels: Annotated[Floats, "latest rows", "variables", Mark.GAPS]
    errors: Annotated[Floats, "latest rows", "variables"]  # less what the other sensors expect
    records: Annotated[Floats, "variables", NOT_NEGATIVE]  # largest steps that did not last; fading
    # Each sensor's largest step in this tile and in the last. They do not yet count as a record.
    this_tile: Annotated[Floats, "variables", NOT_NEGATIVE]
    last_tile: Annotated[Floats, "variables", NOT_NEGATIVE]
    stepping: tuple[Count, ...] = ()  # sensors whose step is over the limit
    out: tuple[Count, ...] = ()  # those that stepped, and that the others still expect elsewhere

    @classmethod
    def train(cls, deviations: Floats) -> Self:
        levels = median_filter(deviations, size=(_SPAN, 1))
        largest = _steps_away(levels[_SPAN:], levels[:-_SPAN]).max(axis=0, initial=0.0)
        return cls.start(np.minimum(largest, tuning.LARGEST_STEP))

    @classmethod
    def start(cls, records: Floats) -> Self:
        zeros = np.zeros((_SPAN, len(records)))
        return cls(zeros + np.nan, zeros + np.nan, zeros, records, zeros[0], zeros[0])

    def advance(self, deviations: Floats, errors: Floats) -> list[Step]:
        """Take the next rows of a tile."""
        n_rows = len(deviations)
        values = np.concatenate([self.values, deviations])
        errors = np.concatenate([self.errors, errors])
        medians = _medians(values)
        levels = np.concatenate([self.levels, medians])
        self.values, self.levels, self.errors = values[n_rows:], levels[n_rows:], errors[n_rows:]
        sizes = np.minimum(_steps_away(medians, levels[:n_rows]), tuning.LARGEST_STEP)
        largest, limit = np.maximum.reduce(sizes, axis=0, initial=0.0), self._limits
        self.this_tile = np.maximum(self.this_tile, largest)
        if not self.out and not self.stepping and not np.count_nonzero(largest > limit):
            return [_NO_STEP] * n_rows
        offsets = np.abs(_medians(errors))
        return list(map(self._follow, sizes > limit, offsets / tuning.LEAST_OFFSET))

    def end_tile(self) -> None:
        """Steps that come and go raise the limit. One that crossed it and stays does not."""
        has_stayed = (self.last_tile > self._limits) & (
            np.abs(self.levels[-1]) > self.last_tile / 2
        )
        if has_stayed.any():
            self.last_tile = self.this_tile = np.zeros_like(self.this_tile)
        faded = self.records * 0.5 ** (tuning.TILE_ROWS / tuning.STEP_HALF_LIFE)
        self.records = np.maximum(faded, self.last_tile)
        del self._limits
        self.last_tile, self.this_tile = self.this_tile, np.zeros_like(self.this_tile)

    def check(self) -> None:
        last = max((*self.out, *self.stepping), default=0)
        require(last < len(self.this_tile), "out should be sensor numbers")
        require(len(self.values) == _SPAN, f"it should hold {_SPAN} rows")

    def _follow(self, is_stepping: np.ndarray, offsets: Floats) -> Step:
        stepping = tuple(np.flatnonzero(is_stepping).tolist())
        new = tuple(sensor for sensor in stepping if sensor not in self.stepping)
        self.stepping = stepping
        self.out = tuple(sensor for sensor in sorted({*self.out, *stepping}) if offsets[sensor] > 1)
        size = max((float(offsets[sensor]) for sensor in self.out), default=0.0)
        return Step(size, new, self.out)

    @cached_property
    def _limits(self) -> Floats:
        """Where any sensor makes large steps as a rule, a step in another means little either."""
        shared = tuning.STEP_LIMIT + tuning.STEP_MARGIN * max(
            self.records.max() - tuning.CHANCE_STEP, 0.0
        )
        # A step that keeps coming varies in size, and its record fades between two.
        return np.maximum(2 * self.records - tuning.STEP_LIMIT, shared)


def _medians(rows: Floats) -> Floats:
    """Of each stretch but the first."""
    n_rows = len(rows) - _SPAN
    if n_rows * rows.shape[1] < _MANY_CELLS:
        stretches = rows.take(_STRETCHES[:n_rows], axis=0)
        stretches.sort(axis=1)
        return stretches[:, _SPAN // 2]
    # A bubble sort of all stretches at once, down to the middle. NaN goes last, as above.
    ranked = [rows[start : start + n_rows] for start in range(1, _SPAN + 1)]
    for top in reversed(range(_SPAN // 2, _SPAN)):
        for i in range(top):
            pair = ranked[i], ranked[i + 1]
            ranked[i], ranked[i + 1] = np.fmin(*pair), np.maximum(*pair)
    return ranked[_SPAN // 2]


def _steps_away(levels: Floats, earlier: Floats) -> Floats:
    """A step back towards the usual level counts as none."""
    return np.where(np.abs(levels) > np.abs(earlier), np.abs(levels - earlier), 0.0)
