"""A table's span, pauses, ranges, gaps and frozen stretches, in one pass and constant memory."""

import heapq

import numpy as np

from akpca._base.batch import Batch
from akpca._base.time import NO_TIME, Times
from akpca._tables.base import true_at

_JUDGED_STEPS = 10_000  # the first, which give the usual one
_KEPT_STEPS = 10_000  # the longest, among which the pauses are
_PAUSE = 3  # times the usual step

Moment = tuple[int, int]  # a time and its offset


class Statistics:
    def __init__(self, width: int) -> None:
        self.n_rows = 0
        self.first: Moment | None = None
        self.last: Moment | None = None
        self.low, self.high, self._last_values = np.full((3, width), np.nan)
        self.n_gaps, self.n_held, self._run = np.zeros((3, width), np.int64)
        self.longest_run = np.ones(width, np.int64)  # of equal readings
        self._steps = np.zeros(0, np.int64)
        self._longest: list[tuple[int, Moment]] = []

    @property
    def step(self) -> float | None:
        return float(np.median(self._steps)) if len(self._steps) else None

    @property
    def pauses(self) -> list[tuple[int, Moment]]:
        """Their lengths, longest first, and the last moment before each."""
        return [pause for pause in self._longest if pause[0] > _PAUSE * (self.step or 0)]

    def add(self, batch: Batch) -> None:
        values = batch.values
        self.n_rows += batch.n_rows
        self.low = np.fmin(self.low, np.fmin.reduce(values))
        self.high = np.fmax(self.high, np.fmax.reduce(values))
        is_gap = np.isnan(values)
        if is_gap.any():
            self.n_gaps += is_gap.sum(axis=0)
        if batch.is_held.any():
            self.n_held += (batch.is_held & ~is_gap).sum(axis=0)
        self._add_runs(batch)
        if batch.times and batch.times.nanoseconds[-1] != NO_TIME:
            self._add_times(batch.times)

    def _add_runs(self, batch: Batch) -> None:
        values = batch.values
        is_same = np.empty_like(values, bool)
        is_same[0], is_same[1:] = values[0] == self._last_values, values[1:] == values[:-1]
        runs = np.ones_like(self._run)
        for i in true_at(is_same.any(axis=0)):
            repeats = is_same[~batch.is_held[:, i], i]
            edges = np.flatnonzero(np.diff(repeats, prepend=False, append=False))
            lengths = edges[1::2] - edges[::2] + np.where(edges[::2] == 0, self._run[i], 1)
            self.longest_run[i] = lengths.max(initial=self.longest_run[i])
            runs[i] = lengths[-1] if repeats[-1:].any() else 1 if len(repeats) else self._run[i]
        self._run, self._last_values = runs, values[-1].copy()

    def _add_times(self, new: Times) -> None:
        self.first = self.first or (int(new.nanoseconds[0]), int(new.offsets[0]))
        time, offset = self.last or self.first
        times, offsets = np.append(time, new.nanoseconds), np.append(offset, new.offsets)
        steps = np.diff(times)
        self._steps = np.append(self._steps, steps[steps > 0])[:_JUDGED_STEPS]
        longer = np.flatnonzero(steps > (self.step or 0) * _PAUSE / 2)
        longer = longer[np.argsort(-steps[longer], kind="stable")[:_KEPT_STEPS]]
        found = [(int(steps[i]), (int(times[i]), int(offsets[i]))) for i in longer]
        self._longest = heapq.nlargest(_KEPT_STEPS, self._longest + found, key=lambda each: each[0])
        self.last = int(times[-1]), int(offsets[-1])
