"""Monitoring a table: the columns of each block's answer, the report, and the closing summary."""

import math
from collections.abc import Iterator

import numpy as np

from akpca import KernelPCAMonitor
from akpca._base.arrays import Flags, Floats, Indices
from akpca._cli.legacy_rows import Block, Table
from akpca._cli.models import recording
from akpca._cli.terminal import say
from akpca._monitor.events import MAX_EVENTS, Event
from akpca._monitor.feed import advance
from akpca._monitor.monitor import FROZEN_WARNING
from akpca._monitor.result import MonitorResult
from akpca._monitor.words import describe
from akpca.report._run import Run
from akpca.report._stamps import stamps_of

_LISTED_EVENTS = 20
_WHILE_FROZEN = (
    "it learns nothing until the alarm ends. "
    "If the change is harmless, use akpca mark, or run with --rebaseline-after ROWS."
)


class Alarms:
    """Rows go by their time stamps or, with none, by their number in the table from 1."""

    def __init__(self, monitor: KernelPCAMonitor, table: Table, report: Run | None) -> None:
        self._monitor, self._table, self._report = monitor, table, report
        self._n_labels, self._first = len(table.label_columns), monitor.n_samples_seen_
        self.n_alarms = self._n_unscored = self._n_stopped = 0
        self._owes_frozen_notice = monitor.rebaseline_after is None and not monitor.frozen_
        self._times: dict[int, tuple[str, str]] = {}
        numbering = [] if self._n_labels else ["row"]
        self.columns = [*numbering, "index", "alarm", "t2", "spe", "drift", "missing"]

    @property
    def n_rows(self) -> int:
        return self._monitor.n_samples_seen_ - self._first

    def answer(self, block: Block, numbers: Indices, is_running: Flags) -> Floats:
        """A row of results for each of the block's, which is empty where the machine was off."""
        results = np.full((block.n_rows, len(self.columns)), np.nan)
        self._n_stopped += int((~is_running).sum())
        result = (
            self._track(block.at(is_running), numbers[is_running]) if is_running.any() else None
        )
        if self._report:
            self._record(self._report, block, numbers, is_running, result)
        if result:
            columns = (
                result.index,
                result.alarm,
                result.t2,
                result.spe,
                result.drift,
                result.missing,
            )
            results[is_running, -len(columns) :] = np.column_stack(columns)
        if not self._n_labels:
            results[:, 0] = numbers
        return results

    def _track(self, block: Block, numbers: Indices) -> MonitorResult:
        start = self._monitor.n_samples_seen_
        result = advance(self._monitor, recording(block, self._table))
        self.n_alarms += int(result.alarm.sum())
        self._n_unscored += int((~result.scored).sum())
        has_frozen = self._owes_frozen_notice and result.frozen.any()
        events = [event for event in self._monitor.events_ if event.end >= start]
        if has_frozen or events:
            labels = self._labels(block, numbers)
            self._note_times(events, start, labels)
            if has_frozen:
                say(f"{FROZEN_WARNING} at {labels[result.frozen.argmax()]}: {_WHILE_FROZEN}")
                self._owes_frozen_notice = False
        return result

    def _labels(self, block: Block, numbers: Indices) -> list[str]:
        if self._n_labels:
            return [" ".join(cells) for cells in block.labels[:, : self._n_labels]]
        return [f"row {number}" for number in numbers]

    def _record(
        self,
        report: Run,
        block: Block,
        numbers: Indices,
        is_running: Flags,
        result: MonitorResult | None,
    ) -> None:
        times = recording(block, self._table).times
        report.is_elapsed = bool(times and not times.is_dated)
        labels = None if times else self._labels(block, numbers)
        stamps = report.numbered(stamps_of(block.n_rows, times, labels), is_running)
        if result:
            report.add(block.values[is_running], result, stamps)

    def summary(self, told: set[int]) -> Iterator[str]:
        """`told` has the ids of the events that were announced."""
        monitor = self._monitor
        events = [event for event in monitor.events_ if event.end >= self._first]
        has_frozen = any(e.kind == "sensor" and not math.isnan(e.actual[0]) for e in events)
        why = "empty or frozen" if has_frozen else "empty"
        unscored = f", {self._n_unscored:,} {why} and unscored" if self._n_unscored else ""
        stopped = f" ({self._n_stopped:,} more not running)" * bool(self._n_stopped)
        listed = [e for e in events if e.id in told or e.kind == "rebaseline"]
        n_announced = sum(event.kind != "rebaseline" for event in listed)
        n_faint = len(events) - len(listed)
        more = " or more" * (len(events) == MAX_EVENTS)
        said = f"{n_announced:,}{more} announced event{'s' * (n_announced != 1)}"
        if n_faint:
            said += f", and {n_faint:,} brief or faint alarm{'s' * (n_faint > 1)}"
        if len(listed) > _LISTED_EVENTS:
            said += f". The {_LISTED_EVENTS} weightiest"
        ending = f"{said}{':' if listed else '.'}" if events else "no events."
        counts = f"{self.n_rows:,} rows monitored{stopped}, {self.n_alarms:,} in alarm{unscored}"
        yield f"{counts}; {ending}"
        for event in sorted(sorted(listed, key=_weight)[-_LISTED_EVENTS:], key=_first_row):
            yield f"  {self._when(event)}: {describe(event)} [event {event.id}]"
        if monitor.frozen_:
            yield f"The model is frozen: {_WHILE_FROZEN}"

    def _note_times(self, events: list[Event], start: int, labels: list[str]) -> None:
        for event in events:
            began = self._times.get(event.id, ("before this run",))[0]
            began = labels[_first_row(event) - start] if _first_row(event) >= start else began
            self._times[event.id] = began, labels[event.end - start]
        while len(self._times) > 2 * MAX_EVENTS:
            del self._times[next(iter(self._times))]

    def _when(self, event: Event) -> str:
        began, ended = self._times[event.id]
        span = began if _first_row(event) == event.end else f"{began} to {ended}"
        return span + " (ongoing)" * event.ongoing


def _first_row(event: Event) -> int:
    """A sensor is seen to have failed only some rows later, when their times are long gone."""
    return event.peak_row if event.kind == "sensor" else event.start


def _weight(event: Event) -> tuple[bool, float]:
    """What goes on now comes first, and what no alarm would show."""
    is_pressing = event.ongoing or event.kind in ("sensor", "drift")
    return is_pressing, event.peak * (event.end - event.start + 1)
