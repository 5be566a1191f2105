"""Monitoring a table: the columns of each block's answer, the report, and the closing summary."""

import math
import warnings
from collections.abc import Iterator

import numpy as np

from akpca import KernelPCAMonitor
from akpca._cli.models import recording
from akpca._cli.terminal import say
from akpca._monitor.events import MAX_EVENTS, Event
from akpca._monitor.monitor import FROZEN_WARNING
from akpca._tables import Block, Table
from akpca.report import Report

_LISTED_EVENTS, _LISTED_VARIABLES = 20, 3
_WHILE_FROZEN = (
    "it learns nothing until the alarm ends. "
    "If the change is harmless, run with --rebaseline-after ROWS."
)


class Alarms:
    """Rows go by their time stamps or, with none, by their number in the table from 1."""

    def __init__(
        self, monitor: KernelPCAMonitor, table: Table, n_skipped: int, report: Report | None
    ) -> None:
        self._monitor, self._table, self._report = monitor, table, report
        self._has_labels = bool(table.label_columns)
        self._first = monitor.n_samples_seen_
        self._number_offset = n_skipped + 1 - self._first
        self._n_alarms = self._n_unscored = 0
        self._owes_frozen_notice = monitor.rebaseline_after is None and not monitor.frozen_
        self._times: dict[int, tuple[str, str]] = {}
        numbering = [] if self._has_labels else ["row"]
        self.columns = [*numbering, "index", "alarm", "t2", "spe", "drift", "missing"]

    def answer(self, block: Block) -> list[np.ndarray]:
        start = self._monitor.n_samples_seen_
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", FROZEN_WARNING)  # said below, in the table's terms
            result = self._monitor.track(recording(block, self._table))
        numbers = start + self._number_offset + np.arange(len(block.values))
        self._n_alarms += int(result.alarm.sum())
        self._n_unscored += int((~result.scored).sum())
        has_frozen = self._owes_frozen_notice and result.frozen.any()
        events = [event for event in self._monitor.events_ if event.end >= start]
        if self._report or has_frozen or events:
            labels = [" ".join(cells) for cells in block.labels]
            labels = labels if self._has_labels else [f"row {number}" for number in numbers]
            self._note_times(events, start, labels)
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
        has_frozen = any(e.kind == "sensor" and not math.isnan(e.actual[0]) for e in events)
        why = "empty or frozen" if has_frozen else "empty"
        unscored = f", {self._n_unscored:,} {why} and unscored" if self._n_unscored else ""
        listed = [e for e in events if e.announced_at is not None or e.kind == "rebaseline"]
        n_announced = sum(event.kind != "rebaseline" for event in listed)
        n_faint = len(events) - len(listed)
        more = " or more" * (len(events) == MAX_EVENTS)
        said = f"{n_announced:,}{more} announced event{'s' * (n_announced != 1)}"
        if n_faint:
            said += f", and {n_faint:,} brief, faint alarm{'s' * (n_faint > 1)}"
        if len(listed) > _LISTED_EVENTS:
            said += f". The {_LISTED_EVENTS} weightiest"
        ending = f"{said}{':' if listed else '.'}" if events else "no events."
        yield f"{n_rows:,} rows monitored, {self._n_alarms:,} in alarm{unscored}; {ending}"
        for event in sorted(sorted(listed, key=_weight)[-_LISTED_EVENTS:], key=_first_row):
            yield f"  {self._when(event)}: {_what(event)}"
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


def _what(event: Event) -> str:
    if event.kind == "rebaseline":
        return "re-baselined"
    readings = zip(event.variables, event.actual, event.expected, strict=True)
    phrases = [_reading(event.kind, *reading) for reading in readings]
    sensors = ", ".join(phrases[:_LISTED_VARIABLES])
    if event.kind == "sensor":
        n_more = len(phrases) - _LISTED_VARIABLES
        others = f", and {n_more:,} more" if n_more > 0 else ""
        return f"{sensors}{others}; it began {event.peak_row - event.start:,} rows earlier"
    if event.kind == "drift":
        return f"drift from the training rows; {sensors}"
    kind = "alarm" if event.kind == "alarm" else "something new during an alarm"
    said = f"{kind}, peak {event.peak:,.1f} times the limit; {sensors}"
    if event.peak_variables and event.peak_variables[:1] != event.variables[:1]:
        said += f"; at the peak, {event.peak_variables[0]} had moved most"
    return said


def _reading(kind: str, name: str, actual: float, expected: float) -> str:
    if math.isnan(actual):
        return f"{name} is dead" if kind == "sensor" else name
    # Enough digits to tell the two apart, for a reading such as 2705.3 against 2704.1.
    ratio = abs(actual) / (abs(actual - expected) or math.inf)
    digits = min(3 + int(math.log10(max(ratio, 1))), 10)
    verb = "is frozen at" if kind == "sensor" else "read"
    return f"{name} {verb} {_rounded(actual, digits)} (expected {_rounded(expected, digits)})"


def _rounded(value: float, digits: int) -> str:
    return f"{float(f'{value:.{digits}g}'):.10g}"
