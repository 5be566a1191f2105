"""What a report remembers of the rows."""

from collections.abc import Iterator

import numpy as np

from akpca import KernelPCAMonitor
from akpca._arrays import Numbers, spans, tile_rows
from akpca._monitor.events import Event
from akpca._monitor.result import MonitorResult
from akpca.report._events import Chronicle
from akpca.report._thinning import Envelope, Sample, points

_MAX_PIECE_ROWS = 4096


def shown_events(monitor: KernelPCAMonitor) -> list[Event]:
    return [event for event in monitor.events_ if event.kind in ("alarm", "rebaseline")]


class Run:
    """The rows from `first` up to `stop`, numbered as the monitor numbers them."""

    def __init__(self, monitor: KernelPCAMonitor, first: int) -> None:
        self._monitor = monitor
        self._piece_rows = min(tile_rows(len(monitor.variables_)), _MAX_PIECE_ROWS)
        self._n_scores = min(2, monitor.n_components_)
        self.first = self.stop = first
        self.first_label = self.last_label = ""
        self.n_alarms = self.n_unscored = self.n_gappy = 0
        self.latest_drift = np.nan
        self.index, self.drift = Envelope(), Envelope()
        self.normal, self.alarmed = Sample(1000, self._n_scores), Sample(300, self._n_scores)
        self.chronicle = Chronicle(monitor.variables_, first, self._piece_rows)

    @property
    def n_rows(self) -> int:
        return self.stop - self.first

    def add(self, values: Numbers, result: MonitorResult, labels: Iterator[str]) -> None:
        self.chronicle.expect(shown_events(self._monitor), self.stop + len(values))
        for span in spans(len(values), self._piece_rows):
            rows = np.arange(self.stop, self.stop + span.stop - span.start)
            stamps = np.fromiter(labels, object, len(rows))
            alarm, scored = result.alarm[span], result.scored[span]
            self.index.add(points(rows, result.index[span], stamps))
            self.drift.add(points(rows, result.drift[span], stamps))
            self.chronicle.add(values[span], result.index[span], stamps)
            scores = result.scores[span, : self._n_scores]
            for sample, chosen in (self.normal, scored & ~alarm), (self.alarmed, alarm):
                sample.add(rows[chosen], scores[chosen], stamps[chosen])
            self.n_alarms += int(alarm.sum())
            self.n_unscored += int((~scored).sum())
            self.n_gappy += int((scored & (result.missing[span] > 0)).sum())
            if scored.any():
                self.latest_drift = float(result.drift[span][scored][-1])
            if not self.n_rows:
                self.first_label = stamps[0]
            self.last_label = stamps[-1]
            self.stop += len(rows)
