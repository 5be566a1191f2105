"""What one asset's run came to: in words, as a chapter of the report, and against the truth."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from akpca._base.notes import Note
from akpca._base.words import counted
from akpca._monitor import feed
from akpca._monitor.backtest import Alert
from akpca._monitor.events import MAX_EVENTS, SEVERITIES, Event, EventTransition, Severity
from akpca._monitor.monitor import KernelPCAMonitor
from akpca._monitor.result import MonitorResult
from akpca._monitor.words import describe
from akpca._pipeline.backtest import Truth
from akpca._pipeline.job import Job
from akpca._pipeline.notices import Voice
from akpca._pipeline.rows import Rows
from akpca._tables import Table
from akpca.report._budget import Budget
from akpca.report._context import Context
from akpca.report._page import Chapter, chapter_of
from akpca.report._run import Run
from akpca.report._stamps import stamps_of

_LISTED_EVENTS = 20
_N_PEAKS = 120  # for an asset's sketch in the fleet's report
_WHILE_FROZEN = "the model learns nothing until the alarm ends."
_THAW = "If the change is harmless, mark its event as normal, or set {rebaseline_after}."


class Findings(NamedTuple):
    n_rows: int = 0  # that the monitor has seen in this run
    n_alarms: int = 0
    n_open: int = 0  # alerted events that go on
    summary: tuple[Note, ...] = ()
    peaks: tuple[float, ...] = ()  # of the index, in even stretches of the run
    chapter: Chapter | None = None
    severity: Severity | None = None  # the highest of the alerted events


class Recap:
    def __init__(self, monitor: KernelPCAMonitor, job: Job, voice: Voice, n_assets: int) -> None:
        self._monitor, self._job, self._voice = monitor, job, voice
        self._first = monitor.n_samples_seen_
        self._n_alarms = self._n_unscored = self._n_stopped = 0
        self._owes_frozen_notice = monitor.rebaseline_after is None and not monitor.frozen_
        # By its event's id. The row of one from an earlier run is only known to lie before this.
        self._alerts = {each: Alert(-1, "", -1) for each in feed.open_alerts(monitor)}
        self._spans: dict[int, tuple[str, str]] = {}  # each event's first and last row, by name
        budget = Budget().shared_by(n_assets)
        self._report = Run(monitor, self._first, budget) if job.writes_report else None

    def add(self, rows: Rows, result: MonitorResult | None) -> None:
        """`result` is of the rows in which the machine runs."""
        self._n_stopped += int((~rows.is_running).sum())
        if self._report:
            _record(self._report, rows, result)
        if result is None:
            return
        running = rows.running
        self._n_alarms += int(result.alarm.sum())
        self._n_unscored += int((~result.scored).sum())
        self._note_spans(running)
        if self._owes_frozen_notice and result.frozen.any():
            when = running.name(int(result.frozen.argmax()))
            fact = f"A lasting alarm stopped the learning at {when}: {_WHILE_FROZEN}"
            self._voice.tell(Note(fact, _THAW))
            self._owes_frozen_notice = False

    def add_alert(self, alert: EventTransition) -> None:
        row = alert.row - self._first
        self._alerts[alert.event.id] = Alert(row, alert.event.kind, row)

    def conclude(self, table: Table | None, truth: Truth | None) -> Findings:
        alerted = [event for event in self._monitor.events_ if event.id in self._alerts]
        for event in alerted:
            row = self._alerts[event.id].row
            self._alerts[event.id] = Alert(row, event.kind, event.end - self._first)
        backtest, verdicts = truth.judge(list(self._alerts.values())) if truth else (None, [])
        summary = (*self._summarise(), *map(Note, verdicts))
        n_rows = self._monitor.n_samples_seen_ - self._first
        severity = max((event.severity for event in alerted), key=SEVERITIES.index, default=None)
        n_open = len(feed.open_alerts(self._monitor))
        findings = Findings(n_rows, self._n_alarms, n_open, summary, severity=severity)
        if self._report is None:
            return findings
        job, asset = self._job, self._voice.asset
        columns = table.schema.columns if table else feed.schema_of(self._monitor).columns
        asked = {name.casefold() for name in (job.truth_column, job.by) if name}
        left_out = table.left_out if table else {}
        context = Context(
            units=dict(zip(self._monitor.variables_, (each.unit for each in columns), strict=True)),
            left_out={name: why for name, why in left_out.items() if name.casefold() not in asked},
            mark_command=job.spell_mark(job.state, asset) if job.state and job.spell_mark else None,
            alerted=set(self._alerts),
            backtest=backtest,
        )
        indices = self._report.index.line()["value"]
        stretches = np.array_split(indices, np.clip(len(indices), 1, _N_PEAKS))
        peaks = tuple(float(np.fmax.reduce(each, initial=0.0)) for each in stretches)
        return findings._replace(peaks=peaks, chapter=chapter_of(self._report, context))

    def _note_spans(self, running: Rows) -> None:
        start = self._monitor.n_samples_seen_ - running.batch.n_rows
        for event in self._monitor.events_:
            if event.end < start:
                continue
            began, _ = self._spans.get(event.id, ("before this run", ""))
            if _first_row(event) >= start:
                began = running.name(_first_row(event) - start)
            self._spans[event.id] = began, running.name(event.end - start)
        while len(self._spans) > 2 * MAX_EVENTS:
            del self._spans[next(iter(self._spans))]

    def _summarise(self) -> Iterator[Note]:
        events = [event for event in self._monitor.events_ if event.end >= self._first]
        listed = [e for e in events if e.id in self._alerts or e.kind == "rebaseline"]
        yield Note(f"{self._count_rows(events)}; {_count_events(events, listed)}")
        for event in sorted(sorted(listed, key=_weight)[-_LISTED_EVENTS:], key=_first_row):
            began, ended = self._spans[event.id]
            span = began if _first_row(event) == event.end else f"{began} to {ended}"
            ongoing = " (ongoing)" if event.ongoing else ""
            severity = "" if event.kind == "rebaseline" else f"{event.severity} severity, "
            said = describe(event)
            if event.kind == "sensor":
                said += f"; it began {counted(_first_row(event) - event.start, 'row')} earlier"
            yield Note(f"  {span}{ongoing}: {severity}{said} [event {event.id}]")
        if self._monitor.frozen_:
            yield Note(f"Learning has stopped: {_WHILE_FROZEN}", _THAW)

    def _count_rows(self, events: list[Event]) -> str:
        said = f"{self._monitor.n_samples_seen_ - self._first:,} rows monitored"
        if self._n_stopped:
            said += f" ({self._n_stopped:,} more not running)"
        said += f", {self._n_alarms:,} in alarm"
        if self._n_unscored:
            has_frozen = any(e.kind == "sensor" and not math.isnan(e.actual[0]) for e in events)
            why = "empty or frozen" if has_frozen else "empty"
            said += f", {self._n_unscored:,} {why} and unscored"
        return said


def _count_events(events: list[Event], listed: list[Event]) -> str:
    if not events:
        return "no events."
    said = counted(sum(event.kind != "rebaseline" for event in listed), "alerted event")
    if len(events) == MAX_EVENTS:
        said += " or more"
    if n_faint := len(events) - len(listed):
        said += f", and {counted(n_faint, 'brief or faint alarm')}"
    if len(listed) > _LISTED_EVENTS:
        said += f". The {_LISTED_EVENTS} weightiest"
    return said + (":" if listed else ".")


def _record(report: Run, rows: Rows, result: MonitorResult | None) -> None:
    batch, times = rows.batch, rows.batch.times
    report.is_elapsed = times is not None and not times.is_dated
    names = list(map(rows.name, range(batch.n_rows))) if times is None else None
    stamps = report.numbered(stamps_of(batch.n_rows, times, names), rows.is_running)
    if result:
        report.add(batch.values[rows.is_running], result, stamps)


def _first_row(event: Event) -> int:
    """A sensor is seen to have failed only some rows later, when their times are long gone."""
    return event.peak_row if event.kind == "sensor" else event.start


def _weight(event: Event) -> tuple[bool, int, float]:
    """What goes on now comes first, and what no alarm would show; then the most severe."""
    is_pressing = event.ongoing or event.kind in ("sensor", "drift")
    return is_pressing, SEVERITIES.index(event.severity), event.peak * (event.end - event.start + 1)
