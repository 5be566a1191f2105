"""Monitoring a table: the columns of each block's answer, the report, and the closing summary."""

import warnings
from collections.abc import Iterator

import numpy as np

from akpca import KernelPCAMonitor
from akpca._cli.terminal import say
from akpca._monitor.events import MAX_EVENTS, Event
from akpca._monitor.monitor import FROZEN_WARNING
from akpca._tables import Block
from akpca.report import Report

_LISTED_EVENTS = 10
_WHILE_FROZEN = (
    "it learns nothing until the alarm ends. "
    "If the change is harmless, run with --rebaseline-after ROWS."
)


class Alarms:
    """Rows go by their time stamps or, with none, by their number in the table from 1."""

    def __init__(
        self, monitor: KernelPCAMonitor, n_skipped: int, has_labels: bool, report: Report | None
    ) -> None:
        self._monitor, self._report, self._has_labels = monitor, report, has_labels
        self._first = monitor.n_samples_seen_
        self._number_offset = n_skipped + 1 - self._first
        self._n_alarms = self._n_unscored = 0
        self._owes_frozen_notice = monitor.rebaseline_after is None and not monitor.frozen_
        self._times: dict[tuple[str, int], tuple[str, str]] = {}
        numbering = [] if has_labels else ["row"]
        self.columns = [*numbering, "index", "alarm", "t2", "spe", "drift", "missing"]

    def answer(self, block: Block) -> list[np.ndarray]:
        start = self._monitor.n_samples_seen_
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", FROZEN_WARNING)  # said below, in the table's terms
            result = self._monitor.track(block.values)
        numbers = start + self._number_offset + np.arange(len(block.values))
        self._n_alarms += int(result.alarm.sum())
        self._n_unscored += int((~result.scored).sum())
        has_frozen = self._owes_frozen_notice and result.frozen.any()
        if self._report or has_frozen or result.alarm.any():
            labels = [" ".join(cells) for cells in block.labels]
            labels = labels if self._has_labels else [f"row {number}" for number in numbers]
            self._note_times(start, labels)
            if has_frozen:
                say(f"{FROZEN_WARNING} at {labels[result.frozen.argmax()]}: {_WHILE_FROZEN}")
                self._owes_frozen_notice = False
            if self._report:
                self._report.add(block.values, result, labels)
        columns = [result.index, result.alarm, result.t2, result.spe, result.drift, result.missing]
        return columns if self._has_labels else [numbers, *columns]

    def summary(self) -> Iterator[str]:
        monitor = self._monitor
        events = [event for event in monitor.events_ if event.end >= self._first]
        n_rows = monitor.n_samples_seen_ - self._first
        unscored = f", {self._n_unscored:,} empty and unscored" if self._n_unscored else ""
        count = f"{len(events):,}{' or more' * (len(events) == MAX_EVENTS)}"
        cut = f". The {_LISTED_EVENTS} largest" if len(events) > _LISTED_EVENTS else ""
        yield (
            f"{n_rows:,} rows monitored, {self._n_alarms:,} in alarm{unscored}; "
            + (f"{count} event{'s' * (len(events) > 1)}{cut}:" if events else "no events.")
        )
        largest = sorted(events, key=lambda event: event.peak * (event.end - event.start + 1))
        for event in sorted(largest[-_LISTED_EVENTS:], key=lambda event: event.start):
            yield f"  {self._describe(event)}"
        if monitor.frozen_:
            yield f"The model is frozen: {_WHILE_FROZEN}"

    def _note_times(self, start: int, labels: list[str]) -> None:
        for event in reversed(self._monitor.events_):
            if event.end < start:
                break
            key = event.kind, event.start
            began = self._times.get(key, ("before this run",))[0]
            began = labels[event.start - start] if event.start >= start else began
            self._times[key] = began, labels[event.end - start]
        while len(self._times) > 2 * MAX_EVENTS:
            del self._times[next(iter(self._times))]

    def _describe(self, event: Event) -> str:
        began, ended = self._times[event.kind, event.start]
        if event.kind == "rebaseline":
            return f"{began}: re-baselined"
        span = began if event.start == event.end else f"{began} to {ended}"
        return (
            f"{span}{' (ongoing)' * event.ongoing}: peak {event.peak:,.1f} times the limit; "
            f"{', '.join(event.variables[:3])}{' (by deviation)' * event.by_deviation}"
        )
