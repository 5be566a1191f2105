"""What a report remembers of the rows."""

import copy
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from akpca import KernelPCAMonitor
from akpca._base.arrays import Flags, Numbers, spans, tile_rows
from akpca._monitor import tuning
from akpca._monitor.result import MonitorResult, predicted_in
from akpca.report._axis import Axis
from akpca.report._budget import Budget
from akpca.report._events import Chronicle, Entry
from akpca.report._sensors import Sensors
from akpca.report._stamps import STAMP, Cadence, Stamps
from akpca.report._thinning import Envelope, Ranges, Sample, points

_MAX_PIECE_ROWS = 4096


class Snapshot(NamedTuple):
    """What is worked out once for all that is shown."""

    entries: list[Entry]
    axis: Axis
    levels: NDArray  # the index's points, with each event's peak and each excerpt's rows
    drift: NDArray


class Run:
    """The rows from `first` up to `stop`, numbered as the monitor numbers them."""

    def __init__(self, monitor: KernelPCAMonitor, first: int, budget: Budget) -> None:
        self.monitor, self.sensors, self.budget = monitor, Sensors(monitor), budget
        self.first = self.stop = first
        self.is_elapsed = False
        self.n_alarms = self.n_unscored = self.n_gappy = self.n_stopped = 0
        self.last_index = np.nan
        n_sensors = len(self.sensors.names)
        self.n_gaps = np.zeros(n_sensors, int)
        self._piece_rows = min(tile_rows(n_sensors), _MAX_PIECE_ROWS)
        self._n_scores = min(2, monitor.n_components_)
        self.index, self.drift = (Envelope(first, budget.n_buckets) for _ in range(2))
        self.ranges = Ranges((n_sensors, 2), budget.steps_for(n_sensors))
        self.normal = Sample(budget.n_scores, self._n_scores)
        self.alarmed = Sample(budget.n_scores * 3 // 10, self._n_scores)
        self.chronicle = Chronicle(self.sensors, first, self._piece_rows, budget)
        self.last_stretch = points(np.empty(0, STAMP), np.empty(0))  # the drift, outside alarms
        self._cadence, self._stopped_end = Cadence(budget.n_breaks), np.empty(0, STAMP)

    @property
    def n_rows(self) -> int:
        return self.stop - self.first

    @property
    def is_stopped(self) -> bool:
        return bool(len(self._stopped_end))

    def numbered(self, stamps: Stamps, is_running: Flags) -> Stamps:
        """Take the stamps of the next rows, and give those of the rows that are monitored."""
        n_before = self.n_rows + self.n_stopped
        stamps["place"] = n_before + np.arange(len(stamps))
        stamps["row"] = self.stop + np.cumsum(is_running) - 1
        self.n_stopped += int((~is_running).sum())
        # A stop at either end reaches to a row of its own, just outside the monitored ones.
        if len(stamps) and not n_before and not is_running[0]:
            self._cadence.add(_shift(stamps[:1], rows=0, places=-1))
        if len(stamps):
            self._stopped_end = _shift(stamps[-1:][~is_running[-1:]], rows=1, places=1)
        return stamps[is_running]

    def add(self, values: Numbers, result: MonitorResult, stamps: Stamps) -> None:
        self.chronicle.expect(self.monitor.events_)
        for span in spans(len(values), self._piece_rows):
            self._add_piece(values[span], result, span, stamps[span])

    def snapshot(self) -> Snapshot:
        if self.monitor.n_samples_seen_ == self.stop:  # it may have been re-baselined since
            self.chronicle.expect(self.monitor.events_)
        entries = self.chronicle.entries()
        peaked = [entry for entry in entries if entry.has_peak and "peak" in entry.stamps]
        peaks = points(
            np.array([entry.stamps["peak"] for entry in peaked], STAMP),
            np.array([entry.event.peak for entry in peaked]),
        )
        excerpts = [points(e.excerpt.stamps, e.excerpt.level) for e in entries if e.excerpt]
        index, drift = self.index.line(*excerpts, peaks), self.drift.line()
        of_events = np.array([stamp for e in entries for stamp in e.stamps.values()], STAMP)
        knots = index["stamp"], drift["stamp"], self.last_stretch["stamp"], self.ranges.steps()[0]
        cadence = copy.deepcopy(self._cadence)
        if self.is_stopped:
            cadence.add(self._stopped_end)
        monitored = range(self.first, self.stop)
        axis = Axis(np.concatenate([*knots, of_events]), cadence, monitored, self.is_elapsed)
        return Snapshot(entries, axis, index, drift)

    def _add_piece(
        self, values: Numbers, result: MonitorResult, span: slice, stamps: Stamps
    ) -> None:
        index, drift = result.index[span], points(stamps, result.drift[span])
        alarm, scored = result.alarm[span], result.scored[span]
        readings = self.sensors.readings(stamps["row"], values, predicted_in(result)[span])
        self._cadence.add(stamps)
        self.index.add(points(stamps, index))
        self.drift.add(drift)
        self.ranges.add(stamps, readings)
        self.chronicle.add(stamps, readings, index)
        scores, is_normal = result.scores[span, : self._n_scores], scored & ~alarm
        for sample, chosen in (self.normal, is_normal), (self.alarmed, alarm):
            sample.add(stamps[chosen], scores[chosen])
        self.last_stretch = np.append(self.last_stretch, drift[is_normal])[-tuning.DRIFT_ROWS :]
        self.n_alarms += int(alarm.sum())
        self.n_unscored += int((~scored).sum())
        self.n_gappy += int((scored & (result.missing[span] > 0)).sum())
        self.n_gaps += np.isnan(readings[:, :, 0]).sum(axis=0)
        self.last_index = float(index[-1])
        self.stop += len(stamps)


def _shift(stamps: Stamps, rows: int, places: int) -> Stamps:
    moved = stamps.copy()
    moved["row"] += rows
    moved["place"] += places
    return moved
