"""How well a clock explains a sample."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from akpca._base.time import NO_TIME, usual_step
from akpca._tables.clock import (
    Clock,
)
from akpca._tables.infer.sample import Sample

_MOST_READ = 0.8  # of a clock's cells; the rest may be errors, or rows of totals
NEARLY_ALL = 0.95
FEWEST_RISING = 20  # rows, for a column to be a clock by its values


class _Fit(NamedTuple):
    """How well a clock explains the sample. A greater one is better."""

    n_read: int
    regularity: int  # less the steps that are unlike the usual one
    directness: float  # less the way that it goes in all


def if_readable(sample: Sample, clock: Clock) -> Clock | None:
    """With its zone, if it reads most of the cells that it should."""
    stamps = sample.stamps_by(clock)
    n_filled = int((sample.texts[clock.columns[0]] != "").sum())
    if np.count_nonzero(stamps.times != NO_TIME) < max(_MOST_READ * n_filled - 1, 1):
        return None
    return replace(clock, kind="zoned") if stamps.is_zoned and clock.kind == "local" else clock


def measure_fit(times: np.ndarray) -> _Fit:
    steps, usual = np.abs(np.diff(times[times != NO_TIME])), usual_step(times)
    n_odd = np.count_nonzero((steps > 0) & (np.abs(steps - usual) > 0.15 * usual))
    return _Fit(int(np.count_nonzero(times != NO_TIME)), -int(n_odd), -steps.sum(dtype=float))


def is_evident(sample: Sample, clock: Clock) -> bool:
    """Whether it moves one way with nearly every row, or is too short to tell and did before."""
    if len(sample.grid) <= FEWEST_RISING and sample.known_labels:
        is_known = all(map(sample.was_label, clock.columns))
        return is_known and not sample.was_label(max(clock.columns) + 1)
    steps = np.sign(np.diff(sample.times_by(clock)))
    return len(steps) >= FEWEST_RISING and abs(steps.sum()) >= NEARLY_ALL * len(steps)
